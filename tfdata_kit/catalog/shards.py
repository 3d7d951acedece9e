"""Reads and checks the shards that a manifest indexes."""

import collections
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import BinaryIO

from isal import isal_zlib

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Block, Manifest, Shard
from tfdata_kit.catalog.manifest.part_index import load_blocks
from tfdata_kit.errors import DamagedData, DataError
from tfdata_kit.formats.block_codec import BlockCodec
from tfdata_kit.io import filesystem, requests
from tfdata_kit.native.framing import TFRECORD_HEADER, scan_tfrecords
from tfdata_kit.native.records import Records

_BLOCKS_AHEAD = 32


def _damage(path: str, offset: int | None, problem: str) -> DamagedData:
    return DamagedData(path, offset, problem, " Restore the shard, or convert its split again.")


def _open(path: str) -> BinaryIO:
    for candidate in (path, naming.unstaged(path)):
        try:
            return filesystem.open_input(candidate)
        except FileNotFoundError:
            continue
    raise _damage(path, None, "the shard is missing")


def check_size(path: str, shard: Shard) -> None:
    try:
        size = filesystem.size(path)
    except FileNotFoundError:
        raise _damage(path, None, "the shard is missing") from None
    if size != shard.bytes:
        state = "is cut off" if size < shard.bytes else "has grown"
        problem = f"the shard {state}: it has {size:,} bytes instead of {shard.bytes:,}"
        raise _damage(path, min(size, shard.bytes), problem)


def fetch_block(path: str, block: Block) -> bytes:
    """As it is stored. From a store, this is one request."""
    for candidate in dict.fromkeys((path, naming.unstaged(path))):
        try:
            return filesystem.read_range(candidate, block.offset, block.size)
        except FileNotFoundError:
            continue
    raise _damage(path, None, "the shard is missing")


def read_block(path: str, compression: str, block: Block, data: bytes | None = None) -> Records:
    """`data` is what `fetch_block` has given, if that was called ahead of time."""
    data = fetch_block(path, block) if data is None else data
    # The block's checksum covers every byte, so the records' own need not be checked again.
    return _decode(path, compression, block, data, check_crcs=False)


def _decode(path: str, compression: str, block: Block, data: bytes, *, check_crcs: bool) -> Records:
    if len(data) < block.size:
        raise _damage(path, block.offset + len(data), "the shard is cut off")
    if isal_zlib.crc32(data) != block.crc32:
        offset = block.offset
        if compression == "none":
            offset += scan_tfrecords(data, block.records, check_crcs=True).consumed % len(data)
        raise _damage(path, offset, "the data here was altered and fails its checksum")
    try:
        frames = BlockCodec(compression).unpack(data, block.raw_size)
    except DataError as error:
        raise _damage(path, block.offset, str(error)) from None
    scan = scan_tfrecords(frames, block.records, check_crcs=check_crcs)
    if scan.consumed < len(frames):
        raise _damage(path, block.offset, scan.fault())
    if len(scan.starts) < block.records:
        raise _damage(path, block.offset, "a block has fewer records than the manifest says")
    return Records.inside(frames, scan.starts, scan.sizes)


def frame_starts(frames: bytes, records: int) -> list[int]:
    """Where each frame of an inflated block starts, and where the last one ends."""
    scan = scan_tfrecords(frames, records, check_crcs=False)
    return [*(scan.starts - TFRECORD_HEADER).tolist(), scan.consumed]


def read_in_order(files: Iterable[tuple[str, str, Shard]]) -> Iterator[Records]:
    return (read() for read in block_readers(files))


def _read_fetched(path: str, compression: str, block: Block, fetching: Future | None) -> Records:
    return read_block(path, compression, block, fetching.result() if fetching else None)


def block_readers(files: Iterable[tuple[str, str, Shard]]) -> Iterator[Callable[[], Records]]:
    """For each block of these paths, compressions and shards. A store's are fetched ahead."""
    files = list(files)
    load_blocks(shard for _, _, shard in files)
    waiting: collections.deque = collections.deque()

    def take(most_waiting: int) -> Iterator[Callable[[], Records]]:
        while len(waiting) > most_waiting:
            yield functools.partial(_read_fetched, *waiting.popleft())

    for path, compression, shard in files:
        is_remote = filesystem.is_remote(path)
        for block in shard.blocks:
            fetching = requests.pool().submit(fetch_block, path, block) if is_remote else None
            waiting.append((path, compression, block, fetching))
            yield from take(_BLOCKS_AHEAD)
    yield from take(0)


def iter_shards(manifest: Manifest, shards: Iterable[Shard]) -> Iterator[Records]:
    return read_in_order(
        (manifest.path_of(s.name), naming.compression_of(s.name), s) for s in shards
    )


def iter_split(manifest: Manifest, name: str) -> Iterator[Records]:
    for shard in manifest.splits[name].shards:
        yield from iter_shards(manifest, [shard])


def verify_shard(path: str, compression: str, shard: Shard) -> None:
    """Checks the size, every block and record, and the whole file's SHA-256."""
    check_size(path, shard)
    with _open(path) as file:
        digest = hashlib.sha256(
            filesystem.read_exactly(file, len(BlockCodec(compression).header()))
        )
        for block in shard.blocks:
            data = filesystem.read_exactly(file, block.size)
            _decode(path, compression, block, data, check_crcs=True)
            digest.update(data)
        while rest := file.read(1 << 20):
            digest.update(rest)
    if digest.hexdigest() != shard.sha256:
        raise _damage(path, None, "the shard's SHA-256 is not the one in the manifest")
