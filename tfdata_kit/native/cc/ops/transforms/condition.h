// A test of one LineId field or feature. `transforms/operations/conditions.py` packs it.
#pragma once

#include <algorithm>

#include "ops/transforms/sample.h"

namespace tdk {

class Condition {
 public:
  explicit Condition(const Config& config)
      : field_(EventField::Read(config.Group("field"))),
        op_(Op(config.Int("op"))),
        if_empty_(config.Int("keep_empty")),
        default_(config.Float("default")),
        numbers_(config.Exacts("numbers")),
        texts_(config.Strings("texts")),
        floats_(numbers_.begin(), numbers_.end()) {
    if (op_ >= kIn) {
      std::sort(numbers_.begin(), numbers_.end());
      std::sort(floats_.begin(), floats_.end());
      std::sort(texts_.begin(), texts_.end());
    }
  }

  bool Passes(const Sample& sample) const { return Passes(sample.Event(field_)); }

  // For a named feature. Only a plain list of this kind is tested, and only one of a single value
  // unless the test is of a whole list.
  bool PassesList(const Sample& sample, ValueKind kind) const {
    const Sample::Entry* entry = sample.Find(field_.name);
    if (!entry) return if_empty_;
    const Values values = sample.FeatureOf(*entry);
    const bool is_list =
        sample.layout.type != kExample ||
        FeatureMember(Content(entry->content, example::kContent)).number() <= example::kBytesList;
    const size_t count = is_list && !values.nested && values.kind == kind ? values.Count() : 0;
    return count == 1 || (count && op_ >= kAny) ? Passes(values) : if_empty_;
  }

 private:
  bool Passes(const Values& values) const {
    if (texts_.empty() && (!numbers_.empty() || values.kind != kBytesKind)) {
      if (values.kind == kFloatKind || field_.kind == kFloatKind)
        return TestNumbers(values, floats_);
      return TestNumbers(values, numbers_);
    }
    if (values.kind != kBytesKind && !values.data.empty())
      throw BadInput("'" + field_.name + "' holds numbers, but the operand is text");
    std::vector<Bytes> found;
    ForEachContent(values.data, values.bytes_field, [&](Bytes text) { found.push_back(text); });
    if (op_ != kStartsWith && op_ != kEndsWith) return Test(found, Bytes(), texts_);
    const Bytes text = found.empty() ? Bytes() : found[0];
    return std::any_of(texts_.begin(), texts_.end(), [&](Bytes part) {
      return part.size() <= text.size() &&
             text.substr(op_ == kStartsWith ? 0 : text.size() - part.size(), part.size()) == part;
    });
  }

  enum Op : int64_t {
    kGt,
    kGe,
    kEq,
    kLt,
    kLe,
    kNeq,
    kBetween,
    kIn,
    kNotIn,
    kStartsWith,
    kEndsWith,
    kAny,
    kAll,
    kDiff
  };

  template <class Number>
  bool TestNumbers(const Values& values, const std::vector<Number>& operands) const {
    std::vector<Number> found;
    ForEachNumber(values, [&](long double value) { found.push_back(Number(value)); });
    return Test(found, Number(default_), operands);
  }

  template <class Value, class Operand>
  bool Test(const std::vector<Value>& found, Value unset,
            const std::vector<Operand>& operands) const {
    const auto is_operand = [&](const Value& value) {
      const auto at = std::lower_bound(operands.begin(), operands.end(), value);
      return at != operands.end() && *at == value;
    };
    if (op_ >= kAny && found.empty()) return if_empty_;
    const Value value = found.empty() ? unset : found[0];
    switch (op_) {
      case kGt:
        return value > operands.at(0);
      case kGe:
        return value >= operands.at(0);
      case kEq:
        return value == operands.at(0);
      case kLt:
        return value < operands.at(0);
      case kLe:
        return value <= operands.at(0);
      case kNeq:
        return value != operands.at(0);
      case kBetween:
        return operands.at(0) <= value && value < operands.at(1);
      case kIn:
        return is_operand(value);
      case kNotIn:
        return !is_operand(value);
      case kAll:
        return std::all_of(operands.begin(), operands.end(),
                           [&](const Operand& x) { return Contains(found, x); });
      default:
        return std::any_of(found.begin(), found.end(), is_operand) == (op_ == kAny);
    }
  }

  EventField field_;
  Op op_;
  bool if_empty_;
  double default_;
  std::vector<long double> numbers_;
  std::vector<std::string> texts_;
  std::vector<float> floats_;
};

}  // namespace tdk
