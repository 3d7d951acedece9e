// Picks one of a pool's warm channels, in proportion to its items.
#pragma once

#include <algorithm>

#include "ops/transforms/item_pool.h"
#include "ops/transforms/sample.h"

namespace tdk {

class WarmChannels {
 public:
  // In the order of their keys: a restored pool has them in another, and must draw alike.
  WarmChannels(ItemPool& pool, size_t start_num) : start_num_(start_num) {
    for (auto& [key, channel] : pool.channels) {
      if (key != ItemPool::kAllChannels && channel.size() > start_num)
        channels_.emplace_back(key, &channel);
    }
    std::sort(channels_.begin(), channels_.end());
    Sum();
  }

  // The channel has one more item.
  void OnGrowth(uint64_t key, Channel& channel) {
    if (channel.size() <= start_num_) return;
    const Entry entry{key, &channel};
    const auto at = std::lower_bound(channels_.begin(), channels_.end(), entry);
    if (at == channels_.end() || at->first != key) return channels_.insert(at, entry), Sum();
    for (size_t i = at - channels_.begin() + 1; i < tree_.size(); i += i & -i) ++tree_[i];
    ++total_;
  }

  // There must be one.
  Channel* Pick(Draws& draws) const {
    uint64_t point = draws.Below(total_);
    size_t index = 0;
    for (size_t step = size_t(1) << (63 - __builtin_clzll(tree_.size())); step; step /= 2) {
      if (index + step < tree_.size() && tree_[index + step] <= point)
        point -= tree_[index += step];
    }
    return channels_.at(index).second;
  }

 private:
  using Entry = std::pair<uint64_t, Channel*>;

  void Sum() {
    tree_.assign(channels_.size() + 1, 0), total_ = 0;
    for (size_t i = 1; i < tree_.size(); ++i) {
      tree_[i] += channels_[i - 1].second->size(), total_ += channels_[i - 1].second->size();
      if (const size_t parent = i + (i & -i); parent < tree_.size()) tree_[parent] += tree_[i];
    }
  }

  size_t start_num_;
  std::vector<Entry> channels_;
  std::vector<uint64_t> tree_;  // A Fenwick tree of their sizes.
  uint64_t total_ = 0;
};

}  // namespace tdk
