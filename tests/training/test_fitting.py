import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk


def epochs_of(lengths):
    remaining = iter(lengths)
    batch = np.ones((2, 1), np.float32)
    spec = tf.TensorSpec([2, 1])
    return tf.data.Dataset.from_generator(
        lambda: [(batch, batch)] * next(remaining), output_signature=(spec, spec)
    )


@pytest.fixture
def model():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    return model


def test_every_batch_of_every_epoch(model):
    events = []
    callback = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: events.append("begin"),
        on_epoch_end=lambda epoch, _: events.append(
            (epoch, int(model.optimizer.iterations.numpy()))
        ),
        on_train_end=lambda _: events.append("end"),
    )
    history = tk.fit(
        model,
        epochs_of([5, 8, 3, 8]),
        epochs=4,
        validation_data=epochs_of([1, 4, 2, 4]),
        callbacks=[callback],
        verbose=0,
    )
    assert events == ["begin", (0, 5), (1, 13), (2, 16), (3, 24), "end"]
    assert (history.epoch, len(history.history["val_loss"])) == ([0, 1, 2, 3], 4)
    assert model.history is history


def test_early_stopping_spans_the_epochs(model):
    weights = []
    keep = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: weights.append(model.get_weights())
    )
    stop = keras.callbacks.EarlyStopping("loss", mode="max", patience=2, restore_best_weights=True)
    history = tk.fit(model, epochs_of(range(2, 99)), epochs=9, callbacks=[keep, stop], verbose=0)
    assert history.epoch == [0, 1, 2]
    assert model.get_weights() == weights[0] != weights[2]
