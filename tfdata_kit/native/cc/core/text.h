// A column of text cells, as `native/text.py` describes it.
#pragma once

#include "common/base.h"

namespace tdk {

// Cell i is data[starts[i * stride] : ends[i * stride]]. That fits both the items that are cut
// from cells and an Arrow string array, without a copy.
struct Text {
  const char* data;
  const int32_t* starts;
  const int32_t* ends;
  int64_t stride;
  int64_t count;

  TDK_INLINE Bytes operator[](int64_t i) const {
    return {data + starts[i * stride], size_t(ends[i * stride] - starts[i * stride])};
  }
};

TDK_INLINE Bytes Trim(Bytes text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

}  // namespace tdk
