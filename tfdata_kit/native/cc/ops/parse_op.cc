// TdkParse: a vector of records to one tensor per feature.
#include "common/name_index.h"
#include "common/tf_example.h"
#include "ops/bundle.h"
#include "ops/output_column.h"

namespace tdk {
namespace {

class Parse {
 public:
  explicit Parse(Config& config)
      : type_(RecordType(config.Int())),
        bundled_(config.Int()),
        specs_(config.List([&] { return OutputSpec(config); })) {
    for (const OutputSpec& spec : specs_) slots_.push_back(names_.Add(spec.name));
  }

  void Compute(Call& call) const {
    const auto strings = call.Input<tf::String>(0);
    std::vector<Bytes> records;
    for (int64_t i = 0; i < strings.size; ++i) {
      bundled_ ? OpenBundle(View(strings[i]), records) : records.push_back(View(strings[i]));
    }
    const int64_t rows = records.size();
    std::vector<std::unique_ptr<OutputColumn>> columns;
    int index = 0;
    for (const OutputSpec& spec : specs_) {
      columns.push_back(MakeOutputColumn(spec, rows, call, index));
    }

    // Find the features of a few records, then fill each column for them: the records stay in
    // cache, and each column's loop has predictable branches.
    constexpr int64_t kTile = 32;
    const size_t stride = names_.size();
    std::vector<Values> found(kTile * stride);
    Arena arena;
    for (int64_t first = 0; first < rows; first += kTile) {
      const int64_t count = std::min(kTile, rows - first);
      std::fill(found.begin(), found.end(), Values());
      for (int64_t i = 0; i < count; ++i) {
        Locate(records[first + i], found.data() + i * stride, arena);
      }
      for (size_t k = 0; k < columns.size(); ++k)
        columns[k]->Append(&found[slots_[k]], stride, count);
    }
    for (const auto& column : columns) column->Finish();
  }

 private:
  void Locate(Bytes record, Values* found, Arena& arena) const {
    const auto keep = [&](Bytes name, const Values& values) __attribute__((always_inline)) {
      if (const int slot = names_.Find(name); slot != NameIndex::kAbsent) found[slot] = values;
    };
    if (tf_example::VisitUsual(record, keep)) return;
    std::fill_n(found, names_.size(), Values());
    tf_example::VisitCanonical(Canonical(type_, record, arena), keep);
  }

  RecordType type_;
  bool bundled_;
  std::vector<OutputSpec> specs_;
  NameIndex names_;
  std::vector<int> slots_;  // For each output, its name's position.
};

const Registration<Parse> registration(
    {"TdkParse", {"records: string"}, {"values: types"}, {"types: list(type) >= 1"}});

}  // namespace
}  // namespace tdk
