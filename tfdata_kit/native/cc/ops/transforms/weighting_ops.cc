// TdkReweight and TdkDownsample. `docs/transforms.md` has their rules.
#include <cmath>
#include <map>

#include "ops/transforms/transform.h"

namespace tdk {
namespace {

struct Reweight {
  static constexpr int64_t kMostCopies = 1 << 16;

  struct Entry {
    explicit Entry(const Config& c)
        : action(c.Int("action")), weight(c.Int("weight")), label(c.Int("label")) {}

    int64_t action, weight, label;
  };

  // What the rules need to know of one list of actions.
  struct Summary {
    int64_t rank, count = 1;
    std::optional<int64_t> label = {};
  };

  Reweight(const Config& config, const SampleLayout&) : priority(config) {
    for (const Entry& entry : config.Groups<Entry>("entries"))
      entries.insert_or_assign(entry.action, entry);
  }

  Summary Summarize(const std::vector<int64_t>& actions) const {
    const auto top = priority.Leading(actions);
    Summary summary{top ? priority.Rank(*top) : INT64_MAX};
    for (const int64_t action : actions) {
      const bool is_listed = priority.Rank(action) != Priority::kUnlisted;
      const auto entry = entries.find(action);
      if (entry == entries.end() || (is_listed && action != top)) continue;
      summary.count = std::min(summary.count * entry->second.weight, kMostCopies + 1);
      if (is_listed) summary.label = entry->second.label;
    }
    return summary;
  }

  struct Session {
    Session(const Reweight& rule, Emitter& out) : rule(rule), out(out) {}

    void Apply(const Sample& sample, Draws&) {
      if (sample.labels.empty()) return void((++out.counts[kDropped], ++out.counts[kNoticed]));
      const Summary now = rule.Summarize(sample.Integers(sample.layout.actions, actions));
      const Summary before = rule.Summarize(sample.Integers(sample.layout.pre_actions, actions));
      labels = sample.labels;
      int64_t copies = now.rank == INT64_MAX && before.rank == INT64_MAX;
      if (now.rank < before.rank) {
        if (now.count > kMostCopies || (before.label && before.count > kMostCopies)) {
          throw BadInput("a record's weights multiply to more than 65,536 copies");
        }
        if (now.label) labels[0] = *now.label;
        copies = !before.label                            ? now.count
                 : *before.label != std::trunc(labels[0]) ? now.count + before.count
                                                          : now.count - before.count;
        if (copies < 0) copies = -copies, labels[0] = -labels[0];
      }
      if (copies == 0) return void(++out.counts[kDropped]);
      if (labels[0] == sample.labels[0]) {
        out.bytes += sample.record;
      } else {
        draft.Start(sample, {true});
        draft.PutLabels(labels, sample.integer_labels);
        draft.Finish(out.bytes);
      }
      out.Emit(copies);
      out.counts[kGenerated] += copies - 1;
    }

    const Reweight& rule;
    Emitter& out;
    Draft draft;
    std::vector<int64_t> actions;
    std::vector<long double> labels;
  };

  Priority priority;
  std::map<int64_t, Entry> entries;
};

struct Downsample {
  Downsample(const Config& config, const SampleLayout&)
      : by_action(config.Int("by_action")),
        label_index(config.Int("label_index")),
        priority(config),
        values(config.Floats("values")),
        rates(config.Floats("rates")) {}

  struct Session {
    Session(const Downsample& rule, Emitter& out) : rule(rule), out(out) {}

    double Rate(const Sample& sample) {
      std::optional<long double> value;
      if (rule.by_action) {
        value = rule.priority.Leading(sample.Integers(sample.layout.actions, actions));
      } else if (rule.label_index < sample.labels.size()) {
        value = sample.labels[rule.label_index];
      }
      const bool is_exact = rule.by_action || sample.integer_labels;
      for (size_t i = 0; value && i < rule.values.size(); ++i) {
        if (*value == (is_exact ? rule.values[i] : float(rule.values[i]))) return rule.rates.at(i);
      }
      return 1;
    }

    void Apply(const Sample& sample, Draws& draws) {
      const double rate = Rate(sample);
      if (!draws.Chance(rate)) return void(++out.counts[kDropped]);
      if (rate == 1) {
        out.bytes += sample.record;
      } else {
        draft.Start(sample, {false, true});
        draft.PutWeight(sample.Weight() / rate);
        draft.Finish(out.bytes);
      }
      out.Emit();
    }

    const Downsample& rule;
    Emitter& out;
    Draft draft;
    std::vector<int64_t> actions;
  };

  bool by_action;
  size_t label_index;
  Priority priority;
  std::vector<double> values, rates;
};

const Registration<Transform<Reweight>> reweight(Transform<Reweight>::Definition("TdkReweight"));
const Registration<Transform<Downsample>> downsample(
    Transform<Downsample>::Definition("TdkDownsample"));

}  // namespace
}  // namespace tdk
