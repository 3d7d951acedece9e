// A small hash table from feature names to their positions, made for one lookup per cell.
#pragma once

#include <vector>

#include "common/base.h"

namespace tdk {

class NameIndex {
 public:
  static constexpr int kAbsent = -1;

  int size() const { return int(names_.size()); }
  const std::string& name(int position) const { return names_[position]; }

  TDK_INLINE int Find(Bytes name) const {
    const Key key = MakeKey(name);
    for (size_t i = key.Hash();; ++i) {
      const Slot& slot = slots_[i & mask_];
      if (slot.position == kAbsent) return kAbsent;
      if (slot.key == key && (name.size() <= 16 || names_[slot.position] == name)) {
        return slot.position;
      }
    }
  }

  // The position of `name`, which is added if it is new.
  int Add(Bytes name) {
    if (const int position = Find(name); position != kAbsent) return position;
    names_.emplace_back(name);
    if (names_.size() * 4 > slots_.size()) {
      slots_.assign(slots_.size() * 4, Slot());
      mask_ = slots_.size() - 1;
      for (int position = 0; position < size() - 1; ++position) Place(position);
    }
    Place(size() - 1);
    return size() - 1;
  }

 private:
  // Identifies a name of up to 16 bytes exactly.
  struct Key {
    uint64_t head = 0, tail = 0, size = 0;

    bool operator==(const Key& other) const {
      return ((head ^ other.head) | (tail ^ other.tail) | (size ^ other.size)) == 0;
    }
    size_t Hash() const {
      const uint64_t mixed = head * 0x9e3779b97f4a7c15 + tail * 0xbf58476d1ce4e5b9 + size;
      return (mixed ^ mixed >> 32) * 0x94d049bb133111eb >> 40;
    }
  };

  struct Slot {
    Key key;
    int position = kAbsent;
  };

  TDK_INLINE static Key MakeKey(Bytes name) {
    const char* at = name.data();
    const size_t size = name.size();
    if (size > 16) return {HashBytes(name), 0, size};
    if (size >= 8) return {Load<uint64_t>(at), Load<uint64_t>(at + size - 8), size};
    if (size >= 4) return {Load<uint32_t>(at), Load<uint32_t>(at + size - 4), size};
    if (size == 0) return {};
    return {uint8_t(at[0]), uint64_t(uint8_t(at[size / 2]) << 8 | uint8_t(at[size - 1])), size};
  }

  void Place(int position) {
    const Key key = MakeKey(names_[position]);
    size_t i = key.Hash();
    while (slots_[i & mask_].position != kAbsent) ++i;
    slots_[i & mask_] = {key, position};
  }

  std::vector<std::string> names_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t mask_ = 15;
};

}  // namespace tdk
