"""Replay a dataset into a Kafka topic, one record a message, dealt over its partitions."""

from __future__ import annotations

import argparse
import dataclasses
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.cli.targets import add_target_arguments, open_target
from tfdata_kit.errors import UsageError, counted, warn_data

if TYPE_CHECKING:
    from tfdata_kit.readback.targets import Target

# A tf.train.Example with no feature, in more than no bytes: an empty message is no record.
_NO_FEATURES = b"\x0a\x00"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add = parser.add_argument
    add("--topic", required=True)
    add("--servers", action="join", required=True, metavar="HOST:PORT,...")
    add("--rate", type=float, metavar="N", help="messages a second (default: as fast as it goes)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="frame each record, as KafkaDataset expects (default: all but tf.train.Examples)",
    )
    add("--value-format", choices=["json", "csv"], help="send each row as text, not as a record")
    add("--config", action="append", default=[], metavar="KEY=VALUE", help="for librdkafka")
    add("--config-file", metavar="FILE", help="such lines; keeps passwords off the command line")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.io import filesystem
    from tfdata_kit.sources.kafka.clients.settings import (
        Connection,
        parse_settings,
        settings_in_file,
    )

    try:
        from tfdata_kit.sources.kafka.clients.producing import produce
    except ModuleNotFoundError:
        raise UsageError("This needs a Kafka client: pip install confluent-kafka") from None
    if arguments.rate is not None and not arguments.rate > 0:
        raise UsageError("--rate must be above 0.")
    settings = parse_settings(arguments.config)
    if (file_name := arguments.config_file) is not None:
        settings = settings_in_file(file_name, filesystem.read_all(file_name)) | settings
    settings.pop("group.id", None)  # For the readers that share the file.
    connection = Connection(arguments.servers, None, settings)

    make = _rows if arguments.value_format else _records
    values, keywords = make(open_target(arguments), arguments)
    started = time.perf_counter()
    sent = produce(values, arguments.topic, connection, arguments.rate)
    if arguments.json:
        seconds = time.perf_counter() - started
        print_json({"messages": sent, **keywords, "topic": arguments.topic, "seconds": seconds})
    else:
        say(f"Sent {counted(sent, 'message')} to {arguments.topic!r}.")
        say(f"Read them with {', '.join(f'{name}={own!r}' for name, own in keywords.items())}.")
    return 0


def _rows(target: Target, arguments: argparse.Namespace) -> tuple[Iterator[bytes], dict[str, Any]]:
    """The messages, and the keywords with which `KafkaDataset` reads them."""
    from tfdata_kit.readback.messages import row_messages
    from tfdata_kit.readback.rows import Rows

    if arguments.header:
        raise UsageError("--header frames records, so leave it out with --value-format.")
    rows = Rows.of(target, arguments.split)
    types = {name: feature.describe() for name, feature in rows.description.schema.items()}
    keywords = {
        "value_format": arguments.value_format,
        "schema": getattr(target, "directory", types),
    }
    return row_messages(rows, arguments.value_format), keywords


def _records(
    target: Target, arguments: argparse.Namespace
) -> tuple[Iterator[bytes], dict[str, Any]]:
    from tfdata_kit.catalog.file_scan import iter_blocks, with_guessed_type
    from tfdata_kit.catalog.indexed_files import files_of_split, listed_shards
    from tfdata_kit.catalog.shards import check_size
    from tfdata_kit.formats.record_file import FileFormat
    from tfdata_kit.formats.record_types import PbType
    from tfdata_kit.formats.record_writer import frame
    from tfdata_kit.native.framing import Framing
    from tfdata_kit.readback.targets import Files

    if not isinstance(target, Files):
        paths = [file.path for file in files_of_split(target, arguments.split).files]
        target = Files(paths, FileFormat(PbType.TF_EXAMPLE))
    for _, _, file in listed_shards(target.paths):
        check_size(file.path, file.shard)  # Cut between two blocks, it would pass for whole.
    file_format = with_guessed_type(target.paths, target.format)
    record_type = file_format.input_type or PbType.TF_EXAMPLE
    file_format = dataclasses.replace(file_format, output_type=record_type)
    is_framed = (
        record_type is not PbType.TF_EXAMPLE if arguments.header is None else arguments.header
    )

    def values() -> Iterator[bytes]:
        empty = 0
        for path in target.paths:
            for block in iter_blocks(path, file_format):
                if is_framed:
                    yield from (frame(record, Framing(0)) for record in block)
                elif record_type is PbType.TF_EXAMPLE:
                    yield from (record or _NO_FEATURES for record in block)
                else:
                    empty += int((block.sizes == 0).sum())
                    yield from block
        if empty:
            warn_data(
                f"Readers will drop {counted(empty, 'empty record')}. To keep them, use --header."
            )

    return values(), {"variant_type": record_type.to_name(), "has_header": is_framed}
