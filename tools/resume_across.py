"""Hands one run back and forth between this Python's TensorFlow and that of another.

tools/resume_across.py OTHER_PYTHON
"""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tfdata_kit as tk

ROWS = 150_000


def train(data: str, directory: str | None, last_step: int) -> dict[str, Any]:
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    records = tk.PBDataset(data).downsample({0: 0.5}, seed=1)
    layout: dict[str, Any] = {"label": "label", "features": ["n"], "stack": True, "weight": False}
    batches = records.to_batches(2000, shuffle=True, seed=2, shuffle_blocks=2, **layout)
    seen: list[int] = []

    class Noting(keras.Sequential):
        def train_step(self, batch: Any) -> Any:
            seen.append(batch[0].numpy().astype(np.int64).sum().item())
            if int(self.optimizer.iterations.numpy()) + 1 == last_step:
                signal.raise_signal(signal.SIGTERM)
            return super().train_step((batch[0] / ROWS, batch[1]))

    model = Noting([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile("adam", "mse", run_eagerly=True)
    # An eager model is built by a step, which the restore undoes.
    forget = keras.callbacks.LambdaCallback(on_train_begin=lambda _: seen.clear())
    try:
        tk.fit(model, batches, epochs=2, checkpoint_dir=directory, callbacks=[forget], verbose=0)
    except SystemExit:
        assert last_step
    weights = [weight.item() for weight in model.get_weights()]
    return {"version": tf.__version__, "seen": seen, "weights": weights}


def leg(python: str, *arguments: Any) -> dict[str, Any]:
    run = subprocess.run([python, __file__, "--leg", json.dumps(arguments)], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    return json.loads(run.stdout)


def main(other: str, work: Path) -> None:
    numbers = np.arange(ROWS)
    table = {"n": numbers, "label": numbers % 2, "filling": ["x" * 30] * ROWS}
    data = tk.write(table, work / "data").output
    turns = [(sys.executable, 20), (other, 70), (sys.executable, 0)]
    legs = [leg(python, data, str(work / "run"), last_step) for python, last_step in turns]
    unbroken = leg(other, data, None, 0)
    assert legs[0]["version"] != legs[1]["version"], "Both have the same TensorFlow."
    assert [len(own["seen"]) for own in legs[:2]] == [20, 50]
    assert [batch for own in legs for batch in own["seen"]] == unbroken["seen"]
    np.testing.assert_allclose(legs[-1]["weights"], unbroken["weights"], atol=1e-5)
    print("Resumed exactly on TensorFlow", ", then ".join(own["version"] for own in legs))


if __name__ == "__main__":
    if sys.argv[1] == "--leg":
        print(json.dumps(train(*json.loads(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as directory:
            main(sys.argv[1], Path(directory))
