// TdkSplitFlow keeps one data source's records, and TdkNameSource marks records with theirs.
#include "ops/transforms/transform.h"

namespace tdk {
namespace {

struct SplitFlow {
  SplitFlow(const Config& config, const SampleLayout&)
      : keys(config.Ints("keys")), wanted(config.Ints("wanted")) {}

  struct Session {
    Session(const SplitFlow& rule, Emitter& out) : rule(rule), out(out) {}

    void Apply(const Sample& sample, Draws&) {
      const int64_t key = sample.SourceKey();
      if (!Contains(rule.keys, key)) ++out.counts[kDropped], ++out.counts[kNoticed];
      if (Contains(rule.wanted, key)) out.bytes += sample.record, out.Emit();
    }

    const SplitFlow& rule;
    Emitter& out;
  };

  std::vector<int64_t> keys, wanted;
};

struct NameSource {
  NameSource(const Config& config, const SampleLayout&)
      : field(EventField::Read(config.Group("field"))) {}

  struct Session {
    Session(const NameSource& rule, Emitter& out)
        : rule(rule), out(out), omit{false, false, {&rule.field}} {}

    void Apply(const Sample& sample, Draws&) {
      draft.Start(sample, omit);
      draft.PutText(rule.field, "data_source" + std::to_string(sample.SourceKey()));
      draft.Finish(out.bytes);
      out.Emit();
    }

    const NameSource& rule;
    Emitter& out;
    Draft::Omit omit;
    Draft draft;
  };

  EventField field;
};

const Registration<Transform<SplitFlow>> split(Transform<SplitFlow>::Definition("TdkSplitFlow"));
const Registration<Transform<NameSource>> name(Transform<NameSource>::Definition("TdkNameSource"));

}  // namespace
}  // namespace tdk
