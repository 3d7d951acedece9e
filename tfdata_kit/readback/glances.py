"""A few characters that show how a column's values are spread."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.display import shortened
from tfdata_kit.tables.arrow.values import is_list

_BARS = "▁▂▃▄▅▆▇█"
_BINS, _TOP, _LONGEST = 10, 3, 14


def glance(column: pa.ChunkedArray) -> str:
    """A histogram of numbers and times. The top values of text, and of very few numbers."""
    while is_list(column.type):
        column = pc.list_flatten(column)
    if not len(column := column.drop_null()):
        return ""
    if column.type == pa.binary():
        return f"{pc.mean(pc.binary_length(column)).as_py():,.0f} bytes on average"
    if column.type == pa.float16():
        column = pa.chunked_array([column.to_numpy().astype(np.float32)])
    if column.type == pa.string() or pc.count_distinct(column).as_py() <= _TOP:
        return _top_values(column)
    if pa.types.is_temporal(column.type):
        column = column.cast(f"int{column.type.bit_width}")
    return _histogram(column.cast(pa.float64(), safe=False).to_numpy())


def _top_values(column: pa.ChunkedArray) -> str:
    counts = pa.Table.from_struct_array(column.value_counts())
    top = counts.sort_by([("counts", "descending"), ("values", "ascending")])[:_TOP]
    shares = (count / len(column) for count in top["counts"].to_pylist())
    return ", ".join(
        f"{shortened(text, _LONGEST) or repr('')} {f'{share:.0%}' if share >= 0.01 else '<1%'}"
        for text, share in zip(top["values"].cast(pa.string()).to_pylist(), shares, strict=True)
    )


def _histogram(values: np.ndarray) -> str:
    if not len(values := values[np.isfinite(values)] / 2):  # Halved, so that no span overflows.
        return ""
    places = (values - values.min()) / (np.ptp(values) or 1)
    counts = np.bincount(np.minimum(places * _BINS, _BINS - 1).astype(int), minlength=_BINS)
    heights = np.ceil(counts / counts.max() * len(_BARS)).astype(int)
    return "".join(f"·{_BARS}"[height] for height in heights)
