// The items of one channel that a record may get as negatives.
#pragma once

#include "ops/transforms/item_pool.h"
#include "ops/transforms/sample.h"

namespace tdk {

struct Exclusions {
  std::optional<uint64_t> id, channel;
  const ItemPool::Seen* seen = nullptr;
};

class Candidates {
 public:
  // `channel` is null if it is not warm yet.
  Candidates(Channel* channel, const Exclusions& exclusions)
      : channel(channel), exclusions_(exclusions) {}

  // Null if no item is eligible.
  Item* Draw(Draws& draws) {
    if (!channel || mass_ == 0u) return nullptr;
    for (int attempt = 0; attempt < 32; ++attempt) {
      Item& item = channel->At(draws.Below(channel->total_weight()));
      if (IsEligible(item)) return &item;
    }
    // Nearly everything is excluded, so walk what is left.
    if (Mass() == 0) return nullptr;
    uint64_t point = draws.Below(Mass());
    for (size_t position = 0;; ++position) {
      Item& item = channel->ByAge(position);
      if (!IsEligible(item)) continue;
      if (point < item.weight) return &item;
      point -= item.weight;
    }
  }

  // The weight of all eligible items.
  uint64_t Mass() {
    if (!channel) return 0;
    if (mass_) return *mass_;
    uint64_t mass = channel->total_weight();
    if (exclusions_.channel) mass -= channel->WeightOfChannel(*exclusions_.channel);
    const auto take_off = [&](uint64_t id) {
      const Item* item = channel->Find(id);
      if (item && item->channel != exclusions_.channel) mass -= item->weight;
    };
    if (exclusions_.id && !IsSeen(*exclusions_.id)) take_off(*exclusions_.id);
    if (exclusions_.seen) {
      for (const uint64_t id : *exclusions_.seen) take_off(id);
    }
    return *(mass_ = mass);
  }

  double Probability(uint64_t id) {
    const Item* item = channel ? channel->Find(id) : nullptr;
    return item && IsEligible(*item) ? double(item->weight) / Mass() : 0;
  }

  Channel* const channel;

 private:
  bool IsSeen(uint64_t id) const { return exclusions_.seen && exclusions_.seen->count(id); }
  bool IsEligible(const Item& item) const {
    return item.id != exclusions_.id && item.channel != exclusions_.channel && !IsSeen(item.id);
  }

  Exclusions exclusions_;
  std::optional<uint64_t> mass_;
};

}  // namespace tdk
