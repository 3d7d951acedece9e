"""The ops that read records. Each is traced once, and then runs on every input."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import seeds
import tensorflow as tf

import tfdata_kit as tk
from tfdata_kit.catalog.inferred_schema import stated_description
from tfdata_kit.catalog.record_columns import stored_outputs
from tfdata_kit.native.conversion import convert_records
from tfdata_kit.native.ops.misfit import MisfitCheck
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.batches.encoded import EncodedColumns

_TYPES = ("instance", "example", "tf_example")
_OPERATIONS: list[tuple[Any, ...]] = [
    ("filter_by_fids", [1], [2, 1 << 54], [3], [1, 2], 5, [1, 2]),
    ("filter_by_value", "chnid", "between", [1, 3]),
    ("filter_by_value", "actions", "all", [1, 2]),
    ("filter_by_value", "user_id", "endswith", ["a"]),
    ("filter_by_feature_value", "price", "gt", 1, "float"),
    ("filter_by_feature_value", "item", "any", [1], "int64"),
    ("filter_by_label", [1, 0.5]),
    ("negative_sample", 0.5, 1),
    ("special_strategy", [2, 1], "2:0.5"),
    ("add_action", "item_id", "not-in", [0], 7),
    ("add_label", "1,2:3:1.0;0::0", -0.5, 0.25),
    ("scatter_label", "1:2,3:0"),
    ("label_upper_bound", [1]),
    ("label_normalization", ["log"], [2]),
    ("use_field_as_label", "req_time"),
    ("multi_label_gen", {0: 0, 1: 1}, "chnid", [1], [2]),
    ("fill_multi_rank_output", False, True),
    ("switch_slot_batch", {"user": (True, 5), "item": (False, 6)}),
]
_FEATURES = (["user", "item"], ["label", "price", "title"], [2, 3, 1], ["float32"] * 2 + ["string"])
_EXTRAS = (["actions", "user_id", "sample_rate"], [2, 1, 1])
_PARSERS: list[Callable[[Any], Any]] = [
    lambda r: tk.parse_instances(r, [1, 2], *_FEATURES, *_EXTRAS),
    lambda r: tk.parse_examples(r, *_FEATURES, *_EXTRAS),
    lambda r: tk.parse_example_batch(r, *_FEATURES, *_EXTRAS),
    lambda r: tk.tf_example_to_example(r, {"item": 1}, ["price"], "label"),
    lambda r: tk.string_to_variant(r, "instance", chnids=[1], datasources=["a"]),
    lambda r: tk.string_to_variant_with_transform(r, "examplebatch", "instance"),
    lambda r: tk.string_to_variant_with_transform(r, "instance", "example", True, True),
]


def _traced(call: Callable[[Any], Any]) -> Any:
    return tf.function(call, autograph=False).get_concrete_function(tf.TensorSpec([1], tf.string))


def _operation(name: str, arguments: list[Any], kind: str, records: Any) -> Any:
    return getattr(tk, name)(records, *arguments, variant_type=kind)


def operations() -> Callable[[bytes], None]:
    """The last byte chooses one. What it makes of a valid record must be valid."""
    traced: list[tuple[tk.PbType, Any]] = []
    for name, *arguments in _OPERATIONS:
        count = len(traced)
        for kind in _TYPES:
            with contextlib.suppress(tk.UsageError):  # Not each is for every type.
                call = _traced(functools.partial(_operation, name, arguments, kind))
                traced.append((tk.PbType[kind.upper()], call))
        assert len(traced) > count, name

    def run(data: bytes) -> None:
        kind, call = traced[data[-1] % len(traced)]
        with contextlib.suppress(tf.errors.InvalidArgumentError, tf.errors.DataLossError):
            result = call(tf.constant([data[:-1]]))
            if result.dtype == tf.string:
                pair = Records.of([data[:-1], result.numpy()[0]])
                assert convert_records(pair, None, kind, kind, 0).consumed != 1

    return run


def parsers() -> Callable[[bytes], None]:
    traced = list(map(_traced, _PARSERS))

    def run(data: bytes) -> None:
        with contextlib.suppress(tf.errors.InvalidArgumentError, tf.errors.DataLossError):
            traced[data[-1] % len(traced)](tf.constant([data[:-1]]))

    return run


def batches() -> Callable[[bytes], None]:
    """Plain and encoded columns of a tf.train.Example: as it comes, and again once checked."""
    kind, encoder = tk.PbType.TF_EXAMPLE, tk.Encoder.load(seeds.FIXTURES / "encoder_v1")
    types = {name: own.describe() for name, own in encoder.definition.schema.items()}
    description = stated_description(types, kind)
    plain = stored_outputs(description, list(description.schema.values()))
    columns = EncodedColumns(encoder, description, False, ["user"])
    check = MisfitCheck(kind, [*plain, *columns.inputs])
    parse_raw = _traced(lambda records: columns.parse(records, kind, plain, False, False))
    parse_checked = _traced(lambda records: columns.parse(records, kind, plain, False, True))

    def run(data: bytes) -> None:
        with contextlib.suppress(tf.errors.InvalidArgumentError, tf.errors.DataLossError):
            parse_raw(tf.constant([data]))
        records = convert_records(Records.of([data]), None, kind, kind, 0).records
        if len(records) and not check.misfit(records):  # Then the parser must take it.
            parse_checked(tf.constant([records[0]]))

    return run
