// Collects one feature of many records into a dense or ragged tensor.
#pragma once

#include "common/records/output_spec.h"
#include "ops/kernel.h"

namespace tdk {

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
