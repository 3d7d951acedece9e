// Arrow's arrays to framed tf.train.Examples. `native/columns.py` is the Python side.
//
//   Example{1: Features{1: Entry{1: name, 2: Feature{1|2|3: List{1: values}}}, ...}}
#include <charconv>

#include "common/wire.h"
#include "core/text.h"
#include "core/tfrecord.h"

namespace tdk {
namespace {

enum Kind : int64_t { kText, kFloat32, kInt64, kFloat64 };

struct Column {
  const char* name;
  int64_t name_size;
  Kind kind;
  const void* numbers;
  const uint8_t* validity;  // A bit for each row, from `first_bit` on. Null: all have a value.
  int64_t first_bit;
  const int64_t* splits;  // Row r holds values splits[r] to splits[r + 1]. Null: value r.
  Text text;
};

// One row of one column.
template <Kind kind>
class Cell {
 public:
  TDK_INLINE Cell(const Column& column, int64_t from, int64_t to)
      : column_(column), from_(from), to_(to) {
    if (kind == kFloat32) values_ = 4 * (to - from);
    for (int64_t i = from; kind != kFloat32 && i < to; ++i) {
      char buffer[32];
      values_ +=
          kind == kInt64 ? VarintSize(Get<int64_t>(i)) : DelimitedSize(Word(i, buffer).size());
    }
    if (IsShort()) {
      list_ = values_ + 2 * kPacked, entry_ = column.name_size + list_ + 6;
    } else {
      list_ = kPacked && values_ > 0 ? DelimitedSize(values_) : values_;
      entry_ = DelimitedSize(column.name_size) + DelimitedSize(DelimitedSize(list_));
    }
  }

  TDK_INLINE size_t size() const { return DelimitedSize(entry_); }

  TDK_INLINE char* Write(char* out) const {
    out = IsShort() ? WriteShortHeaders(out) : WriteHeaders(out);
    if (kind == kFloat32) {
      return Copy(out, static_cast<const char*>(column_.numbers) + 4 * from_, values_);
    }
    for (int64_t i = from_; i < to_; ++i) {
      if (kind == kInt64) {
        out = PutVarint(out, Get<int64_t>(i));
      } else {
        char buffer[32];
        const Bytes word = Word(i, buffer);
        out = Copy(PutDelimitedHeader(out, 1, word.size()), word.data(), word.size());
      }
    }
    return out;
  }

 private:
  static constexpr bool kPacked = kind == kInt64 || kind == kFloat32;
  static constexpr uint32_t kListField = kind == kInt64 ? 3 : kind == kFloat32 ? 2 : 1;

  // Whether it has values, and every length is one byte.
  TDK_INLINE bool IsShort() const { return values_ > 0 && values_ + column_.name_size < 120; }

  TDK_INLINE char* WriteShortHeaders(char* out) const {
    out = Store(out, uint32_t(0x000a000a | entry_ << 8 | column_.name_size << 24));
    out = Copy(out, column_.name, column_.name_size);
    out = Store(out, uint32_t(0x00020012 | (list_ + 2) << 8 | kListField << 19 | list_ << 24));
    return kPacked ? Store(out, uint16_t(0x0a | values_ << 8)) : out;
  }

  TDK_INLINE char* WriteHeaders(char* out) const {
    out = PutDelimitedHeader(PutDelimitedHeader(out, 1, entry_), 1, column_.name_size);
    out = Copy(out, column_.name, column_.name_size);
    out = PutDelimitedHeader(PutDelimitedHeader(out, 2, DelimitedSize(list_)), kListField, list_);
    return kPacked && values_ > 0 ? PutDelimitedHeader(out, 1, values_) : out;
  }

  template <class T>
  T Get(int64_t i) const {
    return static_cast<const T*>(column_.numbers)[i];
  }

  // An Example has no doubles, so they travel as the shortest text that reads back exactly.
  TDK_INLINE Bytes Word(int64_t i, char (&buffer)[32]) const {
    if (kind == kText) return column_.text[i];
    return {buffer, size_t(std::to_chars(buffer, buffer + 32, Get<double>(i)).ptr - buffer)};
  }

  const Column& column_;
  int64_t from_, to_;
  size_t values_ = 0, list_, entry_;
};

// Rows encoded together: few enough that their cells and output stay in the processor's cache.
constexpr int64_t kTile = 64;

// Calls `visit(i, cell)` for each of a tile's `rows` that has a value. Going column by column keeps
// the branches predictable, and lets the compiler drop the loops over a single value.
template <Kind kind, class Visit>
void VisitCells(const Column column, const int64_t* rows, int64_t count, Visit visit) {
  uint64_t present = ~uint64_t(0) >> (kTile - count);
  if (column.validity) {  // Gathered first: a branch for each row would often be mispredicted.
    present = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t bit = column.first_bit + rows[i];
      present |= uint64_t(column.validity[bit >> 3] >> (bit & 7) & 1) << i;
    }
  }
  for (; present; present &= present - 1) {
    const int64_t i = __builtin_ctzll(present), row = rows[i];
    if (column.splits) {
      visit(i, Cell<kind>(column, column.splits[row], column.splits[row + 1]));
    } else {
      visit(i, Cell<kind>(column, row, row + 1));
    }
  }
}

template <class Visit>
void VisitColumns(const Column* columns, int64_t width, const int64_t* rows, int64_t count,
                  Visit visit) {
  for (const Column* column = columns; column < columns + width; ++column) {
    if (column->kind == kText) VisitCells<kText>(*column, rows, count, visit);
    if (column->kind == kFloat32) VisitCells<kFloat32>(*column, rows, count, visit);
    if (column->kind == kInt64) VisitCells<kInt64>(*column, rows, count, visit);
    if (column->kind == kFloat64) VisitCells<kFloat64>(*column, rows, count, visit);
  }
}

}  // namespace

// For each of `rows`, the size of its features and of its whole frame.
TDK_EXPORT int64_t tdk_measure_examples(const Column* columns, int64_t width, const int64_t* rows,
                                        int64_t count, int64_t* contents, int64_t* frames) {
  for (int64_t first = 0; first < count; first += kTile) {
    const int64_t tile = std::min(kTile, count - first);
    size_t sizes[kTile] = {};
    VisitColumns(columns, width, rows + first, tile,
                 [&](int64_t i, const auto& cell) TDK_INLINE_LAMBDA { sizes[i] += cell.size(); });
    for (int64_t i = 0; i < tile; ++i) {
      contents[first + i] = sizes[i];
      frames[first + i] = DelimitedSize(sizes[i]) + kTfRecordOverhead;
    }
  }
  return count;
}

// Writes the frames of `rows`, as measured, and returns the bytes written.
TDK_EXPORT int64_t tdk_encode_examples(const Column* columns, int64_t width, const int64_t* rows,
                                       int64_t count, const int64_t* contents, char* out) {
  char* frame = out;
  for (int64_t first = 0; first < count; first += kTile) {
    const int64_t tile = std::min(kTile, count - first);
    char* cursors[kTile];
    char* next = frame;
    for (int64_t i = 0; i < tile; ++i) {
      cursors[i] = PutDelimitedHeader(next + kTfRecordHeader, 1, contents[first + i]);
      next += DelimitedSize(contents[first + i]) + kTfRecordOverhead;
    }
    VisitColumns(columns, width, rows + first, tile,
                 [&](int64_t i, const auto& cell)
                     TDK_INLINE_LAMBDA { cursors[i] = cell.Write(cursors[i]); });
    for (int64_t i = 0; i < tile; ++i)
      frame = SealTfRecord(frame, DelimitedSize(contents[first + i]));
  }
  return frame - out;
}

}  // namespace tdk
