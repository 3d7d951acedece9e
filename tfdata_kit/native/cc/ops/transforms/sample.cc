#include "ops/transforms/sample.h"

#include "common/records/conversion.h"
#include "common/records/tf_example.h"

namespace tdk {

std::optional<uint64_t> FirstId(const Values& values) {
  if (values.data.empty()) return std::nullopt;
  if (values.kind == kBytesKind) return HashBytes(Content(values.data, values.bytes_field));
  Reader in(values.data);
  if (values.kind == kInt64Kind || values.kind == kInt32Kind) return in.Varint();
  return values.kind == kFloatKind ? Load<uint32_t>(in.Take(4).data())
                                   : Load<uint64_t>(in.Take(8).data());
}

void Sample::Load(Bytes bytes) {
  const RecordType type = layout.type;
  arena_.Clear();
  record = layout.checked ? bytes : Canonical(type, bytes, arena_);
  if (type == kExample && !layout.checked) record = Lifted(record, kKeepAll, kKeepKey, arena_);
  features.clear(), others.clear(), labels.clear();
  line_id = flat_fids = unknown_in_features = {}, has_line_id = false;

  const auto add_feature = [&](const Field& field) {
    features.push_back({Content(field.bytes, 1), field.bytes, field.raw});
  };
  ForEachField(record, [&](const Field& field) {
    if (type == kTfExample && field.tag == Tag(1, kDelimited)) {
      std::string* unknown = nullptr;
      ForEachField(field.bytes, [&](const Field& entry) {
        if (entry.tag == Tag(1, kDelimited)) return add_feature(entry);
        if (!unknown) unknown = &arena_.Fresh();
        unknown_in_features = unknown->append(entry.raw);
      });
    } else if (type == kTfExample) {
      others.push_back(field);
    } else if (field.tag == Tag(type == kInstance ? uint32_t(instance::kColumn) : example::kFeature,
                                kDelimited)) {
      add_feature(field);
    } else if (field.tag == Tag(FieldsOf(type).line_id, kDelimited)) {
      line_id = field.bytes, has_line_id = true;
    } else if (type == kInstance && field.tag == Tag(instance::kFid, kDelimited)) {
      flat_fids = field.bytes;
    } else {
      others.push_back(field);
    }
  });

  Values stored;
  if (type == kTfExample) {
    stored = Feature(layout.label);
  } else if (const Field* field = Other(Tag(FieldsOf(type).label, kDelimited))) {
    stored = {kFloatKind, false, 1, field->bytes};
  }
  integer_labels = stored.kind == kInt64Kind;
  if (stored.kind != kBytesKind)
    ForEachNumber(stored, [&](long double label) { labels.push_back(label); });
}

const Field* Sample::Other(uint32_t tag) const {
  for (const Field& field : others) {
    if (field.tag == tag) return &field;
  }
  return nullptr;
}

Values Sample::FeatureOf(const Entry& entry) const {
  if (layout.type == kInstance) return ColumnValues(entry.content, 0, arena_);
  const Bytes feature = Content(entry.content, 2);
  return layout.type == kExample ? ExampleValues(feature, arena_)
                                 : tf_example::FeatureValues(feature);
}

const Sample::Entry* Sample::Find(Bytes name) const {
  for (auto entry = features.rbegin(); entry != features.rend(); ++entry) {
    if (entry->name == name) return &*entry;
  }
  return nullptr;
}

Values Sample::Feature(Bytes name) const {
  const Entry* entry = Find(name);
  return entry ? FeatureOf(*entry) : Values();
}

Values Sample::Event(const EventField& field) const {
  if (layout.type == kTfExample) return Feature(field.name);
  return LineIdValues(line_id, field.number, field.kind, field.is_list);
}

const std::vector<int64_t>& Sample::Integers(const EventField& field,
                                             std::vector<int64_t>& storage) const {
  storage.clear();
  ForEachNumber(Event(field), [&](long double value) { storage.push_back(ToInteger(value)); });
  return storage;
}

float Sample::Weight() const {
  Values stored;
  if (layout.type == kTfExample) {
    stored = Feature(layout.weight);
  } else if (const Field* field = Other(Tag(FieldsOf(layout.type).weight, kFixed32))) {
    stored = WeightValues(layout.type, *field);
  }
  std::optional<float> weight;
  ForEachNumber(stored, [&](long double value) { weight = weight.value_or(float(value)); });
  return weight.value_or(1);
}

uint32_t Sample::SourceKey() const {
  if (layout.type != kTfExample) {
    const Field* field = Other(Tag(FieldsOf(layout.type).key, kVarint));
    return field ? uint32_t(field->bits) : 0;
  }
  const Values source = Feature(layout.data_source);
  if (source.kind != kBytesKind) return uint32_t(FirstId(source).value_or(0));
  uint32_t hash = 0;
  for (const uint8_t byte : Content(source.data, 1)) hash = 31 * hash + byte;
  return hash * 256;
}

void Draft::Start(const Sample& sample, const Omit& omit) {
  layout_ = &sample.layout;
  const bool is_tf = layout_->type == kTfExample;
  const SampleFields fields = FieldsOf(layout_->type);
  body_ = sample.unknown_in_features, has_line_id_ = sample.has_line_id;
  line_id_.clear(), fids_.clear(), outside_.clear();
  for (const Sample::Entry& entry : sample.features) {
    bool omitted = Contains(omit.features, entry.name);
    if (is_tf) {
      omitted |= (omit.labels && entry.name == layout_->label) ||
                 (omit.weight && entry.name == layout_->weight);
      for (const EventField* event : omit.events) omitted |= entry.name == event->name;
    }
    if (!omitted) body_ += entry.raw;
  }
  for (const Field& field : sample.others) {
    const bool omitted = (omit.labels && field.tag == Tag(fields.label, kDelimited)) ||
                         (omit.weight && field.tag == Tag(fields.weight, kFixed32));
    if (is_tf || !omitted) outside_ += field.raw;
  }
  ForEachField(sample.line_id, [&](const Field& field) {
    bool omitted = false;
    for (const EventField* event : omit.events) omitted |= field.number() == event->number;
    if (!omitted) line_id_ += field.raw;
  });
  if (omit.fid_slots.empty()) return void(fids_ = sample.flat_fids);
  ForEachFid(sample.flat_fids, [&](uint64_t fid) {
    if (!omit.fid_slots[V1Slot(fid)]) Writer(fids_).RawFixed(fid);
  });
}

void Draft::Rewind(const Mark& mark) {
  body_.resize(mark.body), line_id_.resize(mark.line_id), fids_.resize(mark.fids);
}

void Draft::PutTfFeature(Bytes name, ValueKind kind, Bytes value) {
  Writer out(body_);
  out.Nested(1, [&] {
    out.Delimited(1, name);
    out.Nested(2, [&] { out.Nested(kind, [&] { out.Delimited(1, value); }); });
  });
}

void Draft::PutLabels(const std::vector<long double>& labels, bool as_integers) {
  if (labels.empty()) return;
  scratch_.clear();
  for (const long double label : labels) {
    as_integers ? Writer(scratch_).RawVarint(ToInteger(label))
                : Writer(scratch_).RawFixed(float(label));
  }
  if (layout_->type == kTfExample)
    return PutTfFeature(layout_->label, as_integers ? kInt64Kind : kFloatKind, scratch_);
  Writer(body_).Delimited(FieldsOf(layout_->type).label, scratch_);
}

void Draft::PutWeight(float weight) {
  if (layout_->type == kTfExample) return PutFloatFeature(layout_->weight, weight);
  Writer(body_).Fixed(FieldsOf(layout_->type).weight, weight);
}

void Draft::PutIntegers(const EventField& field, const std::vector<int64_t>& values) {
  scratch_.clear();
  for (const int64_t value : values) Writer(scratch_).RawVarint(value);
  if (layout_->type == kTfExample) return PutTfFeature(field.name, kInt64Kind, scratch_);
  field.is_list ? Writer(line_id_).Delimited(field.number, scratch_)
                : Writer(line_id_).Fixed(field.number, values.at(0));
}

void Draft::PutFloat(const EventField& field, float value) {
  if (layout_->type == kTfExample) return PutFloatFeature(field.name, value);
  Writer(line_id_).Fixed(field.number, value);
}

void Draft::PutText(const EventField& field, Bytes text) {
  if (layout_->type == kTfExample) return PutTfFeature(field.name, kBytesKind, text);
  Writer(line_id_).Delimited(field.number, text);
}

void Draft::PutFloatFeature(Bytes name, float value) {
  const Bytes run(reinterpret_cast<const char*>(&value), sizeof value);
  if (layout_->type == kTfExample) return PutTfFeature(name, kFloatKind, run);
  Writer out(body_);
  out.Nested(layout_->type == kInstance ? uint32_t(instance::kColumn) : example::kFeature, [&] {
    out.Delimited(1, name);
    if (layout_->type == kInstance) return out.Delimited(instance::kFloats, run);
    out.Nested(example::kContent,
               [&] { out.Nested(example::kFloatList, [&] { out.Delimited(1, run); }); });
  });
}

void Draft::PutItem(Bytes item) { (layout_->type == kInstance ? fids_ : body_) += item; }

void Draft::Finish(std::string& record) const {
  Writer out(record);
  if (!fids_.empty()) out.Delimited(instance::kFid, fids_);
  layout_->type == kTfExample ? out.Delimited(1, body_) : out.Raw(body_);
  if (has_line_id_ || !line_id_.empty()) out.Delimited(FieldsOf(layout_->type).line_id, line_id_);
  out.Raw(outside_);
}

}  // namespace tdk
