"""The models of McMahan et al., 2017, and softmax regression. They give logits."""

import keras
from keras import layers

from tfdata_kit.errors import UsageError, unknown_name
from tfdata_kit.features.encoder import Encoder

_EMBEDDING_WIDTH = 8


def build_model(name: str, shape: tuple[int, ...], classes: int) -> keras.Model:
    """`name` is "softmax", "mlp" (the paper's 2NN) or "cnn"."""
    if name == "softmax":
        body = [layers.Flatten(), layers.Dense(classes, kernel_initializer="zeros")]
    elif name == "mlp":
        body = [
            layers.Flatten(),
            *(layers.Dense(200, "relu") for _ in range(2)),
            layers.Dense(classes),
        ]
    elif name != "cnn":
        raise unknown_name("model", name, ("softmax", "mlp", "cnn"))
    elif len(shape) != 3:
        raise UsageError("The CNN needs images. For a table, choose softmax or mlp.")
    else:
        body = []
        for channels in (32, 64):
            body += [
                layers.Conv2D(channels, 5, padding="same", activation="relu"),
                layers.MaxPool2D(),
            ]
        body += [layers.Flatten(), layers.Dense(512, "relu"), layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *body])


def build_encoded_model(name: str, encoder: Encoder, classes: int) -> keras.Model:
    """The same, on an embedding of each column that is ids, beside the numbers."""
    inputs, parts = encoder.keras_inputs(), []
    for column, x in inputs.items():
        size = encoder.sizes.get(column)
        parts.append(layers.Flatten()(layers.Embedding(size, _EMBEDDING_WIDTH)(x) if size else x))
    joined = layers.concatenate(parts) if parts[1:] else parts[0]
    return keras.Model(inputs, build_model(name, tuple(joined.shape[1:]), classes)(joined))
