// Monolith's frames: a header whose layout the file does not state, a length word, the payload.
#pragma once

#include "common/base.h"

namespace tdk {

// `native/framing.py` has the same bits.
enum FramingFlag : int64_t { kHasSortId = 1, kKafkaDump = 2, kKafkaDumpPrefix = 4, kLagrangex = 8 };

constexpr int64_t kKeepKey = -1;

struct Frame {
  Bytes payload;
  size_t size = 0;         // Header included.
  int64_t key = kKeepKey;  // The data source key that the header gives.
  uint64_t claimed = 0;    // The last length word read.
};

// False if `data` ends before the frame does.
inline bool ReadFrame(Bytes data, int64_t flags, Frame& frame) {
  Bytes rest = data;
  uint64_t word = 0;
  const auto take_word = [&] {
    if (rest.size() < 8) return false;
    word = Load<uint64_t>(rest.data());
    rest.remove_prefix(8);
    return true;
  };
  const auto take_bytes = [&] {
    frame.claimed = word;
    if (rest.size() < word) return false;
    frame.payload = rest.substr(0, word);
    rest.remove_prefix(word);
    return true;
  };
  if (flags & kLagrangex) {
    if (!take_word()) return false;
    frame.key = word & 0xffffff00;
  } else {
    // A prefix that is not 0 is already the sort id's length.
    if (flags & kKafkaDumpPrefix && !take_word()) return false;
    const bool short_form = word != 0;
    if (flags & kKafkaDumpPrefix && !short_form && !take_word()) return false;
    if (flags & kHasSortId && !((short_form || take_word()) && take_bytes())) return false;
    if (flags & kKafkaDump && !take_word()) return false;
  }
  if (!take_word() || !take_bytes()) return false;
  frame.size = data.size() - rest.size();
  return true;
}

}  // namespace tdk
