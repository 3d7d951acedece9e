// Classifies and parses columns of numbers, written or stored. `native/numbers.py` calls it.
#include "core/tables/plain_floats.h"
#include "core/tables/stored_number.h"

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

enum Storage : int64_t { kBools, kInt64s, kUint64s, kFloats, kDoubles };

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

uint16_t FloatTraits(const Number& number) {
  if (number.integer_form) return 0;
  // From twelve digits on, a spreadsheet writes 1.23457E+15 for an id, whose end is then lost.
  const bool is_rounded = number.decimals < 0 && std::abs(number.value) >= 1e11;
  return (number.whole && !is_rounded ? kZeroFraction : 0) |
         (IsLikeUnixTime(number.value) && Float32Narrows(number) ? kBlurredTime : 0);
}

uint16_t Classify(Bytes cell) {
  uint16_t traits = 0;
  for (const char mark : {'.', ','}) {
    Number number;
    if (!ReadNumber(cell, mark, number)) continue;
    traits |= NumberTraits(number) << (mark == ',' ? kCommaShift : 0) | FloatTraits(number) |
              (number.punctuated ? kPunctuated : 0);
    if (!number.integer_form && !number.punctuated && IsLikeCode(cell)) traits |= kLikeCode;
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

// The loop of every parse. `read(i, value, take, take_truth)` gives the state of cell i; the last
// two put a number or a truth value into `value`, if it fits. Before that, floats are offered to
// `read_plain`, which works as `ParsePlainFloats` does.
template <Target target, class Value, class Read, class ReadPlain>
Tally Parse(int64_t count, Leniency leniency, Value* values, State* states, Read read,
            [[maybe_unused]] ReadPlain read_plain) {
  Tally tally{};
  const auto parse = [&](int64_t i) TDK_INLINE_LAMBDA {
    Value value = std::is_integral_v<Value> ? 0 : Value(NAN);
    const auto take = [&](const Number& number) TDK_INLINE_LAMBDA {
      if (!Fits<target>(number, leniency)) return kMisfit;
      tally.grouped += number.grouped;
      value = std::is_integral_v<Value> ? Value(number.integer) : Value(number.value);
      if (target == kToFloat32) tally.narrowed += Float32Narrows(number);
      return kPresent;
    };
    const auto take_truth = [&](bool truth) TDK_INLINE_LAMBDA {
      value = Value(truth);
      return target != kToBool && leniency == kGuessed ? kMisfit : kPresent;
    };
    const State state = states[i] == kAbsent ? kAbsent : read(i, value, take, take_truth);
    values[i] = value;
    states[i] = state;
    tally.absent += state == kAbsent;
    tally.misfits += state == kMisfit;
  };
  for (int64_t first = 0; first < count; first += kFloatTile) {
    const int64_t tile = std::min(kFloatTile, count - first);
    if constexpr (std::is_floating_point_v<Value> && !std::is_null_pointer_v<ReadPlain>) {
      uint64_t left = read_plain(first, tile, values + first, tally.narrowed);
      for (; left; left &= left - 1) parse(first + __builtin_ctzll(left));
    } else {
      for (int64_t i = first; i < first + tile; ++i) parse(i);
    }
  }
  return tally;
}

template <class Read, class ReadPlain = std::nullptr_t>
Tally ParseAs(Target target, int64_t count, Leniency leniency, void* out, State* states, Read read,
              ReadPlain plain = nullptr) {
  const auto integers = static_cast<int64_t*>(out);
  if (target == kToBool) return Parse<kToBool>(count, leniency, integers, states, read, plain);
  if (target == kToInt64) return Parse<kToInt64>(count, leniency, integers, states, read, plain);
  if (target == kToFloat32) {
    return Parse<kToFloat32>(count, leniency, static_cast<float*>(out), states, read, plain);
  }
  return Parse<kToFloat64>(count, leniency, static_cast<double*>(out), states, read, plain);
}

template <class Visit>
void VisitStored(const void* stored, Storage storage, Visit visit) {
  if (storage == kBools) visit(static_cast<const bool*>(stored));
  if (storage == kInt64s) visit(static_cast<const int64_t*>(stored));
  if (storage == kUint64s) visit(static_cast<const uint64_t*>(stored));
  if (storage == kFloats) visit(static_cast<const float*>(stored));
  if (storage == kDoubles) visit(static_cast<const double*>(stored));
}

}  // namespace

TDK_EXPORT int64_t tdk_classify_cells(const Text* text, uint16_t* traits) {
  for (int64_t i = 0; i < text->count; ++i) traits[i] = Classify((*text)[i]);
  return text->count;
}

// Gives the traits under a decimal point only.
TDK_EXPORT int64_t tdk_classify_stored(const void* stored, Storage storage, int64_t count,
                                       uint16_t* traits) {
  VisitStored(stored, storage, [&](const auto* cells) {
    for (int64_t i = 0; i < count; ++i) {
      Number number;
      traits[i] = storage == kBools              ? uint16_t(kTruth)
                  : ReadStored(cells[i], number) ? NumberTraits(number) | FloatTraits(number)
                                                 : kMissing;
    }
  });
  return count;
}

// On entry `states` marks the cells that are already known to be absent.
TDK_EXPORT int64_t tdk_parse_numbers(const Text* cells, Target target, int64_t mark,
                                     Leniency leniency, void* values, State* states, Tally* tally) {
  const auto read = [=, text = *cells](int64_t i, auto& value, auto take,
                                       auto take_truth) TDK_INLINE_LAMBDA {
    const Bytes cell = text[i];
    if (cell.empty()) return kAbsent;
    if constexpr (std::is_integral_v<std::decay_t<decltype(value)>>) {
      if (target == kToInt64 && ReadDigits(cell, text.data, value)) return kPresent;
    }
    if (Number number; ReadNumber(cell, mark ? mark : '.', number)) {
      // With no known mark, a point is read as one only where it cannot be anything else.
      if (Number other; !mark && number.punctuated && ReadAnyNumber(cell, ',', other)) {
        return kMisfit;
      }
      return take(number);
    }
    if (const int truth = ReadTruth(cell); truth >= 0) return take_truth(truth);
    return IsMissingMark(cell) ? kAbsent : kMisfit;
  };
  const auto read_plain = [=, text = *cells](int64_t first, int64_t count, auto* out,
                                             int64_t& narrowed) TDK_INLINE_LAMBDA {
    // With no known mark, only whole numbers are plain.
    const auto wanted = reinterpret_cast<const uint8_t*>(states) + first;
    return OnBestCpu([&]() TDK_INLINE_LAMBDA {
      return ParsePlainFloats(text, first, count, mark ? mark : '0', wanted, out, narrowed);
    });
  };
  *tally = ParseAs(target, cells->count, leniency, values, states, read, read_plain);
  return cells->count;
}

TDK_EXPORT int64_t tdk_cast_stored(const void* stored, Storage storage, int64_t count,
                                   Target target, Leniency leniency, void* values, State* states,
                                   Tally* tally) {
  VisitStored(stored, storage, [&](const auto* cells) {
    const auto read = [=](int64_t i, auto&, auto take, auto take_truth) TDK_INLINE_LAMBDA {
      if (storage == kBools) return take_truth(cells[i] != 0);
      Number number;
      return ReadStored(cells[i], number) ? take(number) : kAbsent;
    };
    *tally = ParseAs(target, count, leniency, values, states, read);
  });
  return count;
}

}  // namespace tdk
