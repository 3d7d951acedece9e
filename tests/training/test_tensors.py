import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import shard_paths, stock_records
from tfdata_kit.catalog.schema import TENSOR_TYPES

IMAGES = np.arange(30, dtype=np.uint8).reshape(5, 2, 3)


def test_tensors_come_back_in_their_shape_and_type(written):
    bits = np.random.default_rng(0).integers(0, 2**64, (7, 2, 3), np.uint64)
    data = {name: (bits % 2048 if "float" in name else bits).astype(name) for name in TENSOR_TYPES}
    batches = tk.load(written(data), batch_size=4)
    for name, array in data.items():
        assert batches.element_spec[name] == tf.TensorSpec([None, 2, 3], name)
        np.testing.assert_array_equal(np.concatenate([batch[name] for batch in batches]), array)


def test_a_missing_tensor_is_filled(written):
    path = written([{"n": 1, "a": IMAGES[1]}, {"n": 2}])
    for missing, fill in ((None, 0), ({"a": 255}, 255)):
        [batch] = tk.load(path, missing=missing)
        np.testing.assert_array_equal(batch["a"], [IMAGES[1], np.full((2, 3), fill)])
    with pytest.raises(tk.UsageError, match="cannot be filled with nan"):
        tk.load(path, missing="nan")


def test_a_tensor_of_another_shape_is_named(written):
    with pytest.raises(tk.DataError, match="[Rr]ow 2, column 'a'"):
        written([{"a": IMAGES[0]}, {"a": IMAGES[0].T}])


def test_normalized_and_stacked(written):
    [x] = tk.load(written({"a": IMAGES, "n": range(5)}), normalize="a", stack=True)
    np.testing.assert_allclose(x[:, :6], (IMAGES.reshape(5, 6) - 14.5) / IMAGES.std(), atol=1e-6)


def test_a_model_of_tensors_predicts_and_is_exported(written, tmp_path):
    path = written({"a": IMAGES, "y": range(5)})
    image = keras.Input((2, 3), name="a")
    model = keras.Model({"a": image}, keras.layers.Dense(1)(keras.layers.Flatten()(image)))
    batches = tk.load(path, label="y", normalize=True, features="a", keep="a")
    table = tk.predict(model, batches)
    assert table["a"].to_pylist() == IMAGES.tolist()
    tk.export(model, batches, tmp_path / "model")
    served = tf.saved_model.load(str(tmp_path / "model"))
    records = tf.constant(stock_records(shard_paths(path)))
    for name, inputs in (("serving_default", {"a": IMAGES}), ("examples", {"examples": records})):
        result = served.signatures[name](**{n: tf.constant(own) for n, own in inputs.items()})
        np.testing.assert_allclose(result["prediction"][:, 0], table["prediction"], atol=1e-5)
