// The items that negatives are drawn from, and what each user has seen.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "common/config.h"

namespace tdk {

struct PoolLimits {
  static PoolLimits Read(const Config& config) {
    return {size_t(config.Int("max_items")), size_t(config.Int("max_seen")),
            config.Float("exponent")};
  }

  size_t items, seen;
  double exponent;  // An item's weight is the times it was stored to this power.
};

struct Item {
  uint64_t id, channel;
  int64_t stored, drawn;
  std::string features;
  uint64_t weight = 0;  // In fixed point, so that sums never drift.
};

// Distinct items, first in, first out, in a ring.
class Channel {
 public:
  // Adds `stored` and `drawn` to the item's counts. A known item keeps its place and features.
  void Store(uint64_t id, uint64_t channel, Bytes features, int64_t stored, int64_t drawn,
             const PoolLimits& limits);

  size_t size() const { return ring_.size(); }
  uint64_t total_weight() const { return total_; }
  uint64_t WeightOfChannel(uint64_t channel) const;
  Item* Find(uint64_t id);
  Item& ByAge(size_t position) { return ring_[(oldest_ + position) % ring_.size()]; }
  size_t AgePosition(const Item& item) const {
    return (&item - ring_.data() + ring_.size() - oldest_) % ring_.size();
  }
  // The item under `point`, when the weights lie end to end from the oldest. A restored pool has
  // its items in other slots, and must draw alike.
  Item& At(uint64_t point);

 private:
  void Reweigh(size_t slot, uint64_t weight);

  std::vector<Item> ring_;
  size_t oldest_ = 0;
  std::unordered_map<uint64_t, size_t> slot_of_;
  std::unordered_map<uint64_t, uint64_t> weight_by_channel_;
  std::vector<uint64_t> tree_;  // A Fenwick tree of the weights; empty while all are 1.
  uint64_t total_ = 0;
};

class ItemPool {
 public:
  // No record belongs to channel 0, so it holds the items of all channels together.
  static constexpr uint64_t kAllChannels = 0;

  using Seen = std::unordered_set<uint64_t>;

  const Seen* SeenBy(uint64_t user) const;
  // Returns how many older pairs had to be forgotten.
  int64_t NoteSeen(uint64_t user, uint64_t id, const PoolLimits& limits);

  // Packed: a list of (pool channel, id, own channel, stored, drawn, features), oldest first; then
  // a list of (user, id).
  std::string Save();
  void Restore(Packed saved, const PoolLimits& limits);

  std::unordered_map<uint64_t, Channel> channels;

 private:
  std::unordered_map<uint64_t, Seen> seen_;
  std::deque<std::pair<uint64_t, uint64_t>> seen_order_;
};

}  // namespace tdk
