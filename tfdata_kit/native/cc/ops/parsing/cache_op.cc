// TdkCachedBatch: gathers a batch from a cache's rows. `pipeline/batches/cache.py` is the Python
// side. Which rows a batch has follows from its number and the pass's key alone.
#include "ops/parsing/encoding.h"

namespace tdk {
namespace {

// A random order of 0 to `count`, which takes no memory: a Feistel network on a grid that has
// hardly more cells. Checkpoints depend on it, so it must never change.
class Permutation {
 public:
  Permutation(uint64_t count, uint64_t key)
      : count_(count), across_(std::sqrt(count) + 1), down_((count + across_ - 1) / across_) {
    for (uint64_t& own : keys_) own = key = Mix(key + 0x9e3779b97f4a7c15);
  }

  TDK_INLINE uint64_t operator()(uint64_t index) const {
    uint64_t x = index % across_, y = index / across_;
    do {
      for (int round = 0; round < 4; round += 2) {
        x = Shifted(x, y + keys_[round], across_);
        y = Shifted(y, x + keys_[round + 1], down_);
      }
    } while (y * across_ + x >= count_);
    return y * across_ + x;
  }

 private:
  TDK_INLINE static uint64_t Shifted(uint64_t value, uint64_t by, uint64_t limit) {
    value += (Mix(by) >> 32) * limit >> 32;
    return value >= limit ? value - limit : value;
  }

  uint64_t count_, across_, down_, keys_[4];
};

class CachedBatch {
 public:
  explicit CachedBatch(const Config& config)
      : state_(TransformState::Get(config.Int("id"))),
        tensors_(config.Groups<TensorSpec>("tensors")),
        rows_(config.Int("rows")),
        batch_size_(config.Int("batch_size")),
        shuffles_(config.Int("shuffle")),
        run_rows_(config.Int("run_rows")),
        window_rows_(run_rows_ * config.Int("window_runs")) {
    for (const TensorSpec& tensor : tensors_) row_size_ += tensor.row_size();
  }

  void Compute(Call& call) const {
    const auto file = File();
    const auto key = call.Input<int64_t>(1);
    const uint64_t first = call.Input<int64_t>(0)[0] * batch_size_;
    if (first >= rows_ || key.size != 2) throw BadInput("a cache has no such batch");
    std::vector<uint64_t> rows(std::min(batch_size_, rows_ - first));
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = first + i;
    if (shuffles_) Shuffle(rows, Mix(key[0]) + key[1], *file);

    std::vector<char*> outputs;
    for (const TensorSpec& tensor : tensors_)
      outputs.push_back(tensor.Allocate(call, outputs.size(), rows.size()));
    const char* data = file->bytes().data();
    for (uint64_t& row : rows) row *= row_size_;
    // The next rows are on their way from memory while these are dealt out to the tensors.
    constexpr size_t kTile = 16;
    for (size_t start = 0; start < rows.size(); start += kTile) {
      const size_t end = std::min(start + kTile, rows.size());
      for (size_t i = end; i < std::min(end + kTile, rows.size()); ++i) Prefetch(data + rows[i]);
      const char* column = data;
      for (size_t k = 0; k < outputs.size(); ++k) {
        const size_t size = tensors_[k].row_size();
        char* out = outputs[k] + start * size;
        if (size == 4) {
          for (size_t i = start; i < end; ++i) out = Store(out, Load<uint32_t>(column + rows[i]));
        } else {
          for (size_t i = start; i < end; ++i) out = Copy(out, column + rows[i], size);
        }
        column += size;
      }
    }
  }

 private:
  std::shared_ptr<const MappedFile> File() const {
    std::lock_guard lock(state_->mutex);
    if (!state_->file || state_->file->bytes().size() < rows_ * row_size_)
      throw BadInput("a cache can be read only in the process that opened it");
    return state_->file;
  }

  TDK_INLINE void Prefetch(const char* row) const {
    for (size_t at = 0; at < std::min<size_t>(row_size_, 512); at += 64)
      __builtin_prefetch(row + at, 0, 2);
    __builtin_prefetch(row + row_size_ - 1, 0, 2);
  }

  // Rows are permuted within a window. If there are several, each is made of runs from all over
  // the file, so that a disk reads whole runs and memory need hold only a window.
  void Shuffle(std::vector<uint64_t>& rows, uint64_t key, const MappedFile& file) const {
    const uint64_t whole_runs = rows_ / run_rows_;
    const Permutation runs(whole_runs, key);
    const auto in_file = [&](uint64_t row) {
      const uint64_t run = row / run_rows_;
      return run < whole_runs ? runs(run) * run_rows_ + row % run_rows_ : row;
    };
    const bool is_large = rows_ > window_rows_;
    for (size_t i = 0; i < rows.size();) {
      const uint64_t start = rows[i] / window_rows_ * window_rows_,
                     end = std::min(start + window_rows_, rows_);
      for (uint64_t row = start; is_large && rows[i] == start && row < end; row += run_rows_)
        file.ReadAhead(in_file(row) * row_size_, std::min(run_rows_, end - row) * row_size_);
      const Permutation within(end - start, Mix(key + start + 1));
      for (; i < rows.size() && rows[i] < end; ++i) {
        const uint64_t row = start + within(rows[i] - start);
        rows[i] = is_large ? in_file(row) : row;
      }
    }
  }

  std::shared_ptr<TransformState> state_;
  std::vector<TensorSpec> tensors_;
  uint64_t rows_, batch_size_;
  bool shuffles_;
  uint64_t run_rows_, window_rows_, row_size_ = 0;
};

const Registration<CachedBatch> registration({"TdkCachedBatch",
                                              {"batch: int64", "key: int64"},
                                              {"values: types"},
                                              {"types: list(type) >= 1"}});

}  // namespace

TDK_EXPORT int64_t tdk_cache_map(const std::shared_ptr<TransformState>* state, int64_t descriptor,
                                 int64_t size) {
  return Guarded([&] {
    std::lock_guard lock((*state)->mutex);
    (*state)->file = std::make_shared<MappedFile>(descriptor, size);
    return 0;
  });
}

}  // namespace tdk
