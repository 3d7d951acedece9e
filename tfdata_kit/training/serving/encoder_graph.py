"""Runs an encoder in stock ops. `features/encodings.py` defines what they must give."""

import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.features.definition import Tensor
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.features.encodings import Encoding, Hashed, LookedUp, Scaled, Source
from tfdata_kit.features.keys import CROSS_MARK
from tfdata_kit.features.vocabulary import Vocabulary
from tfdata_kit.native.ids import FIRST_ID, MISSING_ID, UNSEEN_ID
from tfdata_kit.training.serving.raw import RawColumn

Columns = Mapping[str, RawColumn]


class EncoderGraph:
    """Attributes:
    schema, types: Of the columns that it reads.
    marks: The raw values that are missing ones.
    resources: What a SavedModel must hold besides the ops.
    """

    def __init__(self, encoder: Encoder, stack: bool) -> None:
        definition = encoder.definition
        self.types, self.marks = definition.serving_types, definition.marks
        self.schema = {name: definition.schema[name] for name in self.types}
        self._tensors = definition.tensors(stack)
        lookups = (e for e in definition.encodings.values() if isinstance(e, LookedUp))
        self._tables = {v: _table(v) for v in dict.fromkeys(e.vocabulary for e in lookups)}
        self.resources = list(self._tables.values())

    def x(self, columns: Columns) -> dict[str, tf.Tensor]:
        return {name: self._tensor(tensor, columns) for name, tensor in self._tensors.items()}

    def _tensor(self, tensor: Tensor, columns: Columns) -> tf.Tensor:
        parts = [tf.cast(self._encoded(e, columns), tensor.dtype) for e in tensor.encodings]
        if not parts:
            return tf.zeros([tf.shape(next(iter(columns.values())).values)[0], 0], tensor.dtype)
        return tf.reshape(tf.concat(parts, 1), [-1, *tensor.shape])

    def _encoded(self, encoding: Encoding, columns: Columns) -> tf.Tensor:
        own = [(s, columns[s.column].padded(encoding.width)) for s in encoding.sources]
        if isinstance(encoding, Scaled):
            return _scaled(encoding, own[0][1].numbers())
        if isinstance(encoding, LookedUp):
            return self._tables[encoding.vocabulary].lookup(_keys(*own[0]))
        if isinstance(encoding, Hashed):
            return _hashed([_keys(*pair) for pair in own], encoding.size)
        return _buckets(*own[0])


def _table(vocabulary: Vocabulary) -> tf.lookup.StaticHashTable:
    keys = [b"", *vocabulary.keys.to_pylist()]
    ids = tf.concat([[MISSING_ID], tf.range(FIRST_ID, vocabulary.size)], 0)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, ids), UNSEEN_ID)


def _doubles(values: Any) -> tf.Tensor:
    return tf.constant(values, tf.float64)


def _scaled(encoding: Scaled, numbers: tf.Tensor) -> tf.Tensor:
    settings = encoding.settings()
    x = tf.where(numbers == _doubles(math.inf), _doubles(encoding.highs), numbers)
    x = tf.where(x == _doubles(-math.inf), _doubles(encoding.lows), x)
    if encoding.log:
        x = tf.sign(x) * tf.math.log1p(tf.abs(x))
    x = (x - _doubles(encoding.means)) * _doubles(encoding.factors)
    x = tf.clip_by_value(x, _doubles(-encoding.limit), _doubles(encoding.limit))
    return tf.where(tf.math.is_nan(numbers), _doubles(settings["blanks"]), x)


def _buckets(source: Source, column: RawColumn) -> tf.Tensor:
    numbers = column.numbers()
    below = tf.searchsorted(_doubles(source.borders), tf.reshape(numbers, [-1]), "right")
    return tf.where(tf.math.is_nan(numbers), MISSING_ID, 1 + tf.reshape(below, tf.shape(numbers)))


def _keys(source: Source, column: RawColumn) -> tf.Tensor:
    if source.borders is None:
        return column.keys(source.has_whole_keys)
    ids = _buckets(source, column)
    return tf.where(ids == MISSING_ID, "", tf.strings.as_string(ids))


def _hashed(parts: list[tf.Tensor], size: int) -> tf.Tensor:
    is_missing = tf.reduce_any([tf.equal(part, "") for part in parts], 0)
    ids = 1 + tf.strings.to_hash_bucket_fast(tf.strings.join(parts, CROSS_MARK), size - 1)
    return tf.where(is_missing, tf.constant(MISSING_ID, tf.int64), ids)
