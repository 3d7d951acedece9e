"""A small click log, and a model for any encoder."""

import csv
import random

import numpy as np

from tfdata_kit import features as ft

STEPS = {
    "price": ft.Numeric(log=True),
    "user": ft.Hash(50),
    "item": ft.Lookup(shared="items"),
    "seen": ft.Lookup(shared="items"),
    "site": ft.Lookup(min_count=2),
}
OPTIONS = {"lists": {"seen": "|"}}


def clicks(rows=300, seed=0):
    draw, lines = random.Random(seed), ["row,price,user,item,seen,site,click"]
    for row in range(rows):
        price = "" if row % 7 == 3 else round(draw.lognormvariate(2, 1), 2)
        item = "" if row % 11 == 5 else draw.randrange(20)
        seen = "|".join(str(draw.randrange(25)) for _ in range(row % 4))
        site = draw.choice(["a", "a", "b", "née", ""]) if row else "once"
        lines.append(
            f"{row},{price},u{draw.randrange(40)},{item},{seen},{site},{int(row % 4 == 0)}"
        )
    return "\n".join(lines) + "\n"


def model_for(encoder, outputs=1, stack=False):
    import keras

    keras.utils.set_random_seed(0)
    inputs, parts = encoder.keras_inputs(stack=stack), []
    for x in inputs.values():
        if x.dtype == "int32":
            x = keras.layers.Embedding(max(encoder.sizes.values()), 2)(x)
        parts.append(keras.layers.Reshape((-1,))(x) if x.shape[1:] else x[:, None])
    activation = "sigmoid" if outputs == 1 else "softmax"
    model = keras.Model(inputs, keras.layers.Dense(outputs, activation)(keras.ops.hstack(parts)))
    model.compile(
        "adam", "binary_crossentropy" if outputs == 1 else "sparse_categorical_crossentropy"
    )
    return model


def joined(batches):
    """All of a dataset, as one batch of arrays."""
    import tensorflow as tf

    return tf.nest.map_structure(lambda *parts: np.concatenate(parts), *batches)


def assert_agree(found, expected):
    """Ids are equal, and floats within float32's rounding."""
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        own = np.asarray(found[name])
        assert (own.dtype, own.shape) == (wanted.dtype, wanted.shape), name
        tolerance = 2e-7 if wanted.dtype == np.float32 else 0
        np.testing.assert_allclose(own, wanted, tolerance, tolerance, err_msg=name)


def as_rows(text):
    """What `clicks` wrote, as a list of dicts."""
    return [{n: cell or None for n, cell in row.items()} for row in csv.DictReader(text.split())]
