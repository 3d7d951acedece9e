// Reads decimal text as a double, correctly rounded and in any locale.
#pragma once

#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif

#include "common/base.h"

namespace tdk {

// False unless all of `text` is a number within a double's range.
inline bool ReadDouble(Bytes text, double& value) {
#if defined(__cpp_lib_to_chars) && !defined(TDK_WITHOUT_FROM_CHARS)
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
#else
  // Apple's library has no floating-point `from_chars` but in recent releases.
  static const locale_t locale = newlocale(LC_NUMERIC_MASK, "C", locale_t());
  char ended[512] = {}, *end;
  if (text.empty() || text.size() >= sizeof ended) return false;
  // `strtod` would also take these: spaces, a plus sign and hexadecimal digits.
  if (uint8_t(text[0]) <= '+' || text.find_first_of("xX") != Bytes::npos) return false;
  Copy(ended, text.data(), text.size());
  errno = 0;
  value = strtod_l(ended, &end, locale);
  return end == ended + text.size() && !(errno == ERANGE && (value == 0 || std::isinf(value)));
#endif
}

}  // namespace tdk
