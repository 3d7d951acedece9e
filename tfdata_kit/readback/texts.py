"""Arrow's columns as the text of JSON and CSV. Arrow has no writer of JSON, nor of lists in CSV."""

import base64
import json
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.tables.arrow.values import is_list, zoned_text

_FORMULA = r"^([\t\r]|\s*[=+@-])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def plain_texts(values: pa.Array) -> pa.Array:
    """Bytes are base64, and lists JSON. A whole float keeps its ".0", and so its type."""
    if is_list(values.type):
        return _joined("[", joined_items(values, json_texts, ","), "]")
    if pa.types.is_binary(values.type):
        texts = [None if own is None else base64.b64encode(own) for own in values.to_pylist()]
        return pa.array(texts, pa.string())
    if pa.types.is_floating(values.type):
        texts = (values.cast(pa.float32()) if values.type == pa.float16() else values).cast(
            pa.string()
        )
        return pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), _joined(texts, ".0"), texts
        )
    return zoned_text(values) if getattr(values.type, "tz", None) else values.cast(pa.string())


def plain_lists(lists: pa.Array) -> pa.Array:
    """Of any size, and with no items under a null."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0))
    offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
    return pa.ListArray.from_arrays(offsets, lists.flatten(), mask=lists.is_null())


def joined_items(
    lists: pa.Array, texts: Callable[[pa.Array], pa.Array], separator: str
) -> pa.Array:
    lists = plain_lists(lists)
    items = pa.ListArray.from_arrays(lists.offsets, texts(lists.values), mask=lists.is_null())
    return pc.binary_join(items, separator)


def json_texts(values: pa.Array) -> pa.Array:
    """JSON has no NaN and no infinity, so the one is null and the other too large for a double."""
    kind, texts = values.type, plain_texts(values)
    if pa.types.is_floating(kind):
        texts = pc.replace_substring(texts, "inf", "1e999")
        texts = pc.if_else(pc.ends_with(texts, "nan"), "null", texts)
    elif (
        pa.types.is_string(kind)
        and pc.any(pc.match_substring_regex(texts, r'["\\\x00-\x1f]')).as_py()
    ):
        return pa.array([json.dumps(own, ensure_ascii=False) for own in texts.to_pylist()])
    elif kind in (pa.string(), pa.binary()) or (
        pa.types.is_temporal(kind) and not pa.types.is_duration(kind)
    ):
        texts = _joined('"', texts, '"')
    return texts.fill_null("null")


def json_lines(batch: pa.RecordBatch) -> pa.Array:
    """An object for each row, with its line end."""
    parts: list[pa.Array | str] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        parts += [
            f"{',' if parts else '{'}{json.dumps(name, ensure_ascii=False)}:",
            json_texts(column),
        ]
    return _joined(*parts, "}\n")


def csv_cells(texts: pa.Array) -> pa.Array:
    """Empty text is quoted, unlike a null."""
    needs_quotes = pc.match_substring_regex(texts, r'^$|[",\r\n]|^\s|\s$')
    if not pc.any(needs_quotes).as_py():
        return texts
    return pc.if_else(
        needs_quotes, _joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts
    )


def csv_lines(columns: list[pa.Array]) -> pa.Array:
    """A line for each row, with its end."""
    cells = [
        csv_cells(plain_texts(own))
        if own.type == pa.string() or is_list(own.type)
        else plain_texts(own)
        for own in columns
    ]
    # An empty line would be no row.
    blank = '""' if len(cells) == 1 else ""
    return _joined(pc.binary_join_element_wise(*(own.fill_null(blank) for own in cells), ","), "\n")


def are_formulas(texts: pa.Array) -> pa.Array:
    """Which a spreadsheet would run. A signed number is harmless."""
    starts = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(starts).as_py():
        return starts
    return pc.and_not(starts, pc.match_substring_regex(texts, _NUMBER))


def defused(texts: pa.Array, formulas: pa.Array) -> pa.Array:
    return pc.if_else(formulas, _joined("'", texts), texts)
