// The protobuf wire format: a bounds-checked reader and the pieces of a writer.
#pragma once

#include "common/base.h"

namespace tdk {

enum WireType : uint32_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kGroupStart = 3,
  kGroupEnd = 4,
  kFixed32 = 5,
};

constexpr uint32_t Tag(uint32_t number, WireType type) { return number << 3 | type; }

struct Field {
  uint32_t tag = 0;
  uint64_t bits = 0;  // The value of a varint or fixed field.
  Bytes bytes;        // The content of a delimited field.
  Bytes raw;          // The field as written, tag included.

  uint32_t number() const { return tag >> 3; }
  WireType type() const { return WireType(tag & 7); }

  // A varint or fixed field's value as written, which is also a packed run of one.
  Bytes ScalarBytes() const {
    size_t tag_size = 1;
    while (raw[tag_size - 1] & 0x80) ++tag_size;
    return raw.substr(tag_size);
  }
};

[[noreturn, gnu::cold, gnu::noinline]] inline void Malformed(const char* what) {
  throw BadInput(what);
}

class Reader {
 public:
  explicit Reader(Bytes bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool done() const { return at_ == end_; }
  Bytes rest() const { return {at_, size_t(end_ - at_)}; }

  TDK_INLINE uint64_t Varint() {
    if (at_ != end_ && int8_t(*at_) >= 0) return uint8_t(*at_++);
    uint64_t value = 0;
    for (int shift = 0; shift < 70 && at_ != end_; shift += 7) {
      const uint8_t byte = *at_++;
      value |= uint64_t(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    Malformed("a varint is cut off or too long");
  }

  TDK_INLINE Bytes Take(uint64_t size) {
    if (size > uint64_t(end_ - at_)) Malformed("a field runs past the end of its message");
    at_ += size;
    return {at_ - size, size};
  }

  TDK_INLINE bool Next(Field& field) {
    if (done()) return false;
    const char* start = at_;
    field.tag = ReadTag();
    if (field.type() == kDelimited) {
      field.bytes = Take(Varint());
    } else if (field.type() == kVarint) {
      field.bits = Varint();
    } else if (field.type() == kFixed64) {
      field.bits = Load<uint64_t>(Take(8).data());
    } else if (field.type() == kFixed32) {
      field.bits = Load<uint32_t>(Take(4).data());
    } else {
      at_ = SkipGroup(rest(), field.tag, 0);
    }
    field.raw = {start, size_t(at_ - start)};
    return true;
  }

 private:
  TDK_INLINE uint32_t ReadTag() {
    const char* start = at_;
    const uint64_t tag = Varint();
    if (tag < 8 || tag > UINT32_MAX || at_ - start > 5) Malformed("a field number is invalid");
    return uint32_t(tag);
  }

  // Static, so that the reader's pointers can stay in registers on the usual path.
  [[gnu::cold]] static const char* SkipGroup(Bytes rest, uint32_t start_tag, int depth) {
    if ((start_tag & 7) != kGroupStart) Malformed("a wire type is invalid");
    if (depth >= 100) Malformed("groups are nested too deeply");
    Reader in(rest);
    for (uint32_t tag; (tag = in.ReadTag()) != start_tag + 1;) {
      switch (tag & 7) {
        case kVarint:
          in.Varint();
          break;
        case kDelimited:
          in.Take(in.Varint());
          break;
        case kFixed64:
          in.Take(8);
          break;
        case kFixed32:
          in.Take(4);
          break;
        default:
          in.at_ = SkipGroup(in.rest(), tag, depth + 1);
      }
    }
    return in.at_;
  }

  const char* at_;
  const char* end_;
};

template <class Visit>
TDK_INLINE void ForEachField(Bytes message, Visit visit) {
  Field field;
  for (Reader in(message); in.Next(field);) visit(field);
}

TDK_INLINE size_t VarintSize(uint64_t value) {
  return uint32_t(70 - __builtin_clzll(value | 1)) * 37 >> 8;
}

// The size of a delimited field whose number is below 16.
TDK_INLINE size_t DelimitedSize(size_t content) {
  return content + (content < 128 ? 2 : 1 + VarintSize(content));
}

TDK_INLINE char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = char(value | 0x80);
  *out++ = char(value);
  return out;
}

TDK_INLINE char* PutDelimitedHeader(char* out, uint32_t number, size_t content) {
  return PutVarint(PutVarint(out, Tag(number, kDelimited)), content);
}

// Appends fields to a string, for messages whose sizes are not known beforehand.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void Raw(Bytes bytes) { out_.append(bytes); }

  void RawVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_.push_back(char(value | 0x80));
    out_.push_back(char(value));
  }

  template <class T>
  void RawFixed(T value) {
    out_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void Varint(uint32_t number, uint64_t value) {
    RawVarint(Tag(number, kVarint));
    RawVarint(value);
  }

  template <class T>
  void Fixed(uint32_t number, T value) {
    RawVarint(Tag(number, sizeof value == 8 ? kFixed64 : kFixed32));
    RawFixed(value);
  }

  void Delimited(uint32_t number, Bytes content) {
    RawVarint(Tag(number, kDelimited));
    RawVarint(content.size());
    Raw(content);
  }

  // A delimited field that holds whatever `write_content` writes.
  template <class Function>
  void Nested(uint32_t number, Function write_content) {
    RawVarint(Tag(number, kDelimited));
    out_.push_back(0);
    const size_t start = out_.size();
    write_content();
    const size_t size = out_.size() - start;
    if (size >= 128) out_.insert(start, VarintSize(size) - 1, 0);
    PutVarint(&out_[start - 1], size);
  }

 private:
  std::string& out_;
};

}  // namespace tdk
