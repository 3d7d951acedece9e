// Collects one feature of many records into a dense or ragged tensor.
#pragma once

#include <algorithm>

#include "common/values.h"
#include "ops/kernel.h"

namespace tdk {

// What a dense output does with a record that has some values, but not `width` of them.
enum LengthRule : int64_t { kExactLength, kCutOrPad, kExactOrFill, kPadOnly };

enum Place : int64_t { kNamedPlace, kLabelPlace, kWeightPlace, kLineIdPlace, kFidSlotPlace };

enum Quirk : int64_t { kFillNan = 1, kFidsToV2 = 2, kIgnoreSequences = 4, kTinyForEmptyFloats = 8 };

// `native/plan.py` explains the fields.
struct OutputSpec {
  static constexpr int64_t kRagged = -1, kScalar = 0;

  explicit OutputSpec(Config& config)
      : name(config.String()),
        place(Place(config.Int())),
        number(config.Int()),
        dtype(tf::DataType(config.Int())),
        width(config.Int()),
        length_rule(LengthRule(config.Int())),
        accepted_kinds(config.Int()),
        ignored_kinds(config.Int()),
        quirks(config.Int()),
        float_fills(config.Floats()),
        int_fills(config.Ints()),
        text_fill(config.String()) {
    if (width < kRagged || float_fills.empty() || int_fills.empty())
      throw BadInput("an output is ill-defined");
    if (int64_t(float_fills.size()) < width) float_fills.resize(width, float_fills.back());
    if (int64_t(int_fills.size()) < width) int_fills.resize(width, int_fills.back());
  }

  std::string name;
  Place place;
  int64_t number;
  tf::DataType dtype;
  int64_t width;
  LengthRule length_rule;
  int64_t accepted_kinds, ignored_kinds;
  int64_t quirks;
  std::vector<double> float_fills;
  std::vector<int64_t> int_fills;
  std::string text_fill;
};

class OutputColumn {
 public:
  virtual ~OutputColumn() = default;
  // Takes the next `count` rows. Row i is values[i * stride].
  virtual void Append(const Values* values, size_t stride, size_t count) = 0;
  virtual void Finish() {}
};

// Allocates the output at `index`, or for a ragged one its values and row splits, and moves on.
std::unique_ptr<OutputColumn> MakeOutputColumn(const OutputSpec& spec, int64_t rows, Call& call,
                                               int& index);

}  // namespace tdk
