// Reads a binary number as `ReadNumber` would read its shortest decimal form, which is what a CSV
// of the same table holds. So one set of rules decides what a type keeps, in any format.
#pragma once

#include "core/tables/number.h"

namespace tdk {

// Whole floats are written out below this, and have an exponent from here on.
constexpr double kLeastScientific = 1e10;

// The nearest number that has so many decimals, ties to even.
TDK_INLINE double Rounded(double magnitude, int decimals) {
  return std::rint(magnitude * kPowersOfTen[decimals]) / kPowersOfTen[decimals];
}

// These two find the shortest form's value and decimals, or give up where rounding could mislead.
TDK_INLINE bool Shorten(float stored, double& magnitude, int& decimals) {
  if (stored >= 0x1p24f) return false;
  // Six digits always survive a float, so fewer decimals would find the same value.
  decimals = stored < 1 ? 6 : stored < 1e3f ? 3 : 0;
  for (; decimals <= 12; ++decimals) {
    magnitude = Rounded(stored, decimals);
    if (float(magnitude) == stored) return true;
  }
  return false;
}

// It counts decimals only until it is certain whether float32 loses one.
TDK_INLINE bool Shorten(double stored, double& magnitude, int& decimals) {
  magnitude = stored;
  const double error = std::abs(double(float(stored)) - stored);
  for (decimals = 0; decimals <= 22 && stored * kPowersOfTen[decimals] < 1e15; ++decimals) {
    if (error == 0 || error * kPowersOfTen[decimals] >= 0.5) return true;
    if (Rounded(stored, decimals) == stored) return true;
  }
  return false;
}

// False for NaN.
template <class Stored>
TDK_INLINE bool ReadStored(Stored stored, Number& number) {
  if constexpr (std::is_integral_v<Stored>) {
    number.value = double(stored);
    number.integer = int64_t(stored);
    number.whole = number.in_range = std::is_signed_v<Stored> || number.integer >= 0;
    number.integer_form = true;
    return true;
  } else {
    if (double magnitude; Shorten(std::abs(stored), magnitude, number.decimals)) {
      number.value = std::copysign(magnitude, stored);
      number.integer = int64_t(number.value);
      number.whole = double(number.integer) == number.value;
      if (number.whole && magnitude >= kLeastScientific) {
        for (int64_t rest = number.integer; rest % 10 == 0; rest /= 10) --number.decimals;
      }
    } else {
      char digits[32];
      const char* end =
          std::to_chars(digits, digits + 32, stored, std::chars_format::scientific).ptr;
      if (!ReadAnyNumber({digits, size_t(end - digits)}, '.', number)) return false;
    }
    number.integer_form = number.whole && std::abs(number.value) < kLeastScientific;
    if (number.integer_form) number.decimals = 0;
    return true;
  }
}

}  // namespace tdk
