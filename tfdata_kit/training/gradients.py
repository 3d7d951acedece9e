"""Changes the gradients of a model's own `train_step`, whatever that is."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras

from tfdata_kit.pipeline.runtime.private_tf import graph_function


@contextlib.contextmanager
def changing_gradients(
    model: keras.Model, optimizers: Sequence[keras.Optimizer], change: Callable[[Any, Any], Any]
) -> Iterator[None]:
    """Meanwhile these optimizers apply `change(gradient, weight)` in place of each gradient."""

    def changing(apply: Callable[..., Any]) -> Callable[..., Any]:
        def changed(gradients: Any, trainable_variables: Any = None) -> Any:
            pairs = zip(gradients, trainable_variables or model.trainable_variables, strict=True)
            return apply([g if g is None else change(g, w) for g, w in pairs], trainable_variables)

        return graph_function(changed)

    for optimizer in optimizers:
        vars(optimizer)["apply"] = changing(optimizer.apply)
    try:
        yield
    finally:
        for optimizer in optimizers:
            del vars(optimizer)["apply"]
