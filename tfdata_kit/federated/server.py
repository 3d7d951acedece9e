"""The server's side of a round: the shared weights, the clients' updates, and its own step."""

from collections.abc import Collection
from typing import Any

import keras
import numpy as np

from tfdata_kit.errors import UsageError
from tfdata_kit.federated.aggregators import Arrays
from tfdata_kit.federated.variables import Variables


class Server:
    """The model's own variables serve as each client's copy in turn.

    Trainable weights move by `optimizer`, to which the round's update is a negative gradient. The
    others, such as batch normalisation's statistics, always move by the update itself.

    Args:
        on_client: Variables that are none of the server's business.
        only_trainable: Whether the others stay as they are.

    Attributes:
        trainable: Those of the shared weights.
        shared: During a round, the values that updates are relative to.
    """

    def __init__(
        self,
        model: keras.Model,
        optimizer: keras.Optimizer | None,
        on_client: Collection[Any],
        only_trainable: bool,
    ) -> None:
        self._model, self._optimizer = model, optimizer
        self.trainable = shared_among(model.trainable_weights, on_client)
        weights = [*self.trainable, *shared_among(model.non_trainable_weights, on_client)]
        if not weights:
            raise UsageError("The model has no weights that the clients share.")
        self._count, self._sent = len(weights), len(self.trainable if only_trainable else weights)
        self._optimized = len(self.trainable) if optimizer else 0
        self._state = Variables([*weights, *model.metrics_variables])
        self._weights, self._metrics = Variables(weights), Variables(model.metrics_variables)
        self._added_to = Variables(weights[self._optimized : self._sent])
        if optimizer and not optimizer.built:
            optimizer.build(self.trainable)

    def begin(self) -> None:
        self._model.reset_metrics()
        self._accepted = self._state.read()
        self.shared = [_widened(weight) for weight in self._accepted[: self._sent]]
        self.reset_model = self._weights.writer(self._accepted[: self._count])

    def take_update(self) -> Arrays:
        """Of the client that has just trained. The model is reset for the next."""
        self._latest = self._state.read()
        self.reset_model()
        with np.errstate(all="ignore"):
            pairs = zip(self._latest, self.shared, strict=False)
            return [np.asarray(_widened(weight) - shared) for weight, shared in pairs]

    def settle_metrics(self, is_accepted: bool) -> None:
        """The round's metrics are of the clients whose updates count."""
        if is_accepted:
            self._accepted[self._count :] = self._latest[self._count :]
        else:
            self._metrics.write(self._accepted[self._count :])

    def like_update(self, arrays: Any, maker: str) -> Arrays:
        """Checks what a function of the user's has made."""
        shapes = [weight.shape for weight in self.shared]
        if not isinstance(arrays, list | tuple) or list(map(np.shape, arrays)) != shapes:
            raise UsageError(f"{maker} must give a list of arrays of the shapes {shapes}.")
        with np.errstate(over="ignore"):
            return [np.asarray(a, w.dtype) for a, w in zip(arrays, self.shared, strict=True)]

    def step(self, update: Arrays) -> None:
        count = self._optimized
        if self._optimizer:
            pairs = zip(update, self.trainable, strict=False)
            gradients = [keras.ops.convert_to_tensor(-own, w.dtype) for own, w in pairs]
            self._optimizer.apply(gradients, self.trainable)
        others = zip(self._accepted[count : self._sent], update[count:], strict=True)
        self._added_to.write([_moved(weight, own) for weight, own in others])


def shared_among(weights: list[Any], on_client: Collection[Any]) -> list[Any]:
    own = set(map(id, on_client))
    return [w for w in weights if id(w) not in own and w.dtype not in ("string", "bool")]


def _widened(weight: np.ndarray) -> np.ndarray:
    is_narrow = weight.dtype.name in ("float32", "float16", "bfloat16")
    return weight.astype(np.float32 if is_narrow else np.float64, copy=False)


def _moved(weight: np.ndarray, step: np.ndarray) -> np.ndarray:
    whole = np.rint(step) if weight.dtype.kind in "iu" else step
    return np.asarray(weight + whole.astype(weight.dtype))
