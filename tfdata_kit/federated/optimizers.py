"""Optimizers for the server."""

from typing import Any

import keras
from keras import ops

from tfdata_kit.pipeline.runtime.private_tf import variable_index


@keras.saving.register_keras_serializable("tfdata_kit")
class Yogi(keras.Optimizer):
    """A Keras optimizer like Adam, for the server of `FedAvg`.

    Its second moment changes by addition, as in FedYogi (Reddi et al., 2021). As there, neither
    moment is corrected for bias, and the second starts at `epsilon` squared.

    Args:
        learning_rate: A number, or a Keras schedule.
        beta_1: How much of the first moment each step keeps.
        beta_2: The second moment moves by `1 - beta_2` times the squared gradient.
        epsilon: Is added to the root of the second moment, before the division by it.
        **settings: Those of any Keras optimizer, such as `clipnorm`.

    Example:
        >>> weight = keras.Variable(1.0)
        >>> _ = federated.Yogi(learning_rate=0.1).apply([tf.constant(2.0)], [weight])
        >>> round(float(weight.numpy()), 2)
        0.9
    """

    def __init__(
        self,
        learning_rate: Any = 0.01,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        epsilon: float = 1e-3,
        **settings: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **settings)
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        start = keras.initializers.Constant(self.epsilon**2)
        self._means = [self.add_variable_from_reference(v, "momentum") for v in variables]
        self._squares = [self.add_variable_from_reference(v, "velocity", start) for v in variables]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = variable_index(self, variable)
        mean, squares = self._means[index], self._squares[index]
        gradient = ops.convert_to_tensor(gradient, variable.dtype, sparse=False)
        square = ops.square(gradient)
        self.assign_add(mean, ops.subtract(gradient, mean) * (1 - self.beta_1))
        self.assign_sub(
            squares, square * ops.sign(ops.subtract(squares, square)) * (1 - self.beta_2)
        )
        step = ops.divide(mean, ops.sqrt(squares) + self.epsilon)
        self.assign_sub(variable, step * ops.cast(learning_rate, variable.dtype))

    def get_config(self) -> dict[str, Any]:
        own = {"beta_1": self.beta_1, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return super().get_config() | own


def server_optimizer_of(given: Any) -> keras.Optimizer | None:
    """Besides Keras's names, "momentum" is FedAvgM, and "yogi" FedYogi."""
    if given == "momentum":
        return keras.optimizers.SGD(1.0, momentum=0.9)
    return None if given is None else Yogi() if given == "yogi" else keras.optimizers.get(given)
