// Checks records against their message types, as the protobuf library would.
//
// Protobuf allows many encodings of one message: a field may be repeated and merged, a oneof may
// be set twice, a number list may be packed in pieces or not at all. `Canonical` folds them into
// one, so that all other code can assume that a singular field occurs at most once, a oneof has at
// most one member, and a number list is at most one packed run.
#pragma once

#include <deque>

#include "common/wire.h"

namespace tdk {

// The values of `PbType`, and two messages that are never records of a dataset.
enum RecordType : int64_t {
  kInstance = 1,
  kExampleBatch = 2,
  kExample = 3,
  kTfExample = 5,
  kSequenceExample,
  kLineIdMessage
};

const char* RecordTypeName(RecordType type);

// Owns the bytes that views point to, until the current call ends.
class Arena {
 public:
  std::string& Fresh(size_t capacity = 0) {
    strings_.emplace_back().reserve(capacity);
    return strings_.back();
  }

  void Clear() { strings_.clear(); }

 private:
  std::deque<std::string> strings_;
};

bool IsUtf8(Bytes text);

// Protobuf takes fields that it does not know, so one type often parses as another.
enum class Fit { kMalformed, kParses, kClean };

Fit FitOf(RecordType type, Bytes record);

// `record` itself if it is canonical, or else a copy that is. Unknown fields are kept.
// Throws BadInput if it is malformed, or plainly of another type.
Bytes Canonical(RecordType type, Bytes record, Arena& arena);

// The first field with this tag in a canonical message.
TDK_INLINE bool FindField(Bytes message, uint32_t tag, Field& field) {
  for (Reader in(message); in.Next(field);) {
    if (field.tag == tag) return true;
  }
  return false;
}

// The content of a delimited field of a canonical message; empty if it is absent.
TDK_INLINE Bytes Content(Bytes message, uint32_t number) {
  Field field;
  return FindField(message, Tag(number, kDelimited), field) ? field.bytes : Bytes();
}

template <class Visit>
TDK_INLINE void ForEachContent(Bytes message, uint32_t number, Visit visit) {
  Field field;
  for (Reader in(message); in.Next(field);) {
    if (field.tag == Tag(number, kDelimited)) visit(field.bytes);
  }
}

}  // namespace tdk
