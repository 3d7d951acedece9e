// The protobuf code: checks, conversions, the parser's locator and the transforms' editor.
// Whatever one of them writes must be valid again.
#include "common/records/messages.h"

#include <vector>

#include "common/records/conversion.h"
#include "common/records/locator.h"
#include "ops/transforms/sample.h"

using namespace tdk;

namespace {

struct Packer {
  Packer& operator<<(int64_t number) { return Writer(bytes).RawFixed(number), *this; }
  Packer& operator<<(Bytes text) { return *this << int64_t(text.size()), bytes += text, *this; }
  std::string bytes;
};

void RequireValid(RecordType type, Bytes record) {
  // It may look more like another type, if the input was half of each.
  if (FitOf(type, record) == Fit::kMalformed) __builtin_trap();
}

void Locate(RecordType type, Bytes record, bool canonical) {
  std::vector<OutputSpec> specs;
  for (int64_t section = kNamedSection; section <= kFidSlotSection; ++section) {
    Packer spec;
    spec << Bytes("a") << section << 6 << kInt64Type << -1 << kExactLength << 254 << 0 << 0 << 1
         << 0 << 0 << Bytes();
    Config config(spec.bytes);
    specs.emplace_back(config);
  }
  const Locator locator(type, canonical, specs);
  std::vector<Values> found(locator.slot_count());
  Arena arena;
  KnownEntries known;
  locator.Locate(record, found.data(), arena, known);
}

void Edit(RecordType type, Bytes record) {
  Packer packed;
  packed << type << 0 << Bytes("label") << Bytes("instance_weight") << Bytes("data_source");
  packed << Bytes("actions") << 6 << kInt32Kind << 1 << Bytes("pre_actions") << 23 << kInt32Kind
         << 1;
  packed << Bytes("item_id") << 4 << kFidV2 << 0;
  Config config(packed.bytes);
  const SampleLayout layout(config);
  Sample sample(layout);
  sample.Load(record);
  std::vector<int64_t> actions;
  Draft draft;
  draft.Start(sample, {true, true, {&layout.actions}, {"a"}});
  draft.PutLabels(sample.labels, sample.integer_labels);
  draft.PutWeight(sample.Weight() + sample.SourceKey());
  draft.PutIntegers(layout.actions, sample.Integers(layout.actions, actions));
  draft.PutFloatFeature("a", float(FirstId(sample.Feature("a")).value_or(0)));
  std::string edited;
  draft.Finish(edited);
  RequireValid(type, edited);
}

template <class Step>
void MayRefuse(Step step) {
  try {
    step();
  } catch (const BadInput&) {
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const Bytes record(data, size);
  constexpr std::pair<RecordType, RecordType> kPairs[] = {
      {kInstance, kInstance},     {kInstance, kExample},          {kExample, kExample},
      {kExample, kInstance},      {kExampleBatch, kExampleBatch}, {kExampleBatch, kExample},
      {kExampleBatch, kInstance}, {kTfExample, kTfExample}};
  for (const auto& pair : kPairs) {
    MayRefuse([&] {
      Arena arena;
      std::vector<Bytes> out;
      Convert({pair.first, pair.second, Pruning(size % 3)}, record, size % 2 ? kKeepKey : 256,
              arena, out);
      out.resize(std::min<size_t>(out.size(), 8));
      for (const Bytes converted : out) RequireValid(pair.second, converted);
    });
  }
  for (const RecordType type : {kInstance, kExample, kTfExample}) {
    for (const bool canonical : {false, true}) MayRefuse([&] { Locate(type, record, canonical); });
    MayRefuse([&] { Edit(type, record); });
  }
  return 0;
}
