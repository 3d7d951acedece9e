// The values of one feature of one record, whatever the record's type.
#pragma once

#include "common/records/messages.h"

namespace tdk {

// `native/locations.py` has the same numbers.
enum ValueKind : uint8_t {
  kNoValue,
  kBytesKind,
  kFloatKind,
  kInt64Kind,
  kDoubleKind,
  kFidV1,
  kFidV2,
  kInt32Kind,
};

TDK_INLINE size_t VarintEnds(uint64_t word) {
  return (~word >> 7 & 0x0101010101010101) * 0x0101010101010101 >> 56;
}

struct Values {
  ValueKind kind = kNoValue;
  bool nested = false;  // Flattened from a sequence of lists.
  uint32_t bytes_field = 1;
  // A packed run of numbers; for bytes, a message in which field `bytes_field` repeats.
  Bytes data;

  size_t Count() const {
    size_t count = 0;
    if (kind == kBytesKind) {
      ForEachContent(data, bytes_field, [&](Bytes) { ++count; });
    } else if (kind == kInt64Kind || kind == kInt32Kind) {
      size_t at = 0;
      for (; at + 8 <= data.size(); at += 8) count += VarintEnds(Load<uint64_t>(data.data() + at));
      for (; at < data.size(); ++at) count += int8_t(data[at]) >= 0;
    } else {
      count = data.size() / (kind == kFloatKind ? 4 : 8);
    }
    return count;
  }
};

inline const char* ValueKindName(ValueKind kind) {
  constexpr const char* kNames[] = {"no",     "bytes", "float", "int64",
                                    "double", "FID",   "FID",   "int32"};
  return kNames[kind];
}

}  // namespace tdk
