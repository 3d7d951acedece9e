#include "ops/parsing/output_column.h"

#include <cfloat>

namespace tdk {
namespace {

template <class T>
using Decoded = std::conditional_t<std::is_same_v<T, tf::String>, Bytes, T>;

template <class T>
TDK_INLINE void Fill(const OutputSpec& spec, size_t position, T& out) {
  if constexpr (std::is_same_v<T, tf::String>) {
    Assign(out, spec.text_fill);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    out = spec.int_fills[position];
  } else {
    out = T(spec.float_fills[position]);
  }
}

template <class T, class Value>
TDK_INLINE void Put(const OutputSpec& spec, size_t position, Value value, T& out) {
  if constexpr (std::is_same_v<T, tf::String>) {
    Assign(out, value);
  } else if (std::is_floating_point_v<T> && value != value && spec.quirks & kFillNan) {
    Fill(spec, position, out);
  } else {
    out = value;
  }
}

template <class T>
class Dense : public OutputColumn {
 public:
  Dense(const OutputSpec& spec, int64_t rows, Call& call, int& index)
      : spec_(spec),
        out_(spec.width == OutputSpec::kScalar ? call.Output<T>(index++, {rows})
                                               : call.Output<T>(index++, {rows, spec.width})) {}

  void Append(const Values* values, size_t stride, size_t count) override {
    const size_t width = std::max<int64_t>(spec_.width, 1);
    const int64_t accepted = spec_.accepted_kinds;
    const bool pads_fids = !(spec_.quirks & (kFidsToV2 | kIgnoreSequences)) &&
                           spec_.length_rule == kPadOnly && width <= 8;
    T* out = out_;
    for (size_t row = 0; row < count; ++row, values += stride, out += width) {
      if (width == 1 && CopySingle(*values, accepted, *out)) continue;
      if (pads_fids && CopyShortFids(*values, width, out)) continue;
      size_t length = 0;
      if (spec_.length_rule != kExactOrFill || values->Count() == width) {
        Decode<Decoded<T>>(spec_, *values, [&](auto value) {
          if (length < width) Put(spec_, length, value, out[length]);
          ++length;
        });
      }
      if (length == width) continue;
      CheckLength(spec_, length, width);
      for (; length < width; ++length) Fill(spec_, length, out[length]);
      if constexpr (std::is_same_v<T, float>) {
        const bool is_empty_list = values->kind == kFloatKind && values->data.empty();
        if (is_empty_list && spec_.quirks & kTinyForEmptyFloats) *out = FLT_MIN;
      }
    }
    out_ = out;
  }

 private:
  // The commonest features: one short string, one float, or one integer of up to three bytes.
  TDK_INLINE bool CopySingle(const Values& values, int64_t accepted, T& out) const {
    const char* at = values.data.data();
    const size_t size = values.data.size();
    if (values.nested || !(accepted >> values.kind & 1)) return false;
    if constexpr (std::is_same_v<T, tf::String>) {
      if (values.kind != kBytesKind || values.bytes_field != 1 || size - 2 >= 128) return false;
      if (Load<uint16_t>(at) != (Tag(1, kDelimited) | (size - 2) << 8)) return false;
      Assign(out, {at + 2, size - 2});
    } else if (values.kind == kInt64Kind && size - 1 < 3) {
      // The length is unpredictable, so this does not branch on it.
      const uint32_t three =
          uint8_t(at[0]) | uint8_t(at[size / 2]) << 8 | uint8_t(at[size - 1]) << 16;
      const uint32_t bytes = three & 0xffffff >> 8 * (3 - size);
      if ((bytes & 0x808080) != 0x8080u >> 8 * (3 - size)) return false;
      out = T((bytes & 0x7f) | (bytes >> 1 & 0x3f80) | (bytes >> 2 & 0x1fc000));
    } else if (std::is_floating_point_v<T> && values.kind == kFloatKind && size == 4) {
      Put(spec_, 0, T(Load<float>(at)), out);
    } else {
      return false;
    }
    return true;
  }

  // Pads without branching on the list's length, which is unpredictable.
  TDK_INLINE bool CopyShortFids(const Values& values, size_t width, T* out) const {
    if constexpr (std::is_same_v<T, int64_t>) {
      const size_t count = values.data.size() / 8;
      const bool is_plain =
          values.kind >= kFidV1 && values.kind <= kFidV2 && spec_.accepted_kinds >> values.kind & 1;
      if (!is_plain || count - 1 >= width || values.data.size() % 8) return false;
      for (size_t i = 0; i < width; ++i) {
        const int64_t present = -int64_t(i < count);
        out[i] = (Load<int64_t>(values.data.data() + (8 * i & present)) & present) |
                 (spec_.int_fills[i] & ~present);
      }
      return true;
    }
    return false;
  }

  const OutputSpec& spec_;
  T* out_;
};

template <class T>
class Ragged : public OutputColumn {
 public:
  Ragged(const OutputSpec& spec, int64_t rows, Call& call, int& index)
      : spec_(spec),
        call_(call),
        index_(index),
        split_(call.Output<int64_t>(index + 1, {rows + 1})) {
    index += 2;
    *split_++ = 0;
    values_.reserve(rows);
  }

  void Append(const Values* values, size_t stride, size_t count) override {
    for (size_t row = 0; row < count; ++row, values += stride) {
      Decode<Decoded<T>>(spec_, *values, [&](auto value) { values_.push_back(value); });
      *split_++ = values_.size();
    }
  }

  void Finish() override {
    T* out = call_.Output<T>(index_, {int64_t(values_.size())});
    for (const auto& value : values_) Put(spec_, 0, value, *out++);
  }

 private:
  const OutputSpec& spec_;
  Call& call_;
  int index_;
  int64_t* split_;
  std::vector<Decoded<T>> values_;
};

template <class T>
std::unique_ptr<OutputColumn> Make(const OutputSpec& spec, int64_t rows, Call& call, int& index) {
  if (spec.width == OutputSpec::kRagged)
    return std::make_unique<Ragged<T>>(spec, rows, call, index);
  return std::make_unique<Dense<T>>(spec, rows, call, index);
}

}  // namespace

std::unique_ptr<OutputColumn> MakeOutputColumn(const OutputSpec& spec, int64_t rows, Call& call,
                                               int& index) {
  if (spec.dtype == kFloatType) return Make<float>(spec, rows, call, index);
  if (spec.dtype == kDoubleType) return Make<double>(spec, rows, call, index);
  if (spec.dtype == kInt64Type) return Make<int64_t>(spec, rows, call, index);
  return Make<tf::String>(spec, rows, call, index);
}

}  // namespace tdk
