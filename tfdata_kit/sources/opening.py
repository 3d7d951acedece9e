"""From patterns to a pipeline: find the files, plan this worker's share, build the steps."""

import dataclasses
import errno
from collections.abc import Sequence

import tensorflow as tf

from tfdata_kit.catalog.finding import Keep, find_files
from tfdata_kit.errors import listing
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.sources.files.plan import plan_files
from tfdata_kit.sources.files.steps import file_pipeline
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.shards.plan import plan_shards
from tfdata_kit.sources.shards.steps import shard_pipeline


class NoFiles(tf.errors.NotFoundError, FileNotFoundError):
    """Both TensorFlow's and Python's error, since programs catch either."""

    def __init__(self, patterns: Sequence[str]) -> None:
        super().__init__(None, None, f"No file matches {listing(patterns, 10) or 'an empty list'}.")
        self.errno = errno.ENOENT


def open_files(
    patterns: Sequence[str],
    options: ReadOptions,
    cycle: Cycle,
    keep: Keep = list,
    *,
    needs_cycle: bool = False,
) -> BlockPipeline:
    """With `needs_cycle`, indexed files too are interleaved, instead of read in order."""
    found = find_files(patterns, options.split, keep, options.selection)
    if found is None:
        raise NoFiles(patterns)
    source = listing(list(map(untagged, patterns)), 3)
    source += f" ({found.index.description.split or 'all splits'})" if found.index else ""
    if found.index and not needs_cycle:
        plan = plan_shards(found.index, options)
        return shard_pipeline(dataclasses.replace(plan, version=found.version, source=source))
    return file_pipeline(dataclasses.replace(plan_files(found, options, cycle), source=source))
