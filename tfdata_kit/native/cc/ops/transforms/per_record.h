// A kernel that gives one result for each record: a verdict, or a rewritten record.
#pragma once

#include "ops/kernel.h"
#include "ops/transforms/sample.h"

namespace tdk {

// `Rule` has `bool Keeps(sample, draws)` for T = bool, or else `Rewrite(sample, draws, out)`.
template <class Rule, class T>
class PerRecord {
 public:
  explicit PerRecord(const Config& config) : layout_(config.Group("layout")), rule_(config) {}

  void Compute(Call& call) const {
    const auto records = call.Input<tf::String>(0);
    const auto position = call.Input<int64_t>(1);  // A random key and the first record's number.
    if (position.size != 2) throw BadInput("the position must be two numbers");
    T* results = call.Output<T>(0, {records.size});
    Sample sample(layout_);
    std::string record;
    for (int64_t i = 0; i < records.size; ++i) {
      sample.Load(View(records[i]));
      Draws draws(position[0], position[1] + i);
      if constexpr (std::is_same_v<T, bool>) {
        results[i] = rule_.Keeps(sample, draws);
      } else {
        record.clear();
        rule_.Rewrite(sample, draws, record);
        Assign(results[i], record);
      }
    }
  }

 private:
  SampleLayout layout_;
  Rule rule_;
};

template <class Rule, class T>
struct PerRecordRegistration : Registration<PerRecord<Rule, T>> {
  explicit PerRecordRegistration(const char* name)
      : Registration<PerRecord<Rule, T>>(
            {name,
             {"records: string", "position: int64"},
             {std::is_same_v<T, bool> ? "keep: bool" : "output: string"}}) {}
};

}  // namespace tdk
