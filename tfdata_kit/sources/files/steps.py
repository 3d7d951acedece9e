"""Builds the tf.data steps of a `FilePlan`."""

import os

import tensorflow as tf

from tfdata_kit.io import filesystem
from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks, shuffle_windows
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle, permuted
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.service_graph import all_at_once, safe_zip
from tfdata_kit.pipeline.scheduling import RECORDS_PER_BLOCK
from tfdata_kit.pipeline.slicing import sliced
from tfdata_kit.sources.files.plan import FilePlan
from tfdata_kit.sources.files.reader import stream_blocks
from tfdata_kit.sources.state import SourceState, record_info

_FILES_MIXED = 16


def file_pipeline(plan: FilePlan, paths: tf.Tensor | None = None) -> BlockPipeline:
    """`paths` is for a plan that has none."""
    if plan.paths is not None:
        names = [os.fsencode(path and filesystem.absolute(path)) for path in plan.paths]
        paths = tf.constant(names, tf.string)
    info, state = record_info(plan), SourceState("record_files", plan)
    if not plan.replayable:
        state.undistributable = "other processes cannot read this one's stdin or pipe"
    if plan.wanted:  # The workers must agree on the order, so the files' is never shuffled.
        blocks = sliced(state.marked(_in_order(paths, plan)), plan.wanted)
        return BlockPipeline.of_blocks(blocks, info, plan.length)

    def steps(request: BlockRequest) -> Blocks:
        if request.shuffle:
            return Blocks(state.marked(_shuffled(paths, plan, request.shuffle)))
        if not (size := request.batch_size):
            return Blocks(state.marked(_in_order(paths, plan)))
        are_batches = 2 * size > RECORDS_PER_BLOCK
        bundle_size, unit = (size, size) if are_batches else (RECORDS_PER_BLOCK, 1)
        bundles = state.marked(_in_order(paths, plan, bundle_size, unit)).unbatch()
        return Blocks(bundles, are_bundles=True, are_batches=are_batches)

    return BlockPipeline(steps, info, plan.length, can_bundle=plan.replayable)


def _in_order(
    paths: tf.Tensor, plan: FilePlan, bundle_size: int = 0, unit: int = 1
) -> tf.data.Dataset:
    """From a root that the tf.data service can split by file."""

    @graph_function
    def read(own: tf.Tensor) -> tf.data.Dataset:
        return stream_blocks(
            tf.gather(paths, own), plan.options.format, plan.cycle, bundle_size, unit
        )

    return all_at_once(tf.data.Dataset.range(tf.size(paths, tf.int64))).flat_map(read)


def _shuffled(paths: tf.Tensor, plan: FilePlan, how: Shuffle) -> tf.data.Dataset:
    """Reads many files at once, in another order each epoch, and shuffles within a window."""
    wide = plan.cycle._replace(length=max(plan.cycle.length, _FILES_MIXED))

    @graph_function
    def read(own: tf.Tensor, key: tf.Tensor) -> tf.data.Dataset:
        return stream_blocks(tf.gather(paths, permuted(own, key)), plan.options.format, wide)

    files = tf.data.Dataset.range(tf.size(paths, tf.int64)).batch(2**40)
    return shuffle_windows(Blocks(safe_zip(files, PassKeys(how.seed)).flat_map(read)), how).strings
