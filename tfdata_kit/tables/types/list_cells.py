"""Divides cells into lists, also where pandas, NumPy, JSON or Postgres put them in brackets."""

import ast
import contextlib
import json
import re

import numpy as np
import pyarrow as pa

from tfdata_kit.native import numbers
from tfdata_kit.native.text import Text

# As many as the longest row can hold, if each has a character. Each takes 60 bytes to convert.
MAX_ITEMS = 1 << 25
TOO_MANY_ITEMS = f"has more than {MAX_ITEMS:,} list items, the limit for a record of 256 MiB"

_JOINT = b"\xff"  # No UTF-8 holds it.
_CLOSERS = np.full(256, -1)
_CLOSERS[list(b"[{(")] = list(b"]})")
_QUOTED = rb"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(
    rb"""\s*(?:[ub]?(%s)|([^,\[\]{}]+?)(?=\s*(?:,|$|\s['"])))\s*,?""" % _QUOTED, re.S
)
_NUMPY_SCALAR = re.compile(rb"np\.\w+\((%s|[^()]*)\)" % _QUOTED)
_QUOTED_ITEM = re.compile(rb"""(^|,)\s*[ub]?['"]""")
_NOT_NUMERIC = re.compile(rb"[^-+.,\deE\s]")
_NUMBER_WORDS = re.compile(rb"(?i)nan|inf|none|null|true|false")


def split_cells(text: Text, separator: bytes, present: np.ndarray) -> tuple[Text, np.ndarray]:
    """The items of the cells that are present, and each cell's range of items."""
    wrapped = _is_wrapped(text) & present
    if not wrapped.any() or _JOINT[0] in text.data:  # Parquet's binary cells can hold that.
        return text.split(separator, present)
    cells, present = [], present.copy()
    for row in range(len(text)):
        cell = text[row]
        items = _unwrapped(cell, separator) if wrapped[row] else None
        cells.append(cell.replace(separator, _JOINT) if items is None else items)
        present[row] &= items is None or bool(cell[1:-1].strip())
    return Text.from_arrow(pa.array(cells, pa.binary())).split(_JOINT, present)


def stray_bracket(items: Text) -> bytes | None:
    """One of the first items, if it looks like a piece of a nested or cut-off list."""
    items = items.take(np.arange(min(len(items), 1000)))
    items = items.take(items.ends > items.starts)
    for i in np.flatnonzero(np.isin(items.data[items.starts], list(b"[{acWAL"))).tolist():
        if re.match(rb"\[\[|\{\{|\{[^}]*$|\[[^\]]*$|(array|c|\w*Array\w*|List)\(", items[i]):
            return items[i]
    return None


def lone_bracketed_word(cells: Text, separator: str) -> bytes | None:
    """Such as "[deleted]" among cells with no brackets, if it is read as a list all the same."""
    if "," not in separator or not (wrapped := _is_wrapped(cells)).any():
        return None
    if (wrapped | (numbers.classify(cells) == numbers.MISSING)).all():
        return None
    firsts = (cells[row] for row in np.flatnonzero(wrapped)[:1000].tolist())
    return next((cell for cell in firsts if re.fullmatch(rb"[\[{][A-Za-z][^,]*.", cell)), None)


def _is_wrapped(text: Text) -> np.ndarray:
    first, last = (text.data.take(at, mode="clip") for at in (text.starts, text.ends - 1))
    return (text.ends - text.starts > 1) & (_CLOSERS[first] == last)


def _unwrapped(cell: bytes, separator: bytes) -> bytes | None:
    """The items, joined by `_JOINT`; None if the brackets are not those of one flat list."""
    inner = cell[1:-1].strip()
    if b"np." in inner:
        inner = _NUMPY_SCALAR.sub(rb"\1", inner)
    if (b"'" in inner or b'"' in inner) and _QUOTED_ITEM.search(inner):
        return _quoted_items(inner, separator, cell[:1] == b"{")
    is_numeric = not _NOT_NUMERIC.search(inner) or not _NOT_NUMERIC.search(
        _NUMBER_WORDS.sub(b"", inner)
    )
    if cell[:1] in inner or cell[-1:] in inner or (cell[:1] == b"(" and not is_numeric):
        return None
    if cell[:1] == b"(":
        inner = inner.removesuffix(b",")
    if not separator.isspace() and separator in inner:
        return inner.replace(separator, _JOINT)
    if b"," in inner and (is_numeric or separator.isspace() or b"," in separator):
        return inner.replace(b",", _JOINT)
    if is_numeric or (separator.isspace() and separator in inner):
        return _JOINT.join(inner.split())
    # Writers of bracketed lists divide them by commas. Elsewhere, "[deleted]" is an item.
    return inner if (b"," in separator or cell[:1] == b"{") and b"," not in inner else None


def _quoted_items(inner: bytes, separator: bytes, is_postgres: bool) -> bytes | None:
    items, at = [], 0
    while at < len(inner):
        if not (match := _ITEM.match(inner, at)) or (match[2] or b"").startswith((b":", separator)):
            return None
        items.append(match[2] or _unquoted(match[1], is_postgres))
        at = match.end()
    return _JOINT.join(items)


def _unquoted(literal: bytes, is_postgres: bool) -> bytes:
    if b"\\" in literal and not is_postgres:
        for read in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError):
                return read(literal.decode()).encode()
    return re.sub(rb"(?s)\\(.)", rb"\1", literal[1:-1])
