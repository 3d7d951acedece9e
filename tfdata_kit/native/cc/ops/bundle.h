// Many records in one string:  uint64 count | count x uint64 size | the records end to end
//
// A vector of strings costs an allocation for each record, and a copy at each regrouping. A
// reader that can plan its batches hands them to the parser as bundles instead.
#pragma once

#include <vector>

#include "common/wire.h"

namespace tdk {

inline void MakeBundle(const char* const* records, const int64_t* sizes, int64_t count,
                       std::string& bundle) {
  size_t total = 8 + 8 * count;
  for (int64_t i = 0; i < count; ++i) total += sizes[i];
  bundle.resize(total);
  char* out = Copy(Store(bundle.data(), count), reinterpret_cast<const char*>(sizes), 8 * count);
  for (int64_t i = 0; i < count; ++i) {
    // Shuffled records are scattered over more memory than the caches hold.
    for (int64_t at = 0; i + 4 < count && at < sizes[i + 4] && at < 1024; at += 64) {
      __builtin_prefetch(records[i + 4] + at);
    }
    out = Copy(out, records[i], sizes[i]);
  }
}

inline void OpenBundle(Bytes bundle, std::vector<Bytes>& records) {
  Reader in(bundle);
  const uint64_t count = Load<uint64_t>(in.Take(8).data());
  if (count > bundle.size()) Malformed("a bundle of records is damaged");
  const char* sizes = in.Take(8 * count).data();
  records.reserve(records.size() + count);
  for (uint64_t i = 0; i < count; ++i) records.push_back(in.Take(Load<uint64_t>(sizes + 8 * i)));
}

}  // namespace tdk
