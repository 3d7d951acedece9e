"""`DistributedFilePBDataset`."""

import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import scan_files
from tfdata_kit.catalog.indexed_files import find_index, warn_of_mixed_splits
from tfdata_kit.catalog.manifest import has_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.errors import UsageError, check_bool, check_int, suggests_keywords, unknown_name
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.monolith.flags import or_flag
from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.dataset import RecordDataset, from_records
from tfdata_kit.pipeline.runtime.graph_mode import numpy_passes
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.files.matching import DynamicMatchingFilesDataset, known_patterns
from tfdata_kit.sources.files.plan import (
    SAMPLE_BYTES,
    NoFiles,
    file_records,
    find_files,
    first_features_of,
)
from tfdata_kit.sources.files.reader import stream_blocks
from tfdata_kit.sources.options import KEYWORDS, ReadOptions

Predicate = Callable[[tf.Tensor], Any]


class DistributedFilePBDataset(RecordDataset):
    """The records of all files that match some patterns.

    Patterns are sorted and expanded one after another; a file that two match is read twice, and
    one that matches nothing is skipped with a warning. By default file j goes to worker
    `j % shard_num`, which interleaves its files as `tf.data.Dataset.interleave` would, in a
    repeatable order. Shards of a converted dataset are instead read in order and divided by
    record, unless `cycle_length` or `block_length` is given. Without `shard_num` or
    `input_context`, `TF_CONFIG` says which worker this is.

    Args:
        exclude_fn: Gets each file's name as a tensor. Despite its name, True keeps the file.
        use_data_service: Matches each pattern when its turn comes. After `distribute`, each file
            goes to the service's worker that asks first; without it, all files are read.
        cycle_length: Files read at once; by default the `max_task_num_per_worker` flag, or 4.
        block_length: Records taken from each in turn; by default the flag, or 1.
        num_parallel_calls: Files decompressed at once; by default as `cycle_length`.
        deterministic: False lets `use_data_service` hand out whichever block is ready first.
        enable_dynamic_sharding: The same, but reads one file at a time.
        **keywords: Those of `FilePBDataset`, which also explains the other arguments.
    """

    @suggests_keywords(*KEYWORDS)
    def __init__(
        self,
        patterns: Any,
        use_snappy: bool | None = None,
        buffer_size: int | None = None,
        input_pb_type: PbType | str | None = None,
        output_pb_type: PbType | str | None = None,
        feature_pruning_type: int = FeaturePruningType.PRUNING_RAW_FEATURE,
        exclude_fn: Predicate | None = None,
        use_data_service: bool = False,
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        enable_dynamic_sharding: bool | None = None,
        disable_iterator_save_restore: bool = True,
        **keywords: Any,
    ) -> None:
        if exclude_fn is not None and not callable(exclude_fn):
            raise UsageError(f"exclude_fn must be a function of a file's name, not {exclude_fn!r}.")
        check_bool("disable_iterator_save_restore", disable_iterator_save_restore)
        check_bool("deterministic", deterministic or False)
        one_by_one = check_bool(
            "enable_dynamic_sharding",
            or_flag(enable_dynamic_sharding, "enable_dynamic_sharding", False),
        )
        cycle = _cycle(cycle_length, block_length, num_parallel_calls)
        order_matters = cycle_length is not None or block_length is not None
        texts = known_patterns(patterns)
        texts = texts and sorted(texts)
        reading = ReadOptions.of(
            keywords,
            buffer_size=buffer_size,
            input_pb_type=input_pb_type,
            output_pb_type=output_pb_type,
            feature_pruning_type=feature_pruning_type,
            use_snappy=use_snappy,
            follows_cluster=not (use_data_service or one_by_one or texts is None),
        )
        if check_bool("use_data_service", use_data_service):
            by_record = order_matters or bool(deterministic)
            self._become(
                _dynamic(patterns, texts, reading, exclude_fn, cycle, by_record, deterministic)
            )
        elif one_by_one or texts is None:
            self._become(_dynamic(patterns, texts, reading, exclude_fn, Cycle(), False, True))
        else:
            paths, index = find_files(texts, reading.split, functools.partial(_kept, exclude_fn))
            self._become(file_records(paths, index, reading, cycle, needs_cycle=order_matters))


def _cycle(length: int | None, block_length: int | None, parallel: int | None) -> Cycle:
    length = or_flag(length, "max_task_num_per_worker", 4)
    length = check_int(
        "cycle_length", available_cores() if length == tf.data.AUTOTUNE else length, 1
    )
    parallel = (
        length
        if parallel in (None, tf.data.AUTOTUNE)
        else check_int("num_parallel_calls", parallel, 1)
    )
    return Cycle(
        length,
        check_int("block_length", or_flag(block_length, "block_length", 1), 1),
        min(parallel, length),
    )


def _kept(exclude_fn: Predicate | None, paths: list[str]) -> list[str]:
    if exclude_fn is None:
        return paths
    with tf.init_scope():
        names = tf.data.Dataset.from_tensor_slices(
            tf.constant(list(map(os.fsencode, paths)), tf.string)
        )
        batches = numpy_passes(names.filter(exclude_fn).batch(4096))()
        return [os.fsdecode(name) for batch in batches for name in batch]


def _dynamic(
    patterns: Any,
    texts: list[str] | None,
    reading: ReadOptions,
    exclude_fn: Predicate | None,
    cycle: Cycle,
    by_record: bool,
    deterministic: bool | None,
) -> RecordDataset:
    if reading.share.workers > 1:
        raise UsageError(
            "shard_num divides a list of files that is known beforehand, unlike this one. "
            "Share it with .distribute() instead."
        )
    if texts == []:
        raise NoFiles(texts)
    # A converted dataset stands for the shards of one split.
    texts = texts and [
        p for t in texts for p in (expand_patterns([t], reading.split) if has_manifest(t) else [t])
    ]
    matches = (_kept(exclude_fn, expand_patterns([pattern])) for pattern in texts or ())
    present = next(filter(None, matches), [])
    index = find_index(present)
    names = DynamicMatchingFilesDataset(patterns if texts is None else texts)
    if index and reading.split is not None:
        if reading.split not in index.description.statistics:
            raise unknown_name("split", reading.split, index.description.statistics)
        pattern = naming.shard_path_pattern(reading.split)
        names = names.filter(
            graph_function(lambda name: tf.strings.regex_full_match(name, pattern))
        )
    elif index:
        warn_of_mixed_splits(index.splits)
    reading = reading.for_index() if index else reading.for_files(present)
    names = names.filter(exclude_fn) if exclude_fn else names

    @functools.cache
    def describe() -> Description:
        paths, found = find_files(
            texts or [], None if not index else reading.split, functools.partial(_kept, exclude_fn)
        )
        return (
            found.description
            if found
            else scan_files(paths, reading.format, SAMPLE_BYTES).description
        )

    @graph_function
    def read(name: tf.Tensor) -> tf.data.Dataset:
        blocks = stream_blocks(name[None], reading.format, Cycle())
        return blocks.unbatch() if by_record else blocks

    first_features = None if index else first_features_of(present, reading)
    info = reading.info(
        describe if texts else None, has_manifest=bool(index), first_features=first_features
    )
    if cycle.length == 1 and not by_record:
        return RecordDataset(names.flat_map(read), info)
    block_length = cycle.block_length if by_record else 1
    mixed = names.interleave(read, cycle.length, block_length, cycle.parallel_reads, deterministic)
    return from_records(mixed, info) if by_record else RecordDataset(mixed, info)
