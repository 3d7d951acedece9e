// Deflates framed tf.train.Examples. `formats/block_codec.py` decides when to.
//
// A general compressor looks for a match at every byte. Here what repeats is a feature: all of it,
// or its name and lengths. So this looks once for each feature. The layout only guides the search:
// every match is compared, so any bytes come out as valid DEFLATE.
#include <memory>

#include "common/simd.h"
#include "core/deflate/huffman.h"
#include "core/tfrecord.h"

namespace tdk {
namespace {

constexpr size_t kShortestMatch = 4;
constexpr size_t kLongestPiece = 160;
constexpr size_t kReach = kLongestPiece + 32;  // How far past a piece's start it may be read.
constexpr size_t kBlockTokens = 1 << 17;
constexpr int kHashBits = 12;

// Where each piece came last, by its hash. A head's position is kept modulo 65,536, and a whole
// piece's is added to more of its hash. A stale or wrong entry only costs some compression.
struct Memory {
  uint32_t wholes[1 << kHashBits] = {};
  uint16_t heads[1 << kHashBits] = {};
  Token tokens[kBlockTokens + 2 * kReach];
};

TDK_INLINE size_t CommonOf32(const char* a, const char* b) {
  const uint64_t low = BitsOf(Load<Bytes16>(a) == Load<Bytes16>(b));
  return __builtin_ctzll(~(low | BitsOf(Load<Bytes16>(a + 16) == Load<Bytes16>(b + 16)) << 16));
}

TDK_INLINE size_t Common(const char* a, const char* b, size_t limit) {
  size_t size = CommonOf32(a, b);
  for (size_t done = 32; __builtin_expect(done < limit && size == done, 0); done += 32) {
    size += CommonOf32(a + done, b + done);
  }
  return std::min(size, limit);
}

// Makes tokens of pieces that follow each other.
class Matcher {
 public:
  Matcher(const char* data, Memory& memory) : data_(data), memory_(memory), out_(memory.tokens) {}

  TDK_INLINE size_t count() const { return out_ - memory_.tokens; }
  TDK_INLINE bool is_full() const { return out_ >= memory_.tokens + kBlockTokens; }
  TDK_INLINE void Clear() { out_ = memory_.tokens; }

  // `head` is the length of what stays when only the value differs. Both are at least 8.
  TDK_INLINE void Piece(size_t at, size_t size, size_t head) {
    const char* own = data_ + at;
    const size_t distance = Distance(at, size, head), length = Common(own, own - distance, size);
    if (__builtin_expect(length < kShortestMatch || distance - 1 >= kWindow, 0)) {
      return Literals(at, size);
    }
    const Token token = kDistances + distance;
    if (out_ != memory_.tokens && out_[-1] == token &&
        out_[-2] + length <= kLengths + kLongestMatch) {
      out_[-2] += length;
    } else {
      out_[0] = kLengths + length, out_[1] = token, out_ += 2;
    }
    Literals(at + length, size - length);
  }

  // Reads and writes up to 16 more.
  TDK_INLINE void Literals(size_t at, size_t size) {
    size_t done = 0;
    do {
      const auto bytes = Load<std::array<uint8_t, 16>>(data_ + at + done);
      std::copy(bytes.begin(), bytes.end(), out_ + done);
    } while (__builtin_expect((done += 16) < size, 0));
    out_ += size;
  }

  TDK_INLINE void Literal(size_t at) { *out_++ = uint8_t(data_[at]); }

 private:
  static TDK_INLINE uint64_t Hash(uint64_t seed, const char* word) {
    return ((seed << 29 | seed >> 35) + Load<uint64_t>(word)) * 0x9e3779b97f4a7c15;
  }

  // To the last such piece in the window, or else to the last such head. Never more than `at`.
  TDK_INLINE size_t Distance(size_t at, size_t size, size_t head) {
    const char* own = data_ + at;
    const uint64_t head_hash = Hash(Load<uint64_t>(own), own + head - 8);
    const uint64_t whole_hash = Hash(head_hash, own + size - 8);
    uint32_t& last_whole = memory_.wholes[whole_hash >> (64 - kHashBits)];
    uint16_t& last_head = memory_.heads[head_hash >> (64 - kHashBits)];
    // Under another hash, the difference is far beyond the window.
    const uint32_t whole = uint32_t(whole_hash >> 16) + at;
    const uint32_t to_whole = whole - last_whole, to_head = uint16_t(at - last_head);
    last_whole = whole, last_head = at;
    // A mask, since a branch would often be mispredicted.
    return to_head ^ ((to_head ^ to_whole) & -uint32_t(to_whole <= std::min(at, kWindow)));
  }

  const char* data_;
  Memory& memory_;
  Token* out_;
};

// The size of the tag and length at `at`, and that length. Any bytes give some answer.
TDK_INLINE std::pair<size_t, size_t> FieldAt(const char* at) {
  size_t header = 1, size = 0;
  do {
    size |= size_t(at[header] & 0x7f) << 7 * (header - 1);
  } while (at[header++] & 0x80 && header < 6);
  return {header, size};
}

TDK_INLINE char* Deflate(const char* data, size_t size, Memory& memory, BlockWriter& writer) {
  Matcher matcher(data, memory);
  const size_t safe_end = size - std::min(size, kReach);
  size_t at = 0, features_end = 0, literals_end = 0;
  while (at < size) {
    while (at < size && !matcher.is_full()) {
      if (at >= safe_end) {
        matcher.Literal(at++);
      } else if (at < literals_end) {
        const size_t some = std::min(literals_end - at, kLongestPiece);
        matcher.Literals(at, some), at += some;
      } else if (at >= features_end) {
        const auto [header, features] = FieldAt(data + at + kTfRecordHeader);
        matcher.Piece(at, kTfRecordHeader + header, 8);
        at += kTfRecordHeader + header;
        features_end = at + features;
      } else {
        const size_t limit = std::min(features_end, safe_end);
        do {
          size_t piece = 2 + uint8_t(data[at + 1]), head = 8 + uint8_t(data[at + 3]);
          if (__builtin_expect(piece > 129 || head > piece, 0)) {
            const auto [header, content] = FieldAt(data + at);
            piece = std::clamp<size_t>(header + content, 8, kLongestPiece);
            literals_end = at + header + content;
            matcher.Piece(at, piece,
                          std::min<size_t>(header + 8 + uint8_t(data[at + header + 1]), piece));
            at += piece;
            break;
          }
          matcher.Piece(at, piece, head), at += piece;
        } while (at < limit && !matcher.is_full());
      }
      if (at == features_end) literals_end = at + 4;  // The checksum.
    }
    writer.Write(memory.tokens, matcher.count());
    matcher.Clear();
  }
  return writer.Finish();
}

}  // namespace

// Returns the bytes written: blocks that end on a byte's border, of which none is marked the last.
// `out` needs room for 2 * size + 256.
TDK_EXPORT int64_t tdk_deflate_examples(const char* data, int64_t size, char* out) {
  return Guarded([&] {
    const std::unique_ptr<Memory> memory(new Memory);
    const auto writer = std::make_unique<BlockWriter>(out);
    return OnBestCpu([&]() TDK_INLINE_LAMBDA { return Deflate(data, size, *memory, *writer); }) -
           out;
  });
}

}  // namespace tdk
