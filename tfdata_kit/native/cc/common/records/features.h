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
  ForEachField(record, [&](const Field& field) {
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
      visit(Content(field.bytes, instance::kName), [&](int64_t preferred_kinds) {
        return ColumnValues(field.bytes, preferred_kinds, arena);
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
