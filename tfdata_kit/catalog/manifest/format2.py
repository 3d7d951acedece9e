"""Format 2: a short row for each part, which points into an index file, and the history."""

import dataclasses
import json
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import fields
from tfdata_kit.catalog.manifest.fields import get, require
from tfdata_kit.catalog.manifest.model import Dropped, History, Manifest, Part, Span, Terms
from tfdata_kit.catalog.manifest.part_index import with_parts

_ROW_TYPES = [str, int, int, int, int, int, str, int, int, int]


def serialize(manifest: Manifest) -> bytes:
    history = manifest.history
    assert history
    splits = {
        name: fields.split_json(split, manifest.schema) | {"parts": list(map(_row, split.parts))}
        for name, split in sorted(manifest.splits.items())
    }
    whole = {
        "format_version": 2,
        "writer_version": history.writer_version,
        "version": history.version,
        "schema": fields.schema_json(manifest.schema),
        "inputs": fields.inputs_json(manifest.inputs),
        "splits": splits,
        "oldest": history.oldest,
        "runs": history.runs,
        "seen": history.seen,
        "earlier": [
            terms._asdict()
            | {
                "schema": fields.schema_json(terms.schema),
                "inputs": fields.inputs_json(terms.inputs),
            }
            for terms in history.earlier
        ],
        "dropped": [
            entry._asdict() | {"parts": {n: list(map(_row, p)) for n, p in entry.parts.items()}}
            for entry in history.dropped
        ],
        "obsolete": sorted(manifest.obsolete),
    }
    # Every append writes this, and indenting would take Python's slow encoder.
    return json.dumps(whole, allow_nan=False).encode() + b"\n"


def _row(part: Part) -> tuple[Any, ...]:
    return (*part[:7], *part.span)


def _parts(entry: Any, key: str) -> list[Part]:
    rows = get(entry, key, list)
    require(all(list(map(type, row)) == _ROW_TYPES for row in rows), "a part is not valid")
    require(all(min(row[1:6] + row[7:]) >= 0 for row in rows), "a part is not valid")
    for column, form in ((0, naming.PARTITION), (6, naming.RUN)):
        require(all(map(form.fullmatch, {row[column] for row in rows})), "a part is not valid")
    return [Part._make((*row[:7], Span._make(row[7:]), None)) for row in rows]


def _dropped(entry: Any) -> Dropped:
    by_split = get(entry, "parts", dict)
    require(all(map(naming.is_split_name, by_split)), "a dropped part is not valid")
    version, at, until = (get(entry, key, int) for key in ("version", "at", "until"))
    parts = {name: _parts(by_split, name) for name in by_split}
    return Dropped(version, at, until, fields.file_names(entry, "files"), parts)


def _terms(entry: Any) -> Terms:
    by_split, inputs = get(entry, "recipes", dict), fields.read_inputs(get(entry, "inputs", dict))
    recipes = {name: get(by_split, name, dict) for name in by_split}
    return Terms(get(entry, "last", int), fields.read_schema(entry), inputs, recipes)


def parse(whole: dict[str, Any], directory: str) -> Manifest:
    schema = fields.read_schema(whole)
    splits = {
        name: with_parts(
            fields.read_split(name, entry, schema), directory, name, _parts(entry, "parts")
        )
        for name, entry in get(whole, "splits", dict).items()
    }
    seen = whole.get("seen")
    require(seen is None or naming.is_dataset_file(seen), "'seen' is not valid")
    history = History(
        get(whole, "version", int),
        get(whole, "oldest", int),
        fields.strings(whole, "runs"),
        list(map(_dropped, get(whole, "dropped", list))),
        list(map(_terms, get(whole, "earlier", list))),
        seen,
        get(whole, "writer_version", int),
    )
    manifest = Manifest(directory, schema, splits, fields.read_inputs(get(whole, "inputs", dict)))
    obsolete = frozenset(fields.file_names(whole, "obsolete"))
    return dataclasses.replace(manifest, obsolete=obsolete, history=history)
