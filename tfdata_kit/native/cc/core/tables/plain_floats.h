// Parses the usual spelling of a float with vector instructions: a sign, digits and one mark.
#pragma once

#include <algorithm>

#include "common/simd.h"
#include "core/tables/number.h"

namespace tdk {

constexpr int64_t kFloatTile = 64;

#if defined(__x86_64__)

// Of a cell with at most 15 digits, which start with no needless zero: their first 8 and last 8 as
// numbers, and the signed power of ten that divides them. It reads the 17 bytes before its end.
TDK_INLINE bool ReadPlainDigits(Bytes cell, char mark, int32_t* halves, double& scale) {
  static constexpr int8_t kRamp[32] = {0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,
                                       0,  0,  0,  0,  0,  -1, -1, -1, -1, -1, -1,
                                       -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  static constexpr double kSigns[] = {1, -1};
  const auto last = [](size_t count) {
    return Load<Bytes16>(reinterpret_cast<const char*>(kRamp) + count);
  };
  const char* end = cell.data() + cell.size();
  const size_t negative = cell[0] == '-', size = cell.size() - negative;
  if (size - 1 >= 15) return false;
  const Bytes16 bytes = Load<Bytes16>(end - 16);
  const uint32_t others = BitsOf((bytes < '0') | (bytes > '9')) >> (16 - size);
  const size_t before_mark = __builtin_ctz(others | 1 << size), marked = others != 0;
  const char* first = end - size;
  if (others & (others - 1) || before_mark < 1 || (before_mark > 1 && *first == '0')) return false;
  if (marked && first[before_mark] != mark) return false;
  const size_t decimals = size - before_mark - marked;
  // The digits before the mark move up by one, over it.
  const Bytes16 stays = last(decimals), moved = Load<Bytes16>(end - 16 - marked);
  __m128i digits = __m128i(((bytes & stays) | (moved & ~stays)) & last(size - marked) & 15);
  digits = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
  digits = _mm_madd_epi16(digits, _mm_set1_epi32(1 << 16 | 100));
  digits = _mm_madd_epi16(_mm_packs_epi32(digits, digits), _mm_set1_epi32(1 << 16 | 10000));
  std::memcpy(halves, &digits, 8);
  scale = kSigns[negative] * kPowersOfTen[decimals];
  return true;
}

#else

TDK_INLINE bool ReadPlainDigits(Bytes, char, int32_t*, double&) { return false; }

#endif

// Parses up to `kFloatTile` cells from `first` on, and counts those that float32 narrows. Returns a
// bit for each cell that it has left to the general rules, as it does those that are not `wanted`.
template <class Float>
TDK_INLINE uint64_t ParsePlainFloats(const Text text, int64_t first, int64_t count, char mark,
                                     const uint8_t* wanted, Float* values, int64_t& narrowed) {
  int32_t halves[2 * kFloatTile];
  double scales[kFloatTile];
  uint64_t left = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bytes cell = text[first + i];
    const bool is_readable = wanted[i] && !cell.empty() && cell.data() - text.data >= 16;
    if (!is_readable || !ReadPlainDigits(cell, mark, halves + 2 * i, scales[i])) {
      left |= uint64_t(1) << i, halves[2 * i] = halves[2 * i + 1] = 0, scales[i] = 1;
    }
  }
  // Apart, so that the divisions are vectorised. Both numbers are exact, so each rounds correctly.
  int64_t lossy = 0, large = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = (halves[2 * i] * 1e8 + halves[2 * i + 1]) / scales[i];
    values[i] = Float(value);
    lossy += std::abs((double(Float(value)) - value) * scales[i]) >= 0.5;
    large += std::abs(value) > 0x1p24;
  }
  if (sizeof(Float) == 4 && large) return ~uint64_t(0) >> (64 - count);  // Some may not fit.
  narrowed += lossy;
  return left;
}

}  // namespace tdk
