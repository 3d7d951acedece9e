// The rewrites that only change labels. `monolith/operations/labels.py` explains each.
#include <algorithm>
#include <cmath>
#include <map>

#include "ops/transforms/per_record.h"

namespace tdk {
namespace {

using Labels = std::vector<long double>;

// `Rule` has `Change(sample, labels)`.
template <class Rule>
struct Relabel : Rule {
  using Rule::Rule;

  void Rewrite(const Sample& sample, Draws&, std::string& out) const {
    thread_local Labels labels;  // Kept, like the draft, for their memory.
    thread_local Draft draft;
    labels = sample.labels;
    Rule::Change(sample, labels);
    if (labels == sample.labels) return void(out = sample.record);
    draft.Start(sample, {true});
    draft.PutLabels(labels, false);
    draft.Finish(out);
  }
};

long double FirstNumber(const Values& values, long double unset) {
  std::optional<long double> first;
  ForEachNumber(values, [&](long double value) { first = first.value_or(value); });
  return first.value_or(unset);
}

struct UpperBound {
  explicit UpperBound(const Config& config) : bounds(config.Floats("bounds")) {}

  void Change(const Sample&, Labels& labels) const {
    for (size_t i = 0; i < bounds.size() && bounds.size() <= labels.size(); ++i)
      labels[i] = std::min<long double>(labels[i], float(bounds[i]));
  }

  std::vector<double> bounds;
};

struct Normalization {
  enum Method : int64_t { kScale, kScaleToInt, kLog, kScaleLog, kPow, kRepow };

  explicit Normalization(const Config& config)
      : methods(config.Ints("methods")), values(config.Floats("values")) {}

  static float Apply(int64_t method, float x, float value) {
    switch (method) {
      case kScale:
        return x / value;
      case kScaleToInt:
        return std::trunc(x / value);
      case kLog:
        return std::log(std::max(x + value, 0.f));
      case kScaleLog:
        return std::log(std::max(x / value + 1, 0.f));
      case kPow:
        return std::pow(x + 1, value);
      default:
        return x > 0 ? std::pow(x, value) : 0;
    }
  }

  void Change(const Sample&, Labels& labels) const {
    for (long double& label : labels) {
      if (label == kInvalidLabel) continue;
      for (size_t i = 0; i < methods.size(); ++i) label = Apply(methods[i], label, values.at(i));
    }
  }

  std::vector<int64_t> methods;
  std::vector<double> values;
};

struct FieldAsLabel {
  explicit FieldAsLabel(const Config& c)
      : field(EventField::Read(c.Group("field"))),
        unset(c.Float("default")),
        overwrites(c.Int("overwrites")),
        threshold(c.Float("threshold")) {}

  void Change(const Sample& sample, Labels& labels) const {
    const Values values = sample.Event(field);
    long double value = FirstNumber(values, unset);
    const long double limit = values.kind == kFloatKind ? float(threshold) : threshold;
    if (overwrites && value >= limit) value = 0;
    for (long double& label : labels) label = std::max(label, value);
  }

  EventField field;
  double unset;
  bool overwrites;
  double threshold;
};

struct MultiLabel {
  explicit MultiLabel(const Config& c)
      : field(EventField::Read(c.Group("field"))),
        positives(c.Ints("positives")),
        negatives(c.Ints("negatives")),
        priority(c),
        keeps_label(c.Int("keeps_label")),
        positive_label(c.Float("positive_label")),
        negative_label(c.Float("negative_label")),
        width(c.Int("width")) {
    const auto heads = c.Strings("heads");
    const auto indices = c.Ints("indices");
    for (size_t i = 0; i < heads.size(); ++i) index_of[heads[i]] = indices.at(i);
  }

  std::string Head(const Sample& sample) const {
    const Values values = sample.Event(field);
    if (values.kind == kBytesKind || field.kind == kBytesKind)
      return std::string(Content(values.data, values.bytes_field));
    if (values.data.empty() && sample.layout.type == kTfExample) return "";
    const long double number = FirstNumber(values, 0);
    return values.kind == kFidV2 ? std::to_string(uint64_t(number))
                                 : std::to_string(ToInteger(number));
  }

  void Change(const Sample& sample, Labels& labels) const {
    labels.assign(width, kInvalidLabel);
    const auto head = index_of.find(Head(sample));
    if (head == index_of.end()) return;
    long double& label = labels.at(head->second);
    if (keeps_label) return void(label = sample.labels.empty() ? label : sample.labels[0]);
    thread_local std::vector<int64_t> own;
    const auto action = priority.Leading(sample.Integers(sample.layout.actions, own));
    if (action && Contains(positives, *action)) {
      label = positive_label;
    } else if (action && Contains(negatives, *action)) {
      label = negative_label;
    }
  }

  EventField field;
  std::vector<int64_t> positives, negatives;
  Priority priority;
  bool keeps_label;
  float positive_label, negative_label;
  int64_t width;
  std::map<std::string, int64_t> index_of;
};

struct RankOutput {
  enum Source : int64_t { kIsDraw, kChannel, kRank };

  explicit RankOutput(const Config& c)
      : field(EventField::Read(c.Group("field"))),
        source(c.Int("source")),
        highest(c.Int("highest")) {}

  void Change(const Sample& sample, Labels& labels) const {
    const long double value = FirstNumber(sample.Event(field), 0);
    labels.push_back(source == kIsDraw          ? value != 0
                     : source == kRank          ? std::min<long double>(value, highest)
                     : value == 0 || value == 1 ? value
                                                : 2);
  }

  EventField field;
  int64_t source, highest;
};

template <class Rule>
using RelabelRegistration = PerRecordRegistration<Relabel<Rule>, tf::String>;

const RelabelRegistration<UpperBound> upper_bound("TdkLabelUpperBound");
const RelabelRegistration<Normalization> normalization("TdkLabelNormalization");
const RelabelRegistration<FieldAsLabel> field_as_label("TdkFieldAsLabel");
const RelabelRegistration<MultiLabel> multi_label("TdkMultiLabel");
const RelabelRegistration<RankOutput> rank_output("TdkRankOutput");

}  // namespace
}  // namespace tdk
