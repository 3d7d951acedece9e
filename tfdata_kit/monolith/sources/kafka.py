"""`KafkaDataset` and `PyKafkaDataset`."""

import importlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfdata_kit.catalog.inferred_schema import stated_description
from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import UsageError, check_bool, check_int, listing, unknown_name, warn_data
from tfdata_kit.formats.record_types import FeaturePruningType, PbType, member_of
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.monolith.operations.variants import string_to_variant
from tfdata_kit.native.framing import Framing
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields, checked_fields
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.kafka.clients.settings import (
    Connection,
    names,
    parse_settings,
    whole_number,
)
from tfdata_kit.sources.kafka.decoding import Decoder, Decoding
from tfdata_kit.sources.kafka.plan import KafkaPlan, plan_partitions
from tfdata_kit.sources.kafka.session import Pace
from tfdata_kit.sources.kafka.source import KafkaSource
from tfdata_kit.sources.options import (
    FRAMING_KEYWORDS,
    check_pair,
    framing_of,
    skips_damage,
)

_SHARE_KEYWORDS = ("shard_index", "shard_num", "input_context")
# PBDataset's own arguments, and Monolith's names for a resource.
_OTHER_KEYWORDS = ("input_pb_type", "output_pb_type", "feature_pruning_type")
_IGNORED = ("disable_iterator_save_restore", "container", "shared_name")
_KEYWORDS = (*FRAMING_KEYWORDS, *_SHARE_KEYWORDS, *_OTHER_KEYWORDS, *_IGNORED)


class KafkaDataset(RecordDataset):
    """Reads the records of Kafka topics, with librdkafka.

    Order holds within a partition, and the partitions are divided among the trainers of one group.
    Nothing is skipped: after a restart or a rebalance, messages can only repeat. `docs/kafka.md`
    has each guarantee and its conditions. One iterator reads at a time, and it connects at its
    first record. Times are milliseconds.

    Args:
        topics: A topic, or a list of them.
        group_id: The consumer group. None reads all partitions and commits nothing.
        servers: The brokers, as "host:port" or a list of those.
        has_header: Whether messages are frames, laid out as `FilePBDataset`'s four keywords say. By
            default they are, with no sort id; a bare `tf.train.Example` is recognised too.
        variant_type: The records' `PbType`, or its name. By default the `data_type` flag, else
            "tf_example" if `schema` is a directory, else "instance".
        stream_timeout: The silence that ends the dataset; -1 for none. It is rounded down to a
            multiple of `message_poll_timeout`, and is at least that.
        message_poll_timeout: The unit in which `stream_timeout` is counted.
        poll_batch_size: The most messages in a block.
        filter_empty: Drops frames that hold an empty record. A message with no value, or an empty
            one, never gives a record.
        configuration: librdkafka's settings, as a list of "key=value" or a dict.
        kafka_other_metadata: "key=value,key=value". These beat `configuration`, and `group.id`,
            `bootstrap.servers` and `batch.num.messages` beat the arguments that set them.
        chnids, datasources, default_datasource: As in `string_to_variant`.
        schema: A converted dataset, or a dict of types, for `to_batches`.
        value_format: "json" or "csv", if each message is one row of that. `schema` gives the types,
            and a CSV's order of columns. The records are then `tf.train.Example`s.
        start: "earliest" or "latest", for partitions that the group has no offset for; or a
            datetime, or offsets by partition, which come before the group's.
        end: Where to stop, in the same forms, and not included. It is looked up at the first read.
        max_records: Ends the dataset with the message that reaches this count. With this or `end`,
            every epoch gives the same records; with `start` too, the group is not used, and
            `shard_index` and `shard_num` or `TF_CONFIG` deal out the partitions.
        on_corrupt: "skip" counts and leaves out a message that fails its checksum, does not parse,
            or does not fit the schema of `to_batches`.
        connect_timeout: How long to wait for the first contact with the brokers.
        outage_timeout: How long they may be gone later.
        fields: A `Fields`, for the transforms that follow.
        **keywords: The four of the framing, `input_pb_type`, `output_pb_type` and
            `feature_pruning_type` (AS_IS by default), as in `FilePBDataset`; and `shard_index`,
            `shard_num` and `input_context`, as in `load`. `container`, `shared_name` and
            `disable_iterator_save_restore` have no effect.

    Example:
        >>> from confluent_kafka import Producer
        >>> broker = tk.EmbeddedBroker()
        >>> producer = Producer({"bootstrap.servers": broker.servers})
        >>> producer.produce("rows", b'{"n": 7}')
        >>> unsent = producer.flush()
        >>> rows = {"schema": {"n": "int64"}, "value_format": "json"}
        >>> records = tk.KafkaDataset(
        ...     "rows", None, broker.servers, start="earliest", end="latest", **rows
        ... )
        >>> [x["n"].numpy().tolist() for x in records.to_batches()]
        [[7]]
    """

    _client = ("rdkafka", "RdKafkaClient", "confluent-kafka")
    _maps_sources, _has_keys = True, False

    def __init__(
        self,
        topics: Sequence[str] | str,
        group_id: str | None,
        servers: Sequence[str] | str | None,
        *,
        has_header: bool | None = None,
        variant_type: str | PbType | None = None,
        stream_timeout: int = -1,
        message_poll_timeout: int = 10_000,
        poll_batch_size: int | None = 1024,
        filter_empty: bool = False,
        configuration: Sequence[str] | Mapping[str, Any] | None = None,
        kafka_other_metadata: str | None = None,
        chnids: Sequence[int] | None = None,
        datasources: Sequence[str] | None = None,
        default_datasource: str = "",
        schema: PathLike | Mapping[str, str] | None = None,
        value_format: str | None = None,
        start: Any = None,
        end: Any = None,
        max_records: int | None = None,
        on_corrupt: str = "error",
        connect_timeout: int = 15_000,
        outage_timeout: int = 120_000,
        fields: Fields | None = None,
        **keywords: Any,
    ) -> None:
        for name in keywords.keys() - _KEYWORDS:
            raise TypeError(str(unknown_name("keyword", name, [*_KEYWORDS, *_OWN_KEYWORDS])))
        if other := _other_settings(kafka_other_metadata):
            group_id, servers = (
                other.get("group.id", group_id),
                other.get("bootstrap.servers", servers),
            )
            if (size := other.pop("batch.num.messages", None)) is not None:
                poll_batch_size = whole_number("batch.num.messages", size)
            configuration = parse_settings(configuration) | other
        if group_id is not None and not (isinstance(group_id, str) and group_id):
            raise UsageError(f"group_id must be a name, not {group_id!r}.")
        connection = Connection(servers, group_id, configuration, connect_timeout)
        connection.has_keys = self._has_keys
        connection.overrule("allow.auto.create.topics", False, "a misspelt topic must be an error")
        placement = plan_partitions(
            connection, names("topics", topics), start, end, max_records, keywords
        )
        pace = Pace(
            check_int(
                "poll_batch_size", 1024 if poll_batch_size is None else poll_batch_size, 1, 10**6
            ),
            _silence(stream_timeout, message_poll_timeout),
            check_int("outage_timeout", outage_timeout, 1) / 1000,
        )
        flags = read_flags(
            chnids=chnids, datasources=datasources, default_datasource=default_datasource or None
        )
        is_converted = schema is not None and not isinstance(schema, Mapping)
        input_type, output_type = _types(
            variant_type,
            keywords,
            "tf_example"
            if value_format
            else flags.data_type or ("tf_example" if is_converted else "instance"),
        )
        if value_format is not None and (
            has_header or {input_type, output_type} != {PbType.TF_EXAMPLE}
        ):
            raise UsageError("With value_format=, leave out has_header and the record types.")
        if has_header is not None or input_type is not PbType.TF_EXAMPLE:
            has_header = has_header is None or check_bool("has_header", has_header)
        framing = framing_of(
            flags.with_framing(keywords), guesses=False, has_sort_id=False
        ) or Framing(0)
        if has_header is False and (parts := [n for n in FRAMING_KEYWORDS if keywords.get(n)]):
            warn_data(f"With has_header=False there is no frame, so leave out {listing(parts)}.")
        mapping: dict[str, Any] = {
            "chnids": flags.chnids,
            "datasources": flags.datasources,
            "default_datasource": flags.default_datasource,
        }
        is_sample = input_type in (PbType.INSTANCE, PbType.EXAMPLE)
        is_batch = input_type is PbType.EXAMPLEBATCH
        pruning = keywords.get("feature_pruning_type", FeaturePruningType.AS_IS)
        decoder: Decoding = Decoder(
            input_type,
            output_type,
            member_of(FeaturePruningType, "feature_pruning_type", pruning),
            has_header,
            framing,
            drops_empty=check_bool("filter_empty", filter_empty) or not self._maps_sources,
            clears_keys=self._maps_sources and (is_sample or (is_batch and not has_header)),
        )
        client_type = self._client_type()
        client_type.check(connection)
        description = None if schema is None else stated_description(schema, output_type)
        stated = description.schema if description else {}
        if value_format is not None:
            decoder = _row_decoder(value_format, schema, stated, decoder.drops_empty)
        source = KafkaSource(
            client_type, KafkaPlan(placement, pace, decoder, skips_damage(on_corrupt), stated)
        )
        blocks = source.blocks()
        header_has_key = has_header and Framing.lagrangex_header in framing
        if any(mapping.values()) and is_sample and not header_has_key:
            blocks = blocks.map(
                graph_function(lambda b: string_to_variant(b, output_type, **mapping))
            )
        elif not is_sample and any(map(bool, (chnids, datasources, default_datasource))):
            warn_data(
                f"chnids, datasources and default_datasource do nothing for {input_type.name} "
                "messages, only for INSTANCE and EXAMPLE. Leave them out."
            )
        info = RecordInfo(
            output_type,
            None if description is None else lambda: description,
            checked=True,
            has_manifest=is_converted,
            replayable=False,
            fields=checked_fields(fields) or Fields(),
            counters=(source,),
            source=f"Kafka's {listing(placement.topics, 3)}",
        )
        super().__init__(BlockPipeline.of_blocks(blocks, info))

    def _client_type(self) -> Any:
        module, name, package = self._client
        try:
            return getattr(
                importlib.import_module(f"tfdata_kit.sources.kafka.clients.{module}"), name
            )
        except ModuleNotFoundError as error:
            message = f"{type(self).__name__} needs its Kafka client: pip install {package}"
            raise ModuleNotFoundError(message, name=error.name) from None


class PyKafkaDataset(KafkaDataset):
    """Reads the records of Kafka topics, with kafka-python.

    It takes the arguments of `KafkaDataset`, needs no native library, and is slower.

    Empty records are always dropped, and records keep their own data source key unless `chnids` or
    `default_datasource` is given. `configuration` takes kafka-python's settings, and librdkafka's
    names for TLS and SASL.

    Example:
        >>> from confluent_kafka import Producer
        >>> broker = tk.EmbeddedBroker()
        >>> producer = Producer({"bootstrap.servers": broker.servers})
        >>> producer.produce("events", tk.Instance(fid=[7]).SerializeToString())
        >>> unsent = producer.flush()
        >>> records = tk.PyKafkaDataset(
        ...     "events", None, broker.servers, has_header=False, start="earliest", end="latest"
        ... )
        >>> [list(tk.Instance.FromString(record.numpy()).fid) for record in records]
        [[7]]
    """

    _client = ("pykafka", "PyKafkaClient", "kafka-python")
    _maps_sources = False


_OWN_KEYWORDS = tuple(KafkaDataset.__init__.__kwdefaults__ or ())


def _other_settings(text: str | None) -> dict[str, Any]:
    """A value may hold commas, as a list of servers does."""
    if text is not None and not isinstance(text, str):
        raise UsageError("kafka_other_metadata takes text, as 'key=value,key=value'.")
    entries = re.split(r",(?=\s*[\w.-]+\s*=)", (text or "").strip(", "))
    return {key: value.strip() for key, value in parse_settings([*filter(None, entries)]).items()}


def _row_decoder(value_format: str, schema: Any, stated: Schema, drops_empty: bool) -> Decoding:
    from tfdata_kit.sources.kafka.row_decoding import VALUE_FORMATS, RowDecoder  # Needs Arrow.

    if value_format not in VALUE_FORMATS:
        raise unknown_name("value_format", value_format, VALUE_FORMATS)
    if not stated:
        raise UsageError("value_format= needs schema=: a converted dataset, or a dict of types.")
    inputs = None if isinstance(schema, Mapping) else read_manifest(schema).inputs
    return RowDecoder(value_format, stated, inputs, drops_empty)


def _silence(stream_timeout: int, poll_timeout: int) -> float:
    check_int("message_poll_timeout", poll_timeout, 1)
    if check_int("stream_timeout", stream_timeout, -1) == -1:
        return math.inf
    return max(stream_timeout // poll_timeout, 1) * poll_timeout / 1000


def _types(variant_type: Any, keywords: dict[str, Any], default: str) -> tuple[PbType, PbType]:
    given = [value for value in (variant_type, keywords.get("input_pb_type")) if value is not None]
    types = {member_of(PbType, "variant_type", value) for value in given or [default]}
    if len(types) > 1:
        raise UsageError("variant_type and input_pb_type mean the same, and must agree.")
    input_type = types.pop()
    output_type = member_of(PbType, "output_pb_type", keywords.get("output_pb_type") or input_type)
    check_pair(input_type, output_type)
    return input_type, output_type
