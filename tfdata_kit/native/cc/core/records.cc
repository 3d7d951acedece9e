// Checks and converts blocks of records. `native/conversion.py` is the Python side.
#include <memory>

#include "common/records/conversion.h"

namespace tdk {
namespace {

// Batches can expand without bound, so one call stops once it has made this much.
constexpr size_t kEnoughBytes = 16 << 20;

struct Converted {
  Arena arena;
  std::vector<Bytes> records;
  std::string error;
};

struct Outcome {
  int64_t consumed, count;
  const char* error;  // About the record after those consumed.
  int64_t error_size;
};

}  // namespace

// Returns a handle, for `tdk_converted_spans` and `tdk_converted_free`. `keys` may be null.
TDK_EXPORT int64_t tdk_convert_records(RecordType source, RecordType target, Pruning pruning,
                                       const char* const* records, const int64_t* sizes,
                                       const int64_t* keys, int64_t count, Outcome* outcome) {
  return Guarded([&] {
    auto result = std::make_unique<Converted>();
    int64_t i = 0;
    for (size_t bytes = 0, kept = 0; i < count && bytes < kEnoughBytes; ++i) {
      try {
        Convert({source, target, pruning}, {records[i], size_t(sizes[i])},
                keys ? keys[i] : kKeepKey, result->arena, result->records);
      } catch (const BadInput& error) {
        result->records.resize(kept);
        result->error = error.what();
        break;
      }
      for (; kept < result->records.size(); ++kept) bytes += result->records[kept].size() + 48;
    }
    *outcome = {i, int64_t(result->records.size()), result->error.data(),
                int64_t(result->error.size())};
    return result.release();
  });
}

TDK_EXPORT int64_t tdk_converted_spans(const Converted* result, const char** records,
                                       int64_t* sizes) {
  for (const Bytes record : result->records) *records++ = record.data(), *sizes++ = record.size();
  return result->records.size();
}

TDK_EXPORT int64_t tdk_converted_free(Converted* result) {
  delete result;
  return 0;
}

// How many records are not empty and are cleanly of `type`; -1 if any does not parse as it.
TDK_EXPORT int64_t tdk_score_records(RecordType type, const char* const* records,
                                     const int64_t* sizes, int64_t count) {
  return Guarded([&]() -> int64_t {
    int64_t score = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Fit fit = FitOf(type, {records[i], size_t(sizes[i])});
      if (fit == Fit::kMalformed) return -1;
      if (sizes[i] > 0) score += fit == Fit::kClean;
    }
    return score;
  });
}

}  // namespace tdk
