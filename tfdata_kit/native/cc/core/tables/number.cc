#include "core/tables/number.h"

#include <algorithm>

#include "common/decimal.h"

namespace tdk {
namespace {

bool EqualsFolded(Bytes text, Bytes lower) {
  return text.size() == lower.size() &&
         std::equal(text.begin(), text.end(), lower.begin(), [](char c, char wanted) {
           return (c >= 'A' && c <= 'Z' ? c + 32 : c) == wanted;
         });
}

bool Skip(Bytes& text, Bytes prefix) {
  if (text.substr(0, prefix.size()) != prefix) return false;
  text.remove_prefix(prefix.size());
  return true;
}

Bytes TakeDigits(Bytes& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const Bytes digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// The thousands separator that `text` starts with, if any.
Bytes GroupSeparator(Bytes text, char mark) {
  if (text.empty() || text[0] == mark) return {};
  for (Bytes separator : {",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}) {
    if (text.substr(0, separator.size()) == separator) return separator;
  }
  return {};
}

// Digits as `from_chars` wants them. A cell that overflows this is text.
class Digits {
 public:
  static constexpr size_t kLongestCell = 400;

  void Append(Bytes digits) {
    size_ = Copy(buffer_ + size_, digits.data(), digits.size()) - buffer_;
  }
  int size() const { return int(size_); }

  bool ToDouble(int exponent, double& value) {
    buffer_[size_] = 'e';
    char* end = std::to_chars(buffer_ + size_ + 1, std::end(buffer_), exponent).ptr;
    return ReadDouble({buffer_, size_t(end - buffer_)}, value);
  }

  bool IsWhole(int exponent) const {
    const char* end = buffer_ + size_;
    return std::all_of(end - std::clamp(-exponent, 0, size()), end,
                       [](char c) { return c == '0'; });
  }

  bool ToInteger(int exponent, bool negative, int64_t& value) const {
    value = 0;
    for (int i = 0; i < size() + exponent && (i < size() || value != 0); ++i) {
      const int digit = i < size() ? buffer_[i] - '0' : 0;
      if (__builtin_mul_overflow(value, 10, &value) ||
          __builtin_add_overflow(value, negative ? -digit : digit, &value)) {
        return false;
      }
    }
    return true;
  }

 private:
  char buffer_[kLongestCell + 16];
  size_t size_ = 0;
};

// Reads the groups after the first: 1,234,567, or 12,34,567 as written in India.
bool TakeGroups(Bytes& text, Bytes separator, Bytes first, Digits& digits) {
  if (first.empty() || first.size() > 3 || first[0] == '0') return false;
  size_t last = 0;
  while (Skip(text, separator)) {
    const Bytes group = TakeDigits(text);
    const bool lakhs = group.size() == 2 && separator == "," && first.size() < 3 && last != 3;
    if (group.size() != 3 && !lakhs) return false;
    digits.Append(group);
    last = group.size();
  }
  return last == 3;
}

bool TakeExponent(Bytes& text, int& exponent) {
  const bool negative = Skip(text, "-");
  if (!negative) Skip(text, "+");
  const Bytes digits = TakeDigits(text);
  if (digits.empty() || digits.size() > 4) return false;
  std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  if (negative) exponent = -exponent;
  return true;
}

}  // namespace

bool ReadAnyNumber(Bytes cell, char mark, Number& number) {
  Bytes text = Trim(cell);
  if (text.empty() || text.size() > Digits::kLongestCell) return false;
  number = Number();
  const bool negative = Skip(text, "-") || Skip(text, "\u2212");
  const bool plus = !negative && Skip(text, "+");
  if (EqualsFolded(text, "inf") || EqualsFolded(text, "infinity")) {
    number.value = negative ? -HUGE_VAL : HUGE_VAL;
    return true;
  }

  Digits digits;
  const Bytes units = TakeDigits(text);
  digits.Append(units);
  number.is_code =
      (units.size() > 1 && units[0] == '0') || (plus && units.size() >= 10 && text.empty());
  if (const Bytes separator = GroupSeparator(text, mark); !separator.empty()) {
    if (!TakeGroups(text, separator, units, digits)) return false;
    number.grouped = true;
    number.punctuated = separator == "," || separator == ".";
  }
  const bool marked = Skip(text, {&mark, 1});
  const Bytes fraction = marked ? TakeDigits(text) : Bytes();
  digits.Append(fraction);
  int exponent = 0;
  const bool scientific = Skip(text, "e") || Skip(text, "E");
  if ((scientific && !TakeExponent(text, exponent)) || !text.empty() || digits.size() == 0) {
    return false;
  }

  exponent -= int(fraction.size());
  number.punctuated |= marked;
  number.integer_form = !marked && !scientific;
  number.decimals = -exponent;
  if (!digits.ToDouble(exponent, number.value)) return false;
  if (negative) number.value = -number.value;
  if (digits.IsWhole(exponent)) {
    number.whole = digits.ToInteger(exponent, negative, number.integer);
    // 6.02e23 is a measurement; twenty digits written out are an identifier.
    number.in_range = number.whole || scientific;
    // In 1.2345678901234567e18 the digits past float64's were never known, so none is lost.
    if (scientific && std::abs(number.value) > 0x1p53) number.whole = false;
  }
  return true;
}

bool IsMissingMark(Bytes cell) {
  cell = Trim(cell);
  for (Bytes mark : {"", "na", "n/a", "nan", "-nan", "null", "none", "?", "\\n", "<na>", "#n/a",
                     "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"}) {
    if (EqualsFolded(cell, mark)) return true;
  }
  return false;
}

int ReadTruth(Bytes cell) {
  cell = Trim(cell);
  return EqualsFolded(cell, "true") ? 1 : EqualsFolded(cell, "false") ? 0 : -1;
}

}  // namespace tdk
