// Finds the records in a run of frames. `native/framing.py` is the Python side.
#include "common/frame.h"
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

// The same for Monolith's frames, whose data source keys it writes too.
TDK_EXPORT int64_t tdk_scan_frames(const char* data, int64_t size, int64_t flags,
                                   int64_t max_record, int64_t capacity, int64_t* starts,
                                   int64_t* sizes, int64_t* keys, Scan* scan) {
  int64_t count = 0;
  for (*scan = {0, kOutputFull, 0}; count < capacity; ++count) {
    Frame frame;
    const bool whole =
        ReadFrame({data + scan->consumed, size_t(size - scan->consumed)}, flags, frame);
    if (!whole || frame.claimed > uint64_t(max_record)) {
      *scan = {scan->consumed, frame.claimed > uint64_t(max_record) ? kTooLong : kNeedsMore,
               frame.claimed};
      break;
    }
    starts[count] = frame.payload.data() - data;
    sizes[count] = frame.payload.size();
    keys[count] = frame.key;
    scan->consumed += frame.size;
  }
  return count;
}

// Frames the records that stand end to end in `payloads`, and returns the bytes written.
TDK_EXPORT int64_t tdk_frame_tfrecords(const char* payloads, const int64_t* sizes, int64_t count,
                                       char* out) {
  char* frame = out;
  for (int64_t i = 0; i < count; payloads += sizes[i++]) {
    Copy(frame + kTfRecordHeader, payloads, sizes[i]);
    frame = SealTfRecord(frame, sizes[i]);
  }
  return frame - out;
}

}  // namespace tdk
