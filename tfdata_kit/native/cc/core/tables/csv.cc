// Cuts CSV text into rows and cells. `native/csv.py` is the Python side.
//
// Arrow's reader cannot serve here: it does not say whether a cell was quoted or which line a row
// is on, and it takes a quote after ", " for text.
#include <algorithm>
#include <vector>

#include "common/simd.h"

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
TDK_INLINE int64_t CountPositions(int64_t size, Test test) {
  int64_t count = 0;
  for (int64_t from = 0; from < size; from += 224) {
    uint8_t run = 0;
    for (int64_t i = from, to = std::min(from + 224, size); i < to; ++i) run += test(i);
    count += run;
  }
  return count;
}

TDK_INLINE int64_t CountLineEnds(const char* data, int64_t size) {
  const auto ends_line = [=](int64_t i) {
    return (data[i] == '\n') | ((data[i] == '\r') & (data[i + 1] != '\n'));
  };
  return CountPositions(size - 1, ends_line) + (size > 0 && IsLineEnd(data[size - 1]));
}

// Finds separators and line ends 64 bytes at a time, so that no cell waits for the one before.
class CellEnds {
 public:
  CellEnds(char* text, char* end, char separator) : end_(end), separator_(separator) { Scan(text); }

  // `at` must be past the last result. One more line end stands at the text's end.
  TDK_INLINE char* From(char* at) {
    while (true) {
      for (; hits_; hits_ &= hits_ - 1) {
        char* hit = base_ + __builtin_ctzll(hits_);
        if (__builtin_expect(hit >= at, 1)) return hits_ &= hits_ - 1, hit;
      }
      Scan(std::max(at, base_ + 64));
    }
  }

 private:
  TDK_INLINE void Scan(char* at) {
    base_ = at, hits_ = 0;
    char last[64];
    if (__builtin_expect(end_ - at < 64, 0)) {
      std::memset(last, '\n', 64);
      at = static_cast<char*>(std::memcpy(last, at, end_ - at));
    }
    for (int i = 0; i < 64; i += 16) {
      const auto bytes = Load<Bytes16>(at + i);
      hits_ |= BitsOf((bytes == separator_) | (bytes == '\n') | (bytes == '\r')) << i;
    }
  }

  char *base_, *end_;
  int8_t separator_;
  uint64_t hits_;
};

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
TDK_INLINE int64_t Split(char* text, int64_t size, int64_t separator, int64_t quote,
                         Escapes escapes, int64_t max_width, Row* rows, Span* cells) {
  char* const end = text + size;
  const int padding = separator == ' ' ? 256 : ' ';
  CellEnds cell_ends(text, end, separator);
  const auto cell_end = [&](char* at) TDK_INLINE_LAMBDA {
    if (!kEscaped) return cell_ends.From(at);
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
        // An empty cell looks at its own end, since a branch on the length would be mispredicted.
        if (to[-(to > from)] == ' ') {
          while (to > from && to[-1] == ' ') --to;
        }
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

// Appends each row's cell at `position` to a column, which so far ends at `offsets[0]`.
void CopyCells(const char* text, const Row* rows, int64_t count, const Span* cells,
               int32_t position, int32_t* offsets, char* column) {
  char* to = column + offsets[0];
  // The processor does not follow so many streams by itself.
  for (int line = 4; line < 8; ++line) __builtin_prefetch(to + 64 * line, 1);
  __builtin_prefetch(offsets + 32, 1), __builtin_prefetch(offsets + 48, 1);
  for (int64_t i = 0; i < count; ++i) {
    if (__builtin_expect(position < rows[i].width, 1)) {
      const Span cell = cells[rows[i].first_cell + position];
      to = CopyOver(to, text + cell.start, uint32_t(cell.end - cell.start));
    }
    offsets[i + 1] = to - column;
  }
}

}  // namespace

TDK_EXPORT int64_t tdk_count_line_ends(const char* data, int64_t size) {
  return OnBestCpu([=]() TDK_INLINE_LAMBDA { return CountLineEnds(data, size); });
}

TDK_EXPORT int64_t tdk_count_bytes(const char* data, int64_t size, int64_t wanted) {
  const auto is_wanted = [=](int64_t i) TDK_INLINE_LAMBDA { return data[i] == char(wanted); };
  return OnBestCpu([=]() TDK_INLINE_LAMBDA { return CountPositions(size, is_wanted); });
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
  if (escapes) return Split<true>(text, size, separator, quote, escapes, max_width, rows, cells);
  return OnBestCpu([=]() TDK_INLINE_LAMBDA {
    return Split<false>(text, size, separator, quote, escapes, max_width, rows, cells);
  });
}

// Copies the columns at `positions` out of the `chosen` rows, as Arrow stores text: column c starts
// at out[starts[c]], and has `count` + 1 of the `offsets`. A short row gives empty cells. `text`
// must be followed by 16 bytes, and `out` needs its size and 16 bytes a column; `positions` must
// rise.
TDK_EXPORT int64_t tdk_csv_columns(const char* text, const Row* rows, const Span* cells,
                                   const int64_t* chosen, int64_t count, const int64_t* positions,
                                   int64_t width, int64_t* starts, int32_t* offsets, char* out) {
  if (width == 0) return count;
  return Guarded([&] {
    std::vector<int32_t> sizes(positions[width - 1] + 1);
    OnBestCpu([&, sums = sizes.data(), most = int32_t(sizes.size())]() TDK_INLINE_LAMBDA {
      for (int64_t i = 0; i < count; ++i) {
        const Row row = rows[chosen[i]];
        const Span* own = cells + row.first_cell;
        for (int32_t c = 0; c < std::min(row.width, most); ++c)
          sums[c] += own[c].end - own[c].start;
      }
    });
    for (int64_t c = 0, at = 0; c < width; at += sizes[positions[c++]] + 16) {
      starts[c] = at, offsets[c * (count + 1)] = 0;
    }
    // A tile's cells stay in the cache while each column takes its own.
    constexpr int64_t kTile = 32;
    for (int64_t first = 0; first < count; first += kTile) {
      Row tile[kTile];
      const int64_t size = std::min(kTile, count - first);
      for (int64_t i = 0; i < size; ++i) tile[i] = rows[chosen[first + i]];
      for (int64_t c = 0; c < width; ++c) {
        CopyCells(text, tile, size, cells, positions[c], offsets + c * (count + 1) + first,
                  out + starts[c]);
      }
    }
    return count;
  });
}

}  // namespace tdk
