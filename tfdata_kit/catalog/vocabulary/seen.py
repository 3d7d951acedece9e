"""Which values a dataset has had, in a size that does not grow with it.

Of each feature, the lowest hashes are kept. That is all of them up to a limit, and then a random
sample: any value whose hash is as low can be looked up for certain.
"""

import os
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.catalog.vocabulary.counter import value_hashes
from tfdata_kit.catalog.vocabulary.merging import counted_features, merged_counts
from tfdata_kit.errors import DamagedData
from tfdata_kit.io import filesystem

MOST_HASHES = 1 << 14
NO_HASHES = np.zeros(0, np.uint64)

Seen = dict[str, np.ndarray]  # By feature, in order.


def union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In order. `np.union1d` hashes, which takes several times as long."""
    both = np.sort(np.concatenate([first, second]))
    return both[np.append(True, both[1:] != both[:-1])[: len(both)]]


def joined(first: Seen, second: Seen) -> Seen:
    return first | {
        name: union(first.get(name, NO_HASHES), hashes)[:MOST_HASHES]
        for name, hashes in second.items()
    }


def read_seen(manifest: Manifest | None) -> Seen:
    if manifest is None:
        return {}
    if manifest.history is None:
        return _of_vocabularies(manifest)
    if manifest.history.seen is None:
        return {}
    path = os.path.join(manifest.directory, manifest.history.seen)
    try:
        content = filesystem.read_all(path)
    except FileNotFoundError:
        raise DamagedData(path, None, "the file is missing", " Restore it.") from None
    try:
        table = pa.ipc.open_stream(content).read_all()
        table.validate(full=True)
        return {name: table[name][0].values.to_numpy() for name in table.column_names}
    except (pa.ArrowException, OSError) as error:
        raise DamagedData(path, None, f"it cannot be read: {error}", " Restore it.") from None


def _of_vocabularies(manifest: Manifest) -> Seen:
    seen: Seen = {}
    for split, entry in manifest.splits.items():
        names = counted_features(manifest, split)
        for name, counter in merged_counts(manifest, split, entry.parts, names).items():
            if (table := counter.table()) is not None:
                seen = joined(seen, {name: value_hashes(table["values"].combine_chunks())})
    return seen


def write_seen(file: BinaryIO, seen: Seen) -> None:
    table = pa.table({n: pa.ListArray.from_arrays([0, len(h)], h) for n, h in seen.items()})
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
