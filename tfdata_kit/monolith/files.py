"""`FilePBDataset`."""

from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.finding import Found
from tfdata_kit.errors import check_bool, suggests_keywords
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.sources.files.matching import known_path
from tfdata_kit.sources.files.plan import plan_files, plan_unknown_file
from tfdata_kit.sources.files.steps import file_pipeline
from tfdata_kit.sources.opening import open_files
from tfdata_kit.sources.options import KEYWORDS


class FilePBDataset(RecordDataset):
    """The records of a file, in order.

    Compression and TFRecord files are recognised by content. Damage raises `DataLossError`, with
    the file and byte offset, after the records before it. A checkpoint of the iterator resumes
    exactly; without an index, by reading the file again up to there.

    Args:
        file_name: A file, or "" for stdin; also a converted dataset, a directory or a glob. It
            may be a tensor, as inside `interleave`.
        buffer_size: The most bytes to read at a time. It does not limit a record's size.
        input_pb_type: By default the `data_type` flag; else TF_EXAMPLE for TFRecord files, and
            INSTANCE for framed files, stdin and names that are not known yet.
        output_pb_type: By default the input's, except that a batch becomes its EXAMPLE rows.
        disable_iterator_save_restore: Accepted for Monolith's sake. It has no effect.
        use_snappy: True or False overrides the detection of Hadoop snappy.
        **keywords: `has_sort_id` (True by default), `kafka_dump`, `kafka_dump_prefix` and
            `lagrangex_header`, which default to their flags; `compression_type`; `on_corrupt`;
            `fields`; and `split`, `start`, `end`, `version`, `storage_options`, `shard_index`,
            `shard_num`, `input_context` and `remainder`, which `load` explains.
            `TF_CONFIG` is not consulted.
    """

    @suggests_keywords(*KEYWORDS)
    def __init__(
        self,
        file_name: Any = STDIN,
        buffer_size: int | None = None,
        input_pb_type: PbType | str | None = None,
        output_pb_type: PbType | str | None = None,
        feature_pruning_type: int = FeaturePruningType.PRUNING_RAW_FEATURE,
        disable_iterator_save_restore: bool = True,
        use_snappy: bool | None = None,
        **keywords: Any,
    ) -> None:
        check_bool("disable_iterator_save_restore", disable_iterator_save_restore)
        options = read_flags().read_options(
            keywords,
            buffer_size=buffer_size,
            input_pb_type=input_pb_type,
            output_pb_type=output_pb_type,
            feature_pruning_type=feature_pruning_type,
            use_snappy=use_snappy,
        )
        path = known_path(file_name, keywords.get("storage_options"))
        if path is None:
            pipeline = file_pipeline(plan_unknown_file(options), tf.reshape(file_name, [1]))
        elif path == STDIN:
            pipeline = file_pipeline(plan_files(Found([STDIN]), options, Cycle()))
        else:
            pipeline = open_files([path], options, Cycle())
        super().__init__(pipeline)
