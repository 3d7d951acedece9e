"""What the other tools run. They have an environment of their own, without tfdata_kit."""

import itertools
import math
import os
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import steady_rate
from benchmarks.workloads import CATEGORIES, FLOATS, INTEGERS


def _kinds(source: str) -> dict[str, int]:
    """0 for integers, 1 for float32 and 2 for text, so that no tool has to guess."""
    with open(source) as lines:
        names = next(lines).strip().split(",")
    return {name: (name in FLOATS) + 2 * (name in CATEGORIES) for name in names}


def with_polars(source: str, output: str, codec: Any) -> dict[str, int]:
    import polars as pl

    schema = {n: (pl.Int64, pl.Float32, pl.String)[k] for n, k in _kinds(source).items()}
    pl.scan_csv(source, schema=schema).sink_parquet(output, compression=codec)
    rows = pl.scan_parquet(output).select(pl.len()).collect().item()
    return {"rows": rows, "bytes_out": os.path.getsize(output)}


def with_duckdb(source: str, output: str, codec: str) -> dict[str, int]:
    import duckdb

    settings = {"threads": len(os.sched_getaffinity(0)), "autoinstall_known_extensions": False}
    columns = {n: ("BIGINT", "FLOAT", "VARCHAR")[k] for n, k in _kinds(source).items()}
    rows = f"read_csv($source, header = true, auto_detect = false, columns = {columns})"
    query = f"COPY (FROM {rows}) TO $output (FORMAT parquet, COMPRESSION {codec})"
    ((count,),) = (
        duckdb.connect(config=settings)
        .execute(query, {"source": source, "output": output})
        .fetchall()
    )
    return {"rows": count, "bytes_out": os.path.getsize(output)}


def _samples(part: tuple[str, int, int]) -> Iterator[dict[str, Any]]:
    """As two arrays, which LitData handles far faster than 40 fields."""
    import numpy as np
    import polars as pl

    source, index, count = part
    frame = pl.read_csv(source, schema_overrides=dict.fromkeys(CATEGORIES, pl.String))[index::count]
    numbers = np.ascontiguousarray(frame.select("label", *INTEGERS).fill_null(0).to_numpy())
    words = frame.select(CATEGORIES).fill_null("").to_numpy().astype("S8", order="C").view(np.int64)
    yield from ({"numbers": a, "words": b} for a, b in zip(numbers, words, strict=True))


def litdata_write(source: str, output: str) -> None:
    import litdata

    count = len(os.sched_getaffinity(0))
    parts = [(source, index, count) for index in range(count)]
    litdata.optimize(
        _samples, parts, output, chunk_bytes="64MB", num_workers=count, mode="overwrite"
    )


def litdata_read(directory: str, batch_size: int) -> dict[str, float]:
    """Tries each way to tune it, and times a pass of the fastest."""
    import litdata

    def rate(way: tuple[int, Any], seconds: float) -> dict[str, float]:
        workers, decoding = way
        samples = litdata.StreamingDataset(
            directory, shuffle=True, drop_last=False, batch_decode=decoding
        )
        batches = litdata.StreamingDataLoader(samples, batch_size=batch_size, num_workers=workers)
        return steady_rate(batches, lambda batch: len(batch["numbers"]), seconds)

    ways = itertools.product((0, len(os.sched_getaffinity(0))), ("auto", False))
    return rate(max(ways, key=lambda way: rate(way, 1)["rate"]), math.inf)
