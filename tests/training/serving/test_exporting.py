import json
import math
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.features.samples import OPTIONS, STEPS, as_rows, clicks, model_for
from tests.support import run_python, shard_paths, stock_records, tf_example

ROWS = as_rows(clicks(40))


@pytest.fixture
def path(convert):
    return convert(clicks(40), **OPTIONS).output


def request(signature):
    def cell(text, spec):
        if spec.shape.rank == 2:
            items = text.split("|") if text else []
            return [
                cell(item, tf.TensorSpec([None], spec.dtype))
                for item in items + [None] * (4 - len(items))
            ]
        if spec.dtype == tf.string:
            return text or ""
        return math.nan if text is None else float(text) if spec.dtype.is_floating else int(text)

    specs = signature.structured_input_signature[1]
    return {n: tf.constant([cell(row[n], s) for row in ROWS], s.dtype) for n, s in specs.items()}


def assert_serves(directory, path, table):
    signatures = tf.saved_model.load(str(directory)).signatures
    raw = signatures["serving_default"]
    examples = tf.constant(stock_records(shard_paths(path)))
    for results in (raw(**request(raw)), signatures["examples"](examples=examples)):
        assert sorted(results) == sorted(table.column_names)
        expected = np.array(table["prediction"].to_pylist()).reshape(40, -1)
        assert np.ptp(expected[:, 0]) > 1e-3
        np.testing.assert_allclose(results["prediction"], expected, atol=1e-6)
    return raw, results


@pytest.mark.parametrize("stack", [False, True])
def test_it_agrees_with_predict(stack, path, tmp_path):
    encoder = tk.Encoder.fit(path, STEPS, label="click")
    model, directory = model_for(encoder, stack=stack), tmp_path / "serving" / "1"
    inputs = {"item": "string", "seen": tf.string} if stack else None
    tk.export(model, encoder, directory, inputs=inputs)
    table = tk.predict(model, tk.load(path, encode=encoder, stack=stack))
    raw, _ = assert_serves(directory, path, table)
    types = {name: spec.dtype.name for name, spec in raw.structured_input_signature[1].items()}
    ids = "string" if stack else "float64"
    assert types == {
        "price": "float32",
        "user": "string",
        "site": "string",
        "item": ids,
        "seen": ids,
    }
    assert tk.Encoder.load(directory).checksum == encoder.checksum
    assert os.listdir(directory.parent) == ["1"]


def test_a_subclassed_model_with_a_text_label_replaces_an_export(path, tmp_path):
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.dropout, self.head = keras.layers.Dropout(0.5), keras.layers.Dense(40)

        def call(self, x):
            return self.head(self.dropout(x["dense"]))

    encoder = tk.Encoder.fit(path, ["price", "item"], label="user")
    model = Model()
    model.head.units = len(encoder.classes)
    batches = tk.load(path, encode=encoder, stack=True)
    with pytest.raises(tk.UsageError, match="no weights yet"):
        tk.export(model, encoder, tmp_path / "model")
    table = tk.predict(model, batches)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "saved_model.pb").touch()
    (tmp_path / "model" / "old").touch()
    tk.export(model, encoder, tmp_path / "model")
    _, results = assert_serves(tmp_path / "model", path, table)
    best = [encoder.classes[np.argmax(scores)] for scores in table["prediction"].to_pylist()]
    assert (
        table["class"].to_pylist() == best == [name.decode() for name in results["class"].numpy()]
    )
    assert not (tmp_path / "model" / "old").exists()


def test_what_load_fills_scales_and_stacks(path, tmp_path):
    options = {"missing": "mean", "normalize": True, "clip": 2, "stack": True, "label": "click"}
    batches = tk.load(path, features=["row", "price", "item", "seen"], **options)
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(1)])
    tk.export(model, batches.prefetch(1), tmp_path / "model")
    raw, _ = assert_serves(tmp_path / "model", path, tk.predict(model, batches))
    with pytest.raises(tf.errors.InvalidArgumentError, match="takes up to 3 values"):
        raw(**request(raw) | {"seen": tf.ones([40, 4], tf.float64)})
    with pytest.raises(tk.UsageError, match="cannot follow a map"):
        tk.export(model, batches.map(lambda x, y: (x * 2, y)), tmp_path / "model")


def test_text_and_integers_that_load_hands_on(path, tmp_path):
    batches = tk.load(path, features=["site", "item"], missing={"site": "b", "item": 21})
    inputs = {"site": keras.Input((), dtype="string", name="site")}
    inputs["item"] = keras.Input((), dtype="int64", name="item")
    site = keras.layers.StringLookup(vocabulary=["a", "b"])(inputs["site"])
    model = keras.Model(inputs, keras.layers.Embedding(30, 1)(site + inputs["item"]))
    tk.export(model, batches, tmp_path / "model")
    assert_serves(tmp_path / "model", path, tk.predict(model, batches))


@pytest.mark.filterwarnings("ignore:When providing `inputs` as a dict")
def test_names_that_are_no_identifiers(tmp_path):
    frame = {
        name: [i, 2 * i + 1] for i, name in enumerate(["a b", "a_b", "A/B", "年", "class", "1"])
    }
    encoder = tk.Encoder.fit(frame)
    model = model_for(encoder)
    with pytest.warns(tk.DataWarning, match="a_b_ for 'a b'"):
        tk.export(model, encoder, tmp_path / "model")
    signatures = tf.saved_model.load(str(tmp_path / "model")).signatures
    names = ["a_b_", "a_b", "A_B__", "u5e74", "arg_class", "arg_1"]
    tensors = {n: tf.constant(v, tf.int64) for n, v in zip(names, frame.values(), strict=True)}
    expected = model(encoder(frame)).numpy()
    assert signatures["serving_default"](**tensors)["prediction"].numpy() == pytest.approx(expected)
    example = tf_example({name: {"int64_list": {"value": v[:1]}} for name, v in frame.items()})
    first = signatures["examples"](examples=tf.constant([example.SerializeToString()]))
    assert first["prediction"].numpy() == pytest.approx(expected[:1])


def test_marks_for_missing_values_hold_for_raw_rows(convert, tmp_path):
    path = convert("days,job\n999,a\n2,unknown\n4,b\n", na=["999", "unknown"]).output
    encoder, raw = tk.Encoder.fit(path), {"days": [999.0, 2.0], "job": ["a", "unknown"]}
    assert {n: x.tolist() for n, x in encoder(raw).items()} == {
        "days": [0, pytest.approx(-(1.5**0.5))],
        "job": [2, 0],
    }
    plain = tk.load(path, features=["days"], missing="mean", stack=True)
    for model, batches in (
        (model_for(encoder), tk.load(path, encode=encoder)),
        (keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]), plain),
    ):
        tk.export(model, batches, tmp_path / "model")
        serve = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"]
        specs = serve.structured_input_signature[1]
        served = serve(**{n: tf.constant(raw[n], spec.dtype) for n, spec in specs.items()})
        expected = tk.predict(model, batches)["prediction"].to_pylist()[:2]
        assert served["prediction"].numpy().ravel() == pytest.approx(expected)


def test_a_sequential_model_of_numbers_and_another_encoder(path, tmp_path):
    encoder = tk.Encoder.fit(path, ["price"], label="click")
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    batches = tk.load(path, encode=encoder, stack=True)
    tk.export(model, encoder, tmp_path / "model")
    assert_serves(tmp_path / "model", path, tk.predict(model, batches))
    keras.backend.clear_session()  # So that the next Dense layer would be named "dense".
    inputs = encoder.keras_inputs(stack=True)
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.ops.hstack(list(inputs.values()))))
    model.compile("sgd", "mse")
    tk.fit(model, batches, verbose=0)
    other = tk.Encoder.fit({"price": [1.0, 2.0]})
    with pytest.warns(tk.DataWarning, match="trained with another encoder"):
        tk.predict(model, tk.load(path, encode=other, stack=True))


def test_mistakes_leave_the_directory_alone(path, tmp_path):
    encoder = tk.Encoder.fit(path, ["price"])
    model = model_for(encoder)
    for arguments, options, message in [
        ((model, encoder, path), {}, "holds something else than a SavedModel"),
        ((encoder, model, tmp_path / "m"), {}, "takes a Keras model first"),
        ((model, None, tmp_path / "m"), {}, "takes an Encoder"),
        ((model, tk.Encoder.fit(path, ["site"]), tmp_path / "m"), {}, "model takes 'price'"),
        ((model, encoder, tmp_path / "m"), {"inputs": {"prize": "string"}}, "Did you mean 'price'"),
    ]:
        with pytest.raises(tk.UsageError, match=message):
            tk.export(*arguments, **options)
    assert not (tmp_path / "m").exists() and shard_paths(path)


@pytest.mark.slow
def test_it_loads_without_this_package(path, tmp_path):
    encoder = tk.Encoder.fit(path, STEPS, label="click")
    tk.export(model := model_for(encoder), encoder, tmp_path / "model")
    code = """
import sys
sys.modules["tfdata_kit"] = None
import tensorflow as tf
records = next(iter(tf.data.TFRecordDataset(sys.argv[2:], "GZIP").batch(99)))
results = tf.saved_model.load(sys.argv[1]).signatures["examples"](examples=records)
print(results["prediction"].numpy().ravel().tolist())
"""
    result = run_python("-c", code, tmp_path / "model", *shard_paths(path))
    expected = tk.predict(model, tk.load(path, encode=encoder))["prediction"].to_pylist()
    assert json.loads(result.stdout) == pytest.approx(expected, abs=1e-6), result.stderr.decode()
