// A vocabulary as a hash table in one flat array, which a graph can hold as a tensor:
//
//   uint64 slot count | 8 bytes unused | the slots | the keys of more than 8 bytes
//
// So no kernel builds a table, and all iterators and threads read the same one.
#pragma once

#include <algorithm>

#include "common/base.h"

namespace tdk {

constexpr int32_t kMissingId = 0, kUnseenId = 1, kFirstId = 2;

class LookupTable {
 public:
  // A short key is its `word`. A long one has a hash in the upper half, and its offset in words in
  // the lower. A free slot is all zeros.
  struct Slot {
    uint64_t word;
    uint32_t size;
    int32_t id;
  };

  explicit LookupTable(Bytes table) : table_(table) {
    const uint64_t slots = table.size() < 2 * sizeof(Slot) ? 0 : Load<uint64_t>(table.data());
    if (slots == 0 || slots >= table.size() / sizeof(Slot))
      throw BadInput("a lookup table is damaged");
    mask_ = slots - 1;
  }

  TDK_INLINE static uint64_t WordOf(Bytes key) {
    const char* at = key.data();
    const size_t size = key.size();
    if (size > 8) return HashBytes(key) << 32;
    if (size >= 4) return Load<uint32_t>(at) | uint64_t(Load<uint32_t>(at + size - 4)) << 32;
    return size ? uint8_t(at[0]) | uint8_t(at[size / 2]) << 8 | uint8_t(at[size - 1]) << 16 : 0;
  }

  TDK_INLINE void Prefetch(uint64_t word) const {
    __builtin_prefetch(table_.data() + OffsetOf(Start(word)));
  }

  // Where `key` is, or else the free slot where it would go.
  TDK_INLINE size_t Locate(Bytes key, uint64_t word) const {
    for (uint64_t i = Start(word);; ++i) {
      const Slot slot = Load<Slot>(table_.data() + OffsetOf(i));
      if (slot.size == 0 || (slot.size == key.size() && Holds(slot, key, word))) return OffsetOf(i);
    }
  }

  TDK_INLINE int32_t Find(Bytes key, uint64_t word) const {
    // Whether a key is missing, unseen or at home cannot be predicted, so none of those branches.
    Slot slot = Load<Slot>(table_.data() + OffsetOf(Start(word)));
    const bool is_home =
        int(slot.word == word) & int(slot.size == key.size()) & int(key.size() <= 8);
    if (!(is_home | (slot.size == 0) | key.empty()))
      slot = Load<Slot>(table_.data() + Locate(key, word));
    return std::max(slot.id, kUnseenId) * !key.empty();
  }

 private:
  TDK_INLINE static uint64_t Start(uint64_t word) { return Mix(word); }
  TDK_INLINE size_t OffsetOf(uint64_t i) const { return sizeof(Slot) * (1 + (i & mask_)); }

  TDK_INLINE bool Holds(const Slot& slot, Bytes key, uint64_t word) const {
    if (key.size() <= 8) return slot.word == word;
    return (slot.word ^ word) >> 32 == 0 &&
           table_.substr(8 * (slot.word & 0xffffffff), key.size()) == key;
  }

  Bytes table_;
  uint64_t mask_;
};

}  // namespace tdk
