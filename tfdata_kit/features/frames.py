"""Reads a frame's columns as the features of a schema, a piece at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.errors import unknown_name
from tfdata_kit.features.cells import Cells, item_type, type_name
from tfdata_kit.tables.frames import frame_table

_PIECE_ROWS = 1 << 16


def frame_schema(table: pa.Table) -> Schema:
    """Of the columns that have a type of feature."""
    schema = {}
    for field in table.schema:
        items = item_type(field.type)
        shape = (getattr(field.type, "list_size", None),) if items else ()
        if name := type_name(items or field.type):
            schema[field.name] = Feature(field.name, name, shape)
    return schema


def frame_pieces(frame: Any, features: Iterable[Feature]) -> Iterator[dict[str, Cells]]:
    """At least one. A packed vector may also be given as the columns that it was packed from."""
    features = list(features)
    table = frame_table(frame, {name for f in features for name in (f.name, *f.columns)})
    names = set(table.column_names)
    for feature in features:
        if feature.name not in names and not (feature.columns and names >= set(feature.columns)):
            raise unknown_name("column", feature.name, frame_table(frame).column_names)
    for start in range(0, max(len(table), 1), _PIECE_ROWS):
        piece = table.slice(start, _PIECE_ROWS)
        yield {
            f.name: Cells.of(f, piece[f.name].combine_chunks())
            if f.name in names
            else _packed(f, piece)
            for f in features
        }


def _packed(feature: Feature, piece: pa.Table) -> Cells:
    parts = [
        Cells.of(Feature(name, feature.type), piece[name].combine_chunks()).padded(1).values
        for name in feature.columns
    ]
    if len({part.type for part in parts}) > 1:
        parts = [pa.array(Cells(feature, part, np.ones(len(part))).numbers()) for part in parts]
    by_row = np.arange(len(parts) * len(piece)).reshape(len(parts), -1).T.ravel()
    return Cells(feature, pa.concat_arrays(parts).take(by_row), np.full(len(piece), len(parts)))
