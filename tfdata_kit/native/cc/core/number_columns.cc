// Classifies and parses columns of number cells. `native/numbers.py` is the Python side.
#include "core/number.h"

namespace tdk {
namespace {

// What a cell could be. Those from kNumber to kIntegerForm come twice: for a decimal point, then
// for a comma.
enum Trait : uint16_t {
  kMissing = 1,
  kTruth = 2,
  kPunctuated = 4,
  kLikeCode = 8,
  kNumber = 16,
  kInt64 = 32,
  kFloat32 = 64,
  kFloat64 = 128,
  kIntegerForm = 256,
  kZeroFraction = 16384,
  kBlurredTime = 32768,
};
constexpr int kCommaShift = 5;

enum Target : int64_t { kToBool, kToInt64, kToFloat32, kToFloat64 };

enum Leniency : int64_t {
  kGuessed,    // Anything that would have led to another guess does not fit.
  kInherited,  // Any spelling fits, if the type keeps the value.
  kDeclared,   // The user asked for the type, so leading zeros and float rounding fit too.
};

enum State : uint8_t { kAbsent, kPresent, kMisfit };

struct Tally {
  int64_t absent, misfits, narrowed, grouped;
};

uint16_t NumberTraits(const Number& number) {
  const uint16_t form = kNumber | (number.integer_form ? kIntegerForm : 0);
  if (number.is_code) return form;
  return form | (number.whole && number.integer_form ? kInt64 : 0) |
         (Holds<float>(number) ? kFloat32 : 0) | (Holds<double>(number) ? kFloat64 : 0);
}

// 12E3 or 45e1, but not 1e5, which is how people write a large number.
bool IsLikeCode(Bytes cell) {
  cell = Trim(cell);
  const size_t at = cell.find_first_not_of("0123456789");
  if (at == 0 || at == Bytes::npos || (cell[at] | 32) != 'e') return false;
  return IsDigit(cell[at + 1]) && (at > 1 || cell[at] == 'E' || cell.size() > 4);
}

// Seconds, or smaller units, since 1970 that give a year from 1989 to 2103.
bool IsLikeUnixTime(double value) {
  for (const double unit : {1.0, 1e3, 1e6, 1e9}) {
    if (value < 4.2e9 * unit) return value >= 6e8 * unit;
  }
  return false;
}

uint16_t Classify(Bytes cell) {
  uint16_t traits = 0;
  for (const char mark : {'.', ','}) {
    Number number;
    if (!ReadNumber(cell, mark, number)) continue;
    traits |= NumberTraits(number) << (mark == ',' ? kCommaShift : 0) |
              (number.punctuated ? kPunctuated : 0);
    if (number.integer_form) continue;
    // From twelve digits on, a spreadsheet writes 1.23457E+15 for an id, whose end is then lost.
    const bool is_rounded = number.decimals < 0 && std::abs(number.value) >= 1e11;
    if (number.whole && !is_rounded) traits |= kZeroFraction;
    if (!number.punctuated && IsLikeCode(cell)) traits |= kLikeCode;
    if (IsLikeUnixTime(number.value) && Float32Narrows(number)) traits |= kBlurredTime;
  }
  if (traits) return traits;
  return IsMissingMark(cell) ? kMissing : ReadTruth(cell) >= 0 ? kTruth : 0;
}

template <Target target>
TDK_INLINE bool Fits(const Number& number, Leniency leniency) {
  if (number.is_code && leniency != kDeclared) return false;
  if (target == kToBool)
    return leniency != kGuessed && number.whole && uint64_t(number.integer) < 2;
  if (target == kToInt64) return number.whole && (number.integer_form || leniency != kGuessed);
  if (target == kToFloat64) return Holds<double>(number);
  return Holds<float>(number) || (leniency == kDeclared && std::abs(number.value) <= FLT_MAX);
}

template <Target target, class Value>
Tally Parse(const Text& text, char mark, Leniency leniency, Value* values, State* states) {
  Tally tally{};
  // With no known mark, a point is read as one only where it cannot be anything else.
  const bool mark_unknown = mark == 0;
  if (mark_unknown) mark = '.';
  for (int64_t i = 0; i < text.count; ++i) {
    text.Prefetch(i);
    const Bytes cell = text[i];
    Number number;
    State state = kPresent;
    Value value = std::is_integral_v<Value> ? 0 : Value(NAN);
    if (cell.empty() || states[i] == kAbsent) {
      state = kAbsent;
    } else if (int64_t digits; target == kToInt64 && ReadDigits(cell, text.data, digits)) {
      value = Value(digits);
    } else if (ReadNumber(cell, mark, number)) {
      Number other;
      const bool ambiguous = mark_unknown && number.punctuated && ReadAnyNumber(cell, ',', other);
      if (!ambiguous && Fits<target>(number, leniency)) {
        tally.grouped += number.grouped;
        value = std::is_integral_v<Value> ? Value(number.integer) : Value(number.value);
        if (target == kToFloat32) tally.narrowed += Float32Narrows(number);
      } else {
        state = kMisfit;
      }
    } else if (const int truth = ReadTruth(cell); truth >= 0) {
      value = Value(truth);
      if (target != kToBool && leniency == kGuessed) state = kMisfit;
    } else {
      state = IsMissingMark(cell) ? kAbsent : kMisfit;
    }
    values[i] = value;
    states[i] = state;
    tally.absent += state == kAbsent;
    tally.misfits += state == kMisfit;
  }
  return tally;
}

}  // namespace

TDK_EXPORT int64_t tdk_classify_cells(const Text* text, uint16_t* traits) {
  for (int64_t i = 0; i < text->count; ++i) traits[i] = Classify((*text)[i]);
  return text->count;
}

// On entry `states` marks the cells that are already known to be absent.
TDK_EXPORT int64_t tdk_parse_numbers(const Text* text, Target target, int64_t mark,
                                     Leniency leniency, void* values, State* states, Tally* tally) {
  const auto integers = static_cast<int64_t*>(values);
  if (target == kToBool) {
    *tally = Parse<kToBool>(*text, mark, leniency, integers, states);
  } else if (target == kToInt64) {
    *tally = Parse<kToInt64>(*text, mark, leniency, integers, states);
  } else if (target == kToFloat32) {
    *tally = Parse<kToFloat32>(*text, mark, leniency, static_cast<float*>(values), states);
  } else {
    *tally = Parse<kToFloat64>(*text, mark, leniency, static_cast<double*>(values), states);
  }
  return text->count;
}

}  // namespace tdk
