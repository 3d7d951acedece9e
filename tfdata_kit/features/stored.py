"""An encoder's file. `docs/formats.md` describes it."""

import hashlib
import json
import math
import os
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tfdata_kit.catalog.manifest.fields import require
from tfdata_kit.catalog.schema import TYPES, Feature, Schema
from tfdata_kit.errors import DataError
from tfdata_kit.features.definition import Definition
from tfdata_kit.features.encodings import (
    Bucketed,
    ClassIndex,
    Encoding,
    Hashed,
    LookedUp,
    Scaled,
    Source,
)
from tfdata_kit.features.steps import MOST_IDS
from tfdata_kit.features.vocabulary import Vocabulary
from tfdata_kit.io import filesystem
from tfdata_kit.native.ids import FIRST_ID

FORMAT_VERSION = 1
FILE_NAME = "encoder.json"
IN_SAVED_MODEL = "assets.extra"
_FEATURE_KEYS = ("name", "type", "shape", "columns", "separator")
_CLASSES = {c.kind.name.lower(): c for c in (Scaled, LookedUp, ClassIndex, Hashed, Bucketed)}
_SIGNS_OF_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)
_LONGEST_LIST = 1 << 20  # As `Step` allows.
_hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)


def checksum(definition: Definition) -> str:
    """Checkpoints store it, so a later format must give an old encoder the same one."""
    return _checksum(_document(definition))


def to_bytes(definition: Definition) -> bytes:
    document = _document(definition)
    document = {"format_version": FORMAT_VERSION, "checksum": _checksum(document)} | document
    return json.dumps(document, allow_nan=False).encode() + b"\n"


def write_definition(definition: Definition, directory: str) -> None:
    with filesystem.writing(os.path.join(directory, FILE_NAME)) as file:
        file.write(to_bytes(definition))


def read_definition(directory: str) -> Definition:
    """From what `write_definition` or an export has written."""
    places = [os.path.join(directory, *inside, FILE_NAME) for inside in ([], [IN_SAVED_MODEL])]
    if not filesystem.exists(directory):
        raise filesystem.not_found(directory)
    if not (path := next(filter(filesystem.exists, places), None)):
        raise DataError(f"{directory} is no directory with an {FILE_NAME}. Encoder.save makes one.")
    return from_bytes(filesystem.read_all(path), path)


def from_bytes(content: bytes, path: str) -> Definition:
    try:
        document = json.loads(content)
        if (version := document.pop("format_version")) <= FORMAT_VERSION:
            if document.pop("checksum") != _checksum(document):
                raise ValueError("it fails its checksum")
            _check(definition := _definition(document))
            return definition
    except _SIGNS_OF_DAMAGE as error:
        raise DataError(f"{path} is damaged: {error}. Restore it, or fit again.") from None
    raise DataError(
        f"{path} has the newer format version {version}; this tfdata_kit reads up to "
        f"{FORMAT_VERSION}. Upgrade tfdata_kit."
    )


def _checksum(document: dict[str, Any]) -> str:
    # A reworded note must not make the same encoder another.
    meaning = {key: value for key, value in document.items() if key != "notes"}
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:16]


def _document(definition: Definition) -> dict[str, Any]:
    numbers: dict[Vocabulary, int] = {}

    def entry(encoding: Encoding) -> dict[str, Any]:
        fields = {"kind": encoding.kind.name.lower()} | vars(encoding)
        fields["sources"] = [source._asdict() for source in encoding.sources]
        if isinstance(encoding, LookedUp):
            fields["vocabulary"] = numbers.setdefault(encoding.vocabulary, len(numbers))
            fields["counts"] = encoding.counts.tolist()
        return fields

    return vars(definition) | {
        "schema": [
            {key: getattr(f, key) for key in _FEATURE_KEYS} for f in definition.schema.values()
        ],
        "encodings": list(map(entry, definition.encodings.values())),
        "class_indices": list(map(entry, definition.class_indices.values())),
        "vocabularies": [vocabulary.tolist() for vocabulary in numbers],
    }


def _definition(document: dict[str, Any]) -> Definition:
    vocabularies = list(map(Vocabulary.of, document.pop("vocabularies")))

    def encoding(fields: dict[str, Any]) -> Any:
        fields["sources"] = [Source(**source) for source in fields["sources"]]
        if "vocabulary" in fields:
            fields["vocabulary"] = vocabularies[fields["vocabulary"]]
            fields["counts"] = np.array(fields["counts"], np.int64)
        return _CLASSES[fields.pop("kind")](**fields)

    def feature(fields: dict[str, Any]) -> Feature:
        fields["shape"], fields["columns"] = tuple(fields["shape"]), tuple(fields["columns"])
        return Feature(**fields)

    for key, build in (("schema", feature), ("encodings", encoding), ("class_indices", encoding)):
        document[key] = {fields["name"]: build(fields) for fields in document[key]}
    return Definition(**document)


def _check(definition: Definition) -> None:
    """Another program may have written it, checksum and all."""
    require(_is_a(definition, Definition), "a value has the wrong type")
    schema, labels = definition.schema, definition.labels
    for feature in schema.values():
        is_sound = len(feature.shape) <= 1 and all(n is None or n > 0 for n in feature.shape)
        require(is_sound and feature.type in TYPES, f"the type of {feature.name!r} is not valid")
    read = {own.column for encoding in definition.encodings.values() for own in encoding.sources}
    require(read and read <= definition.serving_types.keys(), "a column has no serving type")
    require({*definition.serving_types, *labels} <= schema.keys(), "a column has no type")
    require({*definition.serving_types.values()} <= {*TYPES}, "a serving type is unknown")
    pairs = (pair for own in definition.class_counts.values() for pair in own)
    counts = [count for _, count in pairs]
    counts += [n for own in definition.class_indices.values() for n in own.counts[FIRST_ID:]]
    require(min(counts, default=1) > 0, "a class has no rows")
    for own in [*definition.encodings.values(), *definition.class_indices.values()]:
        require(_is_sound(own, schema), f"the encoding of {own.name!r} is not valid")


def _is_sound(encoding: Encoding, schema: Schema) -> bool:
    if not encoding.sources or any(own.column not in schema for own in encoding.sources):
        return False
    if encoding.length == 0:
        return False
    feature = schema[encoding.sources[0].column]
    if not (
        0 < encoding.width <= _LONGEST_LIST if feature.is_list else encoding.width == feature.width
    ):
        return False
    if isinstance(encoding, Scaled):
        lists = (encoding.means, encoding.factors, encoding.blanks, encoding.lows, encoding.highs)
        return encoding.limit > 0 and all(len(own) in (1, encoding.width) for own in lists)
    if isinstance(encoding, LookedUp):
        return encoding.counts.shape == (encoding.size,)
    return 2 <= (encoding.size or 0) <= MOST_IDS


def _is_a(value: Any, kind: Any) -> bool:
    """By the annotations, so that a new field is checked too."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return any(_is_a(value, own) for own in inner)
    if origin is dict:
        return isinstance(value, dict) and all(
            _is_a(key, inner[0]) and _is_a(own, inner[1]) for key, own in value.items()
        )
    if origin in (list, tuple):
        return isinstance(value, origin) and all(_is_a(own, inner[0]) for own in value)
    if kind is float:
        return isinstance(value, int | float) and math.isfinite(value)
    if isinstance(value, Definition | Encoding | Source | Feature) and isinstance(value, kind):
        hints = _hints(type(value)).items()
        fields = ((name, own) for name, own in hints if typing.get_origin(own) is not ClassVar)
        return all(_is_a(getattr(value, name), own) for name, own in fields)
    return isinstance(value, origin or kind)
