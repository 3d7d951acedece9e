"""Trains, and is killed at the epoch and batch given. A batch of -1 is the epoch's end."""

import json
import os
import signal
import sys

import keras

import tfdata_kit as tk


def train(data, checkpoint_dir=None, on_event=lambda epoch, batch: None):
    keras.utils.set_random_seed(0)
    records = tk.PBDataset(data).negative_gen(
        2, item_features=["item_id"], negative_label=0, start_num=20, seed=1
    )
    options = {"label": "label", "features": ["n", "item_id"], "stack": True, "normalize": True}
    options["weight"] = False
    layers = [keras.layers.Dense(8, "relu"), keras.layers.Dropout(0.5), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile("adam", "mse", metrics=["mae"])
    epochs = []
    events = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: epochs.append(epoch),
        on_train_batch_begin=lambda batch, logs: on_event(epochs[-1], batch),
        on_epoch_end=lambda epoch, _: on_event(epoch, -1),
    )
    history = tk.fit(
        model,
        records.to_batches(20, shuffle=True, seed=2, **options),
        validation_data=records.to_batches(64, **options),
        epochs=4,
        callbacks=[events, keras.callbacks.ReduceLROnPlateau(patience=2, min_delta=9)],
        verbose=0,
        checkpoint_dir=checkpoint_dir,
        save_every=checkpoint_dir and 3,
    )
    return [weights.tolist() for weights in model.get_weights()], history.history


if __name__ == "__main__":
    data, checkpoint_dir, moment = sys.argv[1:]
    train(
        data,
        checkpoint_dir,
        lambda *now: list(now) == json.loads(moment) and os.kill(os.getpid(), signal.SIGKILL),
    )
