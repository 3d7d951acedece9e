"""Reads files that are matched only as the graph runs, so that the service can hand them out."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.finding import check_selectable, find_files, one_split
from tfdata_kit.catalog.indexed_files import find_index, warn_of_mixed_splits
from tfdata_kit.catalog.manifest import has_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.catalog.snapshot import Snapshot
from tfdata_kit.errors import UsageError, listing, unknown_name
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.runtime.graph_mode import numpy_passes
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.files.matching import DynamicMatchingFilesDataset
from tfdata_kit.sources.files.plan import first_features_of, sampled_description
from tfdata_kit.sources.files.reader import stream_blocks
from tfdata_kit.sources.opening import NoFiles
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.plan import SourcePlan
from tfdata_kit.sources.state import record_info

Predicate = Callable[[tf.Tensor], Any]


def kept_by(exclude_fn: Predicate | None, paths: list[str]) -> list[str]:
    if exclude_fn is None:
        return paths
    with tf.init_scope():
        names = tf.data.Dataset.from_tensor_slices(
            tf.constant(list(map(os.fsencode, paths)), tf.string)
        )
        batches = numpy_passes(names.filter(exclude_fn).batch(4096))()
        return [os.fsdecode(name) for batch in batches for name in batch]


def dynamic_pipeline(
    patterns: Any,
    texts: list[str] | None,
    options: ReadOptions,
    exclude_fn: Predicate | None,
    cycle: Cycle,
    by_record: bool,
    deterministic: bool | None,
) -> BlockPipeline:
    """`texts` are the patterns, if known. `by_record` interleaves records instead of blocks."""
    if options.share.workers > 1:
        raise UsageError(
            "shard_num divides a list of files that is known beforehand, unlike this one. "
            "Share it with .distribute() instead."
        )
    if texts == []:
        raise NoFiles(texts)
    split = one_split(options.split)
    given, snapshot = texts or [], Snapshot(options.selection, split)
    check_selectable(given, options.selection)
    expand = functools.partial(expand_patterns, split=split, snapshot=snapshot)
    # A converted dataset stands for the shards of one split.
    texts = texts and [p for t in texts for p in (expand([t]) if has_manifest(t) else [t])]
    matches = [expand([text]) for text in texts or ()]
    present = next(filter(None, (kept_by(exclude_fn, paths) for paths in matches)), [])
    index = find_index(present, snapshot)
    if snapshot.has_grown:  # Matched later, the shards might be of several versions.
        texts = expand(given)
    version = 0 if index and not snapshot.has_grown else None
    names = DynamicMatchingFilesDataset(patterns if texts is None else texts, version=version)
    names.state.dataset_version = snapshot.version
    if index and split is not None:
        if split not in index.description.statistics:
            raise unknown_name("split", split, index.description.statistics)
        pattern = naming.shard_path_pattern(split)
        names = names.filter(
            graph_function(lambda name: tf.strings.regex_full_match(name, pattern))
        )
    elif index:
        warn_of_mixed_splits(index.splits)
    options = options.for_index() if index else options.for_files(present)
    names = names.filter(exclude_fn) if exclude_fn else names

    @functools.cache
    def describe() -> Description:
        selection = options.selection._replace(version=snapshot.version if index else None)
        keep = functools.partial(kept_by, exclude_fn)
        patterns = given if selection.is_window else texts or []
        found = find_files(patterns, split if index else None, keep, selection)
        if found is None:
            raise NoFiles(texts or [])
        return found.index.description if found.index else sampled_description(found.paths, options)

    @graph_function
    def read(name: tf.Tensor) -> tf.data.Dataset:
        blocks = stream_blocks(name[None], options.format, Cycle())
        return blocks.unbatch() if by_record else blocks

    plan = SourcePlan(
        options=options,
        has_manifest=bool(index),
        describe=describe if texts else None,
        first_features=None if index else first_features_of(present, options),
    )
    info = dataclasses.replace(
        record_info(plan),
        has_stock_steps=exclude_fn is not None,
        source=listing(list(map(untagged, given)), 3),
    )
    if cycle.length == 1 and not by_record:
        return BlockPipeline.of_blocks(names.flat_map(read), info)
    block_length = cycle.block_length if by_record else 1
    mixed = names.interleave(read, cycle.length, block_length, cycle.parallel_reads, deterministic)
    return (BlockPipeline.of_records if by_record else BlockPipeline.of_blocks)(mixed, info)
