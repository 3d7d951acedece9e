// The rewrites, and the crossing of FIDs. `rewrites.py` and `fids.py` explain each.
#include "ops/transforms/condition.h"
#include "ops/transforms/per_record.h"

namespace tdk {
namespace {

struct AddAction {
  explicit AddAction(const Config& config)
      : condition(config.Group("condition")), action(config.Int("action")) {}

  void Rewrite(const Sample& sample, Draws&, std::string& out) const {
    if (!condition.Passes(sample)) return void(out = sample.record);
    std::vector<int64_t> actions;
    sample.Integers(sample.layout.actions, actions);
    actions.push_back(action);
    Draft draft;
    draft.Start(sample, {false, false, {&sample.layout.actions}});
    draft.PutIntegers(sample.layout.actions, actions);
    draft.Finish(out);
  }

  Condition condition;
  int64_t action;
};

struct AddLabel {
  struct Task {
    explicit Task(const Config& c)
        : positives(c.Ints("positives")), negatives(c.Ints("negatives")), rate(c.Float("rate")) {}

    std::vector<int64_t> positives, negatives;
    double rate;
  };

  explicit AddLabel(const Config& c)
      : tasks(c.Groups<Task>("tasks")),
        negative_value(c.Float("negative_value")),
        rate_field(EventField::Read(c.Group("sample_rate_field"))),
        sample_rate(c.Float("sample_rate")) {}

  void Rewrite(const Sample& sample, Draws& draws, std::string& out) const {
    std::vector<int64_t> actions;
    sample.Integers(sample.layout.actions, actions);
    const auto has_any = [&](const std::vector<int64_t>& wanted) {
      return std::any_of(wanted.begin(), wanted.end(),
                         [&](int64_t action) { return Contains(actions, action); });
    };
    std::vector<long double> labels = sample.labels;
    if (!labels.empty() && labels[0] <= 0) labels[0] = kInvalidLabel;
    for (const Task& task : tasks) {
      const bool is_negative =
          (task.negatives.empty() || has_any(task.negatives)) && draws.Chance(task.rate);
      labels.push_back(has_any(task.positives) ? 1 : is_negative ? negative_value : kInvalidLabel);
    }
    Draft draft;
    draft.Start(sample, {true, false, {&rate_field}});
    draft.PutLabels(labels, false);
    draft.PutFloat(rate_field, sample_rate);
    draft.Finish(out);
  }

  std::vector<Task> tasks;
  float negative_value;
  EventField rate_field;
  float sample_rate;
};

struct ScatterLabel {
  explicit ScatterLabel(const Config& c)
      : field(EventField::Read(c.Group("field"))),
        channels(c.Ints("channels")),
        indices(c.Ints("indices")),
        width(c.Int("width")) {}

  void Rewrite(const Sample& sample, Draws&, std::string& out) const {
    std::vector<int64_t> own;
    const int64_t channel = sample.Integers(field, own).empty() ? 0 : own[0];
    std::vector<long double> labels(width, kInvalidLabel);
    for (size_t i = 0; i < channels.size() && !sample.labels.empty(); ++i) {
      if (channels[i] == channel) labels.at(indices.at(i)) = sample.labels[0];
    }
    Draft draft;
    draft.Start(sample, {true});
    draft.PutLabels(labels, false);
    draft.Finish(out);
  }

  EventField field;
  std::vector<int64_t> channels, indices;
  int64_t width;
};

// TdkFoldProduct: the two halves of each pair's signed 128-bit product, XORed.
struct FoldProduct {
  explicit FoldProduct(const Config&) {}

  void Compute(Call& call) const {
    const auto left = call.Input<int64_t>(0), right = call.Input<int64_t>(1);
    if (left.size != right.size) throw BadInput("the factors differ in number");
    int64_t* out = call.Output<int64_t>(0, {left.size});
    for (int64_t i = 0; i < left.size; ++i) {
      const __int128 product = __int128(left[i]) * right[i];
      out[i] = int64_t(product >> 64) ^ int64_t(product);
    }
  }
};

const PerRecordRegistration<AddAction, tf::String> add_action("TdkAddAction");
const PerRecordRegistration<AddLabel, tf::String> add_label("TdkAddLabel");
const PerRecordRegistration<ScatterLabel, tf::String> scatter_label("TdkScatterLabel");
const Registration<FoldProduct> fold({"TdkFoldProduct",
                                      {"left: int64", "right: int64"},
                                      {"folded: int64"}});

}  // namespace
}  // namespace tdk
