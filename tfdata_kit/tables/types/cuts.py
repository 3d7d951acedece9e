"""Reads the cuts of `--split-at` in the type of the column that they are compared with."""

import math
from decimal import Decimal

import numpy as np

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.errors import UsageError
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.types.requests import ColumnRequest


def _time_cut(text: str, request: ColumnRequest) -> int:
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    styles = ["compact", "unix-s", "unix-ms", "unix-us", "unix-ns"]
    if request.time_format and not request.time_format.startswith("unix-"):
        styles.insert(0, request.time_format)
    for style in styles:
        parsed = times.parse_times(
            Text.of([text]), None, style, TIME_UNITS[str(request.type)], False
        )
        if parsed.present is not None and parsed.present[0]:
            return int(parsed.values[0])
    raise UsageError(f"{spell('split_at')}: {text!r} is not a time. Write it as 2024-01-31T12:00.")


def read_cuts(texts: list[str], request: ColumnRequest) -> np.ndarray:
    if request.type in TIME_UNITS:
        cuts = np.array([_time_cut(text, request) for text in texts])
    elif request.type == "float64":
        cuts = np.array(list(map(float, texts)))
    else:
        wholes = [math.ceil(Decimal(text)) for text in texts]
        if not all(-(2**63) <= whole < 2**63 for whole in wholes):
            raise UsageError(f"{spell('split_at')} takes cuts that int64 holds, unlike {texts}.")
        cuts = np.array(wholes)
    if (cuts[1:] <= cuts[:-1]).any():
        raise UsageError(
            f"{spell('split_at')}: the first cut must come before the second, unlike {texts}."
        )
    return cuts
