"""Random messages, and the many legal ways to encode each."""

import struct

import tensorflow as tf
from google.protobuf import unknown_fields

from tfdata_kit.proto import Example, ExampleBatch, Instance, LineId

NAMES = ["a", "b", "größe", "a_feature_with_a_rather_long_name", "e", "f"]
FEATURE_MEMBERS = [field.name for field in Example().named_feature.add().feature.DESCRIPTOR.fields]


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def delimited(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def frame(payload, header=b""):
    return header + struct.pack("<Q", len(payload)) + payload


def random_value(rng, kind):
    if kind.startswith("fid"):
        return rng.choice([1, 2, 3, 600]) << 54 | rng.getrandbits(54)
    if kind.startswith(("float", "double")):
        return rng.randrange(-800, 800) / 8
    if kind.startswith("int64"):
        return rng.randrange(-(2**63), 2**63) >> rng.choice([0, 40, 60])
    return rng.randbytes(rng.choice([0, 3, 3, 200]))


def random_values(rng, kind):
    return [random_value(rng, kind) for _ in range(rng.choice([0, 1, 1, 2, 3, 20]))]


def unknown_field(rng):
    number = rng.choice([300, 999, 70000])
    group = varint(number << 3 | 3) + b"\x08\x01" + varint(number << 3 | 4)
    return rng.choice([varint(number << 3) + b"\x07", delimited(number, b"xyz"), group])


def fill_feature(rng, feature, member):
    if member is None:
        return
    if member.endswith("_value"):
        setattr(feature, member, random_value(rng, member))
        return
    holder = getattr(feature, member)
    holder.SetInParent()
    for step in (
        [holder.list.add() for _ in range(rng.randrange(3))] if member.endswith("s") else [holder]
    ):
        step.value.extend(random_values(rng, member))


def random_line_id(rng):
    line_id = LineId(actions=[rng.randrange(-3, 9) for _ in range(rng.randrange(4))])
    line_id.special_strategies.extend(rng.sample(range(9), rng.randrange(3)))
    optional = {
        "uid": rng.getrandbits(64),
        "req_time": rng.getrandbits(40),
        "chnid": rng.randrange(3),
    }
    optional |= {"sample_rate": 0.25, "cid": "é", "rank": -rng.randrange(5)}
    for name, value in optional.items():
        if rng.random() < 0.6:
            setattr(line_id, name, value)
    line_id.MergeFromString(b"\x58\x05" * rng.randrange(2))
    return line_id


def fill_sample(rng, sample):
    sample.label.extend(random_values(rng, "float")[:3])
    if rng.random() < 0.8:
        sample.line_id.CopyFrom(random_line_id(rng))
    if rng.random() < 0.5:
        sample.instance_weight = rng.choice([0, 0.5, 2, -1])
    if rng.random() < 0.5:
        sample.data_source_key = rng.randrange(1, 1000) * 256
    sample.MergeFromString(unknown_field(rng) * (rng.random() < 0.3))
    return sample


def random_instance(rng, members=None):
    instance = Instance(fid=random_values(rng, "fid"), value=random_values(rng, "float")[:2])
    for name in rng.sample(NAMES, rng.randrange(len(NAMES))):
        column = instance.feature.add(name=name)
        member = members[name] if members else rng.choice(column.DESCRIPTOR.fields[1:]).name
        if member.endswith("_list"):
            for _ in range(rng.randrange(3)):
                getattr(column, member).add(value=random_values(rng, member))
        else:
            getattr(column, member).extend(random_values(rng, member))
    return fill_sample(rng, instance)


def reserved_values(rng):
    return {
        "__LINE_ID__": ("bytes_list", [random_line_id(rng).SerializeToString()]),
        "__LABEL__": ("float_list", random_values(rng, "float")[:2]),
        "instance_weight": ("float_list", [3.0] * rng.randrange(2)),
    }


def fill_reserved(feature, member, values):
    getattr(feature, member).SetInParent()
    getattr(feature, member).value.extend(values)


def random_example(rng, members=None):
    example = Example()
    for name in rng.sample(NAMES, rng.randrange(len(NAMES))):
        member = members[name] if members else rng.choice([*FEATURE_MEMBERS, None])
        fill_feature(rng, example.named_feature.add(name=name, id=rng.randrange(3)).feature, member)
    for name, content in reserved_values(rng).items():
        if rng.random() < 0.3:
            fill_reserved(example.named_feature.add(name=name).feature, *content)
    if rng.random() < 0.3:
        fill_feature(
            rng, example.named_raw_feature.add(name="raw").raw_feature.feature.add(), "bytes_list"
        )
    return fill_sample(rng, example)


def random_batch(rng, members=None):
    batch = ExampleBatch(batch_size=rng.randrange(4), data_source_key=rng.choice([0, 512]))
    for name in rng.sample([*NAMES, *reserved_values(rng)], rng.randrange(9)):
        column = batch.named_feature_list.add(name=name, type=rng.randrange(2), id=rng.randrange(3))
        for _ in range(1 if column.type else batch.batch_size):
            if name in NAMES:
                member = members[name] if members else rng.choice([*FEATURE_MEMBERS, None])
                fill_feature(rng, column.feature.add(), member)
            else:
                fill_reserved(column.feature.add(), *reserved_values(rng)[name])
    if rng.random() < 0.3:
        raw = batch.named_raw_feature_list.add(name="raw", type=1).raw_feature.add()
        fill_feature(rng, raw.feature.add(), "int64_list")
    batch.MergeFromString(unknown_field(rng) * (rng.random() < 0.3))
    return batch


def random_tf_example(rng, members):
    example = tf.train.Example()
    for name in rng.sample(NAMES, rng.randrange(len(NAMES))):
        fill_feature(rng, example.features.feature[name], members[name])
    example.MergeFromString(unknown_field(rng) * (rng.random() < 0.3))
    return example


def _scalar(field, value):
    """Its wire type and bytes."""
    formats = {
        field.TYPE_FLOAT: (5, "<f"),
        field.TYPE_DOUBLE: (1, "<d"),
        field.TYPE_FIXED64: (1, "<Q"),
    }
    if field.type in formats:
        return formats[field.type][0], struct.pack(formats[field.type][1], value)
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return 2, varint(len(data)) + data
    return 0, varint(value)


def _pieces(rng, message):
    """For each field, a list of encoded pieces that must stay in order."""
    for field, value in message.ListFields():
        number = field.number

        def unpacked(item, field=field):
            wire_type, data = _scalar(field, item)
            return varint(field.number << 3 | wire_type) + data

        pieces = []
        if field.containing_oneof and rng.random() < 0.3:  # An earlier member, which loses.
            pieces.append(delimited(3 if number != 3 else 1, b""))
        if hasattr(value, "items"):
            for key, item in value.items():
                stale = delimited(
                    number, delimited(1, key.encode()) + delimited(2, b"\x1a\x02\x08\x01")
                )
                parts = rng.sample(
                    [delimited(1, key.encode()), delimited(2, scramble(rng, item))], 2
                )
                pieces += [stale] * (rng.random() < 0.2) + [delimited(number, b"".join(parts))]
        elif hasattr(value, "ListFields"):  # Split in two, to be merged.
            inner = _shuffled_pieces(rng, value)
            cut = rng.randrange(len(inner) + 1)
            parts = [inner[:cut], inner[cut:]] if rng.random() < 0.3 else [inner]
            pieces += [delimited(number, b"".join(part)) for part in parts]
        elif field.message_type:
            pieces += [delimited(number, scramble(rng, item)) for item in value]
        elif isinstance(value, int | float | str | bytes):
            pieces += [unpacked(type(value)())] * (rng.random() < 0.2) + [unpacked(value)]
        else:
            items = list(value)
            while items:
                count = rng.choice([1, 2, len(items)])
                run, items = items[:count], items[count:]
                if field.type == field.TYPE_BYTES or rng.random() < 0.3:
                    pieces += map(unpacked, run)
                else:
                    pieces.append(
                        delimited(number, b"".join(_scalar(field, item)[1] for item in run))
                    )
        yield pieces
    if len(unknown_fields.UnknownFieldSet(message)):
        rest = type(message).FromString(message.SerializeToString())
        for field, _ in rest.ListFields():
            rest.ClearField(field.name)
        yield [rest.SerializeToString()]


def _shuffled_pieces(rng, message):
    fields = list(_pieces(rng, message))
    turns = [pieces for pieces in fields for _ in pieces]
    rng.shuffle(turns)
    return [pieces.pop(0) for pieces in turns]


def scramble(rng, message):
    """Some unusual encoding of `message`: shuffled, split, unpacked, with overwritten values."""
    return b"".join(_shuffled_pieces(rng, message))


def encode(rng, message):
    data = scramble(rng, message) if rng.random() < 0.6 else message.SerializeToString()
    assert type(message).FromString(data) == message
    return data
