// Encodes a column as the entries of an ExampleBatch's list. `formats/batch_encoding.py` is the
// Python side.
#include "common/records/monolith.h"

namespace tdk {
namespace {

// The same for the members of a Feature that are lists of FIDs or floats.
size_t FixedWidth(int64_t member) { return member == example::kFloatList ? 4 : 8; }

}  // namespace

// Row r has the values from `splits[r]` to `splits[r + 1]`. For bytes, value i is from `offsets[i]`
// to `offsets[i + 1]` of `values`. Sets where each row's entry ends, and returns the total size.
// Without `out`, that is all it does.
TDK_EXPORT int64_t tdk_encode_features(int64_t member, const void* data, const int64_t* offsets,
                                       const int64_t* splits, int64_t rows, int64_t* ends,
                                       char* out) {
  const char* values = static_cast<const char*>(data);
  const auto integer = [&](int64_t i) { return Load<uint64_t>(values + 8 * i); };
  const bool is_bytes = member == example::kBytesList, is_integer = member == example::kInt64List;
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = splits[row], last = splits[row + 1];
    size_t run = is_bytes || is_integer ? 0 : (last - first) * FixedWidth(member);
    for (int64_t i = first; i < last && (is_bytes || is_integer); ++i)
      run += is_bytes ? DelimitedSize(offsets[i + 1] - offsets[i]) : VarintSize(integer(i));
    const size_t list = is_bytes || !run ? run : DelimitedSize(run);
    ends[row] = total += DelimitedSize(DelimitedSize(list));
    if (!out) continue;
    out = PutDelimitedHeader(out, batch::kEntry, DelimitedSize(list));
    out = PutDelimitedHeader(out, member, list);
    if (!run) continue;
    if (!is_bytes) out = PutDelimitedHeader(out, 1, run);
    if (!is_bytes && !is_integer) out = Copy(out, values + first * FixedWidth(member), run);
    for (int64_t i = first; i < last && is_integer; ++i) out = PutVarint(out, integer(i));
    for (int64_t i = first; i < last && is_bytes; ++i) {
      const size_t size = offsets[i + 1] - offsets[i];
      out = Copy(PutDelimitedHeader(out, 1, size), values + offsets[i], size);
    }
  }
  return total;
}

}  // namespace tdk
