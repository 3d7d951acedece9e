"""The only file that touches TensorFlow's private names."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.runtime.graph_mode import value_of

# Our functions have no tensor-dependent control flow, and AutoGraph takes long over each.
graph_function = tf.autograph.experimental.do_not_convert
_IGNORE_STATE = 1  # ExternalStatePolicy.IGNORE, as the ops take it.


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


def traced_function(dataset: tf.data.Dataset) -> Callable[..., tf.Tensor]:
    """The function of a `map` or `filter` as it was traced, if it gives one tensor."""
    concrete = (getattr(dataset, "_map_func", None) or dataset._predicate).function
    return graph_function(lambda *tensors: tf.nest.flatten(concrete(*tensors))[0])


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
            input_dataset=dataset._variant_tensor, external_state_policy=_IGNORE_STATE
        )
    )


def plain_iterator(iterator: Any) -> Any:
    """Unwraps what `as_numpy_iterator` gives. None for anything that is not a dataset's."""
    inner = getattr(iterator, "_iterator", iterator)
    return inner if getattr(inner, "_dataset", None) is not None else None


def dataset_of(iterator: Any) -> tf.data.Dataset:
    return iterator._dataset


def save_iterator(iterator: Any) -> bytes:
    state = tf.raw_ops.SerializeIterator(
        resource_handle=iterator._iterator_resource, external_state_policy=_IGNORE_STATE
    )
    return tf.io.serialize_tensor(state).numpy()


def restore_iterator(iterator: Any, saved: bytes) -> None:
    tf.raw_ops.DeserializeIterator(
        resource_handle=iterator._iterator_resource,
        serialized=tf.io.parse_tensor(saved, tf.variant),
    )


def quick_iterator(iterator: Any) -> Any:
    """The same iterator. The stock `next` takes 10 µs to wrap each tensor, which for a batch of 40
    columns is longer than a cache takes to make it."""
    specs = tf.nest.flatten(iterator.element_spec)
    if tf.executing_eagerly() and all(type(spec) is tf.TensorSpec for spec in specs):
        places = tf.nest.pack_sequence_as(iterator.element_spec, range(len(specs)))
        with contextlib.suppress(TypeError):
            iterator._tfdata_kit_packer = _packer(places)
            iterator.__class__ = _with_quick_next(iterator.__class__)
    return iterator


def _packer(places: Any) -> Callable[[list[tf.Tensor]], Any]:
    if type(places) is int:
        return operator.itemgetter(places)
    if type(places) is tuple:
        parts = list(map(_packer, places))
        return lambda flat: tuple(part(flat) for part in parts)
    if type(places) is dict:
        named = {name: _packer(place) for name, place in places.items()}
        return lambda flat: {name: part(flat) for name, part in named.items()}
    raise TypeError(places)


@functools.cache
def _with_quick_next(iterator_type: Any) -> type:
    class QuickIterator(iterator_type):
        def _next_internal(self) -> Any:
            if not (tf.executing_eagerly() and tf.config.experimental.get_synchronous_execution()):
                return super()._next_internal()
            types = self._flat_output_types
            flat = tf.raw_ops.IteratorGetNext(
                iterator=self._iterator_resource,
                output_types=types,
                output_shapes=[None] * len(types),
            )
            return self._tfdata_kit_packer(flat)

    return QuickIterator


def become(dataset_or_iterator: Any, other: Any) -> None:
    """Makes one that users hold the same as `other`, which is of its class."""
    vars(dataset_or_iterator).clear()
    vars(dataset_or_iterator).update(vars(other))


def restart_iterator(iterator: Any) -> None:
    """Begins a new pass in the same resource, which functions may have captured."""
    dataset = iterator._dataset._variant_tensor
    tf.raw_ops.MakeIterator(dataset=dataset, iterator=iterator._iterator_resource)


def layers_of(model: Any) -> list[Any]:
    """The model itself, and its layers at any depth."""
    return model._flatten_layers()
