// Instance to Example, and back.
#include <algorithm>

#include "common/records/conversion.h"
#include "common/records/monolith.h"

namespace tdk {
namespace {

// Copies a line id, label list, weight or key under the other type's number. False for other
// fields.
bool CarryPart(const Field& field, RecordType from, RecordType to, Writer& out) {
  const SampleFields source = FieldsOf(from), target = FieldsOf(to);
  if (field.tag == Tag(source.line_id, kDelimited)) {
    out.Delimited(target.line_id, field.bytes);
  } else if (field.tag == Tag(source.label, kDelimited)) {
    out.Delimited(target.label, field.bytes);
  } else if (field.tag == Tag(source.weight, kFixed32)) {
    if (from == kInstance || field.bits) out.Fixed(target.weight, uint32_t(field.bits));
  } else if (field.tag == Tag(source.key, kVarint)) {
    out.Varint(target.key, field.bits);
  } else {
    return false;
  }
  return true;
}

void WriteColumnAsFeature(Bytes column, Writer& out) {
  using namespace instance;
  constexpr uint32_t kMembers[] = {example::kFidV2List,  example::kFloatList,  example::kInt64List,
                                   example::kBytesList,  example::kFidV2Lists, example::kFloatLists,
                                   example::kInt64Lists, example::kBytesLists};
  uint32_t first = kBytesLists + 1;
  ForEachField(column, [&](const Field& field) {
    const bool has_values =
        field.type() == kDelimited && (field.number() >= kBytes || !field.bytes.empty());
    if (has_values && field.number() >= kFids) first = std::min(first, field.number());
  });
  if (first > kBytesLists) return;
  // A packed run, a bytes value and a step of a sequence all become field 1 of the member.
  out.Nested(kMembers[first - kFids], [&] {
    ForEachContent(column, first, [&](Bytes content) { out.Delimited(1, content); });
  });
}

// An Instance has no doubles, and rounding one would change it silently.
void WriteDoublesAsFloats(Bytes name, Bytes doubles, uint32_t number, Writer& out) {
  out.Nested(number, [&] {
    for (size_t i = 0; i < doubles.size(); i += 8) {
      const double value = Load<double>(doubles.data() + i);
      if (float(value) != value && value == value) {
        throw BadInput(
            "feature '" + std::string(name) +
            "' has a double that an Instance's float would change; read it as an Example");
      }
      out.RawFixed(float(value));
    }
  });
}

void WriteFeatureAsColumn(Bytes name, const Field& member, const Values& values, Writer& out) {
  using namespace instance;
  const uint32_t flat = values.kind == kFidV2       ? kFids
                        : values.kind == kInt64Kind ? kInt64s
                        : values.kind == kBytesKind ? kBytes
                                                    : kFloats;
  out.Delimited(kName, name);
  if (values.nested) {
    ForEachContent(member.bytes, 1, [&](Bytes list) {
      if (values.kind != kDoubleKind) return out.Delimited(flat + kFidLists - kFids, list);
      out.Nested(kFloatLists, [&] { WriteDoublesAsFloats(name, Content(list, 1), 1, out); });
    });
  } else if (values.kind == kBytesKind) {
    ForEachContent(values.data, values.bytes_field,
                   [&](Bytes value) { out.Delimited(kBytes, value); });
  } else if (values.kind == kDoubleKind) {
    WriteDoublesAsFloats(name, values.data, flat, out);
  } else if (!values.data.empty()) {
    out.Delimited(flat, values.data);
  }
}

}  // namespace

void CarryUnknown(const Field& field, RecordType to, Writer& out) {
  const uint32_t n = field.number();
  if (to == kInstance
          ? n <= instance::kColumn || n == instance::kKey
          : n <= example::kRawFeature || (n >= example::kLineId && n <= example::kKey)) {
    throw BadInput("its unknown field " + std::to_string(n) + " would mean something else in an " +
                   RecordTypeName(to) + "; read it as the type it has");
  }
  out.Raw(field.raw);
}

Bytes InstanceToExample(Bytes record, Arena& arena) {
  std::string& converted = arena.Fresh(2 * record.size());
  Writer out(converted);
  uint64_t id = 0;
  const auto add_feature = [&](Bytes name, auto write_feature) {
    out.Nested(example::kFeature, [&] {
      out.Delimited(example::kName, name);
      out.Nested(example::kContent, write_feature);
      if (id) out.Varint(example::kId, id);
    });
    ++id;
  };

  if (const Bytes floats = Content(record, instance::kValue); !floats.empty()) {
    add_feature("value",
                [&] { out.Nested(example::kFloatList, [&] { out.Delimited(1, floats); }); });
  }
  std::vector<std::pair<uint32_t, std::string>> slots;
  uint16_t position_of[kV1Slots] = {};  // From 1.
  ForEachFid(Content(record, instance::kFid), [&](uint64_t fid) {
    uint16_t& position = position_of[V1Slot(fid)];
    if (!position) slots.emplace_back(V1Slot(fid), ""), position = uint16_t(slots.size());
    Writer(slots[position - 1].second).RawFixed(fid);
  });
  for (const auto& slot : slots) {
    add_feature("fc_slot_" + std::to_string(slot.first),
                [&] { out.Nested(example::kFidV1List, [&] { out.Delimited(1, slot.second); }); });
  }
  ForEachContent(record, instance::kColumn, [&](Bytes column) {
    const Bytes name = Content(column, instance::kName);
    if (!IsUtf8(name)) throw BadInput("a column's name is not UTF-8, as an Example's must be");
    add_feature(name, [&] { WriteColumnAsFeature(column, out); });
  });

  ForEachField(record, [&](const Field& field) {
    const bool is_known = field.type() == kDelimited && field.number() <= instance::kColumn &&
                          field.number() != instance::kWeight;
    if (!CarryPart(field, kInstance, kExample, out) && !is_known)
      CarryUnknown(field, kExample, out);
  });
  if (Field weight; !FindField(record, Tag(instance::kWeight, kFixed32), weight))
    out.Fixed(example::kWeight, 1.0f);
  return converted;
}

Bytes ExampleToInstance(Bytes record, Arena& arena) {
  std::string& converted = arena.Fresh(record.size());
  Writer out(converted);
  std::string flat_fids;
  ForEachField(record, [&](const Field& field) {
    if (field.tag == Tag(example::kFeature, kDelimited)) {
      const Bytes feature = Content(field.bytes, example::kContent);
      const Values values = ExampleValues(feature, arena);
      if (values.kind == kFidV1) {
        flat_fids += values.data;
      } else if (values.kind != kNoValue) {
        const Bytes name = Content(field.bytes, example::kName);
        out.Nested(instance::kColumn,
                   [&] { WriteFeatureAsColumn(name, FeatureMember(feature), values, out); });
      }
    } else if (field.tag != Tag(example::kRawFeature, kDelimited) &&
               !CarryPart(field, kExample, kInstance, out)) {
      CarryUnknown(field, kInstance, out);
    }
  });
  if (!flat_fids.empty()) out.Delimited(instance::kFid, flat_fids);
  return converted;
}

}  // namespace tdk
