// The predicates. `transforms/operations/predicates.py` explains each.
#include <cmath>
#include <unordered_set>

#include "ops/transforms/condition.h"
#include "ops/transforms/per_record.h"

namespace tdk {
namespace {

struct ByFids {
  using Set = std::unordered_set<uint64_t>;

  static Set ReadSet(const std::vector<int64_t>& values) { return {values.begin(), values.end()}; }

  explicit ByFids(const Config& c)
      : none_of(ReadSet(c.Ints("filter_fids"))),
        any_of(ReadSet(c.Ints("has_fids"))),
        all_of(ReadSet(c.Ints("select_fids"))),
        slots(ReadSet(c.Ints("select_slots"))),
        actions(c.Ints("has_actions")),
        time(EventField::Read(c.Group("req_time"))),
        earliest(c.Int("req_time_min")) {}

  bool Keeps(const Sample& sample, Draws&) const {
    const SampleLayout& layout = sample.layout;
    bool has_banned = false, has_any = any_of.empty();
    Set found, found_slots;
    const auto note = [&](uint64_t fid, bool is_v1, bool slot_only) {
      const uint64_t slot = is_v1 ? V1Slot(fid) : fid >> 48 & 0x7fff;
      if (slots.count(slot)) found_slots.insert(slot);
      if (slot_only) return;
      has_banned |= none_of.count(fid), has_any |= any_of.count(fid);
      if (all_of.count(fid)) found.insert(fid);
    };
    ForEachFid(sample.flat_fids, [&](uint64_t fid) { note(fid, true, false); });
    for (const Sample::Entry& entry : sample.features) {
      if (layout.type == kInstance) {
        ForEachFid(Content(entry.content, instance::kFids),
                   [&](uint64_t fid) { note(fid, false, true); });
        continue;
      }
      const Values values = sample.FeatureOf(entry);
      if (values.kind >= kFidV1 && !values.nested) {
        ForEachFid(values.data, [&](uint64_t fid) { note(fid, values.kind == kFidV1, false); });
      } else if (layout.type == kTfExample && values.kind == kInt64Kind) {
        const Bytes name = entry.name;
        if (name == layout.label || name == layout.actions.name ||
            name == layout.pre_actions.name || name == time.name)
          continue;
        for (Reader in(values.data); !in.done();) note(in.Varint(), false, false);
      }
    }
    std::vector<int64_t> own;
    bool has_action = actions.empty();
    if (!has_action) {
      for (const int64_t action : sample.Integers(layout.actions, own))
        has_action |= Contains(actions, action);
    }
    const int64_t when = sample.Integers(time, own).empty() ? 0 : own[0];
    return !has_banned && has_any && has_action && when >= earliest &&
           found.size() == all_of.size() && found_slots.size() == slots.size();
  }

  Set none_of, any_of, all_of, slots;
  std::vector<int64_t> actions;
  EventField time;
  int64_t earliest;
};

struct ByValue : Condition {
  using Condition::Condition;
  bool Keeps(const Sample& sample, Draws&) const { return Passes(sample); }
};

struct ByFeatureValue : Condition {
  explicit ByFeatureValue(const Config& c) : Condition(c), kind(ValueKind(c.Int("kind"))) {}
  bool Keeps(const Sample& sample, Draws&) const { return PassesList(sample, kind); }

  ValueKind kind;
};

struct ByLabel {
  explicit ByLabel(const Config& config)
      : thresholds(config.Floats("thresholds")), strict(config.Int("strict")) {}

  bool Keeps(const Sample& sample, Draws&) const {
    if (sample.labels.size() < thresholds.size()) return false;
    for (size_t i = 0; i < thresholds.size(); ++i) {
      const long double threshold = sample.integer_labels ? thresholds[i] : float(thresholds[i]);
      if (strict ? sample.labels[i] > threshold : sample.labels[i] >= threshold) return true;
    }
    return false;
  }

  std::vector<double> thresholds;
  bool strict;
};

struct NegativeSample {
  explicit NegativeSample(const Config& c)
      : drop_rate(c.Float("drop_rate")),
        label_index(c.Int("label_index")),
        threshold(c.Float("threshold")),
        priority(c),
        actions(c.Ints("actions")),
        rates(c.Floats("rates")) {}

  bool Keeps(const Sample& sample, Draws& draws) const {
    if (label_index >= sample.labels.size())
      throw BadInput("negative_sample met a record without label " + std::to_string(label_index));
    if (sample.labels[label_index] >= threshold) return true;
    double rate = drop_rate;
    if (std::vector<int64_t> own; !actions.empty()) {
      const auto best = priority.Leading(sample.Integers(sample.layout.actions, own));
      for (size_t i = 0; best && priority.Rank(*best) != Priority::kUnlisted && i < actions.size();
           ++i) {
        if (actions[i] == *best) rate = rates.at(i);
      }
    }
    return !draws.Chance(rate);
  }

  double drop_rate;
  size_t label_index;
  float threshold;
  Priority priority;
  std::vector<int64_t> actions;
  std::vector<double> rates;
};

// Both a predicate and, for the labels that it overwrites, a rewrite.
struct Strategy {
  explicit Strategy(const Config& c)
      : field(EventField::Read(c.Group("field"))),
        if_empty(c.Int("keep_empty")),
        strategies(c.Ints("strategies")),
        rates(c.Floats("rates")),
        labels(c.Floats("labels")) {}

  // The position of the strategy that decides; -1 if there is none.
  int Deciding(const std::vector<int64_t>& own) const {
    for (size_t i = 0; i < strategies.size(); ++i) {
      if (Contains(own, strategies[i])) return int(i);
    }
    return -1;
  }

  bool Keeps(const Sample& sample, Draws& draws) const {
    std::vector<int64_t> own;
    const int deciding = Deciding(sample.Integers(field, own));
    return own.empty() ? if_empty : deciding >= 0 && draws.Chance(rates.at(deciding));
  }

  void Rewrite(const Sample& sample, Draws&, std::string& out) const {
    std::vector<int64_t> own;
    const int deciding = Deciding(sample.Integers(field, own));
    if (deciding < 0 || std::isnan(labels.at(deciding))) return void(out = sample.record);
    std::vector<long double> changed = sample.labels;
    changed.resize(std::max<size_t>(changed.size(), 1));
    changed[0] = labels[deciding];
    Draft draft;
    draft.Start(sample, {true});
    draft.PutLabels(changed, sample.integer_labels && changed[0] == std::floor(changed[0]));
    draft.Finish(out);
  }

  EventField field;
  bool if_empty;
  std::vector<int64_t> strategies;
  std::vector<double> rates, labels;  // A label of NaN leaves the record's own.
};

const PerRecordRegistration<ByFids, bool> by_fids("TdkFilterByFids");
const PerRecordRegistration<ByValue, bool> by_value("TdkFilterByValue");
const PerRecordRegistration<ByFeatureValue, bool> by_feature_value("TdkFilterByFeatureValue");
const PerRecordRegistration<ByLabel, bool> by_label("TdkFilterByLabel");
const PerRecordRegistration<NegativeSample, bool> negative_sample("TdkNegativeSample");
const PerRecordRegistration<Strategy, bool> strategy("TdkSpecialStrategy");
const PerRecordRegistration<Strategy, tf::String> strategy_label("TdkStrategyLabel");

}  // namespace
}  // namespace tdk
