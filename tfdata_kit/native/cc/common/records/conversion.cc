#include "common/records/conversion.h"

#include "common/records/monolith.h"

namespace tdk {
namespace {

// SHARED columns let a small batch claim any amount of memory.
constexpr int64_t kMostRows = 1 << 22;
constexpr size_t kMostExpandedBytes = size_t(1) << 30;

// The parts of a sample that may come from reserved features.
class Header {
 public:
  explicit Header(Arena& arena) : arena_(arena) {}

  // False if the field is not one of the parts.
  bool TakeField(const Field& field) {
    if (field.tag == Tag(example::kLineId, kDelimited)) {
      line_id_ = field.bytes, has_line_id_ = true;
    } else if (field.tag == Tag(example::kLabel, kDelimited)) {
      labels_ += field.bytes;
    } else if (field.tag == Tag(example::kWeight, kFixed32)) {
      weight_bits_ = uint32_t(field.bits);
    } else if (field.tag == Tag(example::kKey, kVarint)) {
      key = uint32_t(field.bits);
    } else {
      return false;
    }
    return true;
  }

  void TakeReserved(Bytes name, Bytes feature) {
    const Values values = ExampleValues(feature, arena_);
    if (!values.data.empty() &&
        values.kind != (name == example::kLineIdName ? kBytesKind : kFloatKind)) {
      throw BadInput("the reserved feature '" + std::string(name) + "' holds " +
                     ValueKindName(values.kind) + " values");
    }
    if (name == example::kLabelName) {
      labels_ += values.data;
    } else if (name == example::kWeightName) {
      weight_bits_ = values.data.size() < 4 ? 0x3f800000 : Load<uint32_t>(values.data.data());
    } else if (Field first; FindField(values.data, Tag(values.bytes_field, kDelimited), first)) {
      line_id_ = Canonical(kLineIdMessage, first.bytes, arena_), has_line_id_ = true;
    }
  }

  void Write(Writer& out) const {
    if (has_line_id_) out.Delimited(example::kLineId, line_id_);
    if (!labels_.empty()) out.Delimited(example::kLabel, labels_);
    if (weight_bits_) out.Fixed(example::kWeight, weight_bits_);
    if (key) out.Varint(example::kKey, key);
  }

  uint32_t key = 0;

 private:
  Arena& arena_;
  Bytes line_id_;
  bool has_line_id_ = false;
  std::string labels_;
  uint32_t weight_bits_ = 0;
};

// Whether a field of an Example or batch is a feature, or a column, that `pruning` removes.
bool IsPruned(const Field& field, Pruning pruning) {
  if (pruning == kDropRawFeatures) return field.tag == Tag(example::kRawFeature, kDelimited);
  return pruning == kDropFeatures && field.tag == Tag(example::kFeature, kDelimited) &&
         !example::IsReserved(Content(field.bytes, example::kName));
}

// An Instance or batch without its pruned columns, and with `key`. Both keep the key in field 100.
Bytes Filtered(Bytes record, Pruning pruning, int64_t key, Arena& arena) {
  if (pruning == kKeepAll && key == kKeepKey) return record;
  std::string& copy = arena.Fresh(record.size() + 8);
  Writer out(copy);
  ForEachField(record, [&](const Field& field) {
    const bool replaced = key != kKeepKey && field.tag == Tag(instance::kKey, kVarint);
    if (!replaced && !IsPruned(field, pruning)) out.Raw(field.raw);
  });
  if (key > 0) out.Varint(instance::kKey, key);
  return copy;
}

class Batch {
 public:
  explicit Batch(Bytes batch) {
    Writer unknown(unknown_);
    ForEachField(batch, [&](const Field& field) {
      if (field.type() == kDelimited && field.number() <= batch::kRawColumn) {
        AddColumn(field);
      } else if (field.tag == Tag(batch::kSize, kVarint)) {
        size_ = int32_t(field.bits);
      } else if (field.tag == Tag(batch::kKey, kVarint)) {
        key_ = uint32_t(field.bits);
      } else {
        unknown.Raw(field.raw);
      }
    });
    if (size_ < 0 || size_ > kMostRows)
      throw BadInput("a batch claims " + std::to_string(size_) + " rows");
    for (const Column& column : columns_) {
      const int64_t expected = column.shared && (size_ > 0 || column.count > 0) ? 1 : size_;
      if (column.count == expected) continue;
      throw BadInput("column '" + std::string(column.name) + "' of a batch has " +
                     std::to_string(column.count) + " entries instead of " +
                     std::to_string(expected));
    }
  }

  void AppendExamples(Arena& arena, std::vector<Bytes>& examples) const {
    size_t total = 0, last_size = 0;
    for (int64_t row = 0; row < size_; ++row) {
      std::string& example = arena.Fresh(last_size + last_size / 8);
      WriteRow(row, arena, example);
      examples.push_back(example);
      total += last_size = example.size();
      if (total > kMostExpandedBytes) throw BadInput("a batch's rows come to more than 1 GiB");
    }
  }

 private:
  struct Column {
    uint32_t number;
    size_t first_entry;
    Bytes name = {};
    int64_t count = 0;
    uint64_t id = 0;
    bool shared = false;
  };

  void AddColumn(const Field& whole) {
    Column column{whole.number(), entries_.size()};
    ForEachField(whole.bytes, [&](const Field& field) {
      if (field.tag == Tag(batch::kEntry, kDelimited))
        entries_.push_back(field.bytes), ++column.count;
      if (field.tag == Tag(batch::kName, kDelimited)) column.name = field.bytes;
      if (field.tag == Tag(batch::kType, kVarint)) column.shared = uint32_t(field.bits) == 1;
      if (field.tag == Tag(batch::kId, kVarint)) column.id = field.bits;
    });
    columns_.push_back(column);
  }

  void WriteRow(int64_t row, Arena& arena, std::string& bytes) const {
    Writer out(bytes);
    Header header(arena);
    header.key = key_;
    for (const Column& column : columns_) {
      const Bytes entry = entries_[column.first_entry + (column.shared ? 0 : row)];
      if (column.number == batch::kColumn && example::IsReserved(column.name)) {
        header.TakeReserved(column.name, entry);
        continue;
      }
      out.Nested(column.number, [&] {
        out.Delimited(example::kName, column.name);
        out.Delimited(example::kContent, entry);
        if (column.id) out.Varint(example::kId, column.id);
      });
    }
    header.Write(out);
    ForEachField(unknown_, [&](const Field& field) { CarryUnknown(field, kExample, out); });
  }

  int64_t size_ = 0;
  uint32_t key_ = 0;
  std::vector<Column> columns_;
  std::vector<Bytes> entries_;
  std::string unknown_;
};

}  // namespace

Bytes Lifted(Bytes record, Pruning pruning, int64_t key, Arena& arena) {
  const auto is_reserved = [](const Field& field) {
    return field.tag == Tag(example::kFeature, kDelimited) &&
           example::IsReserved(Content(field.bytes, example::kName));
  };
  bool changes = key != kKeepKey;
  Field field;
  for (Reader in(record); !changes && in.Next(field);)
    changes = is_reserved(field) || IsPruned(field, pruning);
  if (!changes) return record;

  std::string& copy = arena.Fresh(record.size() + 8);
  Writer out(copy);
  Header header(arena);
  std::vector<Bytes> reserved;
  ForEachField(record, [&](const Field& field) {
    if (is_reserved(field)) {
      reserved.push_back(field.bytes);
    } else if (!header.TakeField(field) && !IsPruned(field, pruning)) {
      out.Raw(field.raw);
    }
  });
  for (const Bytes entry : reserved)
    header.TakeReserved(Content(entry, example::kName), Content(entry, example::kContent));
  if (key != kKeepKey) header.key = uint32_t(key);
  header.Write(out);
  return copy;
}

void Convert(const Conversion& conversion, Bytes record, int64_t key, Arena& arena,
             std::vector<Bytes>& out) {
  const auto [from, to, pruning] = conversion;
  const size_t first = out.size();
  record = Canonical(from, record, arena);
  if (from == kTfExample) {
    out.push_back(record);
  } else if (from == kInstance) {
    record = Filtered(record, kKeepAll, key, arena);
    out.push_back(to == kExample ? InstanceToExample(record, arena) : record);
  } else if (from == kExample) {
    out.push_back(Lifted(record, pruning, key, arena));
  } else {
    record = Filtered(record, to == kInstance ? kDropRawFeatures : pruning, key, arena);
    const Batch batch(record);
    to == kExampleBatch ? out.push_back(record) : batch.AppendExamples(arena, out);
  }
  for (size_t i = first; to == kInstance && from != kInstance && i < out.size(); ++i) {
    out[i] = ExampleToInstance(out[i], arena);
  }
}

}  // namespace tdk
