"""Format 2: a short row for each part, which points into an index file, and the history."""

import dataclasses
import json
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import fields
from tfdata_kit.catalog.manifest.fields import get, require
from tfdata_kit.catalog.manifest.model import Dropped, History, Manifest, Part, Span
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
        "version": history.version,
        "schema": fields.schema_json(manifest.schema),
        "inputs": fields.inputs_json(manifest.inputs),
        "splits": splits,
        "oldest": history.oldest,
        "runs": history.runs,
        "seen": [history.seen] if history.seen else [],
        "schemas": [{"last": v, "schema": fields.schema_json(s)} for v, s in history.schemas],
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


def parse(whole: dict[str, Any], directory: str) -> Manifest:
    schema = fields.read_schema(whole)
    splits = {
        name: with_parts(
            fields.read_split(name, entry, schema), directory, name, _parts(entry, "parts")
        )
        for name, entry in get(whole, "splits", dict).items()
    }
    history = History(
        get(whole, "version", int),
        get(whole, "oldest", int),
        fields.strings(whole, "runs"),
        list(map(_dropped, get(whole, "dropped", list))),
        [(get(e, "last", int), fields.read_schema(e)) for e in get(whole, "schemas", list)],
        next(iter(fields.file_names(whole, "seen")), None),
    )
    manifest = Manifest(directory, schema, splits, fields.read_inputs(get(whole, "inputs", dict)))
    obsolete = frozenset(fields.file_names(whole, "obsolete"))
    return dataclasses.replace(manifest, obsolete=obsolete, history=history)
