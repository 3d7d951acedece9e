"""Embeds PNG files in a dataset, and decodes them while training. It draws its own pictures."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfdata_kit as tk

SIDE = 16


def draw_bars(folder: Path, count: int) -> dict[str, list]:
    """A bar on noise, of several sizes. The label says whether it stands upright."""
    random = np.random.default_rng(0)
    table: dict[str, list] = {"image": [], "upright": []}
    for number in range(count):
        side = random.integers(SIDE, 2 * SIDE)
        pixels = random.integers(0, 80, (side, side, 1), np.uint8)
        pixels[random.integers(side - 3) :][:3] = 255
        pixels = pixels.swapaxes(0, 1) if number % 2 else pixels
        (folder / f"{number}.png").write_bytes(tf.io.encode_png(pixels).numpy())
        table["image"].append(f"{number}.png")
        table["upright"].append(number % 2)
    return table


def decoded(x: dict[str, tf.Tensor], y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For audio, `tf.audio.decode_wav` takes the same place."""

    def one(file: tf.Tensor) -> tf.Tensor:
        return tf.image.resize(tf.io.decode_png(file, channels=1), [SIDE, SIDE]) / 255

    return tf.map_fn(one, x["image"], fn_output_signature=tf.float32), y


def main() -> None:
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as work:
        folder, dataset = Path(work), Path(work) / "bars"
        shares = {"train": 0.8, "test": 0.2}
        table = draw_bars(folder, 600)
        tk.write(table, dataset, embed={"image": folder}, split=shares, stratify="upright")
        print(tk.head(dataset, 3))
        train, test = (
            tk.load(dataset, split=name, label="upright", batch_size=32).map(
                decoded, tf.data.AUTOTUNE
            )
            for name in shares
        )
        layers = [keras.layers.Conv2D(16, 3, activation="relu"), keras.layers.GlobalMaxPool2D()]
        model = keras.Sequential(
            [keras.Input((SIDE, SIDE, 1)), *layers, keras.layers.Dense(1, "sigmoid")]
        )
        model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])
        tk.fit(model, train, epochs=5, verbose=2)
        print(f"Test accuracy: {model.evaluate(test, verbose=0)[1]:.3f}")


if __name__ == "__main__":
    main()
