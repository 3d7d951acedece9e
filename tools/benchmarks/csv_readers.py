"""CSV to typed Arrow: what the native reader gains or loses against pyarrow's."""

import functools
import itertools
import mmap
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, python_call

_PIECE_SIZES = (1 << 20, 1 << 22, 1 << 24)


def compare_readers(bench: Bench, workload: str, source: Path) -> None:
    for checks, case in [(True, "with checks"), (False, "alone")]:
        runs = bench.in_turn(
            python_call(native, source, bench.cores),
            *(python_call(with_pyarrow, source, bench.cores, n, checks) for n in _PIECE_SIZES),
        )
        if len({tuple(side[0].result["table"]) for side in runs}) > 1:
            raise RuntimeError("The contestants read different rows, nulls or types.")
        ours, *theirs = (statistics.median(r.result["rate"] for r in side) / 1000 for side in runs)
        title = f"CSV to Arrow against pyarrow.csv {case}, {workload}"
        bench.report(title, ours, max(theirs), "k rows/s", at_least=1)


def native(source: str, threads: int) -> dict[str, Any]:
    """All that `tables/` does in a conversion, with the detection of the dialect and the types."""
    from tfdata_kit.convert.parallel import Workers, ordered_map
    from tfdata_kit.options.declarations import Options
    from tfdata_kit.tables.reader import TableReader

    in_threads = functools.partial(ordered_map, workers=Workers(threads))
    started = time.perf_counter()
    table = TableReader([source], None, Options(), in_threads, lambda _: None).guessed()
    return _result(in_threads(lambda chunk: _summary(chunk().features), table.chunks), started)


def with_pyarrow(source: str, threads: int, piece_bytes: int, checks: bool) -> dict[str, Any]:
    """It is told the types, and that no value holds a line end.

    With `checks`, it also makes sure that the text is UTF-8 and that the types change no number.
    """
    import pyarrow as pa
    import pyarrow.compute  # These two are imported before the clock starts.
    import pyarrow.csv

    started, types = time.perf_counter(), column_types(source)
    read_as = dict.fromkeys(types, pa.string()) if checks else types
    options = {"column_types": read_as, "null_values": [""], "strings_can_be_null": True}

    def read(parse: Callable[[], pa.Table]) -> tuple[int, int, list[str]]:
        table = parse()
        if checks:
            table = pa.table({n: _checked(table[n].chunk(0), kind) for n, kind in types.items()})
        return _summary(table)

    with ThreadPoolExecutor(threads) as pool:
        return _result(pool.map(read, pieces(source, piece_bytes, **options)), started)


def _checked(text: Any, kind: Any) -> Any:
    """pyarrow by itself reads the code 08123 as 8123, and 16777217 as the float32 16777216."""
    import numpy as np
    import pyarrow as pa

    if kind == pa.binary():
        return text.view(kind)
    offsets = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1)
    data = np.frombuffer(text.buffers()[2], np.uint8)
    zeros = np.flatnonzero(data.take(offsets[:-1], mode="clip") == ord("0"))
    longer = zeros[offsets[zeros + 1] - offsets[zeros] > 1]
    column = text.cast(kind)
    changes = (data[offsets[longer] + 1] != ord(".")).any()
    if kind == pa.float32():
        changes |= (np.abs(np.frombuffer(column.buffers()[1], np.float32)) >= 2**24).any()
    if changes:
        raise RuntimeError(f"{kind} may change a value of the workload.")
    return column


def _summary(table: Any) -> tuple[int, int, list[str]]:
    nulls = sum(column.null_count for column in table.columns)
    return len(table), nulls, list(map(str, table.schema.types))


def _result(summaries: Iterable[tuple[int, int, list[str]]], started: float) -> dict[str, Any]:
    rows, nulls, types = zip(*summaries, strict=True)
    rate = sum(rows) / (time.perf_counter() - started)
    return {"rate": rate, "table": [sum(rows), sum(nulls), *types[0]]}


def column_types(source: str) -> dict[str, Any]:
    import pyarrow as pa

    kinds = {"l": pa.int64(), "I": pa.int64(), "C": pa.binary()}
    names = mapped(source).readline().decode().strip().split(",")
    return {name: kinds.get(name[0], pa.float32()) for name in names}


def pieces(source: str, size: int, **options: Any) -> list[Callable[[], Any]]:
    """Each parses some rows with pyarrow. Growing one whole table takes much longer."""
    import pyarrow as pa
    import pyarrow.csv

    text, names = mapped(source), list(options["column_types"])
    starts = {text.find(b"\n", at) + 1 for at in range(0, len(text), size)}

    def parse(start: int, end: int) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(text)[start:end]),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=end - start),
            convert_options=pyarrow.csv.ConvertOptions(**options),
        )

    borders = itertools.pairwise(sorted({*starts, len(text)}))
    return [functools.partial(parse, start, end) for start, end in borders]


def mapped(path: str | Path) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
