// The rewrites of named features. `monolith/operations/features.py` explains each.
#include <cmath>
#include <map>

#include "common/records/conversion.h"
#include "ops/transforms/per_record.h"

namespace tdk {
namespace {

constexpr uint64_t InSlot(uint64_t fid, uint64_t slot, bool is_v1) {
  const int bits = is_v1 ? 54 : 48;
  return slot << bits | (fid & ((uint64_t(1) << bits) - 1));
}

// TdkSwitchSlots. A batch has named lists of features where a sample has named features, under the
// same field numbers, so this is no rule of `PerRecord`.
class SwitchSlots {
 public:
  explicit SwitchSlots(const Config& config)
      : type_(RecordType(config.Int("type"))),
        checked_(config.Int("checked")),
        suffix_("_" + config.String("suffix")) {
    for (const Switch& own : config.Groups<Switch>("switches")) switches_.emplace(own.name, own);
  }

  void Compute(Call& call) const {
    const auto records = call.Input<tf::String>(0);
    tf::String* results = call.Output<tf::String>(0, {records.size});
    const uint32_t number = type_ == kInstance ? uint32_t(instance::kColumn) : example::kFeature;
    Arena arena;
    std::string record, copies;
    for (int64_t i = 0; i < records.size; ++i) {
      arena.Clear(), record.clear(), copies.clear();
      const Bytes given = View(records[i]);
      ForEachField(checked_ ? given : Canonical(type_, given, arena), [&](const Field& field) {
        const bool is_named = field.tag == Tag(number, kDelimited);
        const auto found = is_named ? switches_.find(Content(field.bytes, 1)) : switches_.end();
        if (found == switches_.end() || !found->second.in_place) record += field.raw;
        if (found == switches_.end()) return;
        Writer out(found->second.in_place ? record : copies);
        out.Nested(number, [&] { WriteNamed(field.bytes, found->second, out); });
      });
      Assign(results[i], record += copies);
    }
  }

 private:
  struct Switch {
    explicit Switch(const Config& c)
        : name(c.String("name")), slot(c.Int("slot")), in_place(c.Int("in_place")) {}

    std::string name;
    uint64_t slot;
    bool in_place;
  };

  static void WriteFids(uint32_t number, Bytes run, const Switch& own, bool is_v1, Writer& out) {
    if (run.empty()) return;
    if (is_v1 && own.slot >= kV1Slots)
      throw BadInput("'" + own.name + "' has FIDs of version 1, whose slots end at 1023");
    out.Nested(number, [&] {
      ForEachFid(run, [&](uint64_t fid) { out.RawFixed(InSlot(fid, own.slot, is_v1)); });
    });
  }

  void WriteNamed(Bytes named, const Switch& own, Writer& out) const {
    out.Delimited(1, own.in_place ? own.name : own.name + suffix_);
    ForEachField(named, [&](const Field& field) {
      if (field.tag == Tag(1, kDelimited)) return;
      if (type_ == kInstance && field.tag == Tag(instance::kFids, kDelimited))
        return WriteFids(instance::kFids, field.bytes, own, false, out);
      if (field.tag != Tag(example::kContent, kDelimited))
        return out.Raw(own.in_place || type_ != kInstance ? field.raw : Bytes());
      const Field list = FeatureMember(field.bytes);
      if (list.number() != example::kFidV1List && list.number() != example::kFidV2List)
        return out.Delimited(example::kContent, own.in_place ? field.bytes : Bytes());
      out.Nested(example::kContent, [&] {
        out.Nested(list.number(), [&] {
          WriteFids(1, Content(list.bytes, 1), own, list.number() == example::kFidV1List, out);
        });
      });
    });
  }

  RecordType type_;
  bool checked_;
  std::string suffix_;
  std::map<std::string, Switch, std::less<>> switches_;
};

struct ToExample {
  explicit ToExample(const Config& c)
      : names(c.Strings("names")),
        slots(c.Ints("slots")),
        label(c.Strings("label")),
        weight(c.Strings("weight")) {}

  static Values Numbers(const Sample& sample, const std::string& name) {
    const Values values = sample.Feature(name);
    if (values.kind == kBytesKind && !values.data.empty())
      throw BadInput("'" + name + "' holds text, which only a dense feature can");
    return values;
  }

  static void WriteSparse(const Values& values, const std::string& name, int64_t slot,
                          Writer& out) {
    if (values.data.empty()) return;
    out.Nested(1, [&] {
      ForEachNumber(values, [&](long double x) {
        if (!std::isfinite(x)) throw BadInput("'" + name + "' holds a number that is not finite");
        const int64_t signature = values.kind == kFloatKind ? std::ilogb(std::abs(x) + 1) : x;
        out.RawFixed(InSlot(signature, slot, false));
      });
    });
  }

  static void WriteDense(const Values& values, Writer& out) {
    if (values.kind == kBytesKind) return out.Delimited(example::kBytesList, values.data);
    out.Nested(values.kind == kFloatKind ? example::kFloatList : example::kInt64List, [&] {
      if (!values.data.empty()) out.Delimited(1, values.data);
    });
  }

  void Rewrite(const Sample& sample, Draws&, std::string& record) const {
    Writer out(record);
    for (size_t i = 0; i < names.size(); ++i) {
      const bool is_sparse = i < slots.size();
      const Values values = is_sparse ? Numbers(sample, names[i]) : sample.Feature(names[i]);
      if (values.kind == kNoValue) continue;
      out.Nested(example::kFeature, [&] {
        out.Delimited(example::kName, names[i]);
        out.Nested(example::kContent, [&] {
          if (!is_sparse) return WriteDense(values, out);
          out.Nested(example::kFidV2List, [&] { WriteSparse(values, names[i], slots[i], out); });
        });
        if (is_sparse) out.Varint(example::kId, slots[i]);
      });
    }
    if (const Values labels = label.empty() ? Values() : Numbers(sample, label[0]);
        !labels.data.empty()) {
      out.Nested(example::kLabel,
                 [&] { ForEachNumber(labels, [&](long double x) { out.RawFixed(float(x)); }); });
    }
    const Values weights = weight.empty() ? Values() : Numbers(sample, weight[0]);
    if (weights.Count() > 1) throw BadInput("'" + weight[0] + "' holds more than one weight");
    float own = 1;
    ForEachNumber(weights, [&](long double x) { own = x; });
    out.Fixed(example::kWeight, own);
  }

  std::vector<std::string> names;  // The sparse features, and then the dense ones.
  std::vector<int64_t> slots;
  std::vector<std::string> label, weight;  // Of one name, or none.
};

// Its input is stored data, and not a step's result, so what is wrong with that is a loss of data.
struct ToExampleKernel : PerRecord<ToExample, tf::String> {
  using PerRecord::PerRecord;

  void Compute(Call& call) const {
    try {
      PerRecord::Compute(call);
    } catch (const BadInput& error) {
      throw OpError(tf::kDataLoss, error.what());
    }
  }
};

const Registration<SwitchSlots> switch_slots({"TdkSwitchSlots",
                                              {"records: string"},
                                              {"output: string"}});
const Registration<ToExampleKernel> to_example({"TdkToExample",
                                                {"records: string", "position: int64"},
                                                {"output: string"}});

}  // namespace
}  // namespace tdk
