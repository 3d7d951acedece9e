"""`compact`."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

from tfdata_kit.catalog.commits.opening import with_output
from tfdata_kit.catalog.commits.output import Destination, Outdated, Output
from tfdata_kit.catalog.commits.revision import Revision
from tfdata_kit.catalog.commits.side_files import PartsWriter, parts_of
from tfdata_kit.catalog.commits.upkeep import Upkeep, checked_keep_days, due_files, preview, upkeep
from tfdata_kit.catalog.manifest import Manifest, Part, Shard, read_manifest
from tfdata_kit.catalog.manifest.part_index import with_contents, with_parts
from tfdata_kit.catalog.measuring import Measures
from tfdata_kit.catalog.selection import statistics_of
from tfdata_kit.catalog.shards import iter_shards
from tfdata_kit.catalog.vocabulary.merging import counted_features, merged_counts
from tfdata_kit.convert import spool
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.errors import check_bool, suggests_keywords
from tfdata_kit.formats.block_codec import BLOCK_BYTES, DEFAULT_LEVEL, BlockCodec
from tfdata_kit.io.filesystem import PathLike, StorageOptions, normalize
from tfdata_kit.native.library import available_cores
from tfdata_kit.native.records import Records


@suggests_keywords()
def compact(
    path: PathLike,
    *,
    dry_run: bool = False,
    keep_days: float | None = None,
    storage_options: StorageOptions = None,
) -> Upkeep:
    """Joins the small shards that several appends have left in one partition.

    The records and their order stay the same. Shards of half the usual 128 MB or more are left
    alone, and so are those of a single run.

    Args:
        path: The dataset's directory.
        dry_run, keep_days, storage_options: As in `expire`.

    Returns:
        An `Upkeep` that tells what was joined.

    Example:
        >>> for n in range(3):
        ...     report = tk.write({"n": [n]}, "log", append=True)
        >>> result = tk.compact("log")
        >>> result.shards, result.new_shards
        (3, 1)
    """
    directory, keep_days = normalize(path, storage_options), checked_keep_days(keep_days)
    found = read_manifest(directory)
    if check_bool("dry_run", dry_run):
        groups = [
            group for split in found.splits.values() for group in _small_neighbours(split.parts)
        ]
        count = sum(map(_shards_for, groups))
        parts = [part for group in groups for part in group]
        return preview(found, parts, keep_days, count)
    old: list[Part] = []
    new: list[Part] = []
    made = None

    def work(output: Output) -> bool:
        nonlocal found, made
        found = output.existing or read_manifest(directory)
        groups = {name: _one_each(split.parts) for name, split in found.splits.items()}
        if not (any(groups.values()) or due_files(found, keep_days)):
            return False
        destination = output.begin(grows=True)
        joined = {
            n: _join(found, n, own, destination, output.scratch) for n, own in groups.items() if own
        }
        gone = {name: [part for group in groups[name] for part in group] for name in joined}

        def change(current: Manifest | None) -> Manifest:
            revision = Revision(directory, current, destination, keep_days)
            for name, parts in gone.items():
                if not {p.identity for p in parts} <= {p.identity for p in revision.parts(name)}:
                    raise Outdated
                revision.swap(name, parts, joined[name])
            return revision.finish()

        made = output.commit(change)
        old.extend(itertools.chain(*gone.values()))
        new.extend(itertools.chain(*joined.values()))
        every = (_small_neighbours(split.parts) for split in found.splits.values())
        return sum(map(len, every)) > sum(map(len, groups.values()))

    while with_output(directory, work):
        pass
    count = sum(part.shard_count for part in new)
    return upkeep(made or found, old, is_new=bool(made), new_shards=count)


def _small_neighbours(parts: Sequence[Part]) -> list[list[Part]]:
    def kind(part: Part) -> tuple[str, bool]:
        return part.partition, 2 * part.bytes < part.shard_count * spool.SHARD_BYTES

    groups = (list(own) for (_, is_small), own in itertools.groupby(parts, kind) if is_small)
    return [g for g in groups if g[1:] and sum(p.shard_count for p in g) > _shards_for(g)]


def _shards_for(group: Sequence[Part]) -> int:
    return max(1, -(-sum(part.bytes for part in group) // spool.SHARD_BYTES))


def _one_each(parts: Sequence[Part]) -> list[list[Part]]:
    """A run can name only one set of shards in a partition."""
    return list({group[0].partition: group for group in _small_neighbours(parts)}.values())


def _join(
    manifest: Manifest, name: str, groups: list[list[Part]], destination: Destination, scratch: str
) -> list[Part]:
    split, counted = manifest.splits[name], counted_features(manifest, name)
    codec = BlockCodec(split.compression, (split.recipe or {}).get("level", DEFAULT_LEVEL))
    cutter, totals, shards = spool.Cutter(destination, name, codec, None), Measures(counted), []
    with contextlib.closing(PartsWriter(destination, name, counted)) as writer:
        for group in groups:
            group = with_contents(manifest.directory, name, group)
            own = with_parts(split, manifest.directory, name, group).shards
            shards += _rewrite(manifest, own, group[0].partition, cutter, scratch)
            measures = Measures(())
            measures.statistics = statistics_of(manifest, name, group)
            measures.counters = merged_counts(manifest, name, group, counted)
            totals.add(measures.total())
            if groups[1:]:
                writer.add(group[0].partition, measures)
        parts = parts_of(shards, writer.finish(totals, groups[0][0].partition))
    ranks = {group[0].partition: group[0].rank for group in groups}
    return [part._replace(rank=ranks[part.partition]) for part in parts]


def _rewrite(
    manifest: Manifest, shards: Sequence[Shard], partition: str, cutter: spool.Cutter, scratch: str
) -> list[Shard]:
    blocks = _full_blocks(iter_shards(manifest, shards))
    with (
        contextlib.closing(spool.Spool(os.path.join(scratch, "_compact.spool"))) as held,
        contextlib.closing(
            ordered_map(lambda b: cutter.codec.pack(*b), blocks, Workers(available_cores()))
        ) as packed,
    ):
        for block, data in packed:
            held.append(partition, block, data)
        return held.write_shards(cutter, available_cores())


def _full_blocks(blocks: Iterator[Records]) -> Iterator[tuple[bytes, int]]:
    """The frames and the count of each. Small blocks read as slowly as small shards do."""
    frames, count = bytearray(), 0
    for records in blocks:
        frames += records.buffers[0]  # type: ignore[arg-type]
        count += len(records)
        if 4 * len(frames) >= 3 * BLOCK_BYTES:
            yield bytes(frames), count
            frames, count = bytearray(), 0
    if count:
        yield bytes(frames), count
