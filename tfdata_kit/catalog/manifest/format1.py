"""Format 1: one file that lists every shard and block."""

import dataclasses
import itertools
import json
import re
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import fields
from tfdata_kit.catalog.manifest.fields import get, require
from tfdata_kit.catalog.manifest.model import Contents, Counts, Manifest, Part, Split
from tfdata_kit.catalog.manifest.part_index import load_blocks
from tfdata_kit.catalog.schema import Schema


def document(manifest: Manifest) -> dict[str, Any]:
    splits = {}
    for name, split in sorted(manifest.splits.items()):
        load_blocks(split.shards)
        shards = [vars(shard) | {"blocks": list(shard.blocks)} for shard in split.shards]
        splits[name] = fields.split_json(split, manifest.schema) | {"shards": shards}
    result = {
        "format_version": 1,
        "schema": fields.schema_json(manifest.schema),
        "inputs": fields.inputs_json(manifest.inputs),
        "splits": splits,
    }
    if manifest.staged or manifest.obsolete:
        pending = {"staged": sorted(manifest.staged), "obsolete": sorted(manifest.obsolete)}
        result["pending"] = pending
    return result


def serialize(manifest: Manifest) -> bytes:
    whole, tables = document(manifest), []
    for name, entry in whole["splits"].items():
        parts = manifest.splits[name].parts
        if (
            len(lines := [_line(p, p.contents) for p in parts if p.contents and p.contents.figures])
            > 1
        ):
            entry["partitions"] = None
            tables.append('"partitions": {\n' + ",\n".join(lines) + "\n   }")
    text = json.dumps(whole, indent=1, allow_nan=False)
    # One line a block instead of seven. JSON strings cannot hold a raw line break.
    text = re.sub(r"\[\n[\d,\s]+\]", lambda match: "".join(match[0].split()), text)
    return re.sub(r'(?<=\n   )"partitions": null', lambda _: tables.pop(0), text).encode() + b"\n"


def _line(part: Part, contents: Contents) -> str:
    entry = {"statistics": contents.figures, "counts": contents.counts and contents.counts.spans}
    text = json.dumps(entry, separators=(",", ":"), allow_nan=False)
    return f'    "{part.partition}": {text}'


def parse(whole: dict[str, Any], directory: str) -> Manifest:
    schema = fields.read_schema(whole)
    splits = {n: _split(n, entry, schema) for n, entry in get(whole, "splits", dict).items()}
    pending = get(whole, "pending", dict, {})
    staged, obsolete = (frozenset(fields.file_names(pending, k)) for k in ("staged", "obsolete"))
    inputs = fields.read_inputs(get(whole, "inputs", dict))
    return Manifest(directory, schema, splits, inputs, staged, obsolete)


def _split(name: str, entry: Any, schema: Schema) -> Split:
    split, shards = fields.read_split(name, entry, schema), []
    for own in get(entry, "shards", list):
        shard = fields.read_shard(own, name)
        blocks = fields.read_blocks(get(own, "blocks", list), shard)
        shards.append(dataclasses.replace(shard, blocks=blocks))
    split = dataclasses.replace(split, shards=shards)
    require(len(set(split.files)) == len(split.files), f"split {name!r} lists a file twice")
    return dataclasses.replace(split, parts=_parts(name, split, get(entry, "partitions", dict, {})))


def _parts(name: str, split: Split, partitions: dict[str, Any]) -> list[Part]:
    by_partition = itertools.groupby(split.shards, lambda shard: naming.partition_of(shard.name))
    groups = [(partition, list(shards)) for partition, shards in by_partition]
    vocabulary, parts = naming.vocabulary_name(name), []
    for partition, shards in groups:
        entry = get(partitions, partition, dict, {})
        figures = get(entry, "statistics", dict, {}) or None
        counts = Counts(vocabulary, len(groups), fields.read_spans(entry, "counts"))
        contents = Contents(
            shards,
            figures if groups[1:] else fields.figures_json(split.statistics),
            counts if vocabulary in split.side_files else None,
        )
        parts.append(Part.of(contents))
    return parts
