// Deflates framed tf.train.Examples. `formats/block_codec.py` decides when to.
//
// A general compressor looks for a match at every byte. Here what repeats is a feature: all of it,
// or its name and lengths. So this looks once for each feature. The layout only guides the search:
// every match is compared, so any bytes come out as valid DEFLATE.
#include <memory>
#include <utility>

#include "common/simd.h"
#include "core/deflate/huffman.h"
#include "core/tfrecord.h"

namespace tdk {
namespace {

constexpr size_t kShortestMatch = 4;
constexpr size_t kLongestPiece = 160;
constexpr size_t kReach = kLongestPiece + 32;  // How far past a piece's start it may be read.
constexpr size_t kBlockTokens = 1 << 17;
constexpr size_t kRun = 128;
constexpr int kHashBits = 12;

// Where each piece came last, by its hash. A head's position is kept modulo 65,536, and a whole
// piece's is added to more of its hash. A stale or wrong entry only costs some compression.
struct Memory {
  uint32_t wholes[1 << kHashBits] = {};
  uint16_t heads[1 << kHashBits] = {};
  Token tokens[kBlockTokens + (kRun + 2) * kReach];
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

// Some bytes, and how far back they may have come before. With 0, they have not.
struct Piece {
  uint32_t size, distance;
};

// The size of the tag and length at `at`, and that length. Any bytes give some answer.
TDK_INLINE std::pair<size_t, size_t> FieldAt(const char* at) {
  size_t header = 1, size = 0;
  do {
    size |= size_t(at[header] & 0x7f) << 7 * (header - 1);
  } while (at[header++] & 0x80 && header < 6);
  return {header, size};
}

// Cuts frames into their headers, features and checksums.
class Cutter {
 public:
  Cutter(const char* data, size_t size, Memory& memory)
      : data_(data), safe_end_(size - std::min(size, kReach)), memory_(memory) {}

  // Fills in up to `kRun` pieces, and returns their end. None starts within `kReach` of the end.
  TDK_INLINE Piece* Next(Piece* out) {
    for (Piece* const last = out + kRun; out < last && at_ < safe_end_;) {
      if (at_ < literals_end_) {
        *out = {uint32_t(std::min(literals_end_ - at_, kLongestPiece)), 0};
        at_ += out++->size;
      } else if (at_ >= features_end_) {
        const auto [header, features] = FieldAt(data_ + at_ + kTfRecordHeader);
        *out++ = Take(kTfRecordHeader + header, 8);
        features_end_ = at_ + features;
      } else {
        for (const size_t limit = std::min(features_end_, safe_end_); at_ < limit && out < last;) {
          const size_t size = 2 + uint8_t(data_[at_ + 1]), head = 8 + uint8_t(data_[at_ + 3]);
          if (__builtin_expect(size > 129 || head > size, 0)) {
            *out++ = StartOfLongFeature();
            break;
          }
          *out++ = Take(size, head);
        }
      }
      if (at_ == features_end_) literals_end_ = at_ + 4;  // The checksum.
    }
    return out;
  }

 private:
  static TDK_INLINE uint64_t Hash(uint64_t seed, const char* word) {
    return ((seed << 29 | seed >> 35) + Load<uint64_t>(word)) * 0x9e3779b97f4a7c15;
  }

  TDK_INLINE Piece StartOfLongFeature() {
    const auto [header, content] = FieldAt(data_ + at_);
    const size_t size = std::clamp<size_t>(header + content, 8, kLongestPiece);
    literals_end_ = at_ + header + content;
    return Take(size, std::min<size_t>(header + 8 + uint8_t(data_[at_ + header + 1]), size));
  }

  // With the distance to the last such piece in the window, or else to the last such head: the
  // bytes that stay when only the value differs. Both sizes are at least 8.
  TDK_INLINE Piece Take(size_t size, size_t head) {
    const size_t at = std::exchange(at_, at_ + size);
    const uint64_t head_hash = Hash(Load<uint64_t>(data_ + at), data_ + at + head - 8);
    const uint64_t whole_hash = Hash(head_hash, data_ + at_ - 8);
    uint32_t& last_whole = memory_.wholes[whole_hash >> (64 - kHashBits)];
    uint16_t& last_head = memory_.heads[head_hash >> (64 - kHashBits)];
    // Under another hash, the difference is far beyond the window.
    const uint32_t whole = uint32_t(whole_hash >> 16) + at;
    const uint32_t to_whole = whole - last_whole, to_head = uint16_t(at - last_head);
    last_whole = whole, last_head = at;
    // A mask, since a branch would often be mispredicted. Neither reaches before the data.
    const uint32_t takes_whole = -uint32_t(to_whole <= std::min(at, kWindow));
    return {uint32_t(size), to_head ^ ((to_head ^ to_whole) & takes_whole)};
  }

  const char* data_;
  size_t safe_end_, at_ = 0, features_end_ = 0, literals_end_ = 0;
  Memory& memory_;
};

// Reads and writes up to 16 more.
TDK_INLINE Token* PutLiterals(const char* bytes, size_t size, Token* out) {
  size_t done = 0;
  do {
    const auto some = Load<std::array<uint8_t, 16>>(bytes + done);
    std::copy(some.begin(), some.end(), out + done);
  } while (__builtin_expect((done += 16) < size, 0));
  return out + size;
}

// `out[-1]` is the token before, or any literal.
TDK_INLINE Token* PutPiece(const char* own, Piece piece, Token* out) {
  if (piece.distance - 1 >= kWindow) return PutLiterals(own, piece.size, out);
  const size_t length = Common(own, own - piece.distance, piece.size);
  if (__builtin_expect(length < kShortestMatch, 0)) return PutLiterals(own, piece.size, out);
  const Token distance = kDistances + piece.distance;
  if (out[-1] == distance && out[-2] + length <= kLengths + kLongestMatch) {
    out[-2] += length;
  } else {
    out[0] = kLengths + length, out[1] = distance, out += 2;
  }
  return PutLiterals(own + length, piece.size - length, out);
}

// Cutting and comparing take turns, so that neither waits for the other's loads.
TDK_INLINE char* Deflate(const char* data, size_t size, Memory& memory, BlockWriter& writer) {
  Cutter cutter(data, size, memory);
  Token *const tokens = memory.tokens + 1, *out = tokens;
  tokens[-1] = 0;
  const char* at = data;
  Piece pieces[kRun];
  for (const Piece* end; (end = cutter.Next(pieces)) > pieces;) {
    for (const Piece* piece = pieces; piece < end; at += piece++->size)
      out = PutPiece(at, *piece, out);
    if (out >= tokens + kBlockTokens) writer.Write(tokens, std::exchange(out, tokens) - tokens);
  }
  while (at < data + size) *out++ = uint8_t(*at++);
  writer.Write(tokens, out - tokens);
  return writer.Finish();
}

}  // namespace

// Returns the bytes written: blocks that end on a byte's border, of which none is marked the last.
// `out` needs room for 2 * size + 512.
TDK_EXPORT int64_t tdk_deflate_examples(const char* data, int64_t size, char* out) {
  return Guarded([&] {
    const std::unique_ptr<Memory> memory(new Memory);
    const auto writer = std::make_unique<BlockWriter>(out);
    return OnBestCpu([&]() TDK_INLINE_LAMBDA { return Deflate(data, size, *memory, *writer); }) -
           out;
  });
}

}  // namespace tdk
