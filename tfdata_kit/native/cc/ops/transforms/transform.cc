#include "ops/transforms/transform.h"

#include <algorithm>
#include <map>

namespace tdk {

std::shared_ptr<TransformState> TransformState::Get(int64_t id) {
  // Never destroyed: TensorFlow's threads outlive static destructors.
  static auto& mutex = *new std::mutex;
  static auto& states = *new std::map<int64_t, std::weak_ptr<TransformState>>;
  std::lock_guard lock(mutex);
  if (auto state = states[id].lock()) return state;
  for (auto entry = states.begin(); entry != states.end();)
    entry = entry->second.expired() ? states.erase(entry) : ++entry;
  auto state = std::make_shared<TransformState>();
  states[id] = state;
  return state;
}

namespace {

using Handle = std::shared_ptr<TransformState>;

// TdkCount: counts the verdicts of a filter, and passes them on.
class Count {
 public:
  explicit Count(const Config& config) : state_(TransformState::Get(config.Int("id"))) {}

  void Compute(Call& call) const {
    const auto keep = call.Input<bool>(0);
    bool* out = call.Output<bool>(0, {keep.size});
    int64_t kept = 0;
    for (int64_t i = 0; i < keep.size; ++i) kept += out[i] = keep[i];
    state_->counts[kIn] += keep.size, state_->counts[kOut] += kept,
        state_->counts[kDropped] += keep.size - kept;
  }

 private:
  Handle state_;
};

const Registration<Count> registration({"TdkCount", {"keep: bool"}, {"kept: bool"}});

// TdkFillPool: gives a pool its first items, in a process that has only the graph.
class FillPool {
 public:
  explicit FillPool(const Config& config)
      : state_(TransformState::Get(config.Int("id"))), limits_(PoolLimits::Read(config)) {}

  void Compute(Call& call) const {
    std::lock_guard lock(state_->mutex);
    if (const auto packed = call.Input<tf::String>(0);
        packed.size && state_->pool.channels.empty()) {
      state_->pool.Restore(Packed(View(packed[0])), limits_);
    }
    *call.Output<bool>(0, {}) = true;
  }

 private:
  Handle state_;
  PoolLimits limits_;
};

const Registration<FillPool> fill_registration(
    {"TdkFillPool", {"packed: string", "varying: int64"}, {"done: bool"}, {}, true});

}  // namespace

TDK_EXPORT int64_t tdk_state_hold(int64_t id) {
  return Guarded([&] { return new Handle(TransformState::Get(id)); });
}

// Kernels can stay cached for good, so a pool's or a cache's memory goes with Python's share.
TDK_EXPORT int64_t tdk_state_release(Handle* state) {
  const std::unique_ptr<Handle> owned(state);
  return Guarded([&] {
    std::lock_guard lock((*state)->mutex);
    (*state)->pool = ItemPool();
    (*state)->file.reset();
    return 0;
  });
}

TDK_EXPORT int64_t tdk_state_counts(const Handle* state, int64_t* counts) {
  for (int i = 0; i < kCounters; ++i) counts[i] = (*state)->counts[i];
  return kCounters;
}

TDK_EXPORT int64_t tdk_state_tallies(const Handle* state, int64_t* tallies, int64_t capacity) {
  std::lock_guard lock((*state)->mutex);
  const size_t count = std::min<size_t>((*state)->tallies.size(), capacity);
  std::copy_n((*state)->tallies.begin(), count, tallies);
  return count;
}

TDK_EXPORT int64_t tdk_pool_version(const Handle* state) { return (*state)->pool_version; }

// The pool as `ItemPool::Save` writes it. Free the result with `tdk_string_take`.
TDK_EXPORT int64_t tdk_pool_save(const Handle* state, int64_t* size) {
  return Guarded([&] {
    std::lock_guard lock((*state)->mutex);
    auto* saved = new std::string((*state)->pool.Save());
    *size = saved->size();
    return saved;
  });
}

TDK_EXPORT int64_t tdk_string_take(std::string* string, char* out) {
  if (out) Copy(out, string->data(), string->size());
  delete string;
  return 0;
}

// Returns 0, or -1 if `items` are not as `ItemPool::Save` writes them.
TDK_EXPORT int64_t tdk_pool_restore(const Handle* state, const char* limits, int64_t limits_size,
                                    const char* items, int64_t size, int64_t replaces) {
  return Guarded([&] {
    std::lock_guard lock((*state)->mutex);
    if (replaces) (*state)->pool = ItemPool();
    try {
      (*state)->pool.Restore(Packed({items, size_t(size)}),
                             PoolLimits::Read(Config({limits, size_t(limits_size)})));
      return 0;
    } catch (const BadInput&) {
      return -1;
    }
  });
}

}  // namespace tdk
