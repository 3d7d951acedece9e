// TdkHostCall: asks Python for a block of records. `native/ops/python_callback.py` is the other
// side.
//
// Unlike `py_function`, the op names its handler, so a graph that holds it can be checkpointed
// and run in another process.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>

#include "ops/bundle.h"
#include "ops/kernel.h"

namespace tdk {
namespace {

constexpr size_t kLargestKeptBundle = 4 << 20;

struct Request {
  const char* handler;
  const char* settings;
  const tf::String* strings;
  int64_t string_count;
  const int64_t* numbers;
  int64_t number_count;
  // Python sees only the fields above.
  Call* call;
  std::exception_ptr error;
};

using Callback = void (*)(Request*);

// Keeps calls out of an interpreter that is shutting down, where taking the GIL kills the thread.
class Gate {
 public:
  void Open(Callback callback) {
    std::lock_guard lock(mutex_);
    callback_ = callback;
  }

  void Close() {
    std::unique_lock lock(mutex_);
    callback_ = nullptr;
    idle_.wait(lock, [&] { return running_ == 0; });
  }

  void Pass(Request& request) {
    std::unique_lock lock(mutex_);
    const Callback callback = callback_;
    if (!callback) throw OpError(tf::kCancelled, "tfdata_kit's reader is shut down");
    ++running_;
    lock.unlock();
    callback(&request);
    lock.lock();
    if (--running_ == 0) idle_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  Callback callback_ = nullptr;
  int running_ = 0;
};

// Never destroyed: TensorFlow's threads outlive static destructors.
Gate& gate = *new Gate;

// A state's first number is a token for something that Python holds, such as open files. When
// TensorFlow drops the state, as it does with its iterator, the token is queued for Python to see.
// Calling Python from the destructor instead could deadlock on the GIL.
class DroppedTokens {
 public:
  tf::Tensor* MakeState(const int64_t* state, int64_t size) {
    void* data = std::aligned_alloc(64, (size / 8 + 1) * 64);  // Else TensorFlow would copy it.
    if (!data) throw std::bad_alloc();
    std::copy_n(state, size, static_cast<int64_t*>(data));
    return tf::NewTensor(tf::kInt64, &size, 1, data, 8 * size, Drop, this);
  }

  int64_t Pop() {
    std::lock_guard lock(mutex_);
    if (tokens_.empty()) return 0;
    const int64_t token = tokens_.back();
    tokens_.pop_back();
    return token;
  }

 private:
  static void Drop(void* data, size_t, void* argument) {
    auto& self = *static_cast<DroppedTokens*>(argument);
    std::lock_guard lock(self.mutex_);
    Guarded([&] { return self.tokens_.emplace_back(*static_cast<int64_t*>(data)); });
    std::free(data);
  }

  std::mutex mutex_;
  std::vector<int64_t> tokens_;
};

DroppedTokens& dropped = *new DroppedTokens;

class PythonCall {
 public:
  explicit PythonCall(const Config& config)
      : handler_(config.String("handler")), settings_(config.String("settings")) {}

  void Compute(Call& call) const {
    const auto strings = call.Input<tf::String>(0);
    const auto numbers = call.Input<int64_t>(1);
    Request request{handler_.c_str(), settings_.c_str(), strings.data, strings.size,
                    numbers.data,     numbers.size,      &call,        nullptr};
    gate.Pass(request);
    if (request.error) std::rethrow_exception(request.error);
  }

 private:
  std::string handler_, settings_;
};

OpDefinition Definition(const char* name, bool stateful) {
  return {name,
          {"strings: string", "numbers: int64"},
          {"records: string", "state: int64"},
          {},
          stateful};
}

// Released checkpoints and graphs hold these two names.
const Registration<PythonCall> registration(Definition("TdkHostCall", false));
const Registration<PythonCall> stateful_registration(Definition("TdkHostCallWithState", true));

// Python's handler cannot run while the main thread waits inside TensorFlow, so a source that
// waits must notice Ctrl-C itself.
std::atomic<int64_t> interrupts = 0;
std::atomic<void (*)(int)> next_handler = nullptr;

void CountInterrupt(int signal) {
  ++interrupts;
  next_handler.load()(signal);
}

}  // namespace

TDK_EXPORT int64_t tdk_python_open(Callback callback) { return gate.Open(callback), 0; }
TDK_EXPORT int64_t tdk_python_close() { return gate.Close(), 0; }

// How many there have been since the first call. Any handler that is set then, or later, still
// runs.
TDK_EXPORT int64_t tdk_python_interrupts() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  const auto handler = action.sa_handler;
  if (!(action.sa_flags & SA_SIGINFO) && handler != SIG_DFL && handler != SIG_IGN &&
      handler != CountInterrupt) {
    next_handler = handler, action.sa_handler = CountInterrupt;
    sigaction(SIGINT, &action, nullptr);
  }
  return interrupts;
}

// 0 if there is none.
TDK_EXPORT int64_t tdk_python_dropped_token() { return dropped.Pop(); }

TDK_EXPORT int64_t tdk_python_string(const Request* request, int64_t index, const char** data) {
  const Bytes string = View(request->strings[index]);
  *data = string.data();
  return string.size();
}

// With a `bundle_size`, each output string is a bundle of that many records.
TDK_EXPORT int64_t tdk_python_reply(Request* request, const char* const* records,
                                    const int64_t* sizes, int64_t count, int64_t bundle_size,
                                    const int64_t* state, int64_t state_size) {
  try {
    const int64_t step = std::max<int64_t>(bundle_size, 1);
    tf::String* out = request->call->Output<tf::String>(0, {(count + step - 1) / step});
    thread_local std::string bundle;  // Kept, since a fresh one is zeroed and faulted in.
    for (int64_t i = 0; i < count; i += step) {
      if (bundle_size) MakeBundle(records + i, sizes + i, std::min(step, count - i), bundle);
      Assign(*out++, bundle_size ? Bytes(bundle) : Bytes(records[i], sizes[i]));
    }
    if (bundle.capacity() > kLargestKeptBundle) std::string().swap(bundle);
    if (state_size == 0) return request->call->Output<int64_t>(1, {0}), 0;
    request->call->SetOutput(1, dropped.MakeState(state, state_size));
  } catch (...) {
    request->error = std::current_exception();
  }
  return 0;
}

TDK_EXPORT int64_t tdk_python_fail(Request* request, int64_t code, const char* message) {
  try {
    throw OpError(tf::Code(code), message);
  } catch (...) {
    request->error = std::current_exception();
  }
  return 0;
}

}  // namespace tdk
