// Turns keys into ids, outside a graph. `native/ids.py` is the Python side.
#include "common/fingerprint.h"
#include "common/lookup_table.h"
#include "core/text.h"

namespace tdk {

// `table` is zeroed but for its slot count, and has room for the long keys. The keys are distinct
// and not empty. The first ones get the shortest probes.
TDK_EXPORT int64_t tdk_lookup_build(const Text* keys, int64_t* table, int64_t words) {
  return Guarded([&] {
    char* bytes = reinterpret_cast<char*>(table);
    const LookupTable lookup({bytes, size_t(8 * words)});
    uint64_t next_word = 2 * (table[0] + 1);
    for (int64_t i = 0; i < keys->count; ++i) {
      const Bytes key = (*keys)[i];
      LookupTable::Slot slot = {LookupTable::WordOf(key), uint32_t(key.size()),
                                int32_t(kFirstId + i)};
      char* place = bytes + lookup.Locate(key, slot.word);
      if (key.size() > 8) {
        Copy(bytes + 8 * next_word, key.data(), key.size());
        slot.word |= next_word;
        next_word += (key.size() + 7) / 8;
      }
      Store(place, slot);
    }
    return 0;
  });
}

TDK_EXPORT int64_t tdk_lookup_find(const int64_t* table, int64_t words, const Text* keys,
                                   int32_t* ids) {
  return Guarded([&] {
    const LookupTable lookup({reinterpret_cast<const char*>(table), size_t(8 * words)});
    for (int64_t i = 0; i < keys->count; ++i)
      ids[i] = lookup.Find((*keys)[i], LookupTable::WordOf((*keys)[i]));
    return 0;
  });
}

TDK_EXPORT int64_t tdk_fingerprints(const Text* keys, uint64_t* fingerprints) {
  for (int64_t i = 0; i < keys->count; ++i) fingerprints[i] = Fingerprint((*keys)[i]);
  return keys->count;
}

}  // namespace tdk
