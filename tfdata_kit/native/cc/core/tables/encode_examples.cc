// Arrow's arrays to framed tf.train.Examples. `native/columns.py` is the Python side.
//
//   Example{1: Features{1: Entry{1: name, 2: Feature{1|2|3: List{1: values}}}, ...}}
#include <charconv>

#include "common/simd.h"
#include "common/wire.h"
#include "core/text.h"
#include "core/tfrecord.h"

namespace tdk {
namespace {

enum Kind : int64_t { kText, kFloat32, kInt64, kFloat64 };

// A bit for each row, from `first_bit` on. With no `bits`, all have a value.
struct Validity {
  const uint8_t* bits;
  int64_t first_bit;

  TDK_INLINE bool Has(int64_t row) const {
    return !bits || bits[(first_bit + row) >> 3] >> ((first_bit + row) & 7) & 1;
  }

  // The bits of 1 to 32 rows.
  TDK_INLINE uint32_t Of(int64_t first, int64_t count) const {
    if (!bits) return ~0u;
    const int64_t from = first_bit + first;
    uint64_t word = 0;
    for (int64_t byte = (from + count - 1) >> 3; byte >= from >> 3; --byte)
      word = word << 8 | bits[byte];
    return word >> (from & 7);
  }
};

struct Column {
  const char* name;
  int64_t name_size;
  Kind kind;
  const void* numbers;
  Validity validity;
  const int64_t* splits;  // Row r holds values splits[r] to splits[r + 1]. Null: value r.
  Text text;              // Of an Arrow array: each cell ends where the next starts.
};

template <Kind kind>
constexpr uint32_t kListField = kind == kInt64     ? 3
                                : kind == kFloat32 ? 2
                                                   : 1;

// Rows encoded together: few enough that their cells and output stay in the processor's cache.
// Going column by column among them keeps the branches predictable.
constexpr int64_t kTile = 32;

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

  // Whether it has values, and every length is one byte.
  TDK_INLINE bool IsShort() const { return values_ > 0 && values_ + column_.name_size < 120; }

  TDK_INLINE char* WriteShortHeaders(char* out) const {
    out = Store(out, uint32_t(0x000a000a | entry_ << 8 | column_.name_size << 24));
    out = Copy(out, column_.name, column_.name_size);
    out =
        Store(out, uint32_t(0x00020012 | (list_ + 2) << 8 | kListField<kind> << 19 | list_ << 24));
    return kPacked ? Store(out, uint16_t(0x0a | values_ << 8)) : out;
  }

  TDK_INLINE char* WriteHeaders(char* out) const {
    out = PutDelimitedHeader(PutDelimitedHeader(out, 1, entry_), 1, column_.name_size);
    out = Copy(out, column_.name, column_.name_size);
    out = PutDelimitedHeader(PutDelimitedHeader(out, 2, DelimitedSize(list_)), kListField<kind>,
                             list_);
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

// The cells of any column.
template <Kind kind>
struct Lists {
  const Column& column;

  TDK_INLINE Cell<kind> At(int64_t row) const {
    const int64_t* splits = column.splits;
    return splits ? Cell<kind>(column, splits[row], splits[row + 1])
                  : Cell<kind>(column, row, row + 1);
  }

  [[gnu::noinline]] void Measure(int64_t first, int64_t count, size_t* sizes) const {
    for (int64_t i = 0; i < count; ++i) {
      if (column.validity.Has(first + i)) sizes[i] += At(first + i).size();
    }
  }

  [[gnu::noinline]] void Write(const int64_t* rows, int64_t count, char** cursors) const {
    for (int64_t i = 0; i < count; ++i) {
      if (column.validity.Has(rows[i])) cursors[i] = At(rows[i]).Write(cursors[i]);
    }
  }
};

// Those of a column that has one value a row. Most are so short that every length in them is one
// byte: then their bytes differ only by that value and its size, and need no branch.
template <Kind kind>
class Singles {
 public:
  TDK_INLINE explicit Singles(const Column& column)
      : column_(column),
        validity_(column.validity),
        values_(kind == kText ? column.text.data : static_cast<const char*>(column.numbers)),
        offsets_(column.text.starts),
        head_size_(column.name_size + 4) {}

  static bool Suit(const Column& column) { return !column.splits && column.name_size < 100; }

  TDK_INLINE void Measure(int64_t first, int64_t count, size_t* sizes) const {
    uint32_t own[kTile], any = 0;
    for (int64_t i = 0; i < count; ++i) any |= own[i] = head_size_ + 6 + ValueSize(first + i);
    if (any > kLongest) return Lists<kind>{column_}.Measure(first, count, sizes);
    const uint32_t present = validity_.Of(first, count);
    for (uint32_t i = 0; i < uint32_t(count); ++i) sizes[i] += own[i] & -(present >> i & 1);
  }

  // It may overwrite the 16 bytes after each cell.
  TDK_INLINE void Write(const int64_t* rows, int64_t count, char** cursors) const {
    const Column& column = column_;
    char head[112];
    Copy(Store(head, uint32_t(0x000a000a | column.name_size << 24)), column.name, column.name_size);
    const int64_t last_start = kind == kText ? offsets_[column.text.count] - 16 : 0;
    const size_t longest = kind == kText ? kLongest - head_size_ - 6 : 8;
    uint8_t present[kTile];
    int64_t present_count = 0;
    for (int64_t i = 0; i < count; ++i)
      present[present_count] = i, present_count += validity_.Has(rows[i]);
    for (int64_t k = 0; k < present_count; ++k) {
      const int64_t i = present[k], row = rows[i];
      const size_t size = ValueSize(row);
      const char* value =
          values_ + (kind == kText ? offsets_[row] : row * (kind == kInt64 ? 8 : 4));
      if (__builtin_expect(size > longest || (kind == kText && offsets_[row] > last_start), 0)) {
        Lists<kind>{column_}.Write(rows + i, 1, cursors + i);
        continue;
      }
      char* at = cursors[i];
      cursors[i] = at + head_size_ + 6 + size;
      std::memcpy(at, head, 16);
      for (size_t done = 16; __builtin_expect(done < head_size_, 0); done += 16)
        std::memcpy(at + done, head + done, 16);
      at[1] = char(head_size_ + 4 + size);
      at += head_size_;
      Store(at, (0x000a02020412 | kListField<kind> << 19) + size * 0x010001000100);
      if (kind == kText) CopyOver(at + 6, value, size);
      if (kind == kFloat32) Store(at + 6, Load<uint32_t>(value));
      if (kind == kInt64) Store(at + 6, ShortVarint(Load<uint64_t>(value), size));
    }
  }

 private:
  static constexpr size_t kLongest = 127;

  // Of a value below 2^56.
  static TDK_INLINE uint64_t ShortVarint(uint64_t value, size_t size) {
    value = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
    value = (value & 0x00003fff00003fff) | (value & 0x0fffc0000fffc000) << 2;
    value = (value & 0x007f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
    return value | uint64_t(0x0080808080808080) >> 8 * (8 - size);
  }

  TDK_INLINE size_t ValueSize(int64_t row) const {
    if (kind == kText) return uint32_t(offsets_[row + 1] - offsets_[row]);
    return kind == kInt64 ? VarintSize(Load<uint64_t>(values_ + 8 * row)) : 4;
  }

  const Column& column_;
  // Copies, which the stores cannot alias.
  const Validity validity_;
  const char* const values_;
  const int32_t* const offsets_;
  const size_t head_size_;
};

template <Kind kind, class Visit>
TDK_INLINE void VisitColumn(const Column& column, Visit visit) {
  if (column.kind != kind) return;
  if constexpr (kind != kFloat64) {
    if (Singles<kind>::Suit(column)) return visit(Singles<kind>(column));
  }
  visit(Lists<kind>{column});
}

template <class Visit>
void VisitColumns(const Column* columns, int64_t width, Visit visit) {
  OnBestCpu([=]() TDK_INLINE_LAMBDA {
    for (const Column* column = columns; column < columns + width; ++column) {
      VisitColumn<kText>(*column, visit), VisitColumn<kFloat32>(*column, visit);
      VisitColumn<kInt64>(*column, visit), VisitColumn<kFloat64>(*column, visit);
    }
  });
}

}  // namespace

// For each row, the size of its features and of its whole frame.
TDK_EXPORT int64_t tdk_measure_examples(const Column* columns, int64_t width, int64_t count,
                                        int64_t* contents, int64_t* frames) {
  for (int64_t first = 0; first < count; first += kTile) {
    const int64_t tile = std::min(kTile, count - first);
    size_t sizes[kTile] = {};
    VisitColumns(columns, width,
                 [&](const auto& cells) TDK_INLINE_LAMBDA { cells.Measure(first, tile, sizes); });
    for (int64_t i = 0; i < tile; ++i) {
      contents[first + i] = sizes[i];
      frames[first + i] = DelimitedSize(sizes[i]) + kTfRecordOverhead;
    }
  }
  return count;
}

// Writes the frames of `rows`, as measured, and returns the bytes written. `out` needs 16 more.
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
    for (char* line = frame; line < next; line += 64) __builtin_prefetch(line, 1);
    // What a last cell overwrites is only the checksum and the next header, which come after.
    VisitColumns(columns, width, [&](const auto& cells) TDK_INLINE_LAMBDA {
      cells.Write(rows + first, tile, cursors);
    });
    for (int64_t i = 0; i < tile; ++i)
      frame = SealTfRecord(frame, DelimitedSize(contents[first + i]));
  }
  return frame - out;
}

}  // namespace tdk
