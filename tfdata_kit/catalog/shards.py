"""Reads and checks the shards that a manifest indexes."""

import hashlib
from collections.abc import Iterator
from typing import BinaryIO

from isal import isal_zlib

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Block, Manifest, Shard
from tfdata_kit.errors import DamagedData, DataError
from tfdata_kit.formats.block_codec import BlockCodec
from tfdata_kit.io import filesystem
from tfdata_kit.native.framing import TFRECORD_HEADER, scan_tfrecords
from tfdata_kit.native.records import Records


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


def read_block(path: str, compression: str, block: Block) -> Records:
    with _open(path) as file:
        file.seek(block.offset)
        data = filesystem.read_exactly(file, block.size)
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


def iter_split(manifest: Manifest, name: str) -> Iterator[Records]:
    split = manifest.splits[name]
    for shard in split.shards:
        for block in shard.blocks:
            yield read_block(manifest.path_of(shard.name), split.compression, block)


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
