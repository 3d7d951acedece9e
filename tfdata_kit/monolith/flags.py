"""Monolith's absl flags, which serve as defaults for arguments that are not given."""

import sys
from typing import Any

# Name: absl's type and the help text. None has a default, so an unset flag leaves the argument's.
_FLAGS = {
    "data_type": ("string", "The record type: instance, example, example_batch or tf_example."),
    "input_path": ("string", "The directory that holds the YYYYMMDD partitions."),
    "start_date": ("string", "The first day to read, as YYYYMMDD."),
    "start_hour": ("integer", "The first hour to read."),
    "end_date": ("string", "The day to stop at, as YYYYMMDD. Today by default."),
    "end_hour": ("integer", "The hour to stop at."),
    "is_hourly": ("bool", "Whether partitions are hours instead of days."),
    "wildcard": ("string", "What follows a partition in its pattern."),
    "sort_id": ("bool", "Whether frames have a sort id."),
    "kafka_dump": ("bool", "Whether frames have a dump word."),
    "kafka_dump_prefix": ("bool", "Whether frames have a dump prefix."),
    "lagrangex_header": ("bool", "Whether frames have a lagrangex header."),
    "enable_dynamic_sharding": ("bool", "Whether files go to whichever worker asks first."),
    "max_task_num_per_worker": ("integer", "How many files a worker reads at once."),
    "block_length": ("integer", "How many records are taken from each of those in turn."),
    "kafka_topics": ("string", "Topics to read, separated by commas."),
    "kafka_group_id": ("string", "The Kafka consumer group."),
    "kafka_servers": ("string", "Kafka brokers, separated by commas."),
    "chnids": ("list", "Channel ids that have a data source of their own."),
    "datasources": ("list", "The data source of each of --chnids."),
    "default_datasource": ("string", "The data source of all other channels."),
    "feature_list": ("string", "The path of a feature_list.conf."),
}


def define_flags() -> None:
    """Defines Monolith's data flags, except those that the program has defined itself."""
    from absl import flags

    for name, (kind, text) in _FLAGS.items():
        if name not in flags.FLAGS:
            getattr(flags, f"DEFINE_{kind}")(name, None, text)


def or_flag(value: Any, name: str, default: Any = None) -> Any:
    """`value`, or if that is None the flag, if it is defined, parsed and set, or else `default`."""
    if value is not None:
        return value
    flags = sys.modules.get("absl.flags")
    if (
        flags
        and name in flags.FLAGS
        and flags.FLAGS.is_parsed()
        and flags.FLAGS[name].value not in (None, "")
    ):
        return flags.FLAGS[name].value
    return default
