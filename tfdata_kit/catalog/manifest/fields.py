"""The pieces of JSON that both formats have. What is not valid raises ValueError."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest.model import (
    COMPRESSIONS,
    Block,
    ColumnNotes,
    Inputs,
    Shard,
    Span,
    Split,
)
from tfdata_kit.catalog.schema import TENSOR_TYPES, TYPES, Feature, Schema, Tensor
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics
from tfdata_kit.errors import DataError, excerpt

_MAX_BLOCK_BYTES = 1 << 29
_DAMAGED = "{path} is damaged: {error}. Restore it, or convert again into a new directory."
_FIGURES = [field.name for field in dataclasses.fields(Statistics)]


@contextlib.contextmanager
def checking(path: str, message: str = _DAMAGED) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise DataError(message.format(path=path, error=error)) from None


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def get(entry: Any, key: str, kind: type, default: Any = None) -> Any:
    value = entry.get(key, default) if isinstance(entry, dict) else None
    require(is_count(value) if kind is int else isinstance(value, kind), f"{key!r} is not valid")
    return value


def strings(entry: Any, key: str) -> list[str]:
    values = get(entry, key, list, [])
    require(all(isinstance(value, str) for value in values), f"{key!r} is not valid")
    return values


def file_names(entry: Any, key: str) -> list[str]:
    names = strings(entry, key)
    for name in names:
        require(naming.is_dataset_file(name), f"{excerpt(name)} is not a file of the dataset")
    return names


def read_inputs(entry: dict[str, Any]) -> Inputs:
    columns = {}
    for name, notes in get(entry, "columns", dict).items():
        keys = ("decimal", "time_format", "duration_unit", "arrow_type")
        decimal, style, unit, arrow_type = (get(notes, key, str, "") or None for key in keys)
        require(decimal in (None, ".", ","), "a decimal mark is not valid")
        switches = ("declared", "added", "embedded")
        declared, added, embedded = (get(notes, key, bool, False) for key in switches)
        columns[name] = ColumnNotes(decimal, style, declared, unit, added, arrow_type, embedded)
    return Inputs(columns, strings(entry, "na"))


def _feature(entry: Any) -> Feature:
    name, type_name = get(entry, "name", str), get(entry, "type", str)
    name.encode()  # Refuses lone surrogates.
    shape, columns = tuple(get(entry, "shape", list)), tuple(strings(entry, "columns"))
    require(type_name in TYPES, f"the type {excerpt(type_name)} is unknown")
    shapes = [(len(columns),)] if columns else [(), (None,)]
    require(shape in shapes, f"the shape of {excerpt(name)} is not valid")
    separator = get(entry, "separator", str, "") or None
    tensor = None
    if stored := get(entry, "tensor", dict, {}):
        tensor = Tensor(get(stored, "dtype", str), tuple(get(stored, "shape", list)))
        is_valid = tensor.dtype in TENSOR_TYPES and all(map(is_count, tensor.shape)) and tensor.size
        require(is_valid and (type_name, shape) == ("string", ()), "a tensor is not valid")
    return Feature(name, type_name, shapes[shapes.index(shape)], columns, separator, tensor)


def _statistics(entry: Any) -> Statistics:
    figures = {key: get(entry, key, int) for key in ("count", "missing", "infinite")}
    for key in ("min", "max", "mean", "variance"):
        value = figures[key] = entry.get(key)
        is_float = type(value) is float and math.isfinite(value)
        is_int = type(value) is int and abs(value) <= 2**63
        require(value is None or is_float or is_int, f"{key!r} is not valid")
    require((figures["variance"] or 0) >= 0, "a variance is negative")
    longest = get(entry, "max_length", int) if "max_length" in entry else None
    return Statistics(**figures, max_length=longest)


def _without_empty(entry: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in entry.items() if k == "shape" or (v is not None and v != ())}


def schema_json(schema: Schema) -> list[dict[str, Any]]:
    return [
        _without_empty(vars(f) | {"tensor": f.tensor and f.tensor._asdict()})
        for f in schema.values()
    ]


def read_schema(entry: Any) -> Schema:
    features = list(map(_feature, get(entry, "schema", list)))
    schema = {feature.name: feature for feature in features}
    require(0 < len(schema) == len(features), "its schema is empty or repeats a name")
    return schema


def inputs_json(inputs: Inputs) -> dict[str, Any]:
    columns = {
        name: {key: value for key, value in notes._asdict().items() if value}
        for name, notes in inputs.columns.items()
    }
    return {"columns": columns, "na": inputs.na}


def split_json(split: Split, schema: Schema) -> dict[str, Any]:
    """All but its shards."""
    statistics: dict[str, Any] = {}
    for name, positions in split.statistics.items():
        entries = [_without_empty(vars(position)) for position in positions]
        statistics[name] = entries if schema[name].columns else entries[0]
    return {
        "records": split.records,
        "compression": split.compression,
        "statistics": statistics,
        "side_files": split.side_files,
    } | _without_empty({"recipe": split.recipe, "taken": list(split.taken) or None})


def read_split(name: str, entry: Any, schema: Schema) -> Split:
    """Without its shards."""
    require(naming.is_split_name(name), f"{excerpt(name)} cannot name a split")
    compression = get(entry, "compression", str)
    require(compression in COMPRESSIONS, f"the compression {excerpt(compression)} is unknown")
    statistics = {}
    for feature in schema.values():
        figures = get(
            get(entry, "statistics", dict), feature.name, list if feature.columns else dict
        )
        statistics[feature.name] = list(map(_statistics, figures if feature.columns else [figures]))
        require(len(statistics[feature.name]) == feature.width, "some statistics are missing")
    recipe = get(entry, "recipe", dict) if "recipe" in entry else None
    side_files, taken = file_names(entry, "side_files"), strings(entry, "taken")
    return Split(compression, [], statistics, side_files, recipe=recipe, taken=taken)


def figures_json(statistics: FeatureStatistics) -> dict[str, Any]:
    """A part's statistics. There are many parts, so each is a row without names."""

    def row(position: Statistics) -> list[Any]:
        values = list(vars(position).values())
        while values[-1] is None:
            values.pop()
        return values

    return {name: list(map(row, positions)) for name, positions in statistics.items()}


def read_figures(figures: dict[str, Any], schema: Schema) -> FeatureStatistics:
    """Of the features that the part has."""
    statistics = {
        name: [
            _statistics({k: v for k, v in zip(_FIGURES, row, strict=False) if v is not None})
            for row in figures[name]
        ]
        for name in schema
        if name in figures
    }
    widths_fit = all(len(own) == schema[name].width for name, own in statistics.items())
    require(widths_fit, "some statistics are missing")
    return statistics


def read_span(row: Any) -> Span:
    require(isinstance(row, list) and len(row) == 3 and all(map(is_count, row)), "a span is bad")
    return Span(*row)


def read_spans(entry: Any, key: str) -> dict[str, Span] | None:
    if entry.get(key) is None:
        return None
    return {name: read_span(row) for name, row in get(entry, key, dict).items()}


def read_shard(entry: Any, split: str) -> Shard:
    """Without its blocks."""
    name = get(entry, "name", str)
    require(naming.split_of_shard(name) == split, f"{excerpt(name)} is not a shard of {split!r}")
    records, size = get(entry, "records", int), get(entry, "bytes", int)
    return Shard(name, records, size, get(entry, "sha256", str), [])


def read_blocks(rows: Sequence[Any], shard: Shard) -> list[Block]:
    blocks: list[Block] = []
    problem = f"the block index of {shard.name} is not valid"
    for row in rows:
        require(isinstance(row, list) and len(row) == 5 and all(map(is_count, row)), problem)
        block = Block(*row)
        require(not blocks or block.offset == blocks[-1].offset + blocks[-1].size, problem)
        require(
            block.offset + block.size <= shard.bytes and block.size <= _MAX_BLOCK_BYTES, problem
        )
        require(0 < 16 * block.records <= block.raw_size <= _MAX_BLOCK_BYTES, problem)
        blocks.append(block)
    require(sum(block.records for block in blocks) == shard.records, problem)
    return blocks
