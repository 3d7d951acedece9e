"""Where in a record a feature's values are, and how they are stored."""

import enum
from typing import NamedTuple


class Kind(enum.IntFlag):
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


class Place(NamedTuple):
    part: Section
    number: int = 0  # Of the LineId field or the slot.


NAMED = Place(Section.NAMED)


class LineIdField(NamedTuple):
    number: int
    kind: Kind
    is_list: bool = False
    default: float = 0

    @property
    def type(self) -> str:
        return {Kind.FLOAT: "float32", Kind.BYTES: "string"}.get(self.kind, "int64")


LINE_ID_FIELDS = {
    "uid": LineIdField(2, Kind.FID_V2),
    "req_time": LineIdField(3, Kind.INT64),
    "item_id": LineIdField(4, Kind.FID_V2),
    "actions": LineIdField(6, Kind.INT32, True),
    "chnid": LineIdField(19, Kind.INT64),
    "pre_actions": LineIdField(23, Kind.INT32, True),
    "sample_rate": LineIdField(27, Kind.FLOAT, default=1),
    "special_strategies": LineIdField(39, Kind.INT32, True),
    "device_type": LineIdField(41, Kind.BYTES),
    "cid": LineIdField(48, Kind.BYTES),
    "user_id": LineIdField(49, Kind.BYTES),
    "rank": LineIdField(145, Kind.INT32),
    "data_source_name": LineIdField(235, Kind.BYTES),
}
