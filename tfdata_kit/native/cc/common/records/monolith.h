// Where things are in Monolith's messages, and their features as `Values`. See `proto/`.
#pragma once

#include "common/records/values.h"

namespace tdk {

namespace instance {
enum : uint32_t { kFid = 1, kValue, kLabel, kWeight, kLineId, kColumn = 9, kKey = 100 };
enum ColumnField : uint32_t {
  kName = 1,
  kFids,
  kFloats,
  kInt64s,
  kBytes,
  kFidLists,
  kFloatLists,
  kInt64Lists,
  kBytesLists
};
}  // namespace instance

namespace example {
enum : uint32_t { kFeature = 1, kRawFeature, kLineId = 100, kLabel, kWeight, kKey };
enum EntryField : uint32_t { kName = 1, kContent, kId };
enum FeatureField : uint32_t {
  kFidV1List = 1,
  kFidV2List,
  kFloatList,
  kDoubleList,
  kInt64List,
  kBytesList,
  kFidV2Lists,
  kFloatLists,
  kDoubleLists,
  kInt64Lists,
  kBytesLists,
  kInt64Value,
  kFloatValue,
  kDoubleValue,
  kBytesValue,
  kFidV1Lists,
};

inline constexpr Bytes kLineIdName = "__LINE_ID__", kLabelName = "__LABEL__",
                       kWeightName = "instance_weight";

TDK_INLINE bool IsReserved(Bytes name) {
  return name == kLineIdName || name == kLabelName || name == kWeightName;
}
}  // namespace example

namespace batch {
enum : uint32_t { kColumn = 1, kRawColumn, kSize, kKey = 100 };
enum ColumnField : uint32_t { kName = 1, kEntry, kType, kId };
}  // namespace batch

namespace line_id {
enum : uint32_t { kChannel = 19 };
}

// The field numbers of the parts that an Instance and an Example both have.
struct SampleFields {
  uint32_t line_id, label, weight, key;
};

constexpr SampleFields FieldsOf(RecordType type) {
  if (type == kInstance)
    return {instance::kLineId, instance::kLabel, instance::kWeight, instance::kKey};
  return {example::kLineId, example::kLabel, example::kWeight, example::kKey};
}

constexpr uint32_t kV1Slots = 1024;
constexpr uint32_t V1Slot(uint64_t fid) { return uint32_t(fid >> 54); }
constexpr uint64_t V1ToV2(uint64_t fid) {
  return uint64_t(V1Slot(fid)) << 48 | (fid & 0xffffffffffff);
}

template <class Visit>
TDK_INLINE void ForEachFid(Bytes run, Visit visit) {
  for (size_t i = 0; i + 8 <= run.size(); i += 8) visit(Load<uint64_t>(run.data() + i));
}

// The member of an Example feature's oneof that is set; the number is 0 if none is.
TDK_INLINE Field FeatureMember(Bytes feature) {
  using namespace example;
  Field field;
  for (Reader in(feature); in.Next(field);) {
    const uint32_t number = field.number();
    const WireType type = number == kInt64Value    ? kVarint
                          : number == kFloatValue  ? kFixed32
                          : number == kDoubleValue ? kFixed64
                                                   : kDelimited;
    if (number <= kFidV1Lists && field.type() == type) return field;
  }
  return {};
}

// Sequences are flattened into `arena`. All of these take canonical messages.
Values ExampleValues(Bytes feature, Arena& arena);

// The first field of an Instance's column that has values, among `preferred_kinds` if any has.
Values ColumnValues(Bytes column, int64_t preferred_kinds, Arena& arena);

// A LineId's field, if it is set.
Values LineIdValues(Bytes line_id, uint32_t number, ValueKind kind, bool is_list);

// The weight of an Instance or Example, if it is set.
Values WeightValues(RecordType type, const Field& weight);

}  // namespace tdk
