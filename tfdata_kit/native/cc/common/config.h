// Reads the settings that `native/config.py` packs.
#pragma once

#include <memory>
#include <vector>

#include "common/wire.h"

namespace tdk {

// 64-bit numbers, and strings and lists after their lengths, one after another.
class Packed {
 public:
  explicit Packed(Bytes bytes) : in_(bytes) {}

  bool done() const { return in_.done(); }
  int64_t Int() { return Load<int64_t>(in_.Take(8).data()); }
  double Float() { return Load<double>(in_.Take(8).data()); }
  Bytes View() { return in_.Take(Int()); }
  std::string String() { return std::string(View()); }

  template <class Read>
  auto List(Read read) {
    std::vector<decltype(read(*this))> items;
    for (int64_t left = Int(); left > 0; --left) items.push_back(read(*this));
    return items;
  }

 private:
  Reader in_;
};

// Named and typed fields, in any order.
//
// Graphs that release 0.1.0 saved have only the values, in the order in which a kernel asks for
// them. So a kernel keeps its order, and asks for a new field only if it `Has` it.
class Config {
 public:
  explicit Config(Bytes packed) {
    if (packed.substr(0, kNamed.size()) == kNamed) {
      fields_ = packed.substr(kNamed.size());
    } else {
      unnamed_ = std::make_shared<Packed>(packed);
    }
  }

  bool Has(Bytes name) const { return !Find(name).first.empty(); }

  int64_t Int(Bytes name) const { return Field(name, "int")->Int(); }
  double Float(Bytes name) const { return Field(name, "float")->Float(); }
  std::string String(Bytes name) const { return Field(name, "string")->String(); }
  Config Group(Bytes name) const { return Nested(*Field(name, "group")); }

  std::vector<int64_t> Ints(Bytes name) const {
    return Field(name, "[int")->List([](Packed& in) { return in.Int(); });
  }
  std::vector<double> Floats(Bytes name) const {
    return Field(name, "[float")->List([](Packed& in) { return in.Float(); });
  }
  std::vector<std::string> Strings(Bytes name) const {
    return Field(name, "[string")->List([](Packed& in) { return in.String(); });
  }
  // Each is the sum of two doubles, which holds any 64-bit integer.
  std::vector<long double> Exacts(Bytes name) const {
    return Field(name, "[exact")->List([](Packed& in) {
      const long double high = in.Float();
      return high + in.Float();
    });
  }
  // `T` has a constructor from `Config`.
  template <class T>
  std::vector<T> Groups(Bytes name) const {
    return Field(name, "[group")->List([&](Packed& in) { return T(Nested(in)); });
  }

 private:
  static constexpr Bytes kNamed{"\0named\0\xff", 8};

  Config Nested(Packed& in) const { return unnamed_ ? *this : Config(in.View()); }

  // The field's type, which is empty if there is no such field, and its value.
  std::pair<Bytes, Bytes> Find(Bytes name) const {
    for (Packed in(fields_); !in.done();) {
      const Bytes own = in.View(), type = in.View(), value = in.View();
      if (own == name) return {type, value};
    }
    return {};
  }

  std::shared_ptr<Packed> Field(Bytes name, Bytes wanted) const {
    if (unnamed_) return unnamed_;
    const auto [type, value] = Find(name);
    const bool is_empty_list = type == "[" && wanted[0] == '[';
    if (type != wanted && !is_empty_list)
      throw BadInput("an op needs the setting '" + std::string(name) + "', as " +
                     std::string(wanted));
    return std::make_shared<Packed>(value);
  }

  Bytes fields_;
  std::shared_ptr<Packed> unnamed_;
};

}  // namespace tdk
