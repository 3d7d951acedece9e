// The fields of each record type, as compile-time tables. `proto/` has the names and meanings.
#pragma once

#include "common/wire.h"

namespace tdk::tables {

enum Label { kOptional, kRepeated, kPacked, kOneof };

struct Opaque;  // Bytes, a proto2 string, or a number.
struct Utf8;    // A proto3 string.

template <uint32_t field_number, Label field_label, WireType value_type, class Inside = Opaque>
struct F {
  static constexpr uint32_t number = field_number;
  static constexpr Label label = field_label;
  static constexpr WireType type = value_type;
  using Content = Inside;
};

template <class... Fields>
struct Message {};

template <uint32_t number, Label label, class Inside = Opaque>
using Sub = F<number, label, kDelimited, Inside>;

using BytesList = Message<Sub<1, kRepeated>>;
using FloatList = Message<F<1, kPacked, kFixed32>>;
using Int64List = Message<F<1, kPacked, kVarint>>;
using Fixed64List = Message<F<1, kPacked, kFixed64>>;

using TfFeature =
    Message<Sub<1, kOneof, BytesList>, Sub<2, kOneof, FloatList>, Sub<3, kOneof, Int64List>>;
using TfEntry = Message<Sub<1, kOptional, Utf8>, Sub<2, kOptional, TfFeature>>;
using TfExample = Message<Sub<1, kOptional, Message<Sub<1, kRepeated, TfEntry>>>>;

using TfFeatureList = Message<Sub<1, kRepeated, TfFeature>>;
using TfListEntry = Message<Sub<1, kOptional, Utf8>, Sub<2, kOptional, TfFeatureList>>;
using SequenceExample = Message<Sub<1, kOptional, Message<Sub<1, kRepeated, TfEntry>>>,
                                Sub<2, kOptional, Message<Sub<1, kRepeated, TfListEntry>>>>;

using LineId = Message<F<2, kOptional, kFixed64>, F<3, kOptional, kVarint>,
                       F<4, kOptional, kFixed64>, F<6, kPacked, kVarint>, F<19, kOptional, kVarint>,
                       F<23, kPacked, kVarint>, F<27, kOptional, kFixed32>, F<39, kPacked, kVarint>,
                       Sub<41, kOptional>, Sub<48, kOptional>, Sub<49, kOptional>,
                       F<87, kOptional, kVarint>, F<145, kOptional, kVarint>, Sub<235, kOptional>>;

using InstanceColumn = Message<Sub<1, kOptional>, F<2, kPacked, kFixed64>, F<3, kPacked, kFixed32>,
                               F<4, kPacked, kVarint>, Sub<5, kRepeated>,
                               Sub<6, kRepeated, Fixed64List>, Sub<7, kRepeated, FloatList>,
                               Sub<8, kRepeated, Int64List>, Sub<9, kRepeated, BytesList>>;
using LabelTag = Message<F<1, kOptional, kVarint>, F<2, kOptional, kFixed32>>;
using Instance =
    Message<Sub<9, kRepeated, InstanceColumn>, F<1, kPacked, kFixed64>, F<2, kPacked, kFixed32>,
            F<3, kPacked, kFixed32>, F<4, kOptional, kFixed32>, Sub<5, kOptional, LineId>,
            F<6, kPacked, kFixed32>, Sub<7, kRepeated, LabelTag>, F<8, kPacked, kFixed64>,
            F<100, kOptional, kVarint>>;

template <class List>
using Lists = Message<Sub<1, kRepeated, List>>;

using Feature =
    Message<Sub<1, kOneof, Fixed64List>, Sub<2, kOneof, Fixed64List>, Sub<3, kOneof, FloatList>,
            Sub<4, kOneof, Fixed64List>, Sub<5, kOneof, Int64List>, Sub<6, kOneof, BytesList>,
            Sub<7, kOneof, Lists<Fixed64List>>, Sub<8, kOneof, Lists<FloatList>>,
            Sub<9, kOneof, Lists<Fixed64List>>, Sub<10, kOneof, Lists<Int64List>>,
            Sub<11, kOneof, Lists<BytesList>>, F<12, kOneof, kVarint>, F<13, kOneof, kFixed32>,
            F<14, kOneof, kFixed64>, Sub<15, kOneof>, Sub<16, kOneof, Lists<Fixed64List>>>;
using RawFeature = Lists<Feature>;
using NamedFeature = Message<Sub<1, kOptional, Utf8>, Sub<2, kOptional, Feature>,
                             F<3, kOptional, kVarint>, F<6, kOptional, kVarint>>;
using NamedRawFeature =
    Message<Sub<1, kOptional, Utf8>, Sub<2, kOptional, RawFeature>, F<3, kOptional, kVarint>>;
using Example = Message<Sub<1, kRepeated, NamedFeature>, Sub<2, kRepeated, NamedRawFeature>,
                        Sub<100, kOptional, LineId>, F<101, kPacked, kFixed32>,
                        F<102, kOptional, kFixed32>, F<103, kOptional, kVarint>>;

template <class Entry>
using BatchColumn = Message<Sub<2, kRepeated, Entry>, Sub<1, kOptional, Utf8>,
                            F<3, kOptional, kVarint>, F<4, kOptional, kVarint>>;
using ExampleBatch =
    Message<Sub<1, kRepeated, BatchColumn<Feature>>, Sub<2, kRepeated, BatchColumn<RawFeature>>,
            F<3, kOptional, kVarint>, F<100, kOptional, kVarint>>;

}  // namespace tdk::tables
