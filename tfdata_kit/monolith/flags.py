"""Monolith's absl flags. Each public call reads them once, and passes plain values on."""

import dataclasses
import sys
from typing import Any

from tfdata_kit.formats.record_types import CompressionType, member_of
from tfdata_kit.sources.options import FRAMING_KEYWORDS, ReadOptions


def _flag(kind: str, text: str, default: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "help": text})


@dataclasses.dataclass(frozen=True)
class Flags:
    data_type: str | None = _flag(
        "string", "The record type: instance, example, example_batch or tf_example."
    )
    input_path: str | None = _flag("string", "The directory that holds the YYYYMMDD partitions.")
    start_date: int | str | None = _flag("string", "The first day to read, as YYYYMMDD.")
    start_hour: int | None = _flag("integer", "The first hour to read.")
    end_date: int | str | None = _flag(
        "string", "The day to stop at, as YYYYMMDD. Today by default."
    )
    end_hour: int | None = _flag("integer", "The hour to stop at.")
    is_hourly: bool = _flag("bool", "Whether partitions are hours instead of days.", False)
    wildcard: str = _flag("string", "What follows a partition in its pattern.", "*")
    sort_id: bool | None = _flag("bool", "Whether frames have a sort id.")
    kafka_dump: bool | None = _flag("bool", "Whether frames have a dump word.")
    kafka_dump_prefix: bool | None = _flag("bool", "Whether frames have a dump prefix.")
    lagrangex_header: bool | None = _flag("bool", "Whether frames have a lagrangex header.")
    enable_dynamic_sharding: bool = _flag(
        "bool", "Whether files go to whichever worker asks first.", False
    )
    max_task_num_per_worker: int = _flag("integer", "How many files a worker reads at once.", 4)
    block_length: int = _flag(
        "integer", "How many records are taken from each of those in turn.", 1
    )
    kafka_topics: str | list[str] | None = _flag("string", "Topics to read, separated by commas.")
    kafka_group_id: str | None = _flag("string", "The Kafka consumer group.")
    kafka_servers: str | None = _flag("string", "Kafka brokers, separated by commas.")
    chnids: list[int] | None = _flag("list", "Channel ids that have a data source of their own.")
    datasources: list[str] | None = _flag("list", "The data source of each of --chnids.")
    default_datasource: str = _flag("string", "The data source of all other channels.", "")
    feature_list: str | None = _flag("string", "The path of a feature_list.conf.")
    kafka_other_metadata: str | None = _flag("string", "Kafka settings, as key=value,key=value.")
    dataset_input_compression_type: str | None = _flag("string", "Of files, if none is given.")
    dataset_input_use_snappy: bool | None = _flag("bool", "For use_snappy, if it is not given.")
    dataset_input_use_parquet: bool | None = _flag("bool", "Replaces PBDataset's use_parquet.")
    dataset_input_use_tfrecord: bool | None = _flag("bool", "Replaces PBDataset's use_tfrecord.")
    dataset_input_patterns: str | None = _flag(
        "string", "Replaces PBDataset's files. It may hold {INT(a,b)} and {DATE(a,b)}."
    )

    def with_framing(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """A source's keywords, with the flags for those of the framing that are not given."""
        own = (self.sort_id, self.kafka_dump, self.kafka_dump_prefix, self.lagrangex_header)
        pairs = zip(FRAMING_KEYWORDS, own, strict=True)
        return keywords | {name: flag for name, flag in pairs if keywords.get(name) is None}

    def read_options(self, keywords: dict[str, Any], **settings: Any) -> ReadOptions:
        stated = member_of(
            CompressionType, "compression_type", keywords.get("compression_type") or 0
        )
        # Either argument, if it is given, beats both flags where they would contradict it.
        if not stated and not settings.get("use_snappy"):
            keywords = keywords | {"compression_type": self.dataset_input_compression_type}
        if not stated and settings.get("use_snappy") is None:
            settings["use_snappy"] = self.dataset_input_use_snappy
        return ReadOptions.of(self.with_framing(keywords), default_type=self.data_type, **settings)


def define_flags() -> None:
    """Defines Monolith's absl flags for data, except those that the program has defined itself.

    Once the flags are parsed, those that are set serve as defaults for this package's calls.

    Example:
        >>> from absl import flags
        >>> tk.define_flags()
        >>> rest = flags.FLAGS(["train.py", "--input_path=/d", "--start_date=20240101"])
        >>> tk.PBDataset.gen_patterns(end_date=20240103)
        ['/d/20240101/*', '/d/20240102/*']
        >>> flags.FLAGS.unparse_flags()
    """
    from absl import flags

    for field in dataclasses.fields(Flags):
        if field.name not in flags.FLAGS:
            # With no default, so that a flag that is set can be told from one that is not.
            define = getattr(flags, f"DEFINE_{field.metadata['kind']}")
            define(field.name, None, field.metadata["help"])


def read_flags(**arguments: Any) -> Flags:
    """The flags that are defined, parsed and set. `arguments` that are not None come first."""
    absl = sys.modules.get("absl.flags")
    defined = absl.FLAGS if absl and absl.FLAGS.is_parsed() else {}
    names = [field.name for field in dataclasses.fields(Flags) if field.name in defined]
    values = {name: defined[name].value for name in names if defined[name].value not in (None, "")}
    return Flags(**values | {name: value for name, value in arguments.items() if value is not None})
