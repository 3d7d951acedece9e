// FarmHash's Fingerprint64, by which TensorFlow and Keras hash strings into buckets.
#pragma once

#include <utility>

#include "common/base.h"

namespace tdk {
namespace fingerprint {

constexpr uint64_t k0 = 0xc3a5c85c97cb3127, k1 = 0xb492b66fbe98f273, k2 = 0x9ae16a3b2f90404f;

TDK_INLINE uint64_t Word(const char* at) { return Load<uint64_t>(at); }
TDK_INLINE uint64_t Turn(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }
TDK_INLINE uint64_t Fold(uint64_t x) { return x ^ x >> 47; }

TDK_INLINE uint64_t OfTwo(uint64_t u, uint64_t v, uint64_t factor) {
  return Fold((v ^ Fold((u ^ v) * factor)) * factor) * factor;
}

TDK_INLINE uint64_t UpTo16(const char* at, uint64_t size) {
  const uint64_t factor = k2 + 2 * size;
  if (size >= 8) {
    const uint64_t head = Word(at) + k2, tail = Word(at + size - 8);
    return OfTwo(Turn(tail, 37) * factor + head, (Turn(head, 25) + tail) * factor, factor);
  }
  if (size >= 4)
    return OfTwo(size + (uint64_t(Load<uint32_t>(at)) << 3), Load<uint32_t>(at + size - 4), factor);
  if (size == 0) return k2;
  const uint64_t first = uint8_t(at[0]), middle = uint8_t(at[size / 2]),
                 last = uint8_t(at[size - 1]);
  return Fold((first + (middle << 8)) * k2 ^ (size + (last << 2)) * k0) * k2;
}

inline uint64_t UpTo64(const char* at, uint64_t size) {
  const char* end = at + size;
  const uint64_t factor = k2 + 2 * size;
  const uint64_t a = Word(at) * (size <= 32 ? k1 : k2), b = Word(at + 8),
                 c = Word(end - 8) * factor;
  const uint64_t outer = Turn(a + b, 43) + Turn(c, 30) + Word(end - 16) * k2;
  const uint64_t hash = OfTwo(outer, a + Turn(b + k2, 18) + c, factor);
  if (size <= 32) return hash;
  const uint64_t e = Word(at + 16) * factor, f = Word(at + 24),
                 g = (outer + Word(end - 32)) * factor;
  const uint64_t inner = Turn(e + f, 43) + Turn(g, 30) + (hash + Word(end - 24)) * factor;
  return OfTwo(inner, e + Turn(f + a, 18) + g, factor);
}

inline uint64_t Longer(const char* at, uint64_t size) {
  struct Pair {
    uint64_t a = 0, b = 0;
  } v, w;
  const auto absorb = [](const char* words, uint64_t a, uint64_t b) {
    const uint64_t start = a + Word(words), sum = start + Word(words + 8) + Word(words + 16);
    return Pair{sum + Word(words + 24),
                Turn(b + start + Word(words + 24), 21) + Turn(sum, 44) + start};
  };
  uint64_t x = 81 * k2 + Word(at), y = 81 * k1 + 113, z = Fold(y * k2 + 113) * k2;
  const auto round = [&](const char* block, uint64_t factor, uint64_t weight) {
    x = Turn(x + y + v.a + Word(block + 8), 37) * factor ^ w.b * weight;
    y = Turn(y + v.b + Word(block + 48), 42) * factor + v.a * weight + Word(block + 40);
    z = Turn(z + w.a, 33) * factor;
    v = absorb(block, v.b * factor, x + w.a);
    w = absorb(block + 32, z + w.b, y + Word(block + 16));
    std::swap(x, z);
  };
  for (uint64_t done = 0; done + 64 < size; done += 64) round(at + done, k1, 1);
  const uint64_t factor = k1 + 2 * (z & 0xff);
  w.a += (size - 1) % 64, v.a += w.a, w.a += v.a;
  round(at + size - 64, factor, 9);
  return OfTwo(OfTwo(v.a, w.a, factor) + Fold(y) * k0 + z, OfTwo(v.b, w.b, factor) + x, factor);
}

}  // namespace fingerprint

TDK_INLINE uint64_t Fingerprint(Bytes text) {
  using namespace fingerprint;
  const char* at = text.data();
  const uint64_t size = text.size();
  return size <= 16 ? UpTo16(at, size) : size <= 64 ? UpTo64(at, size) : Longer(at, size);
}

}  // namespace tdk
