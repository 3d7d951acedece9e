#include "ops/transforms/item_pool.h"

#include <algorithm>
#include <cmath>

namespace tdk {

void Channel::Store(uint64_t id, uint64_t channel, Bytes features, int64_t stored, int64_t drawn,
                    const PoolLimits& limits) {
  const auto [entry, is_new] =
      slot_of_.try_emplace(id, ring_.size() < limits.items ? ring_.size() : oldest_);
  const size_t slot = entry->second;
  if (is_new && slot == ring_.size()) {
    ring_.emplace_back();
  } else if (is_new) {
    Reweigh(slot, 0);
    slot_of_.erase(ring_[slot].id);
    oldest_ = (oldest_ + 1) % ring_.size();
  }
  Item& item = ring_[slot];
  if (is_new)
    item.id = id, item.channel = channel, item.stored = item.drawn = 0, item.features = features;
  item.stored += stored, item.drawn += drawn;
  if (limits.exponent == 0) return Reweigh(slot, 1);

  if (tree_.size() <= ring_.size()) {
    tree_.assign(2 * ring_.size() + 1, 0);
    for (size_t i = 1; i < tree_.size(); ++i) {
      if (i <= ring_.size()) tree_[i] += ring_[i - 1].weight;
      if (const size_t parent = i + (i & -i); parent < tree_.size()) tree_[parent] += tree_[i];
    }
  }
  const double weight = 1024 * std::pow(double(std::max<int64_t>(item.stored, 1)), limits.exponent);
  Reweigh(slot, uint64_t(std::clamp(weight + 0.5, 1.0, 0x1p42)));
}

void Channel::Reweigh(size_t slot, uint64_t weight) {
  Item& item = ring_[slot];
  const uint64_t change = weight - item.weight;  // Wraps around when it falls.
  if (change == 0) return;
  item.weight = weight, total_ += change;
  if ((weight_by_channel_[item.channel] += change) == 0) weight_by_channel_.erase(item.channel);
  for (size_t i = slot + 1; i < tree_.size(); i += i & -i) tree_[i] += change;
}

uint64_t Channel::WeightOfChannel(uint64_t channel) const {
  const auto entry = weight_by_channel_.find(channel);
  return entry == weight_by_channel_.end() ? 0 : entry->second;
}

Item* Channel::Find(uint64_t id) {
  const auto entry = slot_of_.find(id);
  return entry == slot_of_.end() ? nullptr : &ring_[entry->second];
}

Item& Channel::At(uint64_t point) {
  if (tree_.empty()) return ByAge(point);
  for (size_t i = oldest_; i > 0; i -= i & -i) point += tree_[i];
  point %= total_;
  size_t slot = 0;
  for (size_t step = size_t(1) << (63 - __builtin_clzll(tree_.size())); step; step /= 2) {
    if (slot + step < tree_.size() && tree_[slot + step] <= point) point -= tree_[slot += step];
  }
  return ring_.at(slot);
}

const ItemPool::Seen* ItemPool::SeenBy(uint64_t user) const {
  const auto entry = seen_.find(user);
  return entry == seen_.end() ? nullptr : &entry->second;
}

int64_t ItemPool::NoteSeen(uint64_t user, uint64_t id, const PoolLimits& limits) {
  if (seen_[user].insert(id).second) seen_order_.emplace_back(user, id);
  if (seen_order_.size() <= limits.seen) return 0;
  const auto oldest = seen_.find(seen_order_.front().first);
  oldest->second.erase(seen_order_.front().second);
  if (oldest->second.empty()) seen_.erase(oldest);
  seen_order_.pop_front();
  return 1;
}

std::string ItemPool::Save() {
  std::string saved;
  Writer out(saved);
  uint64_t count = 0;
  for (const auto& entry : channels) count += entry.second.size();
  out.RawFixed(count);
  for (auto& [key, channel] : channels) {
    for (size_t position = 0; position < channel.size(); ++position) {
      const Item& item = channel.ByAge(position);
      for (const uint64_t word : {key, item.id, item.channel, uint64_t(item.stored),
                                  uint64_t(item.drawn), uint64_t(item.features.size())}) {
        out.RawFixed(word);
      }
      out.Raw(item.features);
    }
  }
  out.RawFixed(uint64_t(seen_order_.size()));
  for (const auto& [user, id] : seen_order_) out.RawFixed(user), out.RawFixed(id);
  return saved;
}

void ItemPool::Restore(Packed saved, const PoolLimits& limits) {
  for (int64_t left = saved.Int(); left > 0; --left) {
    Channel& channel = channels[saved.Int()];
    const Item item{uint64_t(saved.Int()), uint64_t(saved.Int()), saved.Int(), saved.Int(),
                    saved.String()};
    channel.Store(item.id, item.channel, item.features, item.stored, item.drawn, limits);
  }
  for (int64_t left = saved.Int(); left > 0; --left) {
    const uint64_t user = saved.Int();
    NoteSeen(user, saved.Int(), limits);
  }
}

}  // namespace tdk
