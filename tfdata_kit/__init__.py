"""CSV to TFRecord shards to Keras, fast, on any recent TensorFlow.

Names are imported on first use, so that `import tfdata_kit` costs nothing and converting a file
never loads TensorFlow.

The docstrings' examples use the dataset "clicks" and the other names that the first lines of
`docs/api.md` make.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from tfdata_kit.moved import OldModules

__version__ = "0.2.0"

sys.meta_path.append(OldModules())

_EXPORTS = {
    "errors": ["DataError", "DataWarning", "UsageError"],
    "proto": ["Example", "ExampleBatch", "Instance", "LineId"],
    "monolith.feature_list": ["FeatureList"],
    "monolith.flags": ["define_flags"],
    "catalog.manifest": ["read_manifest"],
    "formats.record_types": [
        "CompressType",
        "CompressionType",
        "FeaturePruningType",
        "PbType",
        "data_source_key",
    ],
    "formats.record_writer": ["RecordWriter"],
    "catalog.vocabulary": ["value_counts", "vocabulary"],
    "catalog.commits.expiry": ["expire"],
    "catalog.commits.upkeep": ["Upkeep"],
    "convert.growth.compaction": ["compact"],
    "convert.api": ["csv_to_tfrecord", "write"],
    "convert.report": ["Progress", "Report"],
    "readback.api": ["export_table", "head", "inspect", "read_table"],
    "features.encoder": ["Encoder"],
    "training.serving.exporting": ["export"],
    "training.ranking": ["ranking_candidates"],
    "training.predicting": ["predict"],
    "pipeline.dataset": ["RecordDataset"],
    "monolith.operations.variants": [
        "string_to_variant_with_transform",
        "variant_to_zeros",
        "has_variant",
        "string_to_variant",
    ],
    "monolith.parsers": [
        "INVALID_LABEL",
        "parse_example_batch",
        "parse_examples",
        "parse_instances",
    ],
    "monolith.sources.dispatch": ["PBDataset"],
    "monolith.sources.distributed_files": ["DistributedFilePBDataset"],
    "monolith.sources.files": ["ParquetDataset", "TFRecordDatasetWrapper", "FilePBDataset"],
    "monolith.sources.kafka": ["KafkaDataset", "PyKafkaDataset"],
    "monolith.operations.labels": [
        "fill_multi_rank_output",
        "label_normalization",
        "label_upper_bound",
        "multi_label_gen",
        "use_field_as_label",
    ],
    "monolith.operations.features": [
        "filter_by_feature_value",
        "switch_slot_batch",
        "tf_example_to_example",
    ],
    "monolith.sources.plain_kafka": ["create_plain_kafka_dataset"],
    "monolith.transform.dataset": ["TransformDataset"],
    "monolith.windows": ["CacheOneDataset"],
    "sources.kafka.clients.embedded": ["EmbeddedBroker"],
    "sources.files.matching": ["DynamicMatchingFilesDataset"],
    "training.loading": ["load"],
    "pipeline.fields": ["Fields"],
    "transforms.downsampling": ["DownsampleDataset"],
    "monolith.operations.fids": ["gen_fid_mask", "map_id", "feature_combine", "switch_slot"],
    "transforms.negatives.item_pool": ["POOL_KEY", "create_item_pool"],
    "transforms.flows.merging": ["MergeFlowDataset"],
    "transforms.negatives.dataset": ["NegativeGenDataset"],
    "transforms.negatives.pool_files": ["restore_item_pool", "save_item_pool"],
    "transforms.operations.predicates": [
        "filter_by_fids",
        "filter_by_label",
        "filter_by_value",
        "negative_sample",
        "special_strategy",
    ],
    "transforms.reweighting": ["InstanceReweightDataset"],
    "transforms.operations.rewrites": ["add_action", "add_label", "scatter_label"],
    "transforms.flows.splitting": ["SplitFlowDataset"],
    "training.checkpoints.checkpoint": ["Checkpoint"],
    "training.runs.fitting": ["fit"],
    "training.pytorch.feed": ["to_torch"],
    "training.pool_callback": ["ItemPoolCheckpoint"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
# `import *` and `help` must not need PyTorch or a Kafka client.
__all__ = sorted(_MODULE_OF.keys() - {"to_torch", "EmbeddedBroker"})
_PACKAGES: dict[str | None, str] = {
    "tensorflow": "TensorFlow 2.16 or later: pip install tensorflow",
    "keras": "TensorFlow 2.16 or later: pip install tensorflow",
    "torch": "PyTorch: pip install torch",
    "confluent_kafka": "a Kafka client: pip install confluent-kafka",
}

if TYPE_CHECKING:
    from tfdata_kit.catalog.commits.expiry import expire as expire
    from tfdata_kit.catalog.commits.upkeep import Upkeep as Upkeep
    from tfdata_kit.catalog.manifest import read_manifest as read_manifest
    from tfdata_kit.catalog.vocabulary import value_counts as value_counts
    from tfdata_kit.catalog.vocabulary import vocabulary as vocabulary
    from tfdata_kit.convert.api import csv_to_tfrecord as csv_to_tfrecord
    from tfdata_kit.convert.api import write as write
    from tfdata_kit.convert.growth.compaction import compact as compact
    from tfdata_kit.convert.report import Progress as Progress
    from tfdata_kit.convert.report import Report as Report
    from tfdata_kit.errors import DataError as DataError
    from tfdata_kit.errors import DataWarning as DataWarning
    from tfdata_kit.errors import UsageError as UsageError
    from tfdata_kit.features.encoder import Encoder as Encoder
    from tfdata_kit.formats.record_types import CompressionType as CompressionType
    from tfdata_kit.formats.record_types import CompressType as CompressType
    from tfdata_kit.formats.record_types import FeaturePruningType as FeaturePruningType
    from tfdata_kit.formats.record_types import PbType as PbType
    from tfdata_kit.formats.record_types import data_source_key as data_source_key
    from tfdata_kit.formats.record_writer import RecordWriter as RecordWriter
    from tfdata_kit.monolith.feature_list import FeatureList as FeatureList
    from tfdata_kit.monolith.flags import define_flags as define_flags
    from tfdata_kit.monolith.operations.features import (
        filter_by_feature_value as filter_by_feature_value,
    )
    from tfdata_kit.monolith.operations.features import switch_slot_batch as switch_slot_batch
    from tfdata_kit.monolith.operations.features import (
        tf_example_to_example as tf_example_to_example,
    )
    from tfdata_kit.monolith.operations.fids import feature_combine as feature_combine
    from tfdata_kit.monolith.operations.fids import gen_fid_mask as gen_fid_mask
    from tfdata_kit.monolith.operations.fids import map_id as map_id
    from tfdata_kit.monolith.operations.fids import switch_slot as switch_slot
    from tfdata_kit.monolith.operations.labels import (
        fill_multi_rank_output as fill_multi_rank_output,
    )
    from tfdata_kit.monolith.operations.labels import label_normalization as label_normalization
    from tfdata_kit.monolith.operations.labels import label_upper_bound as label_upper_bound
    from tfdata_kit.monolith.operations.labels import multi_label_gen as multi_label_gen
    from tfdata_kit.monolith.operations.labels import use_field_as_label as use_field_as_label
    from tfdata_kit.monolith.operations.variants import has_variant as has_variant
    from tfdata_kit.monolith.operations.variants import string_to_variant as string_to_variant
    from tfdata_kit.monolith.operations.variants import (
        string_to_variant_with_transform as string_to_variant_with_transform,
    )
    from tfdata_kit.monolith.operations.variants import variant_to_zeros as variant_to_zeros
    from tfdata_kit.monolith.parsers import INVALID_LABEL as INVALID_LABEL
    from tfdata_kit.monolith.parsers import parse_example_batch as parse_example_batch
    from tfdata_kit.monolith.parsers import parse_examples as parse_examples
    from tfdata_kit.monolith.parsers import parse_instances as parse_instances
    from tfdata_kit.monolith.sources.dispatch import PBDataset as PBDataset
    from tfdata_kit.monolith.sources.distributed_files import (
        DistributedFilePBDataset as DistributedFilePBDataset,
    )
    from tfdata_kit.monolith.sources.files import FilePBDataset as FilePBDataset
    from tfdata_kit.monolith.sources.files import ParquetDataset as ParquetDataset
    from tfdata_kit.monolith.sources.files import TFRecordDatasetWrapper as TFRecordDatasetWrapper
    from tfdata_kit.monolith.sources.kafka import KafkaDataset as KafkaDataset
    from tfdata_kit.monolith.sources.kafka import PyKafkaDataset as PyKafkaDataset
    from tfdata_kit.monolith.sources.plain_kafka import (
        create_plain_kafka_dataset as create_plain_kafka_dataset,
    )
    from tfdata_kit.monolith.transform.dataset import TransformDataset as TransformDataset
    from tfdata_kit.monolith.windows import CacheOneDataset as CacheOneDataset
    from tfdata_kit.pipeline.dataset import RecordDataset as RecordDataset
    from tfdata_kit.pipeline.fields import Fields as Fields
    from tfdata_kit.proto import Example as Example
    from tfdata_kit.proto import ExampleBatch as ExampleBatch
    from tfdata_kit.proto import Instance as Instance
    from tfdata_kit.proto import LineId as LineId
    from tfdata_kit.readback.api import export_table as export_table
    from tfdata_kit.readback.api import head as head
    from tfdata_kit.readback.api import inspect as inspect
    from tfdata_kit.readback.api import read_table as read_table
    from tfdata_kit.sources.files.matching import (
        DynamicMatchingFilesDataset as DynamicMatchingFilesDataset,
    )
    from tfdata_kit.sources.kafka.clients.embedded import EmbeddedBroker as EmbeddedBroker
    from tfdata_kit.training.checkpoints.checkpoint import Checkpoint as Checkpoint
    from tfdata_kit.training.loading import load as load
    from tfdata_kit.training.pool_callback import ItemPoolCheckpoint as ItemPoolCheckpoint
    from tfdata_kit.training.predicting import predict as predict
    from tfdata_kit.training.pytorch.feed import to_torch as to_torch
    from tfdata_kit.training.ranking import ranking_candidates as ranking_candidates
    from tfdata_kit.training.runs.fitting import fit as fit
    from tfdata_kit.training.serving.exporting import export as export
    from tfdata_kit.transforms.downsampling import DownsampleDataset as DownsampleDataset
    from tfdata_kit.transforms.flows.merging import MergeFlowDataset as MergeFlowDataset
    from tfdata_kit.transforms.flows.splitting import SplitFlowDataset as SplitFlowDataset
    from tfdata_kit.transforms.negatives.dataset import NegativeGenDataset as NegativeGenDataset
    from tfdata_kit.transforms.negatives.item_pool import POOL_KEY as POOL_KEY
    from tfdata_kit.transforms.negatives.item_pool import create_item_pool as create_item_pool
    from tfdata_kit.transforms.negatives.pool_files import restore_item_pool as restore_item_pool
    from tfdata_kit.transforms.negatives.pool_files import save_item_pool as save_item_pool
    from tfdata_kit.transforms.operations.predicates import filter_by_fids as filter_by_fids
    from tfdata_kit.transforms.operations.predicates import filter_by_label as filter_by_label
    from tfdata_kit.transforms.operations.predicates import filter_by_value as filter_by_value
    from tfdata_kit.transforms.operations.predicates import negative_sample as negative_sample
    from tfdata_kit.transforms.operations.predicates import special_strategy as special_strategy
    from tfdata_kit.transforms.operations.rewrites import add_action as add_action
    from tfdata_kit.transforms.operations.rewrites import add_label as add_label
    from tfdata_kit.transforms.operations.rewrites import scatter_label as scatter_label
    from tfdata_kit.transforms.reweighting import InstanceReweightDataset as InstanceReweightDataset


def __getattr__(name: str) -> Any:
    if name in ("features", "federated", "monolith"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = importlib.import_module(f"{__name__}.{_MODULE_OF[name]}")
        if f"{__name__}.native.ops" in sys.modules:
            importlib.import_module(f"{__name__}.ops")
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        message = f"tfdata_kit.{name} needs {_PACKAGES[error.name]}"
        raise ModuleNotFoundError(message, name=error.name) from None
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "features", "federated", "__version__"]
