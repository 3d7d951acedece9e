#include "common/records/messages.h"

#include <type_traits>

#include "common/records/message_tables.h"
#include "common/records/tf_example.h"

namespace tdk {
namespace {

using tables::Message;
using tables::Opaque;
using tables::Utf8;

struct Findings {
  bool canonical = true;
  bool foreign = false;  // Has something that its type's own writers never produce.
};

template <WireType type>
TDK_INLINE void CheckPacked(Bytes run) {
  if (type == kVarint) {
    for (Reader in(run); !in.done();) in.Varint();
  } else if (run.size() % (type == kFixed64 ? 8 : 4) != 0) {
    Malformed("a packed list ends in part of a number");
  }
}

template <class Spec>
TDK_INLINE bool Matches(const Field& field) {
  return field.tag == Tag(Spec::number, Spec::type) ||
         (Spec::label == tables::kPacked && field.tag == Tag(Spec::number, kDelimited));
}

template <class Type>
struct Codec;

template <>
struct Codec<Opaque> {
  static void Check(Bytes, Findings&) {}
};

template <>
struct Codec<Utf8> {
  TDK_INLINE static void Check(Bytes text, Findings& findings) {
    uint8_t all = 0;
    for (const char c : text) all |= c;
    if (all >= 0x80 && !IsUtf8(text)) Malformed("a name is not UTF-8");
    // A tf.train.Example parses as an Example whose one "name" is a whole map entry.
    findings.foreign |= !text.empty() && text[0] == Tag(1, kDelimited);
  }
};

template <class... Specs>
struct Codec<Message<Specs...>> {
  TDK_INLINE static void Check(Bytes message, Findings& findings) {
    uint32_t seen = 0;
    Field field;
    for (Reader in(message); in.Next(field);) {
      uint32_t bit = 1;
      const bool known = (CheckField<Specs>(field, bit <<= 1, seen, findings) || ...);
      // Real LineIds carry fields that the public schema lacks.
      findings.foreign |= !known && !std::is_same_v<Message<Specs...>, tables::LineId>;
    }
  }

  // Whether every top-level field is one of this message's.
  static bool KnowsFields(Bytes message) {
    Field field;
    for (Reader in(message); in.Next(field);) {
      if (!(Matches<Specs>(field) || ...)) return false;
    }
    return true;
  }

  static void Rewrite(Bytes message, Writer& out) {
    (RewriteField<Specs>(message, out), ...);
    ForEachField(message, [&](const Field& field) {
      if (!(Matches<Specs>(field) || ...)) out.Raw(field.raw);
    });
  }

 private:
  template <class Spec>
  TDK_INLINE static bool CheckField(const Field& field, uint32_t bit, uint32_t& seen,
                                    Findings& findings) {
    if (!Matches<Spec>(field)) return false;
    if (Spec::label == tables::kOneof) bit = 1;
    if (Spec::label != tables::kRepeated && seen & bit) findings.canonical = false;
    seen |= bit;
    if constexpr (Spec::label != tables::kPacked) {
      Codec<typename Spec::Content>::Check(field.bytes, findings);
    } else if (field.type() == kDelimited) {
      CheckPacked<Spec::type>(field.bytes);
    } else {
      findings.canonical = false;
    }
    return true;
  }

  // Messages merge, and packed runs join, by plain concatenation; of scalars the last one wins.
  template <class Spec>
  static void RewriteField(Bytes message, Writer& out) {
    using Content = typename Spec::Content;
    constexpr bool kScalar = std::is_same_v<Content, Opaque> || std::is_same_v<Content, Utf8>;
    std::string merged;
    bool found = false;
    const auto flush = [&] {
      if constexpr (Spec::label == tables::kPacked) {
        out.Delimited(Spec::number, merged);
      } else if constexpr (kScalar) {
        out.Raw(merged);
      } else {
        out.Nested(Spec::number, [&] { Codec<Content>::Rewrite(merged, out); });
      }
      merged.clear(), found = false;
    };
    ForEachField(message, [&](const Field& field) {
      if (!Matches<Spec>(field)) {
        const bool rival = ((Specs::label == tables::kOneof && Matches<Specs>(field)) || ...);
        if (Spec::label == tables::kOneof && rival) merged.clear(), found = false;
        return;
      }
      found = true;
      if (Spec::label == tables::kPacked && field.type() != kDelimited) {
        merged += field.ScalarBytes();
      } else if (Spec::label != tables::kPacked && kScalar) {
        merged = field.raw;
      } else {
        merged += field.bytes;
      }
      if (Spec::label == tables::kRepeated) flush();
    });
    if (found) flush();
  }
};

template <class Action>
void WithCodec(RecordType type, Action action) {
  switch (type) {
    case kInstance:
      return action(Codec<tables::Instance>());
    case kExampleBatch:
      return action(Codec<tables::ExampleBatch>());
    case kExample:
      return action(Codec<tables::Example>());
    case kTfExample:
      return action(Codec<tables::TfExample>());
    case kSequenceExample:
      return action(Codec<tables::SequenceExample>());
    case kLineIdMessage:
      return action(Codec<tables::LineId>());
  }
  throw BadInput("unknown record type");
}

// Flat FIDs are any bytes, so a record that has nothing else proves little.
bool HasOnlyFieldOne(Bytes record) {
  Field field;
  for (Reader in(record); in.Next(field);) {
    if (field.number() != 1) return false;
  }
  return record.size() > 8;
}

void RefuseIfOfOtherType(RecordType type, Bytes record) {
  if (type == kLineIdMessage) return;
  for (const RecordType other :
       {kTfExample, kSequenceExample, kExample, kExampleBatch, kInstance}) {
    // Ruling a type out this way first saves an exception, which costs more than a whole check.
    bool possible = other != type;
    try {
      if (possible) WithCodec(other, [&](auto codec) { possible = codec.KnowsFields(record); });
    } catch (const BadInput&) {
      return;
    }
    if (!possible || FitOf(other, record) != Fit::kClean) continue;
    if (other == kInstance && HasOnlyFieldOne(record)) continue;
    throw BadInput(std::string("the record is of the type ") + RecordTypeName(other) + ", not " +
                   RecordTypeName(type));
  }
}

}  // namespace

bool IsUtf8(Bytes text) {
  for (size_t i = 0; i < text.size();) {
    const uint8_t lead = text[i++];
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc2 || lead > 0xf4 || text.size() - i < more) return false;
    uint32_t code = lead & 0x3f >> more;
    for (size_t k = 0; k < more; ++k, ++i) {
      if ((text[i] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3f);
    }
    constexpr uint32_t kSmallest[] = {0, 0x80, 0x800, 0x10000};
    if (code < kSmallest[more] || code > 0x10ffff || code >> 11 == 0x1b) return false;
  }
  return true;
}

const char* RecordTypeName(RecordType type) {
  constexpr const char* kNames[] = {"",
                                    "Instance",
                                    "ExampleBatch",
                                    "Example",
                                    "",
                                    "tf.train.Example",
                                    "tf.train.SequenceExample",
                                    "LineId"};
  return size_t(type) < std::size(kNames) ? kNames[type] : "";
}

Fit FitOf(RecordType type, Bytes record) {
  Findings findings;
  try {
    WithCodec(type, [&](auto codec) { codec.Check(record, findings); });
  } catch (const BadInput&) {
    return Fit::kMalformed;
  }
  return findings.foreign ? Fit::kParses : Fit::kClean;
}

Bytes Canonical(RecordType type, Bytes record, Arena& arena) {
  Findings findings;
  try {
    if (type == kTfExample && tf_example::IsPlain(record)) return record;
    WithCodec(type, [&](auto codec) { codec.Check(record, findings); });
  } catch (const BadInput& error) {
    RefuseIfOfOtherType(type, record);
    throw BadInput(std::string("the record is not a valid ") + RecordTypeName(type) + ": " +
                   error.what());
  }
  if (findings.foreign || (type == kInstance && HasOnlyFieldOne(record)))
    RefuseIfOfOtherType(type, record);
  if (findings.canonical) return record;
  std::string& copy = arena.Fresh(record.size());
  Writer out(copy);
  WithCodec(type, [&](auto codec) { codec.Rewrite(record, out); });
  return copy;
}

}  // namespace tdk
