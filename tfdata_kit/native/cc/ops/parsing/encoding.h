// Turns the values of records straight into a model's numbers and ids.
//
// `features/encodings.py` defines each encoding, and explains the fields.
#pragma once

#include "common/lookup_table.h"
#include "common/records/locator.h"
#include "ops/parsing/output_column.h"
#include "ops/transforms/transform.h"

namespace tdk {

// The shape of an output that is not one feature's.
struct TensorSpec {
  explicit TensorSpec(const Config& config)
      : dtype(ColumnType(config.Int("dtype"))), width(config.Int("width")) {}

  size_t row_size() const {
    return (width < 0 ? 1 : width) * (dtype == kFloatType || dtype == kInt32Type ? 4 : 8);
  }
  char* Allocate(Call& call, int index, int64_t rows) const;

  ColumnType dtype;
  int64_t width;  // -1 for one value a row.
};

struct SourceSpec {
  explicit SourceSpec(const Config& config)
      : input(config.Int("input")),
        is_float32(config.Int("is_float32")),
        has_whole_keys(config.Int("has_whole_keys")),
        is_bucketed(config.Int("is_bucketed")),
        borders(config.Floats("borders")) {}

  size_t input;  // Among the parser's outputs.
  bool is_float32, has_whole_keys, is_bucketed;
  std::vector<double> borders;
};

struct EncodingSpec {
  enum Kind : int64_t { kScale, kLookup, kHash, kBuckets, kClass };

  explicit EncodingSpec(const Config& config);

  Kind kind;
  std::vector<SourceSpec> sources;
  size_t width, tensor, offset;

  bool log = false;
  double limit = 0;
  std::vector<double> means, factors, blanks, lows, highs;

  size_t table_start = 0, table_size = 0;
  double unseen_share = 0;
  uint64_t bins = 0;
};

class Encodings {
 public:
  Encodings(const Config& config, size_t input_count);

  // Fills the outputs of one call, from `index` on.
  class Batch {
   public:
    Batch(const Encodings& encodings, const std::vector<OutputSpec>& inputs, const Locator& locator,
          int64_t rows, Call& call, int index);

    // `found` has all the locator's slots, for each of the next `count` rows.
    void Append(const Values* found, size_t count);
    void Finish();

   private:
    struct Counts {
      int64_t values = 0, unseen = 0, cut = 0;
    };

    template <class T, class Put>
    void ForEachCell(const SourceSpec& source, size_t width, Put put);
    void ReadNumbers(const SourceSpec& source, size_t width);
    void ReadKeys(const SourceSpec& source, size_t width);
    bool ReadShortWords(const SourceSpec& source, const LookupTable& table);
    void ReadCrossedKeys(const EncodingSpec& spec);
    template <class T, class Encode>
    void Write(const EncodingSpec& spec, Encode encode);
    void AppendOne(const EncodingSpec& spec);

    const Encodings& encodings_;
    const std::vector<OutputSpec>& inputs_;
    const Locator& locator_;
    Bytes tables_;
    std::vector<char*> tensors_;
    bool* due_;
    std::vector<Counts> tallies_;
    int64_t done_ = 0;

    // Of the rows in hand.
    const Values* found_ = nullptr;
    size_t count_ = 0;
    Counts* tally_ = nullptr;
    std::vector<double> numbers_;
    std::vector<Bytes> keys_;
    std::vector<uint64_t> words_;
    std::vector<char> digits_;
    std::vector<std::string> crossed_;
  };

 private:
  std::shared_ptr<TransformState> state_;
  std::vector<TensorSpec> tensors_;
  std::vector<EncodingSpec> specs_;
};

}  // namespace tdk
