"""The kinds of record, and the options that say how to read them."""

import enum
from typing import Any, TypeVar

from tfdata_kit.errors import unknown_name


class PbType(enum.IntEnum):
    """The message type of a record.

    Arguments that take one also take its name, in any case and with or without underscores.

    Attributes:
        INSTANCE, EXAMPLE, EXAMPLEBATCH: Monolith's `Instance`, `Example` and `ExampleBatch`.
        TF_EXAMPLE: A `tf.train.Example`.
        PLAINTEXT: Bytes that are handed on unread.

    Example:
        >>> tk.PBDataset("clicks").record_type
        <PbType.TF_EXAMPLE: 5>
    """

    INSTANCE = 1
    EXAMPLEBATCH = 2
    EXAMPLE = 3
    PLAINTEXT = 4
    TF_EXAMPLE = 5

    def to_name(self) -> str:
        return self.name.lower()


class FeaturePruningType(enum.IntEnum):
    """What is dropped from Example and ExampleBatch files as they are read.

    Attributes:
        AS_IS: Nothing is dropped.
        PRUNING_FEATURE: The features are dropped, and the raw features stay.
        PRUNING_RAW_FEATURE: The raw features are dropped.

    Example:
        >>> with tk.RecordWriter("events") as writer:
        ...     writer.write(tk.Example(named_feature=[{"name": "price"}]))
        >>> for pruning in tk.FeaturePruningType:
        ...     [record] = tk.PBDataset("events", None, "example", feature_pruning_type=pruning)
        ...     print(pruning.name, len(tk.Example.FromString(record.numpy()).named_feature))
        AS_IS 1
        PRUNING_FEATURE 0
        PRUNING_RAW_FEATURE 1
    """

    AS_IS = 0
    PRUNING_FEATURE = 1
    PRUNING_RAW_FEATURE = 2


class CompressionType(enum.IntEnum):
    """How a file of records is compressed.

    Attributes:
        UNKNOW: Each file's content decides. The spelling is Monolith's.
        NO: It is not compressed.
        SNAPPY, ZSTD, ZLIB, GZIP: It is compressed with that codec.

    Example:
        >>> with tk.RecordWriter("notes.tfrecord", compression=tk.CompressionType.ZLIB) as writer:
        ...     writer.write(b"hello")
        >>> [record.numpy() for record in tf.data.TFRecordDataset("notes.tfrecord", "ZLIB")]
        [b'hello']
    """

    UNKNOW = 0
    NO = 1
    SNAPPY = 2
    ZSTD = 3
    ZLIB = 4
    GZIP = 5


CompressType = CompressionType  # Monolith's name.

Member = TypeVar("Member", bound=enum.IntEnum)
_SYNONYMS = {"NONE": "NO", "AUTO": "UNKNOW", "UNKNOWN": "UNKNOW"}


def member_of(kind: type[Member], argument: str, value: Any) -> Member:
    """Takes a member, its number, or its name in any case and with or without underscores."""
    for member in kind:
        if isinstance(value, str):
            name = value.upper().replace("_", "")
            if _SYNONYMS.get(name, name) == member.name.replace("_", ""):
                return member
        elif (type(value) is int or isinstance(value, kind)) and value == member:
            return member
    raise unknown_name(argument, value, [member.name for member in kind])


def data_source_key(name: str) -> int:
    """Computes the number that stands for a data source in Monolith's records.

    Args:
        name: The source's name.

    Returns:
        Java's string hash of the name's UTF-8 bytes, shifted by a byte and cut to 32 bits.

    Example:
        >>> tk.data_source_key("a") == ord("a") << 8
        True
    """
    key = 0
    for byte in name.encode():
        key = (31 * key + byte) % 2**32
    return key * 256 % 2**32


# For the API reference, since these names cannot carry docstrings of their own.
_DOCSTRINGS = {
    "CompressType": """
        Monolith's name for `CompressionType`.

        Example:
            >>> tk.CompressType.GZIP is tk.CompressionType.GZIP
            True
        """,
}
