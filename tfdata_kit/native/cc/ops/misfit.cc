// Tells beforehand whether TdkParse would refuse a record. `native/misfit.py` is the Python side.
#include <charconv>

#include "common/conversion.h"
#include "ops/locator.h"

namespace tdk {
namespace {

bool IsNumber(Bytes text) {
  double value;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

[[noreturn, gnu::cold]] void Refuse(const OutputSpec& spec, const std::string& problem) {
  throw BadInput("feature '" + spec.name + "' " + problem);
}

// The rules of `output_column.cc`, for the outputs that `to_batches` makes.
TDK_INLINE void Check(const OutputSpec& spec, const Values& values) {
  if (values.data.empty() || spec.ignored_kinds >> values.kind & 1) return;
  if (!(spec.accepted_kinds >> values.kind & 1))
    Refuse(spec, std::string("holds ") + ValueKindName(values.kind) + " values, unlike the schema");
  if (values.kind == kBytesKind && spec.dtype != tf::kString) {
    ForEachContent(values.data, values.bytes_field, [&](Bytes text) {
      if (!IsNumber(text)) Refuse(spec, "is not a number");
    });
  }
  if (spec.width == OutputSpec::kRagged) return;
  const size_t length = values.Count(), width = std::max<int64_t>(spec.width, 1);
  const LengthRule rule = spec.length_rule;
  if (rule == kExactLength ? length > 0 && length != width : rule == kPadOnly && length > width) {
    Refuse(spec, "has " + std::to_string(length) + " values, not " + std::to_string(width) +
                     ". Read it with list_length= or ragged=");
  }
}

class Fitting {
 public:
  explicit Fitting(Config config)
      : type_(RecordType(config.Int())),
        specs_(config.List([&] { return OutputSpec(config); })),
        locator_(type_ == kExampleBatch ? kExample : type_, type_ != kTfExample, specs_),
        found_(locator_.slot_count()) {}

  void Try(Bytes record) {
    arena_.Clear();
    if (type_ != kExampleBatch) return TryRow(record);
    std::vector<Bytes> rows;
    Convert({kExampleBatch, kExample, kDropRawFeatures}, record, kKeepKey, arena_, rows);
    for (const Bytes row : rows) TryRow(row);
  }

 private:
  void TryRow(Bytes row) {
    std::fill(found_.begin(), found_.end(), Values());
    locator_.Locate(row, found_.data(), arena_);
    for (size_t k = 0; k < specs_.size(); ++k) Check(specs_[k], found_[locator_.slot_of(k)]);
  }

  RecordType type_;
  std::vector<OutputSpec> specs_;
  Locator locator_;
  std::vector<Values> found_;
  Arena arena_;
};

}  // namespace

// The records must come from `Convert`. Writes what is wrong with the first that does not fit, and
// returns the size of that text, or 0.
TDK_EXPORT int64_t tdk_misfit(const char* config, int64_t config_size, const char* const* records,
                              const int64_t* sizes, int64_t count, char* text, int64_t capacity) {
  try {
    Fitting fitting(Config({config, size_t(config_size)}));
    for (int64_t i = 0; i < count; ++i) fitting.Try({records[i], size_t(sizes[i])});
  } catch (const std::exception& error) {
    return Bytes(error.what()).copy(text, capacity);
  }
  return 0;
}

}  // namespace tdk
