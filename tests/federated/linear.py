"""A linear model whose training is done again by hand."""

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit import federated as fed

RATE, SIZES = 0.1, [4, 6, 8, 10, 12]
_random = np.random.default_rng(0)
OWNER = np.repeat(np.arange(len(SIZES)), SIZES)
X = _random.normal(size=(len(OWNER), 2)).astype(np.float32)
Y = (X @ [1, -2] + OWNER).astype(np.float32)
IDS = list("01234")
START = np.array([0.5, 0.25, 0])


def clients():
    def rows(name):
        own = int(name) == OWNER
        return tf.data.Dataset.from_tensor_slices((X[own], Y[own]))

    return fed.ClientData.from_clients_and_tf_fn(IDS, rows)


def model():
    layer = keras.layers.Dense(1, name="top")
    linear = keras.Sequential([keras.Input((2,)), layer])
    linear.set_weights([START[:2, None], START[2:]])
    linear.compile(keras.optimizers.SGD(RATE), "mse")
    return linear


def fedavg(**settings):
    usual = {"fraction": 1, "batch_size": 4, "shuffle": False}
    return fed.FedAvg(model(), clients(), **usual | settings)


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def weights(run):
    return flat(run.model.get_weights())


def rows_of(name):
    """With a column of ones for the bias."""
    own = int(name) == OWNER
    return np.column_stack([X[own], np.ones(own.sum())]), Y[own]


def update(name, start=START, epochs=1, mu=0):
    (x, y), now = rows_of(name), start.copy()
    for at in [*range(0, len(y), 4)] * epochs:
        errors = x[at : at + 4] @ now - y[at : at + 4]
        now -= RATE * (2 * errors @ x[at : at + 4] / len(errors) + mu * (now - start))
    return now - start


def mean_update(start=START, ids=IDS, **settings):
    updates = [update(name, start, **settings) for name in ids]
    return np.average(updates, 0, [SIZES[int(name)] for name in ids])


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5, rtol=2e-5)
