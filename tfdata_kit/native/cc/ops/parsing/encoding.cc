#include "ops/parsing/encoding.h"

#include <array>
#include <cfloat>

#include "common/fingerprint.h"

namespace tdk {
namespace {

constexpr Bytes kNoKey = "[UNK]", kCrossMark = "_X_";
constexpr size_t kMostDigits = 20;

// Counts are mostly small, and `log1p` would cost more than all else that is done with one.
const auto kSmallLogs = [] {
  std::array<double, 1024> logs;
  for (size_t i = 0; i < logs.size(); ++i) logs[i] = std::log1p(double(i));
  return logs;
}();

// Whether or not this thread's processor does so.
TDK_INLINE double Flushed(double x, double tiny) { return std::abs(x) < tiny ? 0 : x; }

TDK_INLINE double SignedLog(double x) {
  if (x >= 0 && x < kSmallLogs.size() && x == int(x)) return kSmallLogs[int(x)];
  return std::copysign(std::log1p(std::abs(x)), x);
}

TDK_INLINE float Scaled(const EncodingSpec& spec, size_t position, double x) {
  if (x != x) return spec.blanks[position];
  if (std::isinf(x)) x = x > 0 ? spec.highs[position] : spec.lows[position];
  x = ((spec.log ? SignedLog(x) : x) - spec.means[position]) * spec.factors[position];
  return std::clamp(x, -spec.limit, spec.limit);
}

TDK_INLINE int32_t BucketOf(const std::vector<double>& borders, double x) {
  if (x != x) return kMissingId;
  return 1 + (std::upper_bound(borders.begin(), borders.end(), x) - borders.begin());
}

TDK_INLINE Bytes KeyOf(int64_t number, char* digits) {
  return {digits, size_t(std::to_chars(digits, digits + kMostDigits, number).ptr - digits)};
}

TDK_INLINE Bytes KeyOf(double number, char* digits) {
  if (number != number) return {};
  number = Flushed(number, FLT_MIN);
  const bool is_whole = number >= -0x1p63 && number < 0x1p63 && number == std::floor(number);
  return is_whole ? KeyOf(int64_t(number), digits) : kNoKey;
}

// "3.0" becomes "3".
TDK_INLINE Bytes WithoutZeroFraction(Bytes text) {
  const size_t point = text.find_last_not_of('0'), first = !text.empty() && text[0] == '-';
  if (point == Bytes::npos || text[point] != '.' || point == first) return text;
  return text.find_first_not_of("0123456789", first) == point ? text.substr(0, point) : text;
}

}  // namespace

char* TensorSpec::Allocate(Call& call, int index, int64_t rows) const {
  const auto allocate = [&](auto zero) {
    using T = decltype(zero);
    return reinterpret_cast<char*>(width < 0 ? call.Output<T>(index, {rows})
                                             : call.Output<T>(index, {rows, width}));
  };
  if (dtype == kFloatType) return allocate(float());
  if (dtype == kDoubleType) return allocate(double());
  return dtype == kInt32Type ? allocate(int32_t()) : allocate(int64_t());
}

EncodingSpec::EncodingSpec(const Config& config)
    : kind(Kind(config.Int("kind"))),
      sources(config.Groups<SourceSpec>("sources")),
      width(config.Int("width")),
      tensor(config.Int("tensor")),
      offset(config.Int("offset")) {
  if (kind == kScale) {
    log = config.Int("log"), limit = config.Float("limit");
    for (auto [name, field] : {std::pair{"means", &means},
                               {"factors", &factors},
                               {"blanks", &blanks},
                               {"lows", &lows},
                               {"highs", &highs}}) {
      *field = config.Floats(name);
      field->resize(width, field->at(0));  // A list's items share one.
    }
  } else if (kind == kHash) {
    bins = std::max<int64_t>(config.Int("size") - 1, 1);
  } else if (kind != kBuckets) {
    table_start = 8 * config.Int("table_start"), table_size = 8 * config.Int("table_size");
    unseen_share = config.Float("unseen_share");
  }
}

Encodings::Encodings(const Config& config, size_t input_count)
    : state_(TransformState::Get(config.Int("id"))),
      tensors_(config.Groups<TensorSpec>("tensors")),
      specs_(config.Groups<EncodingSpec>("encodings")) {
  for (const EncodingSpec& spec : specs_) {
    bool fits = !spec.sources.empty() &&
                4 * (spec.offset + spec.width) <= tensors_.at(spec.tensor).row_size();
    for (const SourceSpec& source : spec.sources) fits &= source.input < input_count;
    if (!fits) throw BadInput("an encoding is ill-defined");
  }
}

Encodings::Batch::Batch(const Encodings& encodings, const std::vector<OutputSpec>& inputs,
                        const Locator& locator, int64_t rows, Call& call, int index)
    : encodings_(encodings), inputs_(inputs), locator_(locator), tallies_(encodings.specs_.size()) {
  const auto tables = call.Input<int64_t>(1);
  tables_ = {reinterpret_cast<const char*>(tables.data), size_t(8 * tables.size)};
  for (const TensorSpec& tensor : encodings.tensors_)
    tensors_.push_back(tensor.Allocate(call, index++, rows));
  due_ = call.Output<bool>(index, {int64_t(2 * tallies_.size())});
}

// Calls `put(cell, value)` for the values that are there and fit. They are numbers or, if T is
// Bytes, whatever the record holds.
template <class T, class Put>
TDK_INLINE void Encodings::Batch::ForEachCell(const SourceSpec& source, size_t width, Put put) {
  const OutputSpec& input = inputs_[source.input];
  const size_t stride = locator_.slot_count();
  const Values* values = found_ + locator_.slot_of(source.input);
  for (size_t row = 0; row < count_; ++row, values += stride) {
    size_t length = 0;
    const auto emit = [&](auto value) TDK_INLINE_LAMBDA {
      if (length < width) put(row * width + length, value);
      ++length;
    };
    if constexpr (!std::is_same_v<T, Bytes>) {
      Decode<T>(input, *values, emit);
    } else if (values->kind == kBytesKind && input.dtype == kStringType) {
      Decode<Bytes>(input, *values, emit);
    } else if (values->kind == kInt64Kind || values->kind >= kFidV1) {
      Decode<int64_t>(input, *values, emit);
    } else {
      Decode<double>(input, *values, emit);
    }
    if (length != width) CheckLength(input, length, width);
    tally_->cut += length > width ? length - width : 0;
  }
}

void Encodings::Batch::ReadNumbers(const SourceSpec& source, size_t width) {
  numbers_.assign(count_ * width, NAN);
  ForEachCell<double>(source, width, [&](size_t cell, double x) TDK_INLINE_LAMBDA {
    numbers_[cell] = source.is_float32 ? Flushed(float(x), FLT_MIN) : Flushed(x, DBL_MIN);
  });
}

void Encodings::Batch::ReadKeys(const SourceSpec& source, size_t width) {
  keys_.assign(count_ * width, Bytes());
  digits_.resize(std::max(digits_.size(), keys_.size() * kMostDigits));
  if (source.is_bucketed) {
    ReadNumbers(source, width);
    for (size_t cell = 0; cell < keys_.size(); ++cell) {
      if (const int64_t bucket = BucketOf(source.borders, numbers_[cell]))
        keys_[cell] = KeyOf(bucket, &digits_[cell * kMostDigits]);
    }
    return;
  }
  ForEachCell<Bytes>(source, width, [&](size_t cell, auto value) TDK_INLINE_LAMBDA {
    if constexpr (std::is_same_v<decltype(value), Bytes>) {
      keys_[cell] = source.has_whole_keys ? WithoutZeroFraction(value) : value;
    } else {
      keys_[cell] = KeyOf(value, &digits_[cell * kMostDigits]);
    }
  });
}

// The usual column has one short text in a row, or none. A gap then takes no branch of its own.
TDK_INLINE bool Encodings::Batch::ReadShortWords(const SourceSpec& source,
                                                 const LookupTable& table) {
  if (inputs_[source.input].dtype != kStringType || source.has_whole_keys) return false;
  const size_t stride = locator_.slot_count();
  const Values* values = found_ + locator_.slot_of(source.input);
  keys_.resize(count_);
  static const Values kStandIn = {kBytesKind, false, 1, "\n\10standsin"};
  for (size_t row = 0; row < count_; ++row, values += stride) {
    const bool is_there = !values->data.empty();
    const Values* const choices[] = {&kStandIn, values};
    const Bytes data = choices[is_there]->data;
    if (choices[is_there]->kind != kBytesKind || data.size() < 2 ||
        data[0] != char(choices[is_there]->bytes_field << 3 | 2) ||
        int8_t(data[1]) != int64_t(data.size() - 2))
      return false;
    keys_[row] = {data.data() + 2, (data.size() - 2) * is_there};
    table.Prefetch(words_[row] = LookupTable::WordOf({data.data() + 2, data.size() - 2}));
  }
  return true;
}

void Encodings::Batch::ReadCrossedKeys(const EncodingSpec& spec) {
  ReadKeys(spec.sources[0], spec.width);
  if (spec.sources.size() == 1) return;
  crossed_.assign(keys_.begin(), keys_.end());
  for (size_t i = 1; i < spec.sources.size(); ++i) {
    ReadKeys(spec.sources[i], spec.width);
    for (size_t cell = 0; cell < keys_.size(); ++cell) {
      if (keys_[cell].empty()) crossed_[cell].clear();
      if (!crossed_[cell].empty()) crossed_[cell].append(kCrossMark).append(keys_[cell]);
    }
  }
  keys_.assign(crossed_.begin(), crossed_.end());
}

template <class T, class Encode>
TDK_INLINE void Encodings::Batch::Write(const EncodingSpec& spec, Encode encode) {
  const size_t stride = encodings_.tensors_[spec.tensor].row_size() / sizeof(T);
  T* out = reinterpret_cast<T*>(tensors_[spec.tensor]) + done_ * stride + spec.offset;
  if (spec.width == 1) {
    for (size_t row = 0, count = count_; row < count; ++row) out[row * stride] = encode(row, 0);
    return;
  }
  for (size_t row = 0, cell = 0; row < count_; ++row, out += stride) {
    for (size_t position = 0; position < spec.width; ++position)
      out[position] = encode(cell++, position);
  }
}

void Encodings::Batch::AppendOne(const EncodingSpec& spec) {
  const SourceSpec& source = spec.sources[0];
  if (spec.kind == EncodingSpec::kScale) {
    ReadNumbers(source, spec.width);
    return Write<float>(
        spec, [&](size_t cell, size_t position) { return Scaled(spec, position, numbers_[cell]); });
  }
  if (spec.kind == EncodingSpec::kBuckets) {
    ReadNumbers(source, spec.width);
    return Write<int32_t>(
        spec, [&](size_t cell, size_t) { return BucketOf(source.borders, numbers_[cell]); });
  }
  if (spec.kind == EncodingSpec::kHash) {
    ReadCrossedKeys(spec);
    return Write<int32_t>(spec, [&](size_t cell, size_t) {
      return keys_[cell].empty() ? kMissingId : int32_t(1 + Fingerprint(keys_[cell]) % spec.bins);
    });
  }
  const LookupTable table(tables_.substr(spec.table_start, spec.table_size));
  words_.resize(count_ * spec.width);
  // The slots of rare keys are in no cache, so ask for all before waiting for any.
  if (spec.width > 1 || !ReadShortWords(source, table)) {
    ReadKeys(source, spec.width);
    for (size_t cell = 0; cell < keys_.size(); ++cell)
      table.Prefetch(words_[cell] = LookupTable::WordOf(keys_[cell]));
  }
  int64_t missing = 0, unseen = 0;
  const bool is_class = spec.kind == EncodingSpec::kClass;
  Write<int32_t>(spec, [&](size_t cell, size_t) {
    const int32_t id = table.Find(keys_[cell], words_[cell]);
    missing += id == kMissingId, unseen += id == kUnseenId;
    return is_class ? std::max(id - kFirstId, -1) : id;
  });
  tally_->values += keys_.size() - (is_class ? 0 : missing);
  tally_->unseen += unseen + (is_class ? missing : 0);
}

void Encodings::Batch::Append(const Values* found, size_t count) {
  found_ = found, count_ = count, tally_ = tallies_.data();
  for (const EncodingSpec& spec : encodings_.specs_) AppendOne(spec), ++tally_;
  done_ += count;
}

// Each encoding has two warnings, of unseen and of cut values, and each is due once.
void Encodings::Batch::Finish() {
  TransformState& state = *encodings_.state_;
  state.counts[kIn] += done_, state.counts[kOut] += done_;
  std::lock_guard lock(state.mutex);
  state.tallies.resize(kTalliesEach * tallies_.size());
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const EncodingSpec& spec = encodings_.specs_[i];
    int64_t* total = &state.tallies[kTalliesEach * i];
    due_[2 * i + 1] = tallies_[i].cut && !total[kCutValues];
    total[kValues] += tallies_[i].values, total[kUnseenValues] += tallies_[i].unseen;
    total[kCutValues] += tallies_[i].cut;
    const double chance = spec.kind == EncodingSpec::kClass ? 0 : std::sqrt(total[kValues]);
    due_[2 * i] =
        !total[kHasWarned] && total[kUnseenValues] > spec.unseen_share * total[kValues] + chance;
    total[kHasWarned] |= due_[2 * i];
  }
}

}  // namespace tdk
