"""`PBDataset`, which picks a source by its arguments as Monolith's does."""

import logging
import os
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.patterns import date_patterns
from tfdata_kit.errors import UsageError, closest
from tfdata_kit.formats.record_types import PbType, member_of
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.monolith.flags import Flags, read_flags
from tfdata_kit.monolith.sources.distributed_files import DistributedFilePBDataset
from tfdata_kit.monolith.sources.file_kinds import PARQUET_KEYWORDS
from tfdata_kit.monolith.sources.files import FilePBDataset, ParquetDataset, TFRecordDatasetWrapper
from tfdata_kit.monolith.sources.input_patterns import expanded
from tfdata_kit.monolith.sources.kafka import KafkaDataset
from tfdata_kit.pipeline.dataset import RecordDataset

_log = logging.getLogger("tfdata_kit")
_POSITIONALS = (
    "topics_or_files",
    "buffer_size_or_group_id",
    "input_pb_type_or_servers",
    "output_pb_type",
    "feature_pruning_type",
    "disable_iterator_save_restore",
)
_NULLABLE = {"group_id": ("group_id", _POSITIONALS[1]), "servers": ("servers", _POSITIONALS[2])}
_SOURCES = {
    "file": FilePBDataset,
    "parquet": ParquetDataset,
    "tfrecord": TFRecordDatasetWrapper,
    "patterns": DistributedFilePBDataset,
    "kafka": KafkaDataset,
}


class Choice(NamedTuple):
    source: str  # A key of `_SOURCES`.
    keywords: dict[str, Any]


def choose_source(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Choice:
    if len(args) > len(_POSITIONALS):
        raise TypeError(f"PBDataset takes at most {len(_POSITIONALS)} positional arguments.")
    given = dict(zip(_POSITIONALS, args, strict=False))
    for name in given.keys() & kwargs.keys():
        raise TypeError(f"PBDataset got {name!r} both by position and by keyword.")
    given |= kwargs
    # None leaves an argument at its default, but Kafka's have none, and there it has a meaning.
    nones = {name: None for name, keys in _NULLABLE.items() if _has_none(given, keys)}
    given = {name: value for name, value in given.items() if value is not None}
    where, second, third = (given.pop(alias, None) for alias in _POSITIONALS[:3])
    _place(given, "group_id" if isinstance(second, str) else "buffer_size", second)
    is_type = not isinstance(third, str | list | tuple) or (
        "group_id" not in given and _names_a_type(third)
    )
    _place(given, "input_pb_type" if is_type else "servers", third)
    is_many = isinstance(where, list | tuple) or (
        isinstance(where, tf.Tensor | np.ndarray) and len(where.shape) == 1
    )

    flags = read_flags(kafka_group_id=given.get("group_id"), kafka_servers=given.get("servers"))
    if (flag_topics := flags.kafka_topics) is not None:
        if where is not None and given.keys() & _NULLABLE.keys():
            _log.warning("PBDataset reads --kafka_topics, not %r. Pass topics= instead.", where)
        for name, value in (("group_id", flags.kafka_group_id), ("servers", flags.kafka_servers)):
            if value is not None:
                if name == "group_id" and name in nones and name not in given:
                    _log.warning("With group_id=None, PBDataset takes --kafka_group_id=%s.", value)
                given[name] = value
        topics = flag_topics.split(",") if isinstance(flag_topics, str) else flag_topics
        for_files = ("file_name", "patterns", "buffer_size")
        own = {name: value for name, value in given.items() if name not in for_files}
        return _kafka({"topics": topics} | nones | own, flags)
    if given.keys() & {"group_id", "servers", "topics"}:
        if where is not None and not is_many and "servers" not in given:
            raise UsageError("With group_id alone, the first argument must be a list of topics.")
        _place(given, "topics", where)
        return _kafka(nones | given, flags)
    _place(given, "patterns" if is_many else "file_name", where)
    if flags.dataset_input_patterns is not None:
        given.pop("file_name", None)
        given["patterns"] = expanded(flags.dataset_input_patterns)
    if "patterns" in given and "file_name" in given:
        raise UsageError("PBDataset takes patterns or a file name, not both.")
    kind = _file_kind(given, flags)
    return Choice("patterns" if "patterns" in given else kind, given)


def _file_kind(given: dict[str, Any], flags: Flags) -> str:
    """Also lets the flags replace the keywords that say it."""
    replaced = {
        "use_parquet": flags.dataset_input_use_parquet,
        "use_tfrecord": flags.dataset_input_use_tfrecord,
    }
    given |= {name: value for name, value in replaced.items() if value is not None}
    if given.get("use_parquet") and given.get("use_tfrecord"):
        raise UsageError("use_parquet and use_tfrecord exclude each other.")
    if flags.dataset_input_use_parquet is False:
        for name in PARQUET_KEYWORDS:
            given.pop(name, None)
    if given.get("use_parquet"):
        given.setdefault("output_pb_type", None)
        return "parquet"
    return "tfrecord" if given.get("use_tfrecord") else "file"


def _has_none(given: dict[str, Any], keys: tuple[str, ...]) -> bool:
    return any(given[key] is None for key in keys if key in given)


def _place(given: dict[str, Any], name: str, value: Any) -> None:
    """Gives a positional argument its class's name for it, unless that keyword is given too."""
    if value is not None and repr(given.setdefault(name, value)) != repr(value):
        _log.warning("PBDataset got %s twice, and uses %r, not %r.", name, given[name], value)


def _names_a_type(value: Any) -> bool:
    try:
        member_of(PbType, "input_pb_type", value)
    except UsageError:
        return False
    return True


def _kafka(keywords: dict[str, Any], flags: Flags) -> Choice:
    if missing := [name for name in ("topics", *_NULLABLE) if name not in keywords]:
        hint = " To read without a group, pass group_id=None." * ("group_id" in missing)
        for name in missing:
            if close := closest(name, keywords, 0.75):
                hint = f" Did you mean {name!r} by {close!r}?"
        raise UsageError(f"Reading from Kafka needs {' and '.join(missing)} too.{hint}")
    metadata = flags.kafka_other_metadata
    return Choice("kafka", ({"kafka_other_metadata": metadata} if metadata else {}) | keywords)


class PBDataset:
    """Opens files or Kafka topics as a dataset of serialized records.

    The arguments decide which class reads them:

    - A path gives a `FilePBDataset`: of a converted dataset, a directory, a glob or one file. With
      no path it reads stdin. With `use_parquet` it gives a `ParquetDataset`, and with
      `use_tfrecord` a `TFRecordDatasetWrapper`.
    - A list of patterns gives a `DistributedFilePBDataset`.
    - A list of topics, a group and servers give a `KafkaDataset`. So does the `kafka_topics` flag.
      The group may be None.

    Args:
        *args: In order: `topics_or_files`, `buffer_size_or_group_id`, `input_pb_type_or_servers`,
            `output_pb_type`, `feature_pruning_type` and `disable_iterator_save_restore`.
        **kwargs: Those names, and the keywords of the class that is chosen.

    Returns:
        A `RecordDataset` of that class.

    Example:
        >>> record = next(iter(tk.PBDataset("clicks")))
        >>> tf.train.Example.FromString(record.numpy()).features.feature["user"].bytes_list.value[0]
        b'ann'
        >>> type(tk.PBDataset(["clicks/train_*"])).__name__
        'DistributedFilePBDataset'
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> RecordDataset:
        source, keywords = choose_source(args, kwargs)
        return _SOURCES[source](**keywords)

    @staticmethod
    def gen_patterns(
        input_path: PathLike | None = None,
        start_date: int | str | None = None,
        start_hour: int | None = None,
        end_date: int | str | None = None,
        end_hour: int | None = None,
        is_hourly: bool | None = False,
        wildcard: str | None = "*",
    ) -> list[str]:
        """Makes a file pattern for each day or hour of a range.

        An argument that is None or empty comes from Monolith's flag of that name, if that is set.

        Args:
            input_path: The directory that holds a `YYYYMMDD` directory for each day.
            start_date, start_hour: The first day, as `YYYYMMDD`, and its first hour, by default 0.
            end_date, end_hour: The day and hour before which the range stops. By default today and
                0.
            is_hourly: Gives a pattern for each hour. Without it, the hours do not count.
            wildcard: What ends each pattern.

        Returns:
            A list of patterns, which is empty without a path or a start.

        Example:
            >>> tk.PBDataset.gen_patterns("/d", 20211231, 23, 20220101, 1, is_hourly=True)
            ['/d/20211231/23*', '/d/20220101/00*']
        """
        flags = read_flags(
            input_path=os.fspath(input_path) if input_path else None,
            start_date=start_date or None,
            start_hour=start_hour,
            end_date=end_date or None,
            end_hour=end_hour,
            is_hourly=is_hourly,
            wildcard=wildcard or None,
        )
        if not flags.input_path or not flags.start_date:
            return []
        start, end = (flags.start_date, flags.start_hour), (flags.end_date, flags.end_hour)
        return date_patterns(flags.input_path, *start, *end, flags.is_hourly, flags.wildcard)
