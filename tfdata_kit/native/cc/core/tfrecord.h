// One TFRecord frame:  uint64 length | uint32 crc(length) | payload | uint32 crc(payload)
#pragma once

#include "core/crc32c.h"

namespace tdk {

constexpr size_t kTfRecordHeader = 12;
constexpr size_t kTfRecordOverhead = 16;

// Completes a frame whose payload is already in place, and returns the frame's end.
inline char* SealTfRecord(char* frame, uint64_t payload_size) {
  Store(frame, payload_size);
  char* payload = Store(frame + 8, MaskedCrc32c(frame, 8));
  return Store(payload + payload_size, MaskedCrc32c(payload, payload_size));
}

}  // namespace tdk
