"""CSV to TFRecord shards to Keras, fast, on any recent TensorFlow.

Names are imported on first use, so that `import tfdata_kit` costs nothing and converting a file
never loads TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ["DataError", "DataWarning", "UsageError"],
    "convert.api": ["csv_to_tfrecord"],
    "storage.manifest": ["read_manifest"],
    "storage.vocabulary": ["value_counts", "vocabulary"],
    "records.dataset": ["RecordDataset"],
    "sources.dispatch": ["PBDataset"],
    "training.loading": ["load"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)

if TYPE_CHECKING:
    from tfdata_kit.convert.api import csv_to_tfrecord as csv_to_tfrecord
    from tfdata_kit.errors import DataError as DataError
    from tfdata_kit.errors import DataWarning as DataWarning
    from tfdata_kit.errors import UsageError as UsageError
    from tfdata_kit.records.dataset import RecordDataset as RecordDataset
    from tfdata_kit.sources.dispatch import PBDataset as PBDataset
    from tfdata_kit.storage.manifest import read_manifest as read_manifest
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
