"""One of several synchronous workers, or the only one. It prints what it has done, as JSON."""

import json
import os
import signal
import sys

import keras
import numpy as np
import tensorflow as tf

import tfdata_kit as tk

ROWS = 203


class Noting(keras.Model):
    """Counts how often each row has been trained on, in a metric, which checkpoints hold."""

    def __init__(self):
        super().__init__()
        self.table = keras.layers.Embedding(7, 2, embeddings_initializer="ones")
        self.top = keras.layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l2")
        self.seen, self.statistics = (
            Seen(),
            keras.layers.BatchNormalization(momentum=0.5, center=False, scale=False),
        )

    def call(self, x, training=False):
        if training:
            self.seen.update_state(x["n"])
        self.statistics(x["x"][:, None], training=training)
        return self.top(self.table(x["n"] % 7) * x["x"][:, None])


class Seen(keras.metrics.Metric):
    def __init__(self):
        super().__init__(name="seen")
        self.times = self.add_variable([ROWS], "zeros")

    def update_state(self, numbers):
        self.times.assign_add(tf.reduce_sum(tf.one_hot(numbers, ROWS), 0))

    def result(self):
        return tf.reduce_sum(self.times.value)


def batches(data, **options):
    return tk.load(data, label="y", shuffle=True, seed=3, **{"batch_size": 10} | options)


def train(dataset, strategy=None, end=None, **options):
    """`end` is a signal's name, and the step after which this process gets it."""
    with (strategy or tf.distribute.get_strategy()).scope():
        model = Noting()
        model.compile(keras.optimizers.Adam(0.01), "mse", metrics=["mae"])
    seen = []

    def on_step(batch, logs):
        if end and int(model.optimizer.iterations.numpy()) == end[1]:
            os.kill(os.getpid(), getattr(signal, end[0]))

    def on_validation(logs):
        seen.append(np.array(model.seen.times).tolist())

    callback = keras.callbacks.LambdaCallback(
        on_train_batch_end=on_step, on_test_begin=on_validation
    )
    history = tk.fit(model, dataset, epochs=2, verbose=0, callbacks=[callback], **options).history
    # The variance within each worker's rows is not that of all rows.
    compared = [*model.trainable_weights, model.statistics.moving_mean]
    weights = np.concatenate([weight.numpy().ravel() for weight in compared]).tolist()
    return {
        "weights": weights,
        "variance": model.statistics.moving_variance.numpy().tolist(),
        "history": history,
        "seen": seen,
        "steps": int(model.optimizer.iterations.numpy()),
    }


if __name__ == "__main__":
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    path, results = sys.argv[1], []
    for job in json.loads(sys.argv[2]):
        dataset = batches(path, **job.pop("load", {}))
        job["end"] = job.pop("ends", {}).get(str(strategy.cluster_resolver.task_id))
        results.append(train(dataset, strategy, validation_data=tk.load(path, label="y"), **job))
    print(json.dumps(results))
