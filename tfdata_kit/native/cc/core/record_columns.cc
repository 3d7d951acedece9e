// Reads features of records into Arrow's buffers. `native/record_columns.py` is the Python side.
#include "common/records/locator.h"

namespace tdk {
namespace {

struct Column {
  std::vector<int64_t> splits = {0};
  std::vector<int64_t> words;  // The numbers; for strings, where each starts, and the last ends.
  std::string text;

  void Append(const OutputSpec& spec, const Values& values) {
    size_t length = 0;
    if (spec.dtype == kStringType) {
      Decode<Bytes>(spec, values,
                    [&](Bytes value) { words.push_back(text.append(value).size()), ++length; });
    } else if (spec.dtype == kInt64Type) {
      Decode<int64_t>(spec, values, [&](int64_t value) { words.push_back(value), ++length; });
    } else {
      Decode<double>(spec, values, [&](double value) {
        words.push_back(Load<int64_t>(reinterpret_cast<const char*>(&value))), ++length;
      });
    }
    const size_t width = std::max<int64_t>(spec.width, 1);
    if (spec.width != OutputSpec::kRagged && length != width) CheckLength(spec, length, width);
    splits.push_back(splits.back() + length);
  }
};

using Columns = std::vector<Column>;

}  // namespace

// Returns a handle, and in `totals` each column's words and
// bytes of text; or 0, with what is wrong in `problem`, which starts out zeroed.
TDK_EXPORT int64_t tdk_columns_read(const char* packed, int64_t packed_size,
                                    const char* const* records, const int64_t* sizes, int64_t count,
                                    int64_t* totals, char* problem, int64_t capacity) {
  return Guarded([&]() -> Columns* {
    try {
      const Config config({packed, size_t(packed_size)});
      const auto specs = config.Groups<OutputSpec>("outputs");
      const Locator locator(RecordType(config.Int("type")), config.Int("checked"), specs);
      auto columns = std::make_unique<Columns>(specs.size());
      for (size_t k = 0; k < specs.size(); ++k) {
        Column& column = (*columns)[k];
        column.splits.reserve(count + 1), column.words.reserve(count + 1);
        column.words.resize(specs[k].dtype == kStringType);
      }
      std::vector<Values> found;
      Arena arena;
      KnownEntries known;
      constexpr int64_t kTile = 32;  // As in the parser.
      const size_t stride = locator.slot_count();
      for (int64_t first = 0; first < count; first += kTile) {
        const int64_t rows = std::min(kTile, count - first);
        arena.Clear();
        found.assign(rows * stride, Values());
        for (int64_t i = 0; i < rows; ++i)
          locator.Locate({records[first + i], size_t(sizes[first + i])}, &found[i * stride], arena,
                         known);
        for (size_t k = 0; k < specs.size(); ++k) {
          for (int64_t i = 0; i < rows; ++i)
            (*columns)[k].Append(specs[k], found[i * stride + locator.slot_of(k)]);
        }
      }
      for (const Column& column : *columns)
        *totals++ = column.words.size(), *totals++ = column.text.size();
      return columns.release();
    } catch (const BadInput& error) {
      Bytes(error.what()).copy(problem, capacity);
      return nullptr;
    }
  });
}

TDK_EXPORT int64_t tdk_columns_copy(const Columns* columns, int64_t index, int64_t* splits,
                                    int64_t* words, char* text) {
  const Column& column = (*columns)[index];
  std::copy(column.splits.begin(), column.splits.end(), splits);
  std::copy(column.words.begin(), column.words.end(), words);
  return column.text.copy(text, column.text.size());
}

TDK_EXPORT int64_t tdk_columns_free(Columns* columns) {
  delete columns;
  return 0;
}

}  // namespace tdk
