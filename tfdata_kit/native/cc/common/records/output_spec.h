// Which values of a record a column wants, and how they are read.
#pragma once

#include <algorithm>

#include "common/config.h"
#include "common/decimal.h"
#include "common/records/monolith.h"
#include "common/records/values.h"

namespace tdk {

// TensorFlow's numbers.
enum ColumnType : int64_t {
  kFloatType = 1,
  kDoubleType = 2,
  kInt32Type = 3,
  kStringType = 7,
  kInt64Type = 9
};

// What a dense output does with a record that has some values, but not `width` of them.
enum LengthRule : int64_t { kExactLength, kCutOrPad, kExactOrFill, kPadOnly };

enum Section : int64_t {
  kNamedSection,
  kLabelSection,
  kWeightSection,
  kLineIdSection,
  kFidSlotSection
};

enum Quirk : int64_t { kFillNan = 1, kFidsToV2 = 2, kIgnoreSequences = 4, kTinyForEmptyFloats = 8 };

// `native/outputs.py` explains the fields.
struct OutputSpec {
  static constexpr int64_t kRagged = -1, kScalar = 0;

  explicit OutputSpec(const Config& config)
      : name(config.String("name")),
        section(Section(config.Int("section"))),
        number(config.Int("number")),
        dtype(ColumnType(config.Int("dtype"))),
        width(config.Int("width")),
        length_rule(LengthRule(config.Int("length_rule"))),
        accepted_kinds(config.Int("accepted")),
        ignored_kinds(config.Int("ignored")),
        quirks(config.Int("quirks")),
        float_fills(config.Floats("float_fills")),
        int_fills(config.Has("int_fills") ? config.Ints("int_fills")
                                          : std::vector{config.Int("int_fill")}),
        text_fill(config.String("text_fill")) {
    if (width < kRagged || float_fills.empty() || int_fills.empty())
      throw BadInput("an output is ill-defined");
    if (int64_t(float_fills.size()) < width) float_fills.resize(width, float_fills.back());
    if (int64_t(int_fills.size()) < width) int_fills.resize(width, int_fills.back());
  }

  std::string name;
  Section section;
  int64_t number;
  ColumnType dtype;
  int64_t width;
  LengthRule length_rule;
  int64_t accepted_kinds, ignored_kinds;
  int64_t quirks;
  std::vector<double> float_fills;
  std::vector<int64_t> int_fills;
  std::string text_fill;
};

// What an output refuses. `misfit.cc` asks these too, before a record is in a batch.

[[noreturn, gnu::cold]] inline void Refuse(const OutputSpec& spec, const std::string& problem) {
  throw BadInput("feature '" + spec.name + "' " + problem);
}

// False for values that count as missing.
TDK_INLINE bool IsRead(const OutputSpec& spec, const Values& values) {
  if (values.data.empty() || (values.nested && spec.quirks & kIgnoreSequences)) return false;
  if (spec.accepted_kinds >> values.kind & 1) return true;
  if (spec.ignored_kinds >> values.kind & 1) return false;
  Refuse(spec, std::string("holds ") + ValueKindName(values.kind) +
                   " values in a record, which is not the type expected");
}

inline double DoubleFromText(const OutputSpec& spec, Bytes text) {
  double value;
  if (!ReadDouble(text, value)) Refuse(spec, "is not a number");
  return value;
}

// For a `length` other than `width`.
TDK_INLINE void CheckLength(const OutputSpec& spec, size_t length, size_t width) {
  const LengthRule rule = spec.length_rule;
  if ((rule == kExactLength && length > 0) || (rule == kPadOnly && length > width)) {
    Refuse(spec, "has " + std::to_string(length) + " values in a record, not " +
                     std::to_string(width) + "; read it with list_length= or ragged=");
  }
}

template <class Stored, class Emit>
TDK_INLINE void ForEachFixed(Bytes run, Emit emit) {
  if (run.size() % sizeof(Stored) != 0) Malformed("a packed list ends in part of a number");
  for (size_t i = 0; i < run.size(); i += sizeof(Stored)) emit(Load<Stored>(run.data() + i));
}

// Calls `emit` with each value, as a T: a number, or Bytes.
template <class T, class Emit>
TDK_INLINE void Decode(const OutputSpec& spec, const Values& values, Emit emit) {
  if (!IsRead(spec, values)) return;
  if constexpr (std::is_same_v<T, Bytes>) {
    ForEachContent(values.data, values.bytes_field, emit);
  } else if (values.kind == kInt64Kind) {
    for (Reader in(values.data); !in.done();) emit(T(int64_t(in.Varint())));
  } else if (values.kind == kInt32Kind) {
    for (Reader in(values.data); !in.done();) emit(T(int32_t(in.Varint())));
  } else if (values.kind == kFidV1 && spec.quirks & kFidsToV2) {
    ForEachFixed<uint64_t>(values.data, [&](uint64_t fid) { emit(T(V1ToV2(fid))); });
  } else if (std::is_same_v<T, int64_t> || values.kind >= kFidV1) {
    ForEachFixed<int64_t>(values.data, [&](int64_t fid) { emit(T(fid)); });
  } else if (values.kind == kFloatKind) {
    ForEachFixed<float>(values.data, [&](float value) { emit(T(value)); });
  } else if (values.kind == kDoubleKind) {
    ForEachFixed<double>(values.data, [&](double value) { emit(T(value)); });
  } else {
    ForEachContent(values.data, values.bytes_field,
                   [&](Bytes text) { emit(T(DoubleFromText(spec, text))); });
  }
}

}  // namespace tdk
