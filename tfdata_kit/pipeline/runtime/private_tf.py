"""What we need of the private names of TensorFlow's datasets."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.util import structure

from tfdata_kit.pipeline.runtime.graph_mode import value_of

# Our functions have no tensor-dependent control flow, and AutoGraph takes long over each.
graph_function = tf.autograph.experimental.do_not_convert
IGNORE_STATE = 1  # ExternalStatePolicy.IGNORE, as the ops take it.


def attach_method(name: str, build: Callable[..., tf.data.Dataset]) -> None:
    """Makes `dataset.name(...)` call `build(dataset, ...)`."""

    @functools.wraps(build, assigned=("__doc__",), updated=())
    def method(dataset: tf.data.Dataset, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        return build(dataset, *args, **kwargs)

    method.__name__ = name
    # The class that `tf.compat.v1`'s datasets derive from too.
    setattr(tf.data.Dataset, name, method)


def keep_with_graph(value: object) -> None:
    """Keeps `value` alive as long as the function being traced, if there is one."""
    if not tf.executing_eagerly():
        graph = tf.compat.v1.get_default_graph()
        graph._tfdata_kit_keeps = [*getattr(graph, "_tfdata_kit_keeps", ()), value]


class WrappedDataset(tf.data.Dataset):
    """A real `tf.data.Dataset` with the elements of `inner`, for subclasses to add to."""

    def __init__(self, inner: tf.data.Dataset, made_from: tf.data.Dataset | None = None) -> None:
        self._inner, self._made_from = inner, inner if made_from is None else made_from
        super().__init__(inner._variant_tensor)

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._made_from]

    @property
    def element_spec(self) -> Any:
        return self._inner.element_spec


def keep_with_dataset(dataset: tf.data.Dataset, *values: object) -> tf.data.Dataset:
    """Keeps `values` alive as long as `dataset`, or any dataset or iterator made from it."""
    dataset._tfdata_kit_keeps = (*getattr(dataset, "_tfdata_kit_keeps", ()), *values)
    return dataset


def kept_with(dataset: tf.data.Dataset) -> list[object]:
    return [value for step in upstream(dataset) for value in getattr(step, "_tfdata_kit_keeps", ())]


def traced_function(dataset: tf.data.Dataset) -> Callable[..., Any]:
    """The function of a `map` or `filter` as it was traced."""
    traced, spec = _function_of(dataset), dataset._input_dataset.element_spec

    @graph_function
    def call(*parts: Any) -> Any:
        element = parts if type(spec) is tuple else parts[0]
        results = traced.function(*structure.to_tensor_list(spec, element))
        return structure.from_compatible_tensor_list(
            traced.output_structure, tf.nest.flatten(results)
        )

    return call


def is_pure(dataset: tf.data.Dataset) -> bool:
    """Whether the function of a `map` or `filter` gives the same for an element every time."""
    graph = _function_of(dataset).function.graph
    definition = graph.as_graph_def()
    nodes = [*definition.node, *(n for f in definition.library.function for n in f.node_def)]
    called = {function.signature.name for function in definition.library.function}
    return not any(graph.op_def_for_type(op).is_stateful for op in {n.op for n in nodes} - called)


def keeps_order(dataset: tf.data.Dataset) -> bool:
    """Of a `map` or `filter`."""
    return getattr(dataset, "_deterministic", None) != "false"


def _function_of(dataset: tf.data.Dataset) -> Any:
    return getattr(dataset, "_map_func", None) or dataset._predicate


def optional_of(value: Any, spec: Any) -> tf.experimental.Optional:
    """With just this spec, where `Optional.from_value` would take the value's own."""
    variant = tf.raw_ops.OptionalFromValue(components=structure.to_tensor_list(spec, value))
    return tf.OptionalSpec(spec)._from_components([variant])


def seeds_of(draws: tf.data.Dataset) -> list[int]:
    """What `tf.data.Dataset.random` has made of its own seed and the global one."""
    return [int(draws._seed), int(draws._seed2)]


def scan(dataset: tf.data.Dataset, start: Any, step: Callable[..., Any]) -> tf.data.Dataset:
    """`dataset.scan`, which in eager mode would leave `step` in the default graph for good."""
    graph = tf.compat.v1.get_default_graph()
    before = set(graph._functions)
    scanned = tf.data.Dataset.scan(dataset, start, step)
    for name in graph._functions.keys() - before if tf.executing_eagerly() else ():
        graph._remove_function(name)
    return scanned


def upstream(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """`dataset` and those it is made from, once each."""
    found: dict[int, tf.data.Dataset] = {}
    waiting = [dataset]
    while waiting:
        if id(current := waiting.pop()) not in found:
            found[id(current)] = current
            waiting += current._inputs()
    return list(found.values())


def generator_steps(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """The steps that read a generator: in their function, or in a dataset that it captures."""

    def reads_one(step: tf.data.Dataset, function: Any) -> bool:
        if any(captured.dtype == tf.variant for captured in function.captured_inputs):
            return b"GeneratorDataset" in dataset_graph(step)
        return b"GeneratorDataset" in function.graph.as_graph_def().SerializeToString()

    return [s for s in upstream(dataset) if any(reads_one(s, f.function) for f in s._functions())]


def dataset_graph(dataset: tf.data.Dataset) -> bytes:
    """The serialized `GraphDef` that builds `dataset`."""
    return value_of(
        tf.raw_ops.DatasetToGraphV2(
            input_dataset=dataset._variant_tensor, external_state_policy=IGNORE_STATE
        )
    )


def become(dataset_or_iterator: Any, other: Any) -> None:
    """Makes one that users hold the same as `other`, which is of its class."""
    vars(dataset_or_iterator).clear()
    vars(dataset_or_iterator).update(vars(other))


def layers_of(model: Any) -> list[Any]:
    """The model itself, and its layers at any depth."""
    return model._flatten_layers()


def variable_index(optimizer: Any, variable: Any) -> int:
    """Among those that a Keras optimizer was built for."""
    return optimizer._get_variable_index(variable)
