// The scanners of TFRecords and of Monolith's frames.
#include <vector>

#include "core/crc32c.cc"
#include "core/framing.cc"

using namespace tdk;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr int64_t kCapacity = 64, kLongest = 256 << 20;
  std::vector<int64_t> starts(kCapacity), sizes(kCapacity), keys(kCapacity);
  Scan scan;
  for (int way = 0; way < 18; ++way) {
    const int64_t count = way < 16
                              ? tdk_scan_frames(data, size, way, kLongest, kCapacity, starts.data(),
                                                sizes.data(), keys.data(), &scan)
                              : tdk_scan_tfrecords(data, size, way - 16, kLongest, kCapacity,
                                                   starts.data(), sizes.data(), &scan);
    if (scan.consumed < 0 || scan.consumed > int64_t(size)) __builtin_trap();
    for (int64_t i = 0, end = 0; i < count; end = starts[i] + sizes[i], ++i) {
      if (starts[i] < end || sizes[i] < 0 || starts[i] + sizes[i] > scan.consumed) __builtin_trap();
    }
  }
  return 0;
}
