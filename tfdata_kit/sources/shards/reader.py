"""Reads the indexed blocks that one call of the graph asks for."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfdata_kit.catalog import shards
from tfdata_kit.catalog.indexed_files import check_still_listed
from tfdata_kit.catalog.manifest import COMPRESSIONS, Block
from tfdata_kit.errors import DamagedData, counted, warn_data
from tfdata_kit.io import filesystem, uris
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.sources.shards import fetching
from tfdata_kit.sources.shards.plan import ROW_WIDTH


def window_order(seed: Sequence[int], count: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def _read_blocks(request: Request) -> Reply:
    """Takes a path and a table row for each block, a range of their records, and any seed.

    After a seed may come the range that is wanted of the shuffled records. Blocks beyond the first
    range are those of the next calls.
    """
    count = request.path_count
    rows = request.numbers[: ROW_WIDTH * count].reshape(count, ROW_WIDTH).tolist()
    start, end, *shuffle = request.numbers[ROW_WIDTH * count :].tolist()
    if count_of_passes := ExternalState.find(request.settings.get("keys", 0)):
        count_of_passes.on_read(shuffle[:2])
    places = [(uris.normalized(request.path(i)), Block(*row[:-3])) for i, row in enumerate(rows)]
    firsts = itertools.accumulate((high - low for *_, low, high in rows[:-1]), initial=0)
    own = sum(first < end for first in firsts)
    fetches: Sequence[Any] = [None] * own
    if any(filesystem.is_remote(path) for path, _ in places):
        is_here = request.settings.get("process") == fetching.PROCESS
        fetches = fetching.fetch(places[:own], places[own:] if is_here else [])
    parts = []
    for (path, block), (*_, compression, low, high), fetch in zip(
        places, rows, fetches, strict=False
    ):
        wanted = slice(low + max(start, 0), min(high, low + end))
        start, end = start - (high - low), end - (high - low)
        try:
            records = shards.read_block(
                path, COMPRESSIONS[compression], block, fetch and fetch.result()
            )
        except DamagedData as damage:
            check_still_listed(path, block)
            if not request.settings["skip"]:
                raise
            lost = counted(wanted.stop - wanted.start, "record")
            place = f"the block at byte {block.offset}"
            warn_data(f"Skipped {lost} in {place}. {damage}")
        else:
            parts.append(records.take(wanted))
    records = Records.join(parts)
    if shuffle:
        low, high = shuffle[3:] or (0, len(records))
        records = records.take(window_order(shuffle[:3], len(records))[low:high])
    return Reply(records, bundle_size=request.settings["bundle_size"])


READ_BLOCKS = PythonCallback("read_blocks", _read_blocks)
