// Reads the settings that `native/ops/config.py` packs: numbers, strings and lists, in order.
#pragma once

#include <vector>

#include "common/wire.h"

namespace tdk {

class Config {
 public:
  explicit Config(Bytes packed) : in_(packed) {}

  int64_t Int() { return Load<int64_t>(in_.Take(8).data()); }
  double Float() { return Load<double>(in_.Take(8).data()); }
  std::string String() { return std::string(in_.Take(Int())); }

  template <class Read>
  auto List(Read read) {
    std::vector<decltype(read())> items;
    for (int64_t left = Int(); left > 0; --left) items.push_back(read());
    return items;
  }

  std::vector<int64_t> Ints() {
    return List([&] { return Int(); });
  }
  std::vector<double> Floats() {
    return List([&] { return Float(); });
  }
  std::vector<std::string> Strings() {
    return List([&] { return String(); });
  }

 private:
  Reader in_;
};

}  // namespace tdk
