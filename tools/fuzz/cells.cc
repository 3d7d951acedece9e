// The CSV splitter, and the number parsers on its cells. The first byte chooses the dialect.
#include <vector>

#include "core/tables/csv.cc"
#include "core/tables/number.cc"
#include "core/tables/number_columns.cc"

using namespace tdk;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size == 0) return 0;
  const int64_t separator = ",;\t "[*data & 3], quote = *data & 4 ? 256 : '"';
  const Escapes escapes = Escapes((*data >> 3 & 3) % 3);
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
  for (const Target target : {kToBool, kToInt64, kToFloat32, kToFloat64}) {
    for (int way = 0; way < 6; ++way) {
      std::vector<int64_t> values(column.count);
      std::vector<State> states(column.count);
      Tally tally;
      tdk_parse_numbers(&column, target, ".,"[way % 2], Leniency(way / 2), values.data(),
                        states.data(), &tally);
    }
  }
  return 0;
}
