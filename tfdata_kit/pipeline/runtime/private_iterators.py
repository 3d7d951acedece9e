"""What we need of the private names of TensorFlow's iterators."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto, VariantTensorDataProto
from tensorflow.python.data.util import structure

from tfdata_kit.pipeline.runtime.private_tf import IGNORE_STATE, optional_of

_RESOURCE = "_iterator_resource"
_DRAWS = "epoch_num_random_samples"
_DRAWS_PER_PASS = 2


@dataclass(eq=False)
class Tally:
    """The elements that an iterator has given.

    Attributes:
        is_exact: False once a read has failed, which may or may not have used an element up.
        is_lent: Whether other code has got hold of the iterator, as a `tf.function` does, and so
            may read it at any time without being counted.
    """

    taken: int = 0
    has_ended: bool = False
    is_exact: bool = True
    is_lent: bool = False

    def begin_again(self) -> None:
        self.taken, self.has_ended, self.is_exact = 0, False, True


def plain_iterator(iterator: Any) -> Any:
    """Unwraps what `as_numpy_iterator` gives. None for anything that is not a dataset's."""
    inner = getattr(iterator, "_iterator", iterator)
    return inner if getattr(inner, "_dataset", None) is not None else None


def dataset_of(iterator: Any) -> tf.data.Dataset:
    return iterator._dataset


def _resource(iterator: Any) -> tf.Tensor:
    return vars(iterator)[_RESOURCE]


def _state(iterator: Any) -> tf.Tensor:
    return tf.raw_ops.SerializeIterator(
        resource_handle=_resource(iterator), external_state_policy=IGNORE_STATE
    )


def save_iterator(iterator: Any) -> bytes:
    return tf.io.serialize_tensor(_state(iterator)).numpy()


def restore_iterator(iterator: Any, saved: bytes) -> None:
    tf.raw_ops.DeserializeIterator(
        resource_handle=_resource(iterator), serialized=tf.io.parse_tensor(saved, tf.variant)
    )


def redirect(iterator: Any, dataset: tf.data.Dataset) -> None:
    """Begins a pass over `dataset` in the same resource, which functions may have captured."""
    variant = tf.data.experimental.to_variant(dataset)
    tf.raw_ops.MakeIterator(dataset=variant, iterator=_resource(iterator))


def uncounted_next(iterator: Any) -> tf.experimental.Optional:
    """`get_next_as_optional`, for a function that keeps the iterator's `Tally` itself."""
    resource, spec = _resource(iterator), iterator.element_spec
    return tf.data.IteratorSpec(spec)._from_components([resource]).get_next_as_optional()


def passes_begun(saved: bytes) -> int:
    """Over the `Dataset.random` of which this is an iterator's state."""
    return (
        _random_numbers(_entries(tf.io.parse_tensor(saved, tf.variant)))[1][_DRAWS]
        // _DRAWS_PER_PASS
    )


def set_passes_begun(iterator: Any, passes: int) -> None:
    entries = _entries(_state(iterator))
    entry, numbers = _random_numbers(entries)
    numbers[_DRAWS] = passes * _DRAWS_PER_PASS
    del entry.tensors[:]
    entry.tensors.extend(tf.make_tensor_proto(number, tf.int64) for number in numbers.values())
    shape = tf.TensorShape([len(entries)]).as_proto()
    state = TensorProto(dtype=tf.variant.as_datatype_enum, tensor_shape=shape, variant_val=entries)
    restore_iterator(iterator, state.SerializeToString())


def _entries(state: tf.Tensor) -> list[Any]:
    """One for each step of the iterator."""
    entries = []
    for entry in tf.unstack(state):
        content = TensorProto.FromString(tf.io.serialize_tensor(entry).numpy()).tensor_content
        after_size = next(at for at, byte in enumerate(content, 1) if byte < 0x80)
        entries.append(VariantTensorDataProto.FromString(content[after_size:]))
    return entries


def _random_numbers(entries: list[Any]) -> tuple[Any, dict[str, int]]:
    entry = next(entry for entry in entries if _DRAWS.encode() in entry.metadata)
    names = [key.rpartition(":")[2] for key in entry.metadata.decode().split("@@")[1:]]
    numbers = tf.raw_ops.UncompressElement(
        compressed=tf.io.parse_tensor(entry.tensors[0].SerializeToString(), tf.variant),
        output_types=[tf.int64] * len(names),
        output_shapes=[[]] * len(names),
    )
    return entry, dict(zip(names, map(int, numbers), strict=True))


def counting(iterator: Any) -> Any:
    """The same eager iterator, with a `Tally` and a quicker `next`.

    The stock `next` takes 10 µs to wrap each tensor, which for a batch of 40 columns is longer
    than a cache takes to make it.
    """
    if hasattr(iterator, "_tfdata_kit_tally"):
        return iterator
    spec = iterator.element_spec
    iterator._tfdata_kit_packer = functools.partial(structure.from_compatible_tensor_list, spec)
    leaves = tf.nest.flatten(spec)
    if all(type(leaf) is tf.TensorSpec for leaf in leaves):
        with contextlib.suppress(TypeError):
            places = tf.nest.pack_sequence_as(spec, range(len(leaves)))
            iterator._tfdata_kit_packer = _packer(places)
    iterator._tfdata_kit_tally = Tally()
    iterator.__class__ = _counting_type(iterator.__class__)
    return iterator


def tally_of(iterator: Any) -> Tally:
    return iterator._tfdata_kit_tally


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
def _counting_type(iterator_type: Any) -> type:
    class CountingIterator(iterator_type):
        @property
        def _iterator_resource(self) -> tf.Tensor:
            """Every way to read an iterator needs this, so none goes unnoticed."""
            self._tfdata_kit_tally.is_lent = True
            return _resource(self)

        @contextlib.contextmanager
        def _not_lending(self) -> Iterator[None]:
            was_lent = self._tfdata_kit_tally.is_lent
            try:
                yield
            finally:
                self._tfdata_kit_tally.is_lent = was_lent

        def _next_internal(self) -> Any:
            if not (tf.executing_eagerly() and tf.config.experimental.get_synchronous_execution()):
                return super()._next_internal()
            tally, types = self._tfdata_kit_tally, self._flat_output_types
            try:
                flat = tf.raw_ops.IteratorGetNext(
                    iterator=_resource(self), output_types=types, output_shapes=[None] * len(types)
                )
                tally.taken += 1
            except tf.errors.OutOfRangeError:
                tally.has_ended = True
                raise
            except BaseException:
                tally.is_exact = False
                raise
            return self._tfdata_kit_packer(flat)

        def get_next_as_optional(self) -> tf.experimental.Optional:
            if not tf.executing_eagerly():
                return super().get_next_as_optional()
            try:
                element = self._next_internal()
            except tf.errors.OutOfRangeError:
                return tf.experimental.Optional.empty(self.element_spec)
            return optional_of(element, self.element_spec)

        def _serialize_to_tensors(self) -> Any:
            with self._not_lending():  # A stock checkpoint only looks.
                return super()._serialize_to_tensors()

    return CountingIterator
