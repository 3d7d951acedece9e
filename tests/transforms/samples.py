"""Samples as plain values, and their encoding as each record type."""

from dataclasses import dataclass

import tensorflow as tf

import tfdata_kit as tk
from tests.messages import delimited
from tests.support import listed, tf_example
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.info import RecordInfo

TYPES = ["instance", "example", "tf_example"]
UNKNOWN, UNKNOWN_IN_LINE_ID = delimited(999, b"kept"), b"\x58\x05"
SLOTS = {"user": 1, "item": 2, "channel": 3}
SOURCES = {tk.data_source_key(name): name for name in ("", "pc", "mobile", "cloud")}


@dataclass(frozen=True)
class Sample:
    labels: tuple = (1,)
    actions: tuple = ()
    pre_actions: tuple = ()
    item_id: int = 0
    user: int = 1
    item: int = 1
    channel: int = 1
    weight: float | None = None
    source: str = ""
    source_name: str = ""
    probability: float | None = None
    chnid: int = 0
    special_strategies: tuple = ()


def feature(kind, name):
    return SLOTS[name] if kind == "instance" else name


def encode(kind, s):
    fids = {name: [slot << 54 | getattr(s, name)] for name, slot in SLOTS.items()}
    event = {
        n: getattr(s, n)
        for n in ("actions", "pre_actions", "item_id", "chnid", "special_strategies")
    }
    if kind == "tf_example":
        numbers = fids | {n: [v] if isinstance(v, int) else v for n, v in event.items()}
        features = {n: {"int64_list": {"value": v}} for n, v in numbers.items() if v}
        features["data_source"] = {"bytes_list": {"value": [s.source.encode()]}}
        for name, values in (("label", s.labels), ("instance_weight", s.weight and [s.weight])):
            if values:
                features[name] = {"float_list": {"value": values}}
        return tf_example(features).SerializeToString() + UNKNOWN
    parts = {
        "label": s.labels,
        "line_id": event,
        "instance_weight": s.weight,
        "data_source_key": tk.data_source_key(s.source),
    }
    if kind == "instance":
        message = tk.Instance(fid=sum(fids.values(), []), **parts)
    else:
        named = [{"name": n, "feature": {"fid_v1_list": {"value": v}}} for n, v in fids.items()]
        message = tk.Example(named_feature=named, **parts)
    message.line_id.MergeFromString(UNKNOWN_IN_LINE_ID)
    return message.SerializeToString() + UNKNOWN


def decode(kind, record):
    """Also checks that the unknown fields have survived."""
    assert record.count(UNKNOWN) == 1
    if kind == "tf_example":
        stored = tf.train.Example.FromString(record).features.feature
        values = {n: tuple(getattr(f, f.WhichOneof("kind")).value) for n, f in stored.items()}
        fids = [values[name][0] for name in SLOTS]
        parts = {n: values.get(n, ()) for n in ("actions", "pre_actions", "special_strategies")}
        parts |= {n: values[n][0] for n in ("item_id", "chnid")}
        parts |= {
            "labels": values.get("label", ()),
            "weight": values.get("instance_weight", [None])[0],
        }
        parts |= {
            "source": values["data_source"][0].decode(),
            "probability": values.get("q", [None])[0],
        }
        parts["source_name"] = values.get("data_source_name", [b""])[0].decode()
    else:
        message = (tk.Instance if kind == "instance" else tk.Example).FromString(record)
        event = message.line_id
        assert event.SerializeToString().endswith(UNKNOWN_IN_LINE_ID)
        if kind == "instance":
            fids, q = sorted(message.fid), [c.float_value[0] for c in message.feature]
        else:
            fids = sorted(fid for e in message.named_feature for fid in e.feature.fid_v1_list.value)
            q = [e.feature.float_list.value[0] for e in message.named_feature if e.name == "q"]
        parts = {
            n: tuple(getattr(event, n)) for n in ("actions", "pre_actions", "special_strategies")
        }
        parts |= {
            "item_id": event.item_id,
            "chnid": event.chnid,
            "source_name": event.data_source_name,
        }
        parts |= {"labels": tuple(message.label), "weight": message.instance_weight or None}
        parts |= {"source": SOURCES[message.data_source_key], "probability": q[0] if q else None}
    return Sample(**parts, **{name: fid % 2**54 for name, fid in zip(SLOTS, fids, strict=True)})


def dataset(kind, samples, block=7):
    records = tf.constant([encode(kind, sample) for sample in samples], tf.string)
    blocks = tf.data.Dataset.from_tensor_slices(records).batch(block)
    return tk.RecordDataset(BlockPipeline.of_blocks(blocks, RecordInfo(tk.PbType[kind.upper()])))


def read(kind, records):
    return [decode(kind, record) for batch in listed(records.batch(4096)) for record in batch]
