"""The parser, the exported ops and NumPy give the same, and that is what Keras's layers give."""

import math
import random
import warnings

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.features.samples import assert_agree, joined
from tests.support import quick_first, tf_example
from tfdata_kit import features as ft
from tfdata_kit.native.ids import fingerprints
from tfdata_kit.native.text import Text
from tfdata_kit.training.serving.encoder_graph import EncoderGraph
from tfdata_kit.training.serving.raw import RawColumn

INF = math.inf
TEXTS = [
    "a",
    "A",
    " a",
    "é",
    "e\u0301",
    "年齢",
    "🙂",
    "[UNK]",
    "0",
    "3",
    "3.0",
    "\0",
    "a\0",
    "x" * 8,
]
TEXTS += ["x" * 9, "xy" * 40, "a_X_b", "nan", "-1"]
WHOLE_TEXTS = ["3", "3.0", "3.", "-3.00", "-0", "007", "30", "100.0", "9" * 25]
INTEGERS = [0, 1, -1, 3, 30, 1023, 1024, 2**24 + 1, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.7, -0.7, 3.0, 1e-40, -1e-40, 1e-30, 3e38, -3e38, INF, -INF, math.nan]
DOUBLES = [*FLOATS, 0.1, 1e-320, -1e-320, 1e100, -1e100, 2.0**63, -(2.0**63)]
POOLS = {
    "text": ("string", TEXTS),
    "digits": ("string", WHOLE_TEXTS),
    "int": ("int64", INTEGERS),
    "float": ("float32", FLOATS),
    "double": ("float64", DOUBLES),
    "whole": ("float64", [0.0, -0.0, 3.0, -7.0, 2.0**53, -(2.0**63), math.nan]),
    "texts": ("string[]", TEXTS),
    "ints": ("int64[]", INTEGERS),
    "floats": ("float32[]", FLOATS),
    "vector": ("float32[3]", FLOATS),
    "pair": ("string[2]", TEXTS),
}
SCHEMA = {name: spec for name, (spec, _) in POOLS.items()}
NEW = {"digits": ["3.5", "x", ".0", "-.0", "3.0\n"], "whole": [0.5, INF, 1e19, 1e-320]}
NEW |= {"double": [1.7e308, -1.7e308]}


def draw_rows(draw, count, is_training):
    def cell(name, spec, pool):
        pool = pool[::2] + pool[1:6:2] if is_training else pool + NEW.get(name, [])
        length = {"]": draw.randrange(4 if is_training else 7), "3": 3, "2": 2}.get(
            spec[-2:].strip("[")[0]
        )
        if draw.random() < 0.15:
            return None
        return draw.choices(pool, k=length) if "[" in spec else draw.choice(pool)

    return [{n: cell(n, *own) for n, own in POOLS.items()} for _ in range(count)]


def draw_steps(draw):
    def numeric(**more):
        normalize = draw.random() < 0.7
        return ft.Numeric(
            log=draw.random() < 0.5,
            missing=draw.choice([None, "mean", "nan", -2.5]),
            normalize=normalize,
            clip=draw.choice([None, 1.5]) if normalize else None,
            **more,
        )

    steps = {}
    for name in ("int", "float", "double", "floats", "vector", "ints"):
        steps[f"scaled_{name}"] = numeric(column=name)
        borders = draw.choice([2, 7, [-0.7, 0, 0.7, 1e38]])
        steps[f"bucket_{name}"] = ft.Buckets(borders, column=name)
    for name in ("text", "digits", "int", "whole", "texts", "ints", "pair"):
        limits = {"min_count": draw.choice([1, 6]), "max_size": draw.choice([None, 2, 5])}
        steps[name] = ft.Lookup(**limits)
        steps[f"hash_{name}"] = ft.Hash(draw.choice([2, 97, 2**31 - 1]), column=name)
    steps["short"] = ft.Lookup(column="texts", length=2, shared="mixed")
    steps["mixed"] = ft.Lookup(column="int", shared="mixed")
    steps["cross"] = ft.Cross(["text", "int", "bucket_float", "whole"], 1000)
    return steps


def serialized(row):
    def feature(spec, values):
        values = values if isinstance(values, list) else [values]
        if spec.startswith(("string", "float64")):
            return {"bytes_list": {"value": [str(value).encode() for value in values]}}
        return {"int64_list" if "int" in spec else "float_list": {"value": values}}

    features = {n: feature(SCHEMA[n], values) for n, values in row.items() if values is not None}
    return tf_example(features).SerializeToString()


def as_frame(rows):
    def arrow_type(spec):
        item = pa.type_for_alias(spec.partition("[")[0])
        return pa.list_(item) if "[" in spec else item

    return pa.Table.from_pylist(rows, pa.schema({n: arrow_type(s) for n, s in SCHEMA.items()}))


def as_tensor(rows, name, dtype):
    blank = "" if dtype == "string" else math.nan
    cells = [row[name] for row in rows]
    if "[" in SCHEMA[name]:
        width = max(len(cell or []) for cell in cells)
        cells = [(cell or []) + [None] * (width - len(cell or [])) for cell in cells]
    plain = str if dtype == "string" else float
    filled = tf.nest.map_structure(lambda value: blank if value is None else plain(value), cells)
    return tf.constant(filled, dtype)


@pytest.mark.parametrize("seed", quick_first(range(6), 2))
@pytest.mark.filterwarnings("ignore::tfdata_kit.DataWarning")
def test_three_executions_agree(seed, record_file):
    draw, stack = random.Random(seed), bool(seed % 2)
    training, rows = draw_rows(draw, 60, True), draw_rows(draw, 150, False)
    paths = [record_file(map(serialized, own), f"{len(own)}.tfrecord") for own in (training, rows)]
    encoder = tk.Encoder.fit(paths[0], draw_steps(draw), schema=SCHEMA)
    expected = encoder(as_frame(rows), stack=stack)

    batches = tk.PBDataset(paths[1]).to_batches(64, schema=SCHEMA, encode=encoder, stack=stack)
    assert_agree(joined(batches), expected)
    graph = EncoderGraph(encoder, stack)
    examples = tf.constant(list(map(serialized, rows)))
    assert_agree(graph.x(RawColumn.of_examples(graph.schema, examples)), expected)
    columns = {
        name: RawColumn.of_tensor(feature, as_tensor(rows, name, graph.types[name]))
        for name, feature in graph.schema.items()
    }
    assert_agree(graph.x(columns), expected)


def test_fingerprints_of_every_length_are_tensorflows():
    draw = random.Random(0)
    keys = [draw.randbytes(size) for size in [*range(300), 1000, 4097] for _ in range(2)]
    own = fingerprints(Text.from_arrow(pa.array(keys))) % np.uint64(2**63 - 1)
    assert own.tolist() == tf.strings.to_hash_bucket_fast(keys, 2**63 - 1).numpy().tolist()


def test_ids_and_numbers_are_those_of_keras():
    draw = random.Random(1)
    rows = {
        "text": draw.choices([t for t in TEXTS if "\0" not in t] + [""], k=400),
        "int": draw.choices(INTEGERS[:-1], k=400),
        "x": [draw.gauss(0, 50) for _ in range(400)],
    }
    steps = {
        "text": ft.Lookup(min_count=3),
        "int": ft.Lookup(max_size=6),
        "x": ft.Numeric(),
        "text_hash": ft.Hash(1000, column="text"),
        "int_hash": ft.Hash(1000, column="int"),
        "bucket": ft.Buckets([-10, 0, 25.5], column="x"),
        "cross": ft.Cross(["text", "int"], 1000),
    }
    encoder = tk.Encoder.fit({name: values[:60] for name, values in rows.items()}, steps)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tk.DataWarning)
        found = encoder(rows)
    text, digits, layers = tf.constant(rows["text"]), tf.as_string(rows["int"]), keras.layers
    x, normalization = np.array(rows["x"])[:, None], layers.Normalization()
    normalization.adapt(x[:60])
    expected = {
        "text": layers.StringLookup(vocabulary=encoder.vocabulary("text"), mask_token="")(text),
        "int": layers.StringLookup(vocabulary=encoder.vocabulary("int"), mask_token="")(digits),
        "text_hash": layers.Hashing(1000, mask_value="")(text),
        "int_hash": layers.Hashing(1000, mask_value="")(digits),
        "bucket": 1 + layers.Discretization([-10, 0, 25.5])(x[:, 0]),
    }
    assert {0, 1, 2} <= set(found["text"])
    for name, ids in expected.items():
        assert found[name].tolist() == ids.numpy().tolist(), name
    np.testing.assert_allclose(found["x"], normalization(x)[:, 0], atol=1e-5)
    joined_keys = tf.sparse.to_dense(tf.sparse.cross([text[:, None], digits[:, None]]))[:, 0]
    hashed = layers.Hashing(1000, mask_value="")(tf.where(text == "", "", joined_keys))
    assert found["cross"].tolist() == hashed.numpy().tolist()
