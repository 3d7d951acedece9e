// Remembers how the entries of tf.train.Examples have begun: with their name, kind and lengths.
//
// Those bytes repeat from record to record. One comparison then stands for checking each length
// and looking up the name.
#pragma once

#include <algorithm>
#include <vector>

#include "common/records/values.h"

namespace tdk {

class KnownEntries {
 public:
  // If `features` begins like a known entry, takes that off and puts its values in their slot.
  TDK_INLINE bool Take(Bytes& features, Values* found) const {
    if (features.size() < 4 || known_.empty()) return false;
    const size_t header = HeaderSize(features), size = uint8_t(features[1]) + 2;
    if (header > kLongestHeader || header > size || size > features.size()) return false;
    const Words words = WordsOf(features.data(), header);
    const Known& known = known_[words.Place()];
    if (!(words == known.words)) return false;
    const Bytes values(features.data() + known.values_at, size - known.values_at);
    if (known.slot >= 0) found[known.slot] = {known.kind, false, 1, values};
    features.remove_prefix(size);
    return true;
  }

  // Of an entry that `tf_example::TakeShortEntry` has taken. A negative `slot` is none.
  void Learn(Bytes entry, const Values& values, int slot) {
    if (HeaderSize(entry) > kLongestHeader || ++lessons_ < kFewestLessons) return;
    known_.resize(1 << kPlaceBits);
    const Words words = WordsOf(entry.data(), HeaderSize(entry));
    known_[words.Place()] = {words, slot, values.kind, uint8_t(values.data.data() - entry.data())};
  }

 private:
  static constexpr size_t kLongestHeader = 32, kPlaceBits = 11;
  static constexpr size_t kFewestLessons = 256;  // A few records are not worth clearing a table.

  // They overlap, and together hold all of a header.
  struct Words {
    uint64_t first, second, third, last;

    TDK_INLINE bool operator==(const Words& other) const {
      return !((first ^ other.first) | (second ^ other.second) | (third ^ other.third) |
               (last ^ other.last));
    }
    TDK_INLINE size_t Place() const {
      return ((first + 31 * second) * 0x9e3779b97f4a7c15 +
              (last + 31 * third) * 0xbf58476d1ce4e5b9) >>
             (64 - kPlaceBits);
    }
  };

  struct Known {
    Words words = {~uint64_t(0), 0, 0, 0};  // A name too long for any header.
    int32_t slot = 0;
    ValueKind kind = kNoValue;
    uint8_t values_at = 0;
  };

  static TDK_INLINE size_t HeaderSize(Bytes entry) { return uint8_t(entry[3]) + 10; }

  static TDK_INLINE Words WordsOf(const char* entry, size_t header) {
    const char* last = entry + header - 8;
    if (header <= 16) return {Load<uint64_t>(entry), 0, 0, Load<uint64_t>(last)};
    return {Load<uint64_t>(entry), Load<uint64_t>(entry + 8), Load<uint64_t>(last - 8),
            Load<uint64_t>(last)};
  }

  std::vector<Known> known_;
  size_t lessons_ = 0;
};

}  // namespace tdk
