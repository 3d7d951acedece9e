// What a transform keeps between blocks. `pipeline/counters.py` is the Python side.
//
// A graph holds only the state's id. Python and the kernels each own a share of the state.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "ops/kernel.h"
#include "ops/mapped_file.h"
#include "ops/transforms/item_pool.h"
#include "ops/transforms/sample.h"

namespace tdk {

// `kNoticed` counts what the user is to be warned of.
enum Counter { kIn, kOut, kDropped, kGenerated, kNoticed, kWarmRecords, kForgotten, kCounters };

// Of each encoding.
enum Tally { kValues, kUnseenValues, kCutValues, kHasWarned, kTalliesEach };

struct TransformState {
  static std::shared_ptr<TransformState> Get(int64_t id);

  std::atomic<int64_t> counts[kCounters] = {};
  std::atomic<int64_t> pool_version = 0;
  std::mutex mutex;  // Guards the rest.
  ItemPool pool;
  std::vector<int64_t> tallies;
  std::shared_ptr<const MappedFile> file;
};

// Collects a block's output records end to end, and its counts.
class Emitter {
 public:
  // The next record is whatever is appended to `bytes` before `Emit`.
  std::string bytes;
  int64_t counts[kCounters] = {};

  void Emit(int64_t copies = 1) {
    records_.insert(records_.end(), copies, {start_, bytes.size() - start_});
    start_ = bytes.size();
  }

  // Sets the records, and whether this block is the first to count something as noticed.
  void Deliver(Call& call, TransformState& state, int64_t inputs) {
    tf::String* out = call.Output<tf::String>(0, {int64_t(records_.size())});
    for (const auto& [start, size] : records_) Assign(*out++, {bytes.data() + start, size});
    counts[kIn] = inputs, counts[kOut] = records_.size();
    bool is_first = false;
    for (int i = 0; i < kCounters; ++i)
      is_first |= state.counts[i].fetch_add(counts[i]) == 0 && i == kNoticed && counts[i];
    *call.Output<bool>(1, {}) = is_first;
  }

 private:
  std::vector<std::pair<size_t, size_t>> records_;
  size_t start_ = 0;
};

// A kernel that maps a block of records to another. A `Rule::Session` lasts for one block, and its
// `Apply(sample, draws)` handles one record.
template <class Rule>
class Transform {
 public:
  explicit Transform(const Config& config)
      : state_(TransformState::Get(config.Int("id"))),
        layout_(config.Group("layout")),
        rule_(config, layout_) {}

  static OpDefinition Definition(const char* name, bool stateful = false) {
    return {name,
            {"records: string", "position: int64"},
            {"output: string", "notice: bool"},
            {},
            stateful};
  }

  void Compute(Call& call) const {
    const auto records = call.Input<tf::String>(0);
    const auto position = call.Input<int64_t>(1);  // The epoch's key and the first record's number.
    if (position.size != 2) throw BadInput("a transform's position must be two numbers");
    Sample sample(layout_);
    Emitter out;
    {
      typename Rule::Session session(rule_, out);
      for (int64_t i = 0; i < records.size; ++i) {
        sample.Load(View(records[i]));
        Draws draws(position[0], position[1] + i);
        session.Apply(sample, draws);
      }
    }
    out.Deliver(call, *state_, records.size);
  }

 private:
  std::shared_ptr<TransformState> state_;
  SampleLayout layout_;
  Rule rule_;
};

}  // namespace tdk
