// CRC32C with the processor's instruction where it has one, and tables otherwise.
#include "core/crc32c.h"

#include <array>

#if defined(__x86_64__)
#include <nmmintrin.h>
#endif

namespace tdk {
namespace {

using Tables = std::array<std::array<uint32_t, 256>, 8>;

constexpr Tables MakeTables() {
  Tables tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    tables[0][byte] = crc;
  }
  for (size_t k = 1; k < 8; ++k) {
    for (size_t byte = 0; byte < 256; ++byte) {
      tables[k][byte] = tables[k - 1][byte] >> 8 ^ tables[0][tables[k - 1][byte] & 0xff];
    }
  }
  return tables;
}

uint32_t Portable(const char* data, size_t size) {
  static constexpr Tables kTables = MakeTables();
  uint32_t crc = ~0u;
  for (; size >= 8; data += 8, size -= 8) {
    const uint64_t word = Load<uint64_t>(data) ^ crc;
    crc = 0;
    for (int k = 0; k < 8; ++k) crc ^= kTables[7 - k][word >> 8 * k & 0xff];
  }
  for (; size > 0; --size) crc = crc >> 8 ^ kTables[0][(crc ^ uint8_t(*data++)) & 0xff];
  return ~crc;
}

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] uint32_t Hardware(const char* data, size_t size) {
  uint64_t crc = ~0u;
  for (; size >= 8; data += 8, size -= 8) crc = _mm_crc32_u64(crc, Load<uint64_t>(data));
  for (; size > 0; --size) crc = _mm_crc32_u8(uint32_t(crc), uint8_t(*data++));
  return ~uint32_t(crc);
}

const auto kFastest =
    (__builtin_cpu_init(), __builtin_cpu_supports("sse4.2")) ? Hardware : Portable;
#else
const auto kFastest = Portable;
#endif

}  // namespace

uint32_t MaskedCrc32c(const char* data, size_t size) {
  const uint32_t crc = kFastest(data, size);
  return (crc >> 15 | crc << 17) + 0xa282ead8;
}

// Lets tests reach the fallback on machines that would never choose it.
TDK_EXPORT int64_t tdk_crc32c(const char* data, int64_t size, int64_t portable) {
  return (portable ? Portable : kFastest)(data, size);
}

}  // namespace tdk
