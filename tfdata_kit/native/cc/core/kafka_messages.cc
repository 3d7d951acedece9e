// Copies the values out of librdkafka's messages. `rdkafka_queue.py` is the Python side.
//
// Nothing is linked: Python passes in the functions of the librdkafka that it has loaded.
#include <utility>

#include "common/base.h"

namespace tdk {
namespace {

// The public start of `rd_kafka_message_t`. If there is an error, the value is its text.
struct Message {
  int32_t error;
  const void* topic;
  int32_t partition;
  const char* value;
  size_t size;
  const char* key;
  size_t key_size;
  int64_t offset;
};

using OnNew = int(void* client, const void*, void*, char*, size_t);
using AddOnNew = int(void* settings, const char* name, OnNew*, void*);

// librdkafka calls its plugins on the thread that makes the client.
thread_local AddOnNew* add_on_new = nullptr;
thread_local void* new_client = nullptr;

int NoteClient(void* client, const void*, void*, char*, size_t) {
  new_client = client;
  return 0;
}

}  // namespace

// confluent-kafka does not show its `rd_kafka_t`, but librdkafka shows it to a plugin. So this
// library is one, and this is the entry point.
TDK_EXPORT int conf_init(void* settings, void**, char*, size_t) {
  if (add_on_new) add_on_new(settings, "tfdata_kit", NoteClient, nullptr);
  return 0;
}

// Returns the client that this thread has made since the last call, or null.
TDK_EXPORT void* tdk_kafka_new_client(AddOnNew* add) {
  add_on_new = add;
  return std::exchange(new_client, nullptr);
}

// Fills five columns of `count` numbers, and returns the sum of the sizes.
TDK_EXPORT int64_t tdk_kafka_describe(const Message* const* messages, int64_t count, int64_t* out) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Message& message = *messages[i];
    out[i] = message.error;
    out[count + i] = reinterpret_cast<intptr_t>(message.topic);
    out[2 * count + i] = message.partition;
    out[3 * count + i] = message.offset;
    total += out[4 * count + i] = message.value ? message.size : 0;
  }
  return total;
}

// Destroys the messages, after copying their values end to end unless `out` is null.
TDK_EXPORT int64_t tdk_kafka_drain(Message* const* messages, int64_t count, char* out,
                                   void (*destroy)(Message*)) {
  for (int64_t i = 0; i < count; ++i) {
    if (out && messages[i]->value) out = Copy(out, messages[i]->value, messages[i]->size);
    destroy(messages[i]);
  }
  return count;
}

}  // namespace tdk
