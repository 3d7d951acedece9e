// Cuts CSV text into rows and cells. `native/csv.py` is the Python side.
//
// Arrow's reader cannot serve here: it does not say whether a cell was quoted or which line a row
// is on, and it takes a quote after ", " for text.
#include <algorithm>

#include "common/base.h"

namespace tdk {
namespace {

enum RowState : int32_t { kFine, kBlank, kTextAfterQuote, kUnclosedQuote };

// Where a backslash escapes the next character: Spark's only inside quotes, MySQL's everywhere.
enum Escapes : int64_t { kNoEscapes, kSpark, kMysql };

struct Row {
  int32_t start, end;  // Without the line end.
  int32_t line;        // Counted from 0 at the start of the text.
  int32_t first_cell;
  int32_t width;
  int32_t filled;  // Cells up to the last one that is not empty.
  RowState state;
};

struct Span {
  int32_t start, end;
};

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

const char* Find(const char* from, const char* end, int wanted) {
  return static_cast<const char*>(std::memchr(from, wanted, end - from));
}

// The quote that closes a cell whose text starts at `from`, or null.
const char* FindClosingQuote(const char* from, const char* end, int quote) {
  while ((from = Find(from, end, quote)) && from + 1 < end && from[1] == quote) from += 2;
  return from;
}

const char* FindClosingQuoteWithEscapes(const char* from, const char* end, int quote) {
  for (; from < end; ++from) {
    if (*from == quote && (from + 1 == end || from[1] != quote)) return from;
    from += (*from == quote || *from == '\\') && from + 1 < end;
  }
  return nullptr;
}

const char* FindCellEndWithEscapes(const char* at, const char* end, int separator,
                                   Escapes escapes) {
  while (at < end && *at != separator && !IsLineEnd(*at)) {
    at += 1 + (escapes == kMysql && *at == '\\' && at + 1 < end);
  }
  return at;
}

// A byte-sized sum over short runs is what lets the compiler vectorise this.
template <class Test>
int64_t CountPositions(int64_t size, Test test) {
  int64_t count = 0;
  for (int64_t from = 0; from < size; from += 240) {
    uint8_t run = 0;
    for (int64_t i = from, to = std::min(from + 240, size); i < to; ++i) run += test(i);
    count += run;
  }
  return count;
}

int64_t CountLineEnds(const char* data, int64_t size) {
  const auto ends_line = [=](int64_t i) {
    return (data[i] == '\n') | ((data[i] == '\r') & (data[i + 1] != '\n'));
  };
  return CountPositions(size - 1, ends_line) + (size > 0 && IsLineEnd(data[size - 1]));
}

// The next separator or line end. The text must be followed by 8 line ends.
TDK_INLINE char* FindCellEnd(char* at, char separator) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto zero_bytes = [](uint64_t word) { return (word - kOnes) & ~word & kOnes * 0x80; };
  for (;; at += 8) {
    const uint64_t word = Load<uint64_t>(at);
    const uint64_t hits = zero_bytes(word ^ kOnes * uint8_t(separator)) |
                          zero_bytes(word ^ kOnes * '\n') | zero_bytes(word ^ kOnes * '\r');
    if (hits) return at + __builtin_ctzll(hits) / 8;
  }
}

// Turns each doubled quote into one, in place, and returns the new end.
char* Unescape(char* from, char* end, int quote) {
  char* out = const_cast<char*>(Find(from, end, quote));
  if (!out) return end;
  for (from = out; from < end; from += *from == quote ? 2 : 1) *out++ = *from;
  return out;
}

// The same for backslashes too. One that escapes nothing stays, as in the missing mark \N.
char* UnescapeBackslashes(char* from, char* end, int separator, int quote, Escapes escapes) {
  char* out = from;
  while (from < end) {
    char c = *from++;
    if (from < end && c == quote && *from == quote) {
      ++from;
    } else if (from < end && c == '\\') {
      const size_t letter = escapes == kMysql ? Bytes("ntr0").find(*from) : Bytes::npos;
      const bool ends_cell = *from == separator || *from == '\t' || IsLineEnd(*from);
      if (letter != Bytes::npos) {
        c = "\n\t\r"[letter], ++from;
      } else if (*from == quote || *from == '\\' ||
                 (escapes == kMysql && (ends_cell || *from == '"' || *from == '\''))) {
        c = *from++;
      }
    }
    *out++ = c;
  }
  return out;
}

int64_t LastBorderWithEscapes(const char* data, const char* end, int separator, int quote,
                              Escapes escapes) {
  const char* border = data;
  for (const char* at = data; at < end; ++at) {
    while (at < end && *at == ' ' && separator != ' ') ++at;
    if (at < end && *at == quote && !(at = FindClosingQuoteWithEscapes(at + 1, end, quote))) break;
    if ((at = FindCellEndWithEscapes(at, end, separator, escapes)) == end) break;
    if (IsLineEnd(*at)) border = at + 1;
  }
  return border - data;
}

template <bool kEscaped>
int64_t Split(char* text, int64_t size, int64_t separator, int64_t quote, Escapes escapes,
              int64_t max_width, Row* rows, Span* cells) {
  char* const end = text + size;
  const int padding = separator == ' ' ? 256 : ' ';
  const auto cell_end = [=](char* at) TDK_INLINE_LAMBDA {
    if (!kEscaped) return FindCellEnd(at, separator);
    return const_cast<char*>(FindCellEndWithEscapes(at, end, separator, escapes));
  };
  constexpr auto closing_quote = kEscaped ? FindClosingQuoteWithEscapes : FindClosingQuote;
  int32_t row_count = 0, cell_count = 0, line = 0;
  for (char* at = text; at < end; ++line) {
    Row row{int32_t(at - text), 0, line, cell_count, 0, 0, kFine};
    do {
      while (*at == padding) ++at;
      char *from = at, *to;
      if (*at != quote) {
        to = at = cell_end(at);
        while (to > from && to[-1] == ' ') --to;
        if (kEscaped && escapes == kMysql) {
          line += CountLineEnds(from, to - from);
          to = UnescapeBackslashes(from, to, separator, 256, escapes);
        }
      } else if (!(to = const_cast<char*>(closing_quote(++from, end, quote)))) {
        row.state = kUnclosedQuote;
        to = at = end;
      } else {
        line += CountLineEnds(from, to - from);
        for (at = to + 1; *at == padding;) ++at;
        to = kEscaped ? UnescapeBackslashes(from, to, separator, quote, escapes)
                      : Unescape(from, to, quote);
        if (*at != separator && !IsLineEnd(*at)) {
          row.state = kTextAfterQuote;
          at = cell_end(at);
        }
      }
      if (++row.width <= max_width)
        cells[cell_count++] = {int32_t(from - text), int32_t(to - text)};
      row.filled = to > from ? row.width : row.filled;
    } while (*at++ == separator);
    row.end = int32_t(at - 1 - text);
    at += at[-1] == '\r' && *at == '\n';
    // `""` alone is how a table of one column writes a missing value.
    const bool lone_quotes = row.width == 1 && text[cells[row.first_cell].end] == quote;
    const bool only_white =
        row.filled <= 1 && std::all_of(text + row.start, text + row.end,
                                       [](char c) { return c == ' ' || c == '\t' || c == '\x1a'; });
    if (row.state == kFine && ((row.filled == 0 && !lone_quotes) || only_white)) row.state = kBlank;
    rows[row_count++] = row;
  }
  return row_count;
}

}  // namespace

TDK_EXPORT int64_t tdk_count_line_ends(const char* data, int64_t size) {
  return CountLineEnds(data, size);
}

TDK_EXPORT int64_t tdk_count_bytes(const char* data, int64_t size, int64_t wanted) {
  return CountPositions(size, [=](int64_t i) { return data[i] == char(wanted); });
}

// Where the last whole row of `data` ends, or 0. `quote` is 256 when there is no quoting.
TDK_EXPORT int64_t tdk_csv_last_border(const char* data, int64_t size, int64_t separator,
                                       int64_t quote, Escapes escapes) {
  // A final CR may be half of a CRLF.
  const char* end = data + size - (size > 0 && data[size - 1] == '\r');
  if (escapes) return LastBorderWithEscapes(data, end, separator, quote, escapes);
  const char* border = data;
  for (const char* at = data; at < end;) {
    const char* opening = quote == 256 ? nullptr : Find(at, end, quote);
    const char* last = opening ? opening : end;
    while (last > at && !IsLineEnd(last[-1])) --last;
    if (last > at) border = last;
    if (!opening) break;
    const char* before = opening;
    while (before > data && before[-1] == ' ' && separator != ' ') --before;
    if (before == data || before[-1] == separator || IsLineEnd(before[-1])) {
      opening = FindClosingQuote(opening + 1, end, quote);
      if (!opening) break;
    }
    at = opening + 1;
  }
  return border - data;
}

// Fills `rows` and `cells`, and returns the number of rows. `text` must be followed by 8 line
// ends, and is unescaped in place. Cells past `max_width` are counted but not stored, so `cells`
// needs room for `max_width` a line, or one a separator and line if that is less.
TDK_EXPORT int64_t tdk_csv_split(char* text, int64_t size, int64_t separator, int64_t quote,
                                 Escapes escapes, int64_t max_width, Row* rows, Span* cells) {
  return (escapes ? Split<true> : Split<false>)(text, size, separator, quote, escapes, max_width,
                                                rows, cells);
}

}  // namespace tdk
