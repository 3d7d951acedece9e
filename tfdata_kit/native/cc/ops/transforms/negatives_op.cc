// TdkNegatives. `transforms/negatives/dataset.py` explains the settings.
#include <cmath>

#include "ops/transforms/candidates.h"
#include "ops/transforms/transform.h"
#include "ops/transforms/warm_channels.h"

namespace tdk {
namespace {

constexpr uint64_t kDefaultChannel = 3;

// A feature that identifies something: by name, or in an Instance's flat FIDs by slot.
struct KeyFeature {
  explicit KeyFeature(const Config& config)
      : name(config.String("name")), slot(config.Int("slot")) {}

  std::optional<uint64_t> Of(const Sample& sample) const {
    if (slot < 0) return name.empty() ? std::nullopt : FirstId(sample.Feature(name));
    std::optional<uint64_t> last;
    ForEachFid(sample.flat_fids, [&](uint64_t fid) {
      if (V1Slot(fid) == slot) last = fid;
    });
    return last;
  }

  std::string name;
  int64_t slot;
};

enum Mode : int64_t { kStoreAndDraw, kStoreOnly, kDrawOnly };

struct Negatives {
  Negatives(const Config& c, const SampleLayout& layout)
      : owner(TransformState::Get(c.Group("pool").Int("id"))),
        limits(PoolLimits::Read(c.Group("pool"))),
        start_num(c.Group("pool").Int("start_num")),
        mode(Mode(c.Int("mode"))),
        count(c.Int("neg_num")),
        channel(c.Group("channel")),
        index(c.Group("index")),
        user(c.Group("user")),
        item_names(c.Strings("item_names")),
        item_slots(c.Ints("item_slots")),
        label_index(c.Int("label_index")),
        positive_label(c.Float("positive_label")),
        negative_label(c.Float("negative_label")),
        negative_actions(c.Ints("negative_actions")),
        positive_actions(c.Ints("positive_actions")),
        priority(c),
        throw_all(c.Int("throw_origin")),
        throw_others(c.Int("throw_origin_neg")),
        pool_chance(c.Float("pool_chance")),
        real_weight(c.Float("real_weight")),
        sampled_weight(c.Float("sampled_weight")),
        decay(c.Float("decay")),
        exclude_own(c.Int("exclude_own_item")),
        hard_ratio(c.Float("hard_ratio")),
        probability_name(c.String("probability_feature")),
        pooled_actions(c.Has("pooled_actions") ? c.Ints("pooled_actions") : std::vector<int64_t>()),
        easy_ratio(c.Has("easy_ratio") ? c.Float("easy_ratio") : 0) {
    input_omit.weight = true;
    if (!probability_name.empty()) input_omit.features = {probability_name};
    negative_omit = input_omit;
    negative_omit.labels = true;
    negative_omit.events = {&layout.item_id};
    if (!negative_actions.empty()) negative_omit.events.push_back(&layout.actions);
    negative_omit.features.insert(negative_omit.features.end(), item_names.begin(),
                                  item_names.end());
    if (layout.type == kInstance) negative_omit.fid_slots.resize(kV1Slots);
    for (const int64_t slot : item_slots) negative_omit.fid_slots.at(slot) = true;
  }

  std::shared_ptr<TransformState> owner;
  PoolLimits limits;
  size_t start_num;
  Mode mode;
  int64_t count;
  KeyFeature channel, index, user;
  std::vector<std::string> item_names;
  std::vector<int64_t> item_slots;
  size_t label_index;
  double positive_label, negative_label;
  std::vector<int64_t> negative_actions, positive_actions;
  Priority priority;
  bool throw_all, throw_others;
  double pool_chance, real_weight, sampled_weight /* 0 for the unbiasing formula */, decay;
  bool exclude_own;
  double hard_ratio;
  std::string probability_name;
  std::vector<int64_t> pooled_actions;  // If any, a non-positive is pooled only with one of them.
  double easy_ratio;
  Draft::Omit input_omit, negative_omit;

  class Session;
};

class Negatives::Session {
 public:
  Session(const Negatives& rule, Emitter& out)
      : rule_(rule), out_(out), lock_(rule.owner->mutex), pool_(rule.owner->pool) {
    ++rule.owner->pool_version;
    if (rule.easy_ratio) warm_.emplace(pool_, rule.start_num);
  }

  void Apply(const Sample& sample, Draws& draws) {
    const bool positive = IsPositive(sample);
    ExtractItem(sample);
    id_ = ItemId(sample);
    channel_ = rule_.channel.Of(sample).value_or(kDefaultChannel);
    if (channel_ != 0 && rule_.mode != kDrawOnly && (positive || IsPooled(sample, draws))) {
      Channel& own = pool_.channels[channel_];
      const size_t before = own.size();
      own.Store(id_, channel_, item_, 1, 0, rule_.limits);
      if (warm_ && own.size() > before) warm_->OnGrowth(channel_, own);
      if (rule_.hard_ratio < 1)
        pool_.channels[ItemPool::kAllChannels].Store(id_, channel_, item_, 1, 0, rule_.limits);
    }
    if (rule_.mode == kStoreOnly) return;
    if (positive) {
      const auto user = rule_.user.Of(sample);
      EmitNegatives(sample, user ? pool_.SeenBy(*user) : nullptr, draws);
      if (user) out_.counts[kForgotten] += pool_.NoteSeen(*user, id_, rule_.limits);
    }
    if (rule_.throw_all || (rule_.throw_others && !positive)) return void(++out_.counts[kDropped]);
    draft_.Start(sample, rule_.input_omit);
    draft_.PutWeight(positive ? 1 : rule_.real_weight);
    if (!rule_.probability_name.empty()) {
      Candidates own(Warm(channel_), {}), others(Others(), {std::nullopt, channel_});
      draft_.PutFloatFeature(rule_.probability_name, Probability(id_, own, others));
    }
    draft_.Finish(out_.bytes);
    out_.Emit();
  }

 private:
  bool IsPositive(const Sample& sample) {
    if (rule_.positive_actions.empty()) {
      if (rule_.label_index >= sample.labels.size()) return false;
      return sample.labels[rule_.label_index] ==
             (sample.integer_labels ? rule_.positive_label : float(rule_.positive_label));
    }
    const auto leading = rule_.priority.Leading(sample.Integers(sample.layout.actions, integers_));
    return leading && Contains(rule_.positive_actions, *leading);
  }

  bool IsPooled(const Sample& sample, Draws& draws) {
    if (!draws.Chance(rule_.pool_chance)) return false;
    if (rule_.pooled_actions.empty()) return true;
    const auto& own = sample.Integers(sample.layout.actions, integers_);
    return std::any_of(own.begin(), own.end(),
                       [&](int64_t action) { return Contains(rule_.pooled_actions, action); });
  }

  void ExtractItem(const Sample& sample) {
    item_.clear();
    if (sample.layout.type == kInstance) {
      return ForEachFid(sample.flat_fids, [&](uint64_t fid) {
        if (rule_.negative_omit.fid_slots[V1Slot(fid)]) Writer(item_).RawFixed(fid);
      });
    }
    for (const Sample::Entry& entry : sample.features) {
      const bool is_id =
          sample.layout.type == kTfExample && entry.name == sample.layout.item_id.name;
      if (is_id || Contains(rule_.item_names, entry.name)) item_ += entry.raw;
    }
  }

  uint64_t ItemId(const Sample& sample) const {
    if (const auto id = rule_.index.Of(sample)) return *id;
    if (const auto id = FirstId(sample.Event(sample.layout.item_id))) return *id;
    if (sample.layout.type != kTfExample) return 0;
    // A table without an id column: equal features make equal items.
    uint64_t hash = 0;
    for (const std::string& name : rule_.item_names)
      hash = Mix(hash + HashBytes(sample.Feature(name).data));
    return hash;
  }

  Channel* Warm(uint64_t channel) const {
    const auto entry = pool_.channels.find(channel);
    const bool is_warm =
        channel_ != 0 && entry != pool_.channels.end() && entry->second.size() > rule_.start_num;
    return is_warm ? &entry->second : nullptr;
  }

  Channel* Others() const { return rule_.hard_ratio < 1 ? Warm(ItemPool::kAllChannels) : nullptr; }

  double Probability(uint64_t id, Candidates& own, Candidates& others) const {
    const double hard = !others.Mass() ? 1 : !own.Mass() ? 0 : rule_.hard_ratio;
    return hard * own.Probability(id) + (1 - hard) * others.Probability(id);
  }

  void EmitNegatives(const Sample& sample, const ItemPool::Seen* seen, Draws& draws) {
    const auto own_id = rule_.exclude_own ? std::optional(id_) : std::nullopt;
    Candidates own(Warm(channel_), {own_id, std::nullopt, seen}),
        others(Others(), {own_id, channel_, seen});
    if (!own.channel && !others.channel) return;
    ++out_.counts[kWarmRecords];

    draft_.Start(sample, rule_.negative_omit);
    labels_ = sample.labels;
    if (rule_.label_index < labels_.size()) labels_[rule_.label_index] = rule_.negative_label;
    draft_.PutLabels(
        labels_, sample.integer_labels && rule_.negative_label == std::floor(rule_.negative_label));
    if (!rule_.negative_actions.empty())
      draft_.PutIntegers(sample.layout.actions, rule_.negative_actions);
    const Draft::Mark shared = draft_.Here();

    for (int64_t i = 0; i < rule_.count; ++i) {
      Candidates* side = !others.channel || draws.Chance(rule_.hard_ratio) ? &own : &others;
      std::optional<Candidates> picked;
      if (warm_ && draws.Chance(rule_.easy_ratio))
        side = &picked.emplace(warm_->Pick(draws), Exclusions{own_id, std::nullopt, seen});
      Item* item = side->Draw(draws);
      if (!item) item = (side = side == &own ? &others : &own)->Draw(draws);
      if (!item) return void(out_.counts[kNoticed] += rule_.count - i);
      ++item->drawn;
      draft_.Rewind(shared);
      draft_.PutItem(item->features);
      if (sample.layout.type != kTfExample)
        draft_.PutIntegers(sample.layout.item_id, integers_ = {int64_t(item->id)});
      draft_.PutWeight(Weight(*side->channel, *item));
      if (!rule_.probability_name.empty())
        draft_.PutFloatFeature(rule_.probability_name, Probability(item->id, own, others));
      draft_.Finish(out_.bytes);
      out_.Emit();
      ++out_.counts[kGenerated];
    }
  }

  double Weight(const Channel& channel, const Item& item) const {
    if (rule_.sampled_weight > 0) return rule_.sampled_weight;
    const double recency = double(channel.AgePosition(item) + 1) / channel.size();
    return 1 +
           rule_.count * (rule_.decay == 1 ? recency : std::pow(recency, rule_.decay)) / item.drawn;
  }

  const Negatives& rule_;
  Emitter& out_;
  std::lock_guard<std::mutex> lock_;
  ItemPool& pool_;
  std::optional<WarmChannels> warm_;
  Draft draft_;
  uint64_t id_ = 0, channel_ = 0;
  std::string item_;
  std::vector<int64_t> integers_;
  std::vector<long double> labels_;
};

const Registration<Transform<Negatives>> registration(
    Transform<Negatives>::Definition("TdkNegatives", true));

}  // namespace
}  // namespace tdk
