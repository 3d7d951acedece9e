"""The kinds of record, and the options that say how to read them."""

import enum
from typing import Any, TypeVar

from tfdata_kit.errors import unknown_name


class PbType(enum.IntEnum):
    """A record's message type. PLAINTEXT stands for payloads that are passed on unread."""

    INSTANCE = 1
    EXAMPLEBATCH = 2
    EXAMPLE = 3
    PLAINTEXT = 4
    TF_EXAMPLE = 5

    def to_name(self) -> str:
        return self.name.lower()


class FeaturePruningType(enum.IntEnum):
    """What is dropped from Example and ExampleBatch files as they are read."""

    AS_IS = 0
    PRUNING_FEATURE = 1
    PRUNING_RAW_FEATURE = 2


class CompressionType(enum.IntEnum):
    """UNKNOW, as Monolith spells it, means that each file's content decides."""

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
    """The key of a source's name: Java's string hash, shifted by a byte."""
    key = 0
    for byte in name.encode():
        key = (31 * key + byte) % 2**32
    return key * 256 % 2**32
