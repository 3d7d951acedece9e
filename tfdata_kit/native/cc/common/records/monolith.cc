#include "common/records/monolith.h"

namespace tdk {
namespace {

// The values of a list message, in the form that `Values` holds them.
Bytes ListData(ValueKind kind, Bytes list) { return kind == kBytesKind ? list : Content(list, 1); }

Values Flatten(ValueKind kind, Bytes message, uint32_t number, Bytes prefix, Arena& arena) {
  std::string& flat = arena.Fresh();
  flat = prefix;
  ForEachContent(message, number, [&](Bytes list) { flat += ListData(kind, list); });
  return {kind, true, 1, flat};
}

}  // namespace

Values ExampleValues(Bytes feature, Arena& arena) {
  constexpr ValueKind kKinds[] = {kNoValue,   kFidV1,     kFidV2,     kFloatKind, kDoubleKind,
                                  kInt64Kind, kBytesKind, kFidV2,     kFloatKind, kDoubleKind,
                                  kInt64Kind, kBytesKind, kInt64Kind, kFloatKind, kDoubleKind,
                                  kBytesKind, kFidV1};
  const Field member = FeatureMember(feature);
  const uint32_t number = member.number();
  const ValueKind kind = kKinds[number];
  if (number <= example::kBytesList) return {kind, false, 1, ListData(kind, member.bytes)};
  if (number == example::kBytesValue) return {kind, false, number, member.raw};
  if (member.type() != kDelimited) return {kind, false, 1, member.ScalarBytes()};
  return Flatten(kind, member.bytes, 1, {}, arena);
}

Values ColumnValues(Bytes column, int64_t preferred_kinds, Arena& arena) {
  using namespace instance;
  constexpr ValueKind kKinds[] = {kFidV2, kFloatKind, kInt64Kind, kBytesKind};
  Bytes runs[kBytes - kFids];
  uint32_t filled = 0;
  ForEachField(column, [&](const Field& field) {
    const uint32_t number = field.number();
    if (field.type() != kDelimited || number < kFids || number > kBytesLists) return;
    if (number < kBytes) runs[number - kFids] = field.bytes;
    filled |= uint32_t(number >= kBytes || !field.bytes.empty()) << number;
  });
  uint32_t chosen = 0;
  for (uint32_t rest = filled; rest; rest &= rest - 1) {
    const uint32_t number = __builtin_ctz(rest);
    const bool preferred = preferred_kinds >> kKinds[(number - kFids) % 4] & 1;
    if (preferred || !chosen) chosen = number;
    if (preferred) break;
  }
  if (!chosen) return {};
  const ValueKind kind = kKinds[(chosen - kFids) % 4];
  if (chosen == kFids && filled >> kFidLists & 1)
    return Flatten(kind, column, kFidLists, runs[0], arena);
  if (chosen >= kFidLists) return Flatten(kind, column, chosen, {}, arena);
  return chosen == kBytes ? Values{kind, false, kBytes, column}
                          : Values{kind, false, 1, runs[chosen - kFids]};
}

Values LineIdValues(Bytes line_id, uint32_t number, ValueKind kind, bool is_list) {
  const WireType type = is_list || kind == kBytesKind ? kDelimited
                        : kind == kFloatKind          ? kFixed32
                        : kind == kFidV2              ? kFixed64
                                                      : kVarint;
  Field field;
  if (!FindField(line_id, Tag(number, type), field)) return {};
  return {kind, false, number,
          is_list              ? field.bytes
          : kind == kBytesKind ? field.raw
                               : field.ScalarBytes()};
}

Values WeightValues(RecordType type, const Field& weight) {
  const Bytes value = weight.ScalarBytes();
  const bool is_set = type == kInstance || Load<float>(value.data()) > 0;
  return is_set ? Values{kFloatKind, false, 1, value} : Values();
}

}  // namespace tdk
