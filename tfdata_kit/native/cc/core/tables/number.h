// Reads one cell as a number, a truth value or a mark for a missing value.
#pragma once

#include <cfloat>
#include <charconv>
#include <cmath>

#include "core/text.h"

namespace tdk {

struct Number {
  double value = 0;
  int64_t integer = 0;        // Valid if `whole`.
  bool whole = false;         // A whole number within int64, however it is written.
  bool integer_form = false;  // No decimal mark and no exponent.
  bool is_code = false;       // Spelt like an identifier: 08123, or +14155552671.
  bool in_range = true;       // Neither a whole number past int64 nor a value past float64.
  bool punctuated = false;    // Has a point or a comma, so the decimal mark matters.
  bool grouped = false;       // Has thousands separators.
  int decimals = 0;           // The power of ten of the last digit written, negated.
};

inline constexpr double kPowersOfTen[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

TDK_INLINE bool IsDigit(char c) { return uint8_t(c - '0') < 10; }

// Any spelling: signs, grouped digits, exponents, infinities.
bool ReadAnyNumber(Bytes cell, char mark, Number& number);

// `mark` is the decimal mark, '.' or ','; the other one may group thousands.
TDK_INLINE bool ReadNumber(Bytes cell, char mark, Number& number) {
  // Up to 15 digits and a power of ten are both exact doubles, so one division rounds correctly.
  if (cell.empty() || cell.size() > 15) return ReadAnyNumber(cell, mark, number);
  const char *at = cell.data(), *end = at + cell.size();
  const bool negative = *at == '-';
  const char* first = at += negative;
  int64_t units = 0;
  for (; at < end && IsDigit(*at); ++at) units = units * 10 + (*at - '0');
  const int before_mark = int(at - first);
  int64_t mantissa = units;
  int decimals = 0;
  const bool marked = at < end && *at == mark;
  if (marked) {
    for (++at; at < end && IsDigit(*at); ++at, ++decimals) mantissa = mantissa * 10 + (*at - '0');
  }
  if (at < end || before_mark == 0) return ReadAnyNumber(cell, mark, number);
  const double magnitude = double(mantissa) / kPowersOfTen[decimals];
  const double sign = 1 - 2 * int(negative);
  number.value = sign * magnitude;
  number.integer = (units ^ -int64_t(negative)) + negative;
  number.whole = magnitude == double(units);
  number.integer_form = !marked;
  number.is_code = (before_mark > 1) & (*first == '0');
  number.in_range = true;
  number.punctuated = marked;
  number.grouped = false;
  number.decimals = decimals;
  return true;
}

// Reads up to eight plain digits, with no leading zero, without a branch on how many there are.
// The bytes from `buffer` up to the cell may be read too.
TDK_INLINE bool ReadDigits(Bytes cell, const char* buffer, int64_t& value) {
  const char* end = cell.data() + cell.size();
  if (cell.size() - 1 >= 8 || end - buffer < 8) return false;
  const uint64_t own = ~uint64_t(0) << 8 * (8 - cell.size());
  uint64_t digits = (Load<uint64_t>(end - 8) ^ 0x3030303030303030) & own;
  const bool has_other = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080;
  if (has_other | (int(cell[0] == '0') & int(cell.size() > 1))) return false;
  digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
  value = (digits * 10000 + (digits >> 32)) & 0xffffffff;
  return true;
}

// Whether `Float` keeps a whole number exactly, and any other value's order of magnitude.
template <class Float>
TDK_INLINE bool Holds(const Number& number) {
  if (!number.in_range) return false;
  const Float stored = Float(number.value);
  if (number.whole) return stored < Float(0x1p63) && int64_t(stored) == number.integer;
  return std::isnormal(stored) || stored == number.value;
}

// Whether float32 loses a digit that the cell spells out.
TDK_INLINE bool Float32Narrows(const Number& number) {
  const double error = std::abs(double(float(number.value)) - number.value);
  if (uint32_t(number.decimals) <= 22) return error * kPowersOfTen[number.decimals] >= 0.5;
  return error * std::pow(10.0, number.decimals) >= 0.5;
}

bool IsMissingMark(Bytes cell);

// 1 for true, 0 for false, -1 for anything else.
int ReadTruth(Bytes cell);

}  // namespace tdk
