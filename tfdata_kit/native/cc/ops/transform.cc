#include "ops/transform.h"

#include <map>

namespace tdk {

std::shared_ptr<Stage> Stage::Get(int64_t id) {
  // Never destroyed: TensorFlow's threads outlive static destructors.
  static auto& mutex = *new std::mutex;
  static auto& stages = *new std::map<int64_t, std::weak_ptr<Stage>>;
  std::lock_guard lock(mutex);
  if (auto stage = stages[id].lock()) return stage;
  for (auto entry = stages.begin(); entry != stages.end();)
    entry = entry->second.expired() ? stages.erase(entry) : ++entry;
  auto stage = std::make_shared<Stage>();
  stages[id] = stage;
  return stage;
}

namespace {

using Handle = std::shared_ptr<Stage>;

// TdkCount: counts the verdicts of a filter, and passes them on.
class Count {
 public:
  explicit Count(Config& config) : stage_(Stage::Get(config.Int())) {}

  void Compute(Call& call) const {
    const auto keep = call.Input<bool>(0);
    bool* out = call.Output<bool>(0, {keep.size});
    int64_t kept = 0;
    for (int64_t i = 0; i < keep.size; ++i) kept += out[i] = keep[i];
    stage_->counts[kIn] += keep.size, stage_->counts[kOut] += kept,
        stage_->counts[kDropped] += keep.size - kept;
  }

 private:
  Handle stage_;
};

const Registration<Count> registration({"TdkCount", {"keep: bool"}, {"kept: bool"}});

// TdkFillPool: gives a pool its first items, in a process that has only the graph.
class FillPool {
 public:
  explicit FillPool(Config& config) : stage_(Stage::Get(config.Int())) {}

  void Compute(Call& call) const {
    std::lock_guard lock(stage_->pool_mutex);
    if (const auto packed = call.Input<tf::String>(0);
        packed.size && stage_->pool.channels.empty()) {
      Config config(View(packed[0]));
      stage_->pool.Restore(config);
    }
    *call.Output<bool>(0, {}) = true;
  }

 private:
  Handle stage_;
};

const Registration<FillPool> fill_registration(
    {"TdkFillPool", {"packed: string", "varying: int64"}, {"done: bool"}, {}, true});

}  // namespace

TDK_EXPORT int64_t tdk_stage_hold(int64_t id) {
  return Guarded([&] { return new Handle(Stage::Get(id)); });
}

// Kernels can stay cached for good, so the pool's memory goes with Python's share.
TDK_EXPORT int64_t tdk_stage_release(Handle* stage) {
  const std::unique_ptr<Handle> owned(stage);
  return Guarded([&] {
    std::lock_guard lock((*stage)->pool_mutex);
    (*stage)->pool = ItemPool();
    return 0;
  });
}

TDK_EXPORT int64_t tdk_stage_counts(const Handle* stage, int64_t* counts) {
  for (int i = 0; i < kCounters; ++i) counts[i] = (*stage)->counts[i];
  return kCounters;
}

TDK_EXPORT int64_t tdk_pool_version(const Handle* stage) { return (*stage)->pool_version; }

// The pool as `ItemPool::Save` writes it. Free the result with `tdk_string_take`.
TDK_EXPORT int64_t tdk_pool_save(const Handle* stage, int64_t* size) {
  return Guarded([&] {
    std::lock_guard lock((*stage)->pool_mutex);
    auto* saved = new std::string((*stage)->pool.Save());
    *size = saved->size();
    return saved;
  });
}

TDK_EXPORT int64_t tdk_string_take(std::string* string, char* out) {
  if (out) Copy(out, string->data(), string->size());
  delete string;
  return 0;
}

// Returns 0, or -1 if `packed` is not as `native/config.py` packs it.
TDK_EXPORT int64_t tdk_pool_restore(const Handle* stage, const char* packed, int64_t size,
                                    int64_t replaces) {
  return Guarded([&] {
    std::lock_guard lock((*stage)->pool_mutex);
    if (replaces) (*stage)->pool = ItemPool();
    try {
      Config config({packed, size_t(size)});
      (*stage)->pool.Restore(config);
      return 0;
    } catch (const BadInput&) {
      return -1;
    }
  });
}

}  // namespace tdk
