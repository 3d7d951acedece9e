// What every native file needs: byte views, unaligned access and the one error type.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "record formats are read in place");

#define TDK_EXPORT extern "C" __attribute__((visibility("default")))
#define TDK_INLINE inline __attribute__((always_inline))
#define TDK_INLINE_LAMBDA __attribute__((always_inline))

namespace tdk {

using Bytes = std::string_view;

// Input that cannot be used. The message is shown to the user.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An exception must not reach the C caller. So an export that may allocate does so in here, and
// `native/library.py` raises MemoryError for this result.
constexpr int64_t kOutOfMemory = INT64_MIN;

template <class Body>
int64_t Guarded(Body body) noexcept {
  try {
    return int64_t(body());
  } catch (...) {
    return kOutOfMemory;
  }
}

template <class T>
TDK_INLINE T Load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
TDK_INLINE char* Store(char* at, T value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

// Copies `size` bytes. Keys and values are mostly short, where a call to memcpy would dominate.
TDK_INLINE char* Copy(char* to, const char* from, size_t size) {
  if (size > 16) {
    std::memcpy(to, from, size);
  } else if (size >= 8) {
    Store(to, Load<uint64_t>(from));
    Store(to + size - 8, Load<uint64_t>(from + size - 8));
  } else if (size >= 4) {
    Store(to, Load<uint32_t>(from));
    Store(to + size - 4, Load<uint32_t>(from + size - 4));
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
}

// The same with no branch on a short length, which blank cells make unpredictable. It reads and
// writes at least 16 bytes.
TDK_INLINE char* CopyOver(char* to, const char* from, size_t size) {
  if (__builtin_expect(size > 16, 0)) {
    std::memcpy(to, from, size);
  } else {
    std::memcpy(to, from, 16);
  }
  return to + size;
}

// The splitmix64 finaliser. Split assignments depend on it, so it must never change.
TDK_INLINE uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline uint64_t HashBytes(Bytes bytes) {
  uint64_t hash = Mix(bytes.size() + 0x9e3779b97f4a7c15);
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) hash = Mix(hash ^ Load<uint64_t>(bytes.data()));
  char rest[8] = {};
  Copy(rest, bytes.data(), bytes.size());
  return Mix(hash ^ Load<uint64_t>(rest));
}

}  // namespace tdk
