"""Datasets that are read for the calls that they make."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.runtime.private_tf import graph_function, scan


def stepped_blocks(
    call: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]], position: Sequence[int] = ()
) -> tf.data.Dataset:
    """`call` takes a state, and gives a block and the next state.

    A state is a token, which is 0 at first, whether the end has come, and a position.
    """
    start = tf.constant([0, 0, *position], tf.int64)

    @graph_function
    def step(state: tf.Tensor, _: tf.Tensor) -> Any:
        records, state = call(state)
        state.set_shape(start.shape)
        return state, (records, tf.equal(state[1], 0))

    steps = scan(tf.data.Dataset.range(2**62), start, step)
    blocks = steps.take_while(graph_function(lambda _, goes_on: goes_on))
    return blocks.map(graph_function(lambda records, _: records))


def nothing_but_reading(
    read: tf.data.Dataset, like: tf.data.Dataset, never: Callable[..., Any]
) -> tf.data.Dataset:
    """No elements, of the type that `like` has. `never` looks at each of `read`, and is false."""
    nothing = graph_function(
        lambda *_: tf.experimental.Optional.empty(like.element_spec).get_value()
    )
    return read.filter(graph_function(never)).map(nothing)
