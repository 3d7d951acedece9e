"""`DistributedFilePBDataset`."""

import functools
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_bool, check_int, suggests_keywords
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.monolith.flags import Flags, read_flags
from tfdata_kit.monolith.sources.file_kinds import KIND_KEYWORDS, read_options
from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.sources.files.dynamic import Predicate, dynamic_pipeline, kept_by
from tfdata_kit.sources.files.matching import known_patterns
from tfdata_kit.sources.opening import open_files
from tfdata_kit.sources.options import KEYWORDS


class DistributedFilePBDataset(RecordDataset):
    """Reads the records of all files that match some patterns.

    Patterns are sorted and expanded one after another; a file that two match is read twice, and one
    that matches nothing is skipped with a warning. By default file j goes to worker
    `j % shard_num`, which interleaves its files as `tf.data.Dataset.interleave` would, in a
    repeatable order. Shards of a converted dataset are instead read in order and divided by record,
    unless `cycle_length` or `block_length` is given. Without `shard_num` or `input_context`,
    `TF_CONFIG` says which worker this is.

    Args:
        patterns: A list of paths or globs.
        use_snappy, buffer_size, input_pb_type, output_pb_type, feature_pruning_type: As in
            `FilePBDataset`.
        exclude_fn: Gets each file's name as a tensor. Despite its name, True keeps the file.
        use_data_service: Matches each pattern when its turn comes. After `distribute`, each file
            goes to the service's worker that asks first; without it, all files are read.
        cycle_length: How many files are read at once. By default the `max_task_num_per_worker`
            flag, or 4.
        block_length: How many records are taken from each in turn. By default the flag of this
            name, or 1.
        num_parallel_calls: How many files are decompressed at once. By default `cycle_length`.
        deterministic: False lets `use_data_service` hand out whichever block is ready first.
        enable_dynamic_sharding: Like `use_data_service`, but reads one file at a time.
        disable_iterator_save_restore: Accepted for Monolith's sake. It has no effect.
        **keywords: Those of `FilePBDataset`. With `use_tfrecord` or `use_parquet`, files are read
            as by `TFRecordDatasetWrapper`, or by `ParquetDataset` with its arguments.

    Example:
        >>> for name, uids in {"logs/a": [1, 2], "logs/b": [10, 20]}.items():
        ...     with tk.RecordWriter(name) as writer:
        ...         for uid in uids:
        ...             writer.write(tk.Instance(line_id=tk.LineId(uid=uid)))
        >>> records = tk.DistributedFilePBDataset(["logs/*"])
        >>> [tk.Instance.FromString(record.numpy()).line_id.uid for record in records]
        [1, 10, 2, 20]
    """

    @suggests_keywords(*KEYWORDS, *KIND_KEYWORDS)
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
        flags = read_flags(
            enable_dynamic_sharding=enable_dynamic_sharding,
            max_task_num_per_worker=cycle_length,
            block_length=block_length,
        )
        one_by_one = check_bool("enable_dynamic_sharding", flags.enable_dynamic_sharding)
        cycle = _cycle(flags, num_parallel_calls)
        order_matters = cycle_length is not None or block_length is not None
        texts = known_patterns(patterns, keywords.get("storage_options"))
        texts = texts and sorted(texts)
        options = read_options(
            flags,
            keywords,
            buffer_size=buffer_size,
            input_pb_type=input_pb_type,
            output_pb_type=output_pb_type,
            feature_pruning_type=feature_pruning_type,
            use_snappy=use_snappy,
            follows_cluster=not (use_data_service or one_by_one or texts is None),
        )
        dynamic = functools.partial(dynamic_pipeline, patterns, texts, options, exclude_fn)
        if check_bool("use_data_service", use_data_service):
            pipeline = dynamic(cycle, order_matters or bool(deterministic), deterministic)
        elif one_by_one or texts is None:
            pipeline = dynamic(Cycle(), by_record=False, deterministic=True)
        else:
            keep = functools.partial(kept_by, exclude_fn)
            pipeline = open_files(texts, options, cycle, keep, needs_cycle=order_matters)
        super().__init__(pipeline)


def _cycle(flags: Flags, parallel: int | None) -> Cycle:
    length = flags.max_task_num_per_worker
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
        check_int("block_length", flags.block_length, 1),
        min(parallel, length),
    )
