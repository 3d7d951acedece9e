"""CSV to TFRecord shards to Keras, fast, on any recent TensorFlow.

Names are imported on first use, so that `import tfdata_kit` costs nothing and converting a file
never loads TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ["DataError", "DataWarning", "UsageError"],
    "proto": ["Example", "ExampleBatch", "Instance", "LineId"],
    "storage.feature_list": ["FeatureList"],
    "storage.flags": ["define_flags"],
    "storage.manifest": ["read_manifest"],
    "storage.record_types": ["CompressionType", "FeaturePruningType", "PbType", "data_source_key"],
    "storage.record_writer": ["RecordWriter"],
    "storage.vocabulary": ["value_counts", "vocabulary"],
    "convert.api": ["csv_to_tfrecord"],
    "records.dataset": ["RecordDataset"],
    "records.decoding": ["has_variant", "string_to_variant"],
    "records.parsers": [
        "INVALID_LABEL",
        "parse_example_batch",
        "parse_examples",
        "parse_instances",
    ],
    "sources.dispatch": ["PBDataset"],
    "sources.distributed": ["DistributedFilePBDataset"],
    "sources.files": ["FilePBDataset"],
    "sources.matching": ["DynamicMatchingFilesDataset"],
    "training.loading": ["load"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)

if TYPE_CHECKING:
    from tfdata_kit.convert.api import csv_to_tfrecord as csv_to_tfrecord
    from tfdata_kit.errors import DataError as DataError
    from tfdata_kit.errors import DataWarning as DataWarning
    from tfdata_kit.errors import UsageError as UsageError
    from tfdata_kit.proto import Example as Example
    from tfdata_kit.proto import ExampleBatch as ExampleBatch
    from tfdata_kit.proto import Instance as Instance
    from tfdata_kit.proto import LineId as LineId
    from tfdata_kit.records.dataset import RecordDataset as RecordDataset
    from tfdata_kit.records.decoding import has_variant as has_variant
    from tfdata_kit.records.decoding import string_to_variant as string_to_variant
    from tfdata_kit.records.parsers import INVALID_LABEL as INVALID_LABEL
    from tfdata_kit.records.parsers import parse_example_batch as parse_example_batch
    from tfdata_kit.records.parsers import parse_examples as parse_examples
    from tfdata_kit.records.parsers import parse_instances as parse_instances
    from tfdata_kit.sources.dispatch import PBDataset as PBDataset
    from tfdata_kit.sources.distributed import DistributedFilePBDataset as DistributedFilePBDataset
    from tfdata_kit.sources.files import FilePBDataset as FilePBDataset
    from tfdata_kit.sources.matching import (
        DynamicMatchingFilesDataset as DynamicMatchingFilesDataset,
    )
    from tfdata_kit.storage.feature_list import FeatureList as FeatureList
    from tfdata_kit.storage.flags import define_flags as define_flags
    from tfdata_kit.storage.manifest import read_manifest as read_manifest
    from tfdata_kit.storage.record_types import CompressionType as CompressionType
    from tfdata_kit.storage.record_types import FeaturePruningType as FeaturePruningType
    from tfdata_kit.storage.record_types import PbType as PbType
    from tfdata_kit.storage.record_types import data_source_key as data_source_key
    from tfdata_kit.storage.record_writer import RecordWriter as RecordWriter
    from tfdata_kit.storage.vocabulary import value_counts as value_counts
    from tfdata_kit.storage.vocabulary import vocabulary as vocabulary
    from tfdata_kit.training.loading import load as load


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = importlib.import_module(f"{__name__}.{_MODULE_OF[name]}")
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        message = f"tfdata_kit.{name} needs TensorFlow 2.16 or later: pip install tensorflow"
        raise ModuleNotFoundError(message, name=error.name) from None
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
