#include "ops/tf_api.h"

#include <dlfcn.h>

#include <initializer_list>

namespace tdk::tf {
namespace {

// TensorFlow 2.16 keeps the string functions in the second library.
void* FindSymbol(const char* name) {
  for (const char* library : {"libtensorflow_framework.so.2", "libtensorflow_cc.so.2",
                              "libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib"}) {
    void* loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (void* symbol = loaded ? dlsym(loaded, name) : nullptr) return symbol;
  }
  return nullptr;
}

constexpr size_t kShortString = 22;

bool ShortStringsLieInside() {
  for (size_t size = 0; size <= kShortString; ++size) {
    String theirs{}, ours{};
    const char* letters = "abcdefghijklmnopqrstuvwxyz";
    StringCopy(&theirs, letters, size), SetShortString(ours, letters, size);
    if (std::memcmp(&theirs, &ours, sizeof ours) != 0) return false;
  }
  return true;
}

}  // namespace

const char* Resolve() {
#define TDK_RESOLVE(name, Result, arguments)                        \
  name = reinterpret_cast<decltype(name)>(FindSymbol("TF_" #name)); \
  if (!name) return "TF_" #name;
  TDK_TF_FUNCTIONS(TDK_RESOLVE)
  inline_string_limit = ShortStringsLieInside() ? kShortString + 1 : 0;
  return nullptr;
}

}  // namespace tdk::tf
