// The CSV splitter, and the number parsers on its cells. The first byte chooses the dialect.
#include <cstddef>
#include <cstdint>
#include <vector>

// As `native/csv.py`, `native/text.py` and `native/core.py` declare them.
struct Row {
  int32_t start, end, line, first_cell, width, filled, state;
};
struct Span {
  int32_t start, end;
};
struct Text {
  const char* data;
  const int32_t *starts, *ends;
  int64_t stride, count;
};
extern "C" {
int64_t tdk_count_line_ends(const char*, int64_t);
int64_t tdk_count_bytes(const char*, int64_t, int64_t);
int64_t tdk_csv_last_border(const char*, int64_t, int64_t, int64_t, int64_t);
int64_t tdk_csv_split(char*, int64_t, int64_t, int64_t, int64_t, int64_t, Row*, Span*);
int64_t tdk_classify_cells(const Text*, uint16_t*);
int64_t tdk_parse_numbers(const Text*, int64_t, int64_t, int64_t, void*, uint8_t*, int64_t*);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size == 0) return 0;
  const int64_t separator = ",;\t "[*data & 3], quote = *data & 4 ? 256 : '"';
  const int64_t escapes = (*data >> 3 & 3) % 3;
  ++data, --size;
  if (tdk_csv_last_border(data, size, separator, quote, escapes) > int64_t(size)) __builtin_trap();
  // As `native/csv.py` sizes them.
  std::vector<char> text(data, data + size);
  text.resize(size + 16, '\n');
  std::vector<Row> rows(tdk_count_line_ends(data, size) + 1);
  std::vector<Span> cells(tdk_count_bytes(data, size, separator) + rows.size());
  const int64_t count =
      tdk_csv_split(text.data(), size, separator, quote, escapes, 65537, rows.data(), cells.data());
  if (count == 0) return 0;
  const Row& last = rows[count - 1];
  const Text column{text.data(), &cells[0].start, &cells[0].end, 2, last.first_cell + last.width};
  std::vector<uint16_t> traits(column.count);
  tdk_classify_cells(&column, traits.data());
  for (int target = 0; target < 4; ++target) {
    for (int way = 0; way < 6; ++way) {
      std::vector<int64_t> values(column.count);
      std::vector<uint8_t> states(column.count, 1);
      int64_t tally[4];
      tdk_parse_numbers(&column, target, ".,"[way % 2], way / 2, values.data(), states.data(),
                        tally);
    }
  }
  return 0;
}
