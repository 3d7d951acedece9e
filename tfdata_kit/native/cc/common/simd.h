// Vector instructions: 16 bytes at a time on any processor, and AVX2 where this one has it.
#pragma once

#include <cstdlib>

#include "common/base.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace tdk {

using Bytes16 = int8_t __attribute__((vector_size(16)));

// A bit for each byte of a comparison's result.
TDK_INLINE uint64_t BitsOf(Bytes16 compared) {
#if defined(__x86_64__)
  return uint32_t(_mm_movemask_epi8(__m128i(compared)));
#else
  const auto half = [&](int at) {
    const uint64_t word = Load<uint64_t>(reinterpret_cast<const char*>(&compared) + at);
    return (word & 0x8040201008040201) * 0x0101010101010101 >> 56;
  };
  return half(0) | half(8) << 8;
#endif
}

#if defined(__x86_64__)
// The variable lets tests run the code that older processors get.
inline const bool kHasAvx2 = (__builtin_cpu_init(), __builtin_cpu_supports("avx2")) &&
                             __builtin_cpu_supports("bmi2") && !std::getenv("TFDATA_KIT_NO_AVX2");

// Without fused multiply-add, which would round differently.
template <class Loop>
[[gnu::target("avx2,bmi,bmi2,lzcnt,popcnt")]] auto WithAvx2(Loop loop) {
  return loop();
}
#endif

// Compiles a `TDK_INLINE_LAMBDA` twice, and runs the version that suits this processor.
template <class Loop>
auto OnBestCpu(Loop loop) {
#if defined(__x86_64__)
  if (kHasAvx2) return WithAvx2(loop);
#endif
  return loop();
}

}  // namespace tdk
