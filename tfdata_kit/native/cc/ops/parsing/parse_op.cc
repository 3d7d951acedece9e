// TdkParse: a vector of records to one tensor per feature. TdkEncode reads its last features only
// to encode them.
#include <optional>

#include "common/records/conversion.h"
#include "common/records/locator.h"
#include "ops/bundle.h"
#include "ops/parsing/encoding.h"
#include "ops/parsing/output_column.h"

namespace tdk {
namespace {

class Parse {
 public:
  explicit Parse(const Config& config)
      : type_(RecordType(config.Int("type"))),
        bundled_(config.Int("bundled")),
        canonical_(config.Int("checked")),
        specs_(config.Groups<OutputSpec>("outputs")),
        locator_(type_ == kExampleBatch ? kExample : type_, canonical_, specs_),
        plain_count_(config.Has("encodings") ? config.Int("plain_count") : specs_.size()) {
    if (config.Has("encodings")) encodings_.emplace(config, specs_.size());
  }

  void Compute(Call& call) const {
    Arena arena;
    const std::vector<Bytes> records = Samples(call.Input<tf::String>(0), arena);
    const int64_t rows = records.size();
    std::vector<std::unique_ptr<OutputColumn>> columns;
    int index = 0;
    for (size_t k = 0; k < plain_count_; ++k)
      columns.push_back(MakeOutputColumn(specs_.at(k), rows, call, index));
    std::optional<Encodings::Batch> encoded;
    if (encodings_) encoded.emplace(*encodings_, specs_, locator_, rows, call, index);

    // Find the features of a few records, then fill each column for them: the records stay in
    // cache, and each column's loop has predictable branches.
    constexpr int64_t kTile = 32;
    const size_t stride = locator_.slot_count();
    const std::vector<Values> none(kTile * stride);  // Quicker to copy than to fill in.
    std::vector<Values> found;
    KnownEntries known;
    for (int64_t first = 0; first < rows; first += kTile) {
      const int64_t count = std::min(kTile, rows - first);
      found = none;
      for (int64_t i = 0; i < count; ++i)
        locator_.Locate(records[first + i], &found[i * stride], arena, known);
      for (size_t k = 0; k < columns.size(); ++k)
        columns[k]->Append(&found[locator_.slot_of(k)], stride, count);
      if (encoded) encoded->Append(found.data(), count);
    }
    if (encoded) encoded->Finish();
    for (const auto& column : columns) column->Finish();
  }

 private:
  std::vector<Bytes> Samples(Span<const tf::String> strings, Arena& arena) const {
    std::vector<Bytes> records;
    for (int64_t i = 0; i < strings.size; ++i) {
      const Bytes string = View(strings[i]);
      if (bundled_) {
        OpenBundle(string, records);
      } else if (type_ == kExampleBatch) {
        Convert({kExampleBatch, kExample, kDropRawFeatures}, string, kKeepKey, arena, records);
      } else {
        records.push_back(string);
      }
    }
    return records;
  }

  RecordType type_;
  bool bundled_, canonical_;
  std::vector<OutputSpec> specs_;
  Locator locator_;
  size_t plain_count_;
  std::optional<Encodings> encodings_;
};

const Registration<Parse> registration(
    {"TdkParse", {"records: string"}, {"values: types"}, {"types: list(type) >= 1"}});
const Registration<Parse> encode_registration({"TdkEncode",
                                               {"records: string", "tables: int64"},
                                               {"values: types"},
                                               {"types: list(type) >= 1"}});

}  // namespace
}  // namespace tdk
