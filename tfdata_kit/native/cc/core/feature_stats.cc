// Tallies which features some records have. `native/feature_stats.py` is the Python side.
#include <algorithm>
#include <cmath>
#include <utility>

#include "common/name_index.h"
#include "common/records/features.h"

namespace tdk {
namespace {

// Later positions of a longer list share the last one's figures.
constexpr size_t kMostPositions = 1 << 16;

struct Moments {
  double count = 0, nans = 0, infinite = 0, min = HUGE_VAL, max = -HUGE_VAL;
  double origin = 0, sum = 0, squares = 0;  // Around the first value, which keeps them precise.

  void Add(double value) {
    if (!std::isfinite(value)) return void(++(value != value ? nans : infinite));
    if (count++ == 0) origin = value;
    min = std::min(min, value), max = std::max(max, value);
    sum += value - origin, squares += (value - origin) * (value - origin);
  }
};

struct Summary {
  int64_t kinds = 0, records = 0, min_length = INT64_MAX, max_length = 0;
};

struct Tally {
  Summary summary;
  std::vector<Moments> positions;
};

class FeatureStats {
 public:
  void Add(RecordType type, Bytes record) {
    Arena arena;
    const auto note = [&](Bytes name, const Values& values) { Note(kNamed, name, values); };
    if (type != kTfExample) {
      const Parts parts = VisitSample(type, Canonical(type, record, arena), arena,
                                      [&](Bytes name, auto read) { note(name, read(0)); });
      Note(kLabel, "", parts.labels);
      Note(kWeight, "", parts.weight);
      NoteSlots(parts.flat_fids, arena);
    } else if (!tf_example::VisitUsual(record, note)) {
      tf_example::VisitCanonical(Canonical(type, record, arena), note);
    }
    for (const int position : touched_)
      Count(std::exchange(current_[position], {}), tallies[position]);
    touched_.clear();
  }

  NameIndex names;  // Each starts with the letter of its `Section`.
  std::vector<Tally> tallies;

 private:
  enum Section : char { kNamed = 'n', kLabel = 'l', kWeight = 'w', kSlot = 's' };

  void Note(Section section, Bytes name, const Values& values) {
    key_.assign(1, section).append(name);
    const int position = names.Add(key_);
    tallies.resize(names.size());
    current_.resize(names.size());
    current_[position] = values;
    touched_.push_back(position);
  }

  void NoteSlots(Bytes flat_fids, Arena& arena) {
    std::vector<uint64_t> fids;
    ForEachFid(flat_fids, [&](uint64_t fid) { fids.push_back(fid); });
    std::stable_sort(fids.begin(), fids.end(),
                     [](uint64_t a, uint64_t b) { return V1Slot(a) < V1Slot(b); });
    for (size_t i = 0; i < fids.size();) {
      const uint32_t slot = V1Slot(fids[i]);
      std::string& run = arena.Fresh();
      for (; i < fids.size() && V1Slot(fids[i]) == slot; ++i) Writer(run).RawFixed(fids[i]);
      Note(kSlot, std::to_string(slot), {kFidV1, false, 1, run});
    }
  }

  static void Count(const Values& values, Tally& tally) {
    const int64_t length = values.Count();
    if (length == 0) return;
    Summary& summary = tally.summary;
    summary.kinds |= 1 << values.kind;
    ++summary.records;
    summary.min_length = std::min(summary.min_length, length);
    summary.max_length = std::max(summary.max_length, length);
    if (values.kind == kBytesKind) return;
    tally.positions.resize(std::min<size_t>(summary.max_length, kMostPositions));
    Reader in(values.data);
    for (int64_t i = 0; i < length; ++i) {
      const double value = values.kind == kInt64Kind    ? double(int64_t(in.Varint()))
                           : values.kind == kFloatKind  ? Load<float>(in.Take(4).data())
                           : values.kind == kDoubleKind ? Load<double>(in.Take(8).data())
                                                        : double(Load<int64_t>(in.Take(8).data()));
      tally.positions[std::min<size_t>(i, kMostPositions - 1)].Add(value);
    }
  }

  std::string key_;
  std::vector<Values> current_;
  std::vector<int> touched_;
};

struct Entry {
  const char* name;
  int64_t name_size;
  const Moments* positions;
  int64_t position_count;
  Summary summary;
};

}  // namespace

TDK_EXPORT int64_t tdk_feature_stats_new() {
  return Guarded([] { return new FeatureStats; });
}

TDK_EXPORT int64_t tdk_feature_stats_free(FeatureStats* stats) {
  delete stats;
  return 0;
}

// Returns the number of features seen so far, or -1 for a record that `Convert` would refuse.
TDK_EXPORT int64_t tdk_feature_stats_add(FeatureStats* stats, RecordType type,
                                         const char* const* records, const int64_t* sizes,
                                         int64_t count) {
  return Guarded([&]() -> int64_t {
    try {
      for (int64_t i = 0; i < count; ++i) stats->Add(type, {records[i], size_t(sizes[i])});
    } catch (const BadInput&) {
      return -1;
    }
    return stats->names.size();
  });
}

TDK_EXPORT int64_t tdk_feature_stats_entry(const FeatureStats* stats, int64_t index, Entry* entry) {
  const std::string& name = stats->names.name(int(index));
  const Tally& tally = stats->tallies[index];
  *entry = {name.data(), int64_t(name.size()), tally.positions.data(),
            int64_t(tally.positions.size()), tally.summary};
  return 0;
}

}  // namespace tdk
