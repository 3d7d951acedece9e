"""An encoder's file. `docs/formats.md` describes it."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from tfdata_kit.catalog.schema import Feature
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
from tfdata_kit.features.vocabulary import Vocabulary
from tfdata_kit.io import filesystem

FORMAT_VERSION = 1
FILE_NAME = "encoder.json"
IN_SAVED_MODEL = "assets.extra"
_FEATURE_KEYS = ("name", "type", "shape", "columns", "separator")
_CLASSES = {c.kind.name.lower(): c for c in (Scaled, LookedUp, ClassIndex, Hashed, Bucketed)}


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
            return _definition(document)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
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
