// TdkDecode: strings, perhaps framed, to checked records with their data source key set, and
// perhaps of another type.
#include "common/records/conversion.h"
#include "common/records/monolith.h"
#include "ops/kernel.h"

namespace tdk {
namespace {

class Decode {
 public:
  explicit Decode(const Config& config)
      : type_(RecordType(config.Int("type"))),
        has_header_(config.Int("has_header")),
        framing_(config.Int("framing")),
        channels_(config.Ints("channels")),
        channel_keys_(config.Ints("channel_keys")),
        default_key_(config.Int("default_key")),
        output_type_(config.Has("output_type") ? RecordType(config.Int("output_type")) : type_) {}

  void Compute(Call& call) const {
    const auto strings = call.Input<tf::String>(0);
    const bool is_to_rows = type_ == kExampleBatch && output_type_ != type_;
    tf::String* out = is_to_rows ? nullptr : call.Output<tf::String>(0, {strings.size});
    std::vector<Bytes> records, rows;
    Arena arena;
    for (int64_t i = 0; i < strings.size; ++i) {
      try {
        if (!is_to_rows) arena.Clear();
        const Frame frame = Unframe(View(strings[i]));
        if (frame.payload.empty()) continue;
        Convert({type_, type_, kKeepAll}, frame.payload, frame.key, arena, records);
        if (const int64_t key = frame.key == kKeepKey ? MappedKey(records.back()) : kKeepKey;
            key != kKeepKey) {
          Convert({type_, type_, kKeepAll}, records.back(), key, arena, records);
        }
        if (output_type_ != type_) {
          const Conversion conversion{type_, output_type_,
                                      is_to_rows ? kDropRawFeatures : kKeepAll};
          Convert(conversion, records.back(), kKeepKey, arena, is_to_rows ? rows : records);
        }
        if (!is_to_rows) Assign(out[i], records.back());
      } catch (const BadInput& error) {
        throw BadInput("string " + std::to_string(i) + ": " + error.what());
      }
    }
    if (is_to_rows) out = call.Output<tf::String>(0, {int64_t(rows.size())});
    for (const Bytes row : rows) Assign(*out++, row);
  }

 private:
  Frame Unframe(Bytes string) const {
    Frame frame{string};
    if (!has_header_ || string.empty()) return frame;
    if (!ReadFrame(string, framing_, frame))
      throw BadInput("it is shorter than its frame; check the framing flags");
    if (frame.size < string.size())
      throw BadInput("it goes on after its frame; check the framing flags");
    return frame;
  }

  int64_t MappedKey(Bytes record) const {
    if (type_ == kTfExample || type_ == kExampleBatch)
      return type_ == kExampleBatch && !has_header_ ? 0 : kKeepKey;
    Field field;
    const Bytes line_id = Content(record, FieldsOf(type_).line_id);
    const int64_t channel =
        FindField(line_id, Tag(line_id::kChannel, kVarint), field) ? field.bits : 0;
    int64_t key = default_key_;
    for (size_t i = 0; i < channels_.size(); ++i)
      key = channels_[i] == channel ? channel_keys_.at(i) : key;
    const int64_t stored =
        FindField(record, Tag(FieldsOf(type_).key, kVarint), field) ? field.bits : 0;
    return key == stored ? kKeepKey : key;
  }

  RecordType type_;
  bool has_header_;
  int64_t framing_;
  std::vector<int64_t> channels_, channel_keys_;
  int64_t default_key_;
  RecordType output_type_;
};

const Registration<Decode> registration({"TdkDecode", {"strings: string"}, {"records: string"}});

}  // namespace
}  // namespace tdk
