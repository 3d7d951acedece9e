// Walks the features of a tf.train.Example.
#pragma once

#include <algorithm>

#include "common/records/values.h"

namespace tdk {
namespace tf_example {

// Takes a delimited field with a one-byte tag off the front of `bytes`.
TDK_INLINE bool TakeField(Bytes& bytes, uint8_t& tag, Bytes& content) {
  if (bytes.size() < 2) return false;
  tag = bytes[0];
  size_t header = 2, size = uint8_t(bytes[1]);
  if (__builtin_expect(size >= 0x80, false)) {
    if ((tag & 0x87) != kDelimited) return false;
    Reader in(bytes.substr(1));
    size = in.Varint();
    header = bytes.size() - in.rest().size();
  }
  if (size > bytes.size() - header) return false;
  content = {bytes.data() + header, size};
  bytes.remove_prefix(header + size);
  return true;
}

// Takes an entry of under 128 bytes, whose every length is one byte, with hardly a branch:
//   0a size 0a name_size name 12 rest kind rest [0a rest] values
TDK_INLINE bool TakeShortEntry(Bytes& features, Bytes& name, Values& values) {
  if (features.size() < 4) return false;
  const uint32_t head = Load<uint32_t>(features.data());
  const size_t size = head >> 8 & 0xff, name_size = head >> 24;
  if ((head & 0x00ff80ff) != 0x000a000a || size + 2 > features.size() || name_size + 8 > size) {
    return false;
  }
  const char* at = features.data() + 4 + name_size;
  const uint32_t rest = uint32_t(size - name_size - 4), kind = uint8_t(at[2]) >> 3;
  const bool packed = kind != kBytesKind;
  const bool feature_fits =
      Load<uint32_t>(at) == (0x00020012 | rest << 8 | kind << 19 | (rest - 2) << 24);
  const bool run_fits = Load<uint16_t>(at + 4) == (0x0a | (rest - 4) << 8);
  if (!(feature_fits & (kind - 1 < 3) & (run_fits | !packed))) return false;
  name = {features.data() + 4, name_size};
  values = {ValueKind(kind), false, 1, {at + 4 + 2 * packed, rest - 2 - 2 * packed}};
  features.remove_prefix(size + 2);
  return true;
}

// The layout that every common writer produces. False on anything else, legal or not.
// `take_short(features)` may take an entry off by itself, and then says so.
template <class Visit, class TakeShort>
TDK_INLINE bool VisitUsual(Bytes record, Visit visit, TakeShort take_short) {
  constexpr uint8_t kFirst = Tag(1, kDelimited), kSecond = Tag(2, kDelimited);
  constexpr uint8_t kThird = Tag(3, kDelimited);
  uint8_t tag;
  Bytes features, entry, name, feature, list, run;
  if (!TakeField(record, tag, features) || tag != kFirst || !record.empty()) return false;
  while (!features.empty()) {
    if (take_short(features)) continue;
    if (!TakeField(features, tag, entry) || tag != kFirst) return false;
    if (!TakeField(entry, tag, name) || tag != kFirst) return false;
    if (!TakeField(entry, tag, feature) || tag != kSecond || !entry.empty()) return false;
    if (!TakeField(feature, tag, list) || !feature.empty()) return false;
    const auto kind = ValueKind(tag >> 3);
    if (tag == kFirst || (list.empty() && (tag == kSecond || tag == kThird))) {
      run = list;
    } else if (tag != kSecond && tag != kThird) {
      return false;
    } else if (!TakeField(list, tag, run) || tag != kFirst || !list.empty()) {
      return false;
    }
    visit(name, Values{kind, false, 1, run});
  }
  return true;
}

template <class Visit>
TDK_INLINE bool VisitUsual(Bytes record, Visit visit) {
  return VisitUsual(record, visit, [&](Bytes& features) TDK_INLINE_LAMBDA {
    Bytes name;
    Values values;
    return TakeShortEntry(features, name, values) && (visit(name, values), true);
  });
}

inline bool IsWholeList(const Values& values) {
  if (values.kind == kFloatKind) return values.data.size() % 4 == 0;
  Bytes rest = values.data, string;
  if (values.kind == kBytesKind) {
    for (uint8_t tag; !rest.empty();) {
      if (!TakeField(rest, tag, string) || tag != Tag(1, kDelimited)) return false;
    }
    return true;
  }
  size_t unfinished = 0, longest = 0;
  for (const char byte : rest)
    longest = std::max(longest, unfinished = byte & 0x80 ? unfinished + 1 : 0);
  return unfinished == 0 && longest < 10;
}

// A quick way to see that most records are canonical and clean. False proves nothing.
inline bool IsPlain(Bytes record) {
  const char* const end = record.data() + record.size();
  bool plain = true;
  const auto check = [&](Bytes name, const Values& values) TDK_INLINE_LAMBDA {
    // Both the sizes and the kinds are unpredictable, so the usual cases do not branch on them.
    if (name.size() - 1 < 8 && end - name.data() >= 8) {
      const uint64_t letters = Load<uint64_t>(name.data());
      plain &= (letters << 8 * (8 - name.size()) & 0x8080808080808080) == 0;
      plain &= uint8_t(letters) != Tag(1, kDelimited);
    } else {
      uint8_t all = 0;
      for (const char letter : name) all |= letter;
      plain &= all < 0x80 && !name.empty() && name[0] != Tag(1, kDelimited);
    }
    // A list's header comes before its values, so this stays inside the record.
    const size_t size = values.data.size();
    const char* last = values.data.data() + size - 1;
    const uint16_t head = Load<uint16_t>(size < 2 ? last - 1 : values.data.data());
    const bool one_string = (size - 2 < 128) & (head == (0x0a | (size - 2) << 8));
    const bool short_varints = (size <= 10) & (int8_t(*last) >= 0);
    if (!((one_string << kBytesKind | (size % 4 == 0) << kFloatKind |
           short_varints << kInt64Kind) >>
              values.kind &
          1))
      plain &= IsWholeList(values);
  };
  return VisitUsual(record, check) && plain;
}

inline Values FeatureValues(Bytes feature) {
  Field field;
  for (Reader in(feature); in.Next(field);) {
    if (field.type() != kDelimited || field.number() > 3) continue;
    const auto kind = ValueKind(field.number());
    return {kind, false, 1, kind == kBytesKind ? field.bytes : Content(field.bytes, 1)};
  }
  return {};
}

// Calls `visit(name, values)` for each entry of a canonical record. A name may come twice, and
// then the last one counts.
template <class Visit>
void VisitCanonical(Bytes record, Visit visit) {
  ForEachContent(Content(record, 1), 1,
                 [&](Bytes entry) { visit(Content(entry, 1), FeatureValues(Content(entry, 2))); });
}

}  // namespace tf_example
}  // namespace tdk
