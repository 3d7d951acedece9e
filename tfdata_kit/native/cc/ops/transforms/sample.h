// One view of an Instance, an Example or a tf.train.Example, for the transforms to read and edit.
#pragma once

#include <cfloat>
#include <optional>

#include "common/config.h"
#include "common/records/monolith.h"

namespace tdk {

constexpr float kInvalidLabel = -FLT_MAX;

// A field of the LineId, or in a tf.train.Example the feature that stands for it.
struct EventField {
  std::string name;
  uint32_t number;
  ValueKind kind;
  bool is_list;

  static EventField Read(const Config& config) {
    return {config.String("name"), uint32_t(config.Int("number")), ValueKind(config.Int("kind")),
            bool(config.Int("is_list"))};
  }
};

// The record type, and where its parts are. `transforms/samples.py` packs it.
struct SampleLayout {
  explicit SampleLayout(const Config& config)
      : type(RecordType(config.Int("type"))),
        checked(config.Int("checked")),
        label(config.String("label")),
        weight(config.String("instance_weight")),
        data_source(config.String("data_source")),
        actions(EventField::Read(config.Group("actions"))),
        pre_actions(EventField::Read(config.Group("pre_actions"))),
        item_id(EventField::Read(config.Group("item_id"))) {}

  RecordType type;
  bool checked;  // The records are known to be canonical and lifted.
  std::string label, weight, data_source;
  EventField actions, pre_actions, item_id;
};

// Calls `visit` with each number as a long double, which holds every int64, uint64 and double.
template <class Visit>
void ForEachNumber(const Values& values, Visit visit) {
  if (values.kind == kBytesKind && !values.data.empty())
    throw BadInput("a record has text where a number is needed");
  for (Reader in(values.data); !in.done();) {
    switch (values.kind) {
      case kInt64Kind:
        visit((long double)(int64_t(in.Varint())));
        break;
      case kInt32Kind:
        visit((long double)(int32_t(in.Varint())));
        break;
      case kFloatKind:
        visit((long double)(Load<float>(in.Take(4).data())));
        break;
      case kDoubleKind:
        visit((long double)(Load<double>(in.Take(8).data())));
        break;
      default:
        visit((long double)(Load<uint64_t>(in.Take(8).data())));
    }
  }
}

// A cast that is defined for NaN and huge values too.
inline int64_t ToInteger(long double value) {
  return value >= -0x1p63L && value < 0x1p63L ? int64_t(value) : INT64_MIN;
}

// The first value as an identifier: a number's bits, or a text's hash.
std::optional<uint64_t> FirstId(const Values& values);

class Sample {
 public:
  struct Entry {
    Bytes name, content, raw;
  };

  explicit Sample(const SampleLayout& layout) : layout(layout) {}

  // Views into the last record end here.
  void Load(Bytes bytes);

  // The last of that name, or null.
  const Entry* Find(Bytes name) const;
  Values Feature(Bytes name) const;
  Values FeatureOf(const Entry& entry) const;
  Values Event(const EventField& field) const;
  const std::vector<int64_t>& Integers(const EventField& field,
                                       std::vector<int64_t>& storage) const;
  float Weight() const;
  uint32_t SourceKey() const;

  const SampleLayout& layout;
  Bytes record;
  std::vector<Entry> features;  // Named features or columns.
  std::vector<Field> others;    // All other top-level fields.
  Bytes line_id, flat_fids;
  Bytes unknown_in_features;  // Of a tf.train.Example.
  bool has_line_id = false;
  std::vector<long double> labels;
  bool integer_labels = false;

 private:
  const Field* Other(uint32_t tag) const;
  mutable Arena arena_;
};

// Builds a changed copy of a sample. `Start` copies all but the parts that are to be replaced.
class Draft {
 public:
  struct Omit {
    bool labels = false, weight = false;
    std::vector<const EventField*> events = {};
    std::vector<std::string> features = {};
    std::vector<bool> fid_slots = {};  // Of an Instance's flat FIDs, by slot.
  };

  struct Mark {
    size_t body, line_id, fids;
  };

  void Start(const Sample& sample, const Omit& omit);
  Mark Here() const { return {body_.size(), line_id_.size(), fids_.size()}; }
  void Rewind(const Mark& mark);

  void PutLabels(const std::vector<long double>& labels, bool as_integers);
  void PutWeight(float weight);
  void PutIntegers(const EventField& field, const std::vector<int64_t>& values);
  void PutFloat(const EventField& field, float value);
  void PutText(const EventField& field, Bytes text);
  void PutFloatFeature(Bytes name, float value);
  // Whole named features, or for an Instance flat FIDs.
  void PutItem(Bytes item);

  // Appends the record to `out`.
  void Finish(std::string& out) const;

 private:
  void PutTfFeature(Bytes name, ValueKind kind, Bytes value);

  const SampleLayout* layout_ = nullptr;
  std::string body_, line_id_, fids_, outside_, scratch_;
  bool has_line_id_ = false;
};

// Actions by rank, best first. The last mention of an action counts.
class Priority {
 public:
  static constexpr int kUnlisted = INT32_MAX;

  explicit Priority(const Config& config) : actions_(config.Ints("action_priority")) {}

  int Rank(int64_t action) const {
    for (int rank = int(actions_.size()); rank > 0; --rank) {
      if (actions_[rank - 1] == action) return rank;
    }
    return kUnlisted;
  }

  // The best-ranked action, or the first if none is ranked.
  std::optional<int64_t> Leading(const std::vector<int64_t>& actions) const {
    std::optional<int64_t> best;
    for (const int64_t action : actions) {
      if (!best || Rank(action) < Rank(*best)) best = action;
    }
    return best;
  }

 private:
  std::vector<int64_t> actions_;
};

// Random numbers that follow from a key and a record's number, so never from blocks or threads.
class Draws {
 public:
  Draws(uint64_t key, uint64_t record) : state_(Mix(Mix(key) + record)) {}

  uint64_t Bits() { return Mix(state_ += 0x9e3779b97f4a7c15); }
  uint64_t Below(uint64_t bound) { return uint64_t((unsigned __int128)(Bits()) * bound >> 64); }
  bool Chance(double probability) { return (Bits() >> 11) * 0x1p-53 < probability; }

 private:
  uint64_t state_;
};

template <class T, class Value>
bool Contains(const std::vector<T>& values, const Value& wanted) {
  for (const T& value : values) {
    if (value == wanted) return true;
  }
  return false;
}

}  // namespace tdk
