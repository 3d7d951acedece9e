// Writes tokens as blocks of DEFLATE (RFC 1951), each with Huffman codes of its own.
#pragma once

#include <algorithm>
#include <array>

#include "common/base.h"

namespace tdk {

// A literal is its byte, and a match takes two tokens: its length and its distance, each above the
// constant here. All are indices into one table of bits, so that writing them takes no branch.
using Token = uint16_t;
constexpr Token kLengths = 256 - 3, kDistances = 512 - 1;
constexpr size_t kLongestMatch = 258, kWindow = 32768;

struct Symbol {
  uint32_t number, extra_size, extra;
};

// Lengths and distances, counted from 0, are both coded by their size and their leading bits.
template <int kLeading>
TDK_INLINE Symbol SymbolOf(uint32_t value) {
  const uint32_t size = 31 - __builtin_clz(value | 1 << kLeading) - kLeading;
  return {(size << kLeading) + (value >> size), size, value & ((1 << size) - 1)};
}

class BlockWriter {
 public:
  // A block takes at most 12 bits for each byte that it stands for, and 200 bytes more. The 8 bytes
  // past its end are overwritten.
  explicit BlockWriter(char* out) : out_{out} {}

  TDK_INLINE void Write(const Token* tokens, size_t count) {
    const Code end_of_block = WriteCodes(tokens, count);
    Bits out = out_;  // A copy, which the stores cannot alias.
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
      Code four[4];
      for (size_t k = 0; k < 4; ++k) four[k] = codes_[tokens[i + k]];
      out.Add(four[0]), out.Add(four[1]);
      if (__builtin_expect(uint8_t(out.size + four[2] + four[3]) > 63, 0)) out.Flush();
      out.Add(four[2]), out.Add(four[3]), out.Flush();
    }
    for (; i < count; ++i) out.Add(codes_[tokens[i]]), out.Flush();
    out.Add(end_of_block), out.Flush();
    out_ = out;
  }

  // Reaches a byte's border with an empty stored block, as zlib's flush does. Returns the end.
  char* Finish() {
    out_.Put(0, 3);
    out_.Put(0, -out_.size & 7);
    return Store(out_.at, uint32_t(0xffff0000));
  }

 private:
  using Code = uint32_t;  // The bits, above a byte that holds their number.

  struct Bits {
    char* at;
    uint64_t waiting = 0;
    uint32_t size = 0;  // Only its low byte counts, so that `Add` needs no mask.

    TDK_INLINE void Add(Code code) { waiting |= uint64_t(code >> 8) << (size & 63), size += code; }
    TDK_INLINE void Flush() {
      Store(at, waiting);
      at += size >> 3 & 7, waiting >>= size & 56, size &= 7;
    }
    void Put(uint32_t bits, uint32_t count) { Add(bits << 8 | count), Flush(); }
  };

  // Inflaters look up codes of 12 bits in one step. A distance's bits must fit a `Code`.
  static constexpr uint32_t kLiteralLimit = 12, kDistanceLimit = 10;
  static constexpr size_t kLiteralSymbols = 286, kDistanceSymbols = 30, kEndOfBlock = 256;

  static TDK_INLINE Code WithExtra(Code code, Symbol symbol) {
    return (code | symbol.extra << (8 + uint8_t(code))) + symbol.extra_size;
  }

  static Symbol LengthSymbol(size_t length) {
    Symbol symbol = length == kLongestMatch ? Symbol{28, 0, 0} : SymbolOf<2>(length - 3);
    return symbol.number += 257, symbol;
  }

  static uint32_t Reversed(uint32_t bits, uint32_t size) {
    uint32_t reversed = 0;
    for (; size > 0; --size, bits >>= 1) reversed = reversed << 1 | (bits & 1);
    return reversed;
  }

  // Huffman's lengths, once every count has been raised to `least`.
  template <size_t n>
  static std::array<uint32_t, n> Lengths(const std::array<uint32_t, n>& counts, uint32_t least) {
    uint64_t leaves[n];
    for (size_t i = 0; i < n; ++i) leaves[i] = uint64_t(std::max(counts[i], least)) << 16 | i;
    std::sort(leaves, leaves + n);
    uint32_t weights[2 * n - 1], parents[2 * n - 1];
    for (size_t i = 0; i < n; ++i) weights[i] = leaves[i] >> 16;
    for (size_t leaf = 0, inner = n, node = n; node < 2 * n - 1; ++node) {
      weights[node] = 0;
      for (int child = 0; child < 2; ++child) {
        const bool is_leaf = leaf < n && (inner == node || weights[leaf] <= weights[inner]);
        const size_t lightest = is_leaf ? leaf++ : inner++;
        weights[node] += weights[lightest], parents[lightest] = node;
      }
    }
    uint32_t depths[2 * n - 1] = {};
    for (size_t node = 2 * n - 2; node-- > 0;) depths[node] = depths[parents[node]] + 1;
    std::array<uint32_t, n> lengths;
    for (size_t i = 0; i < n; ++i) lengths[leaves[i] & 0xffff] = depths[i];
    return lengths;
  }

  // Gives every symbol a code of at most `limit` bits, and writes their lengths.
  template <size_t n>
  std::array<Code, n> WriteCode(const std::array<uint32_t, n>& counts, uint32_t limit) {
    uint32_t total = 0;
    for (const uint32_t count : counts) total += count;
    std::array<uint32_t, n> lengths;
    uint32_t least = (total >> limit) + 1;
    do {
      lengths = Lengths(counts, least), least += least / 2 + 1;
    } while (*std::max_element(lengths.begin(), lengths.end()) > limit);
    uint32_t sizes[16] = {}, next[16] = {};
    for (const uint32_t length : lengths) ++sizes[length], out_.Put(Reversed(length, 4), 4);
    for (size_t length = 1; length < 16; ++length) {
      next[length] = (next[length - 1] + sizes[length - 1]) << 1;
    }
    std::array<Code, n> codes;
    for (size_t i = 0; i < n; ++i)
      codes[i] = Reversed(next[lengths[i]]++, lengths[i]) << 8 | lengths[i];
    return codes;
  }

  // Writes a block's header, for codes that suit a sample of its tokens. Returns its end's code.
  TDK_INLINE Code WriteCodes(const Token* tokens, size_t count) {
    std::array<uint32_t, kLiteralSymbols> literal_counts{};
    std::array<uint32_t, kDistanceSymbols> distance_counts{};
    for (size_t from = 0; from < count; from += 16384) {
      for (size_t i = from; i < std::min(from + 1024, count); ++i) {
        if (tokens[i] > kDistances) {
          ++distance_counts[SymbolOf<1>(tokens[i] - kDistances - 1).number];
        } else {
          ++literal_counts[tokens[i] < 256 ? tokens[i] : LengthSymbol(tokens[i] - kLengths).number];
        }
      }
    }

    out_.Put(2 << 1, 3);  // Not the last block, and with its own codes.
    out_.Put((kLiteralSymbols - 257) | (kDistanceSymbols - 1) << 5 | 15 << 10, 14);
    for (int i = 0; i < 19; ++i) out_.Put(i < 3 ? 0 : 4, 3);  // Each length in 4 bits, no repeats.
    const auto literals = WriteCode(literal_counts, kLiteralLimit);
    const auto distances = WriteCode(distance_counts, kDistanceLimit);

    std::copy_n(literals.begin(), 256, codes_);
    for (size_t length = 3; length <= kLongestMatch; ++length) {
      const Symbol symbol = LengthSymbol(length);
      codes_[kLengths + length] = WithExtra(literals[symbol.number], symbol);
    }
    Code* next = codes_ + kDistances + 1;
    for (uint32_t number = 0; number < kDistanceSymbols; ++number) {
      const uint32_t size = std::max(number / 2, 1u) - 1;
      for (uint32_t extra = 0; extra < 1u << size; ++extra) {
        *next++ = WithExtra(distances[number], {number, size, extra});
      }
    }
    return literals[kEndOfBlock];
  }

  Bits out_;
  Code codes_[kDistances + 1 + kWindow];
};

}  // namespace tdk
