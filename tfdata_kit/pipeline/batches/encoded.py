"""`EncodedColumns`: has the native parser run an encoder."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS
from tfdata_kit.errors import UsageError, listing, warn_data
from tfdata_kit.features.definition import Tensor
from tfdata_kit.features.drift import drift_warnings
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.features.encodings import Encoding, LookedUp, Scaled, Source
from tfdata_kit.native import ops
from tfdata_kit.native.config import Config, pack
from tfdata_kit.native.locations import NAMED, ValueKind
from tfdata_kit.native.ops import functions
from tfdata_kit.native.ops.parser import output_types, shaped, static_rows
from tfdata_kit.native.outputs import LengthRule, Output, tensor_config
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.runtime.warning_op import with_warnings_where

# One writer's 3 is another's 3.0.
_NUMBERS = ValueKind.INT64 | ValueKind.FLOAT | ValueKind.DOUBLE
_TALLIES = ("values", "unseen", "cut", "warned")


class EncoderCounters(Counters):
    def __init__(self, encodings: list[Encoding]) -> None:
        super().__init__("encode")
        self._encodings = encodings

    def stats(self) -> dict[str, Any]:
        """Also, by name: the `values` that were looked up, the `unseen` ones, and those `cut`."""
        tallies = np.zeros((len(self._encodings), len(_TALLIES)), np.int64)
        functions.state_tallies(self.handle, tallies, tallies.size)
        more: dict[str, dict[str, int]] = {"values": {}, "unseen": {}, "cut": {}}
        for encoding, (values, unseen, cut, _) in zip(
            self._encodings, tallies.tolist(), strict=True
        ):
            if isinstance(encoding, LookedUp):
                more["values"][encoding.name], more["unseen"][encoding.name] = values, unseen
            if cut:
                more["cut"][encoding.name] = cut
        return super().stats() | more


class EncodedColumns:
    """Args:
        targets: The labels and the weight.

    Attributes:
        tensors: Of `x`.
        labels: The targets that become class indices.
        inputs: What the encodings read from a record.
    """

    def __init__(
        self, encoder: Encoder, description: Description, stack: bool, targets: list[str]
    ) -> None:
        definition = encoder.definition
        self._trained, self._description = definition.schema, description
        self.tensors = definition.tensors(stack)
        self.labels = {n: Tensor.of(e) for n, e in definition.class_indices.items() if n in targets}
        self._columns = encoder.columns
        self._check(encoder, targets)
        self._every_tensor = [*self.tensors.values(), *self.labels.values()]
        encodings = [encoding for tensor in self._every_tensor for encoding in tensor.encodings]
        self.inputs = [self._input(e, source) for e in encodings for source in e.sources]
        self.counters = EncoderCounters(encodings)
        self._warnings = [text for encoding in encodings for text in drift_warnings(encoding)]
        vocabularies = dict.fromkeys(e.vocabulary for e in encodings if isinstance(e, LookedUp))
        tables = [vocabulary.table for vocabulary in vocabularies]
        starts = np.cumsum([0, *map(len, tables)]).tolist()
        self._table_starts = dict(zip(vocabularies, starts, strict=False))
        with tf.device("CPU"):
            self._tables = tf.constant(np.concatenate([np.zeros(0, np.int64), *tables]))

    def _check(self, encoder: Encoder, targets: list[str]) -> None:
        description, columns = self._description, self._columns
        if absent := [name for name in columns if name not in description.schema]:
            raise UsageError(
                f"The encoder reads {listing(absent)}, which this data lacks. If they are only "
                "missing in all its rows, give their types to PBDataset(...).to_batches(schema=)."
            )
        if leaked := [name for name in targets if name in columns]:
            warn_data(
                f"The model gets {listing(leaked)} in x too, as the encoder reads it. Leave it out "
                "there, with the step None."
            )
        encodings = encoder.definition.encodings.values()
        as_text = {s.column for e in encodings for s in e.sources if not s.has_whole_keys}
        for name in (name for name in self._trained if name in columns or name in targets):
            if not self._fits(name, takes_floats=name in columns and name not in as_text):
                raise UsageError(
                    f"{name!r} is {description.schema[name].describe()} here, but the encoder was "
                    f"fitted on {self._trained[name].describe()}. Convert this data with the "
                    "training dataset as its schema."
                )

    def _fits(self, name: str, takes_floats: bool) -> bool:
        """Whether the values would mean what they did in training."""
        description = self._description
        then, now = self._trained[name], description.schema[name]
        if _is_blank(description, name):
            return True
        longest = description.overall[name][0].max_length if now.is_list else now.width
        if not then.is_list and (longest or then.width) != then.width:
            return False
        if not now.is_numeric:
            is_unsplit = bool(then.separator) and not now.shape
            is_parsed = name in self._columns and then.type not in ("bool", *TIME_UNITS)
            return not is_unsplit and (is_parsed or not then.is_numeric)
        if not then.is_numeric:
            return now.type == "int64" or (takes_floats and now.type in FLOAT_TYPES)
        return now.type == then.type or now.type not in TIME_UNITS

    def _input(self, encoding: Encoding, source: Source) -> Output:
        name, description = source.column, self._description
        is_key = source.borders is None and not isinstance(encoding, Scaled)
        is_text = not description.schema[name].is_numeric
        location, kinds = description.locations.get(name, NAMED), description.kinds(name)
        return Output(
            name,
            "string" if is_key and is_text else "float64",
            encoding.width,
            kinds | _NUMBERS if location == NAMED and not is_text else kinds,
            length_rule=LengthRule.CUT_OR_PAD if self._trained[name].is_list else LengthRule.EXACT,
            location=location,
        )

    def parse(
        self,
        records: tf.Tensor,
        record_type: int,
        plain: Sequence[Output],
        bundled: bool,
        checked: bool,
    ) -> tuple[list[Any], dict[str, tf.Tensor], dict[str, tf.Tensor]]:
        """The tensors of `plain`, of `x` and of `labels`."""
        config = pack(
            type=record_type,
            bundled=bundled,
            checked=checked,
            outputs=[output.config() for output in (*plain, *self.inputs)],
            plain_count=len(plain),
            id=self.counters.id,
            tensors=[tensor_config(tensor.dtype, tensor.length) for tensor in self._every_tensor],
            encodings=self._encoding_configs(len(plain)),
        )
        types = [*output_types(plain), *(tf.as_dtype(t.dtype) for t in self._every_tensor), tf.bool]
        results = iter(ops.wrappers.tdk_encode(records, self._tables, types=types, config=config))
        rows = static_rows(records, record_type, bundled)
        parsed = shaped(results, plain, rows)
        x, y = ({name: next(results) for name in names} for names in (self.tensors, self.labels))
        for result, tensor in zip([*x.values(), *y.values()], self._every_tensor, strict=True):
            result.set_shape([rows, *tensor.shape])
        if worded := [i for i, text in enumerate(self._warnings) if text]:
            first, texts = next(iter(x)), list(filter(None, self._warnings))
            x[first] = with_warnings_where(x[first], texts, tf.gather(next(results), worded))
        return parsed, x, y

    def _encoding_configs(self, first_input: int) -> list[Config]:
        inputs, configs = itertools.count(first_input), list[Config]()
        for index, tensor in enumerate(self._every_tensor):
            offset = 0
            for encoding in tensor.encodings:
                config = encoding.settings() | {
                    "kind": encoding.kind,
                    "sources": [self._source_config(s, next(inputs)) for s in encoding.sources],
                    "width": encoding.width,
                    "tensor": index,
                    "offset": offset,
                }
                if isinstance(encoding, LookedUp):
                    config["table_start"] = self._table_starts[encoding.vocabulary]
                    config["table_size"] = len(encoding.vocabulary.table)
                    config["unseen_share"] = encoding.unseen_share
                configs.append(config)
                offset += encoding.width
        return configs

    def _source_config(self, source: Source, index: int) -> Config:
        return {
            "input": index,
            "is_float32": self._trained[source.column].type == "float32",
            "has_whole_keys": source.has_whole_keys,
            "is_bucketed": source.borders is not None,
            "borders": source.borders or [],
        }


def present_label(encoder: Encoder, description: Description) -> str | list[str] | None:
    """The encoder's, unless this is data to score, which has no value of it."""
    labels = encoder.definition.labels
    is_there = all(n in description.schema and not _is_blank(description, n) for n in labels)
    return encoder.label if is_there else None


def _is_blank(description: Description, name: str) -> bool:
    return description.knows(name) and not any(p.count or p.infinite for p in description.own[name])
