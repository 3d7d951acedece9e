"""Where in a record a feature's values are, and how they are stored."""

import enum
from typing import NamedTuple


class ValueKind(enum.IntFlag):
    """How a record stores a feature's values."""

    BYTES = 1 << 1
    FLOAT = 1 << 2
    INT64 = 1 << 3
    DOUBLE = 1 << 4
    FID_V1 = 1 << 5
    FID_V2 = 1 << 6
    INT32 = 1 << 7


class Section(enum.IntEnum):
    NAMED = 0
    LABEL = 1
    WEIGHT = 2
    LINE_ID = 3
    FID_SLOT = 4  # Among an Instance's flat FIDs.


class Location(NamedTuple):
    section: Section
    number: int = 0  # Of the LineId field or the slot.


NAMED = Location(Section.NAMED)


class LineIdField(NamedTuple):
    number: int
    kind: ValueKind
    is_list: bool = False
    default: float = 0

    @property
    def type(self) -> str:
        return {ValueKind.FLOAT: "float32", ValueKind.BYTES: "string"}.get(self.kind, "int64")


LINE_ID_FIELDS = {
    "uid": LineIdField(2, ValueKind.FID_V2),
    "req_time": LineIdField(3, ValueKind.INT64),
    "item_id": LineIdField(4, ValueKind.FID_V2),
    "actions": LineIdField(6, ValueKind.INT32, True),
    "chnid": LineIdField(19, ValueKind.INT64),
    "pre_actions": LineIdField(23, ValueKind.INT32, True),
    "sample_rate": LineIdField(27, ValueKind.FLOAT, default=1),
    "special_strategies": LineIdField(39, ValueKind.INT32, True),
    "device_type": LineIdField(41, ValueKind.BYTES),
    "cid": LineIdField(48, ValueKind.BYTES),
    "user_id": LineIdField(49, ValueKind.BYTES),
    "rank": LineIdField(145, ValueKind.INT32),
    "data_source_name": LineIdField(235, ValueKind.BYTES),
}
