"""What Monolith's programs import from `datasets`."""

from tfdata_kit.formats.record_types import CompressType, FeaturePruningType, PbType
from tfdata_kit.monolith.methods import distribute
from tfdata_kit.monolith.sources.dispatch import PBDataset
from tfdata_kit.monolith.sources.distributed_files import DistributedFilePBDataset
from tfdata_kit.monolith.sources.files import FilePBDataset, ParquetDataset, TFRecordDatasetWrapper
from tfdata_kit.monolith.sources.kafka import KafkaDataset, PyKafkaDataset
from tfdata_kit.monolith.sources.plain_kafka import create_plain_kafka_dataset
from tfdata_kit.monolith.transform.dataset import TransformDataset
from tfdata_kit.monolith.windows import CacheOneDataset, merged_window
from tfdata_kit.sources.files.matching import DynamicMatchingFilesDataset
from tfdata_kit.transforms.flows.merging import MergeFlowDataset
from tfdata_kit.transforms.flows.splitting import SplitFlowDataset
from tfdata_kit.transforms.negatives.dataset import NegativeGenDataset
from tfdata_kit.transforms.negatives.item_pool import POOL_KEY
from tfdata_kit.transforms.reweighting import InstanceReweightDataset

__all__ = [
    "CacheOneDataset",
    "CompressType",
    "DistributedFilePBDataset",
    "DynamicMatchingFilesDataset",
    "FeaturePruningType",
    "FilePBDataset",
    "InstanceReweightDataset",
    "KafkaDataset",
    "MergeFlowDataset",
    "NegativeGenDataset",
    "PBDataset",
    "POOL_KEY",
    "ParquetDataset",
    "PbType",
    "PyKafkaDataset",
    "SplitFlowDataset",
    "TFRecordDatasetWrapper",
    "TransformDataset",
    "create_plain_kafka_dataset",
    "distribute",
    "merged_window",
]
