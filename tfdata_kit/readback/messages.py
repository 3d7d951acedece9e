"""Rows as the values of Kafka messages, in the columns that their dataset was made of."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.readback.rows import Rows
from tfdata_kit.readback.scan import TableScan
from tfdata_kit.readback.texts import csv_lines, joined_items, json_lines, plain_texts
from tfdata_kit.tables.arrow.values import item_type


def row_messages(rows: Rows, value_format: str) -> Iterator[bytes]:
    """Refuses at once what a reader would not get back."""
    (scan := TableScan(rows)).settle()
    schema, is_csv = rows.description.schema, value_format == "csv"
    unfit = [
        field.name
        for field in scan.schema
        if item_type(field.type) == pa.binary() or (is_csv and schema[field.name].tensor)
    ]
    if unfit:
        raise UsageError(f"{value_format.upper()} cannot hold {listing(unfit)}. Send the records.")

    def lines(batch: pa.RecordBatch) -> list[bytes]:
        columns: dict[str, pa.Array] = {}
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            columns |= _columns(schema[name], values, is_csv)
        if is_csv:
            blank = pa.nulls(len(batch), pa.string())
            texts = csv_lines([columns.get(name, blank) for name in rows.notes or columns])
        else:
            texts = json_lines(pa.RecordBatch.from_pydict(columns))
        return [line[:-1] for line in texts.cast(pa.binary()).to_pylist()]

    return (line for some in scan.batches(lines) for line in some)


def _columns(feature: Feature, values: pa.Array, is_csv: bool) -> dict[str, pa.Array]:
    if feature.columns:
        parts = (pc.list_element(values, index) for index in range(feature.width))
        return {
            name: pc.if_else(pc.is_nan(own), None, own)
            for name, own in zip(feature.columns, parts, strict=True)
        }
    if is_csv and feature.separator:
        values = joined_items(values, plain_texts, feature.separator)
    return {feature.name: values}
