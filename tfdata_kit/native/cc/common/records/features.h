// Walks the parts of one sample, whatever its record type.
#pragma once

#include "common/records/conversion.h"
#include "common/records/monolith.h"
#include "common/records/tf_example.h"

namespace tdk {

// What a Monolith sample has besides its named features.
struct Parts {
  Values labels, weight;
  Bytes line_id;
  Bytes flat_fids;  // Of an Instance.
};

// An Instance's column that is a name and then one short run of numbers, as most are.
TDK_INLINE bool ReadPlainColumn(Bytes column, Bytes& name, Values& values) {
  constexpr ValueKind kKinds[] = {kFidV2, kFloatKind, kInt64Kind};
  if (column.size() - 5 >= 123 || column[0] != Tag(instance::kName, kDelimited)) return false;
  const size_t name_size = uint8_t(column[1]), at = name_size + 4;
  if (at >= column.size() || uint8_t(column[at - 1]) != column.size() - at) return false;
  const uint32_t tag = uint8_t(column[at - 2]), which = (tag >> 3) - instance::kFids;
  if ((tag & 7) != kDelimited || which > 2) return false;
  name = {column.data() + 2, name_size};
  values = {kKinds[which], false, 1, {column.data() + at, column.size() - at}};
  return true;
}

// Calls `visit(name, read)` for each named feature of a canonical Instance or Example, where
// `read(preferred_kinds)` gives its values. Of two features with one name, the last counts.
template <class Visit>
Parts VisitSample(RecordType type, Bytes record, Arena& arena, Visit visit) {
  const SampleFields fields = FieldsOf(type);
  Parts parts;
  bool has_reserved = false;
  const auto take_part = [&](const Field& field) {
    if (field.tag == Tag(fields.label, kDelimited))
      parts.labels = {kFloatKind, false, 1, field.bytes};
    if (field.tag == Tag(fields.weight, kFixed32)) parts.weight = WeightValues(type, field);
    if (field.tag == Tag(fields.line_id, kDelimited)) parts.line_id = field.bytes;
  };
  ForEachField(record, [&](const Field& field) TDK_INLINE_LAMBDA {
    if (type == kExample && field.tag == Tag(example::kFeature, kDelimited)) {
      const Bytes name = Content(field.bytes, example::kName);
      if (example::IsReserved(name)) {
        has_reserved = true;
      } else {
        visit(name, [&](int64_t) {
          return ExampleValues(Content(field.bytes, example::kContent), arena);
        });
      }
    } else if (type == kInstance && field.tag == Tag(instance::kColumn, kDelimited)) {
      Bytes name;
      Values plain;
      const bool is_plain = ReadPlainColumn(field.bytes, name, plain);
      visit(is_plain ? name : Content(field.bytes, instance::kName), [&](int64_t preferred_kinds) {
        return is_plain ? plain : ColumnValues(field.bytes, preferred_kinds, arena);
      });
    } else if (type == kInstance && field.tag == Tag(instance::kFid, kDelimited)) {
      parts.flat_fids = field.bytes;
    } else if (type == kInstance && field.tag == Tag(instance::kValue, kDelimited)) {
      visit("value", [&](int64_t) { return Values{kFloatKind, false, 1, field.bytes}; });
    } else {
      take_part(field);
    }
  });
  if (has_reserved) {
    parts = Parts();
    ForEachField(Lifted(record, kKeepAll, kKeepKey, arena), take_part);
  }
  return parts;
}

}  // namespace tdk
