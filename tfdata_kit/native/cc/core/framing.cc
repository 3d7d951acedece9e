// Finds the records in a run of frames. `native/framing.py` is the Python side.
#include "core/tfrecord.h"

namespace tdk {
namespace {

enum Stop : int64_t { kNeedsMore, kOutputFull, kBadLengthCrc, kBadPayloadCrc, kTooLong };

struct Scan {
  int64_t consumed;  // Bytes of whole frames.
  Stop stop;
  uint64_t claimed;  // The length that the next frame claims, once it is known.
};

}  // namespace

// Writes the start and size of each payload, and returns how many there are.
TDK_EXPORT int64_t tdk_scan_tfrecords(const char* data, int64_t size, int64_t check_crcs,
                                      int64_t max_record, int64_t capacity, int64_t* starts,
                                      int64_t* sizes, Scan* scan) {
  int64_t count = 0, at = 0;
  const auto stop = [&](Stop why, uint64_t claimed) {
    *scan = {at, why, claimed};
    return count;
  };
  while (size - at >= int64_t(kTfRecordHeader)) {
    if (count == capacity) return stop(kOutputFull, 0);
    const char* frame = data + at;
    const uint64_t length = Load<uint64_t>(frame);
    if (check_crcs && Load<uint32_t>(frame + 8) != MaskedCrc32c(frame, 8)) {
      return stop(kBadLengthCrc, 0);
    }
    if (length > uint64_t(max_record)) return stop(kTooLong, length);
    if (length + kTfRecordOverhead > uint64_t(size - at)) return stop(kNeedsMore, length);
    const char* payload = frame + kTfRecordHeader;
    if (check_crcs && Load<uint32_t>(payload + length) != MaskedCrc32c(payload, length)) {
      return stop(kBadPayloadCrc, length);
    }
    starts[count] = at + kTfRecordHeader;
    sizes[count++] = length;
    at += length + kTfRecordOverhead;
  }
  return stop(kNeedsMore, 0);
}

}  // namespace tdk
