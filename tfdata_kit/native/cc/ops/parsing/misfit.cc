// Tells beforehand whether TdkParse would refuse a record. `native/ops/misfit.py` is the Python
// side.
#include "common/records/conversion.h"
#include "common/records/locator.h"

namespace tdk {
namespace {

TDK_INLINE void Check(const OutputSpec& spec, const Values& values) {
  if (!IsRead(spec, values)) return;
  if (values.kind == kBytesKind && spec.dtype != kStringType)
    ForEachContent(values.data, values.bytes_field,
                   [&](Bytes text) { DoubleFromText(spec, text); });
  if (spec.width == OutputSpec::kRagged) return;
  const size_t length = values.Count(), width = std::max<int64_t>(spec.width, 1);
  if (length != width) CheckLength(spec, length, width);
}

class MisfitCheck {
 public:
  explicit MisfitCheck(const Config& config)
      : type_(RecordType(config.Int("type"))),
        specs_(config.Groups<OutputSpec>("outputs")),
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
    locator_.Locate(row, found_.data(), arena_, known_);
    for (size_t k = 0; k < specs_.size(); ++k) Check(specs_[k], found_[locator_.slot_of(k)]);
  }

  RecordType type_;
  std::vector<OutputSpec> specs_;
  Locator locator_;
  std::vector<Values> found_;
  Arena arena_;
  KnownEntries known_;
};

}  // namespace

// The records must come from `Convert`. Writes what is wrong with the first that does not fit, and
// returns the size of that text, or 0.
TDK_EXPORT int64_t tdk_misfit(const char* config, int64_t config_size, const char* const* records,
                              const int64_t* sizes, int64_t count, char* text, int64_t capacity) {
  return Guarded([&]() -> size_t {
    try {
      MisfitCheck check(Config({config, size_t(config_size)}));
      for (int64_t i = 0; i < count; ++i) check.Try({records[i], size_t(sizes[i])});
    } catch (const BadInput& error) {
      return Bytes(error.what()).copy(text, capacity);
    }
    return 0;
  });
}

}  // namespace tdk
