"""The columns of a Parquet file that `ParquetDataset` selects, as Monolith's features."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.errors import DataError, counted, unknown_name, warn_data
from tfdata_kit.formats.batch_encoding import EncodedColumn
from tfdata_kit.formats.messages.line_id_pb2 import LineId
from tfdata_kit.tables.arrow.values import is_list
from tfdata_kit.tables.parquet import ParquetSource

LABEL, LINE_ID = "__LABEL__", "__LINE_ID__"
# For each of `select_columns_type`: its list in a Feature, and the physical types that it takes.
TYPES = {
    "int": ("int64_list", ("INT32", "INT64")),
    "float": ("float_list", ("FLOAT", "DOUBLE")),
    "fid_v1": ("fid_v1_list", ("INT64",)),
    "fid_v2": ("fid_v2_list", ("INT64",)),
    "bytes": ("bytes_list", ("BYTE_ARRAY",)),
}
_FIELD = LineId.DESCRIPTOR.fields_by_name["uid"]
_PHYSICAL_TYPES_OF_FIELDS = {
    _FIELD.TYPE_FIXED64: "INT64",
    _FIELD.TYPE_INT64: "INT64",
    _FIELD.TYPE_INT32: "INT32",
    _FIELD.TYPE_BOOL: "INT32",
    _FIELD.TYPE_FLOAT: "FLOAT",
    _FIELD.TYPE_STRING: "BYTE_ARRAY",
}
_LIST_FIELDS = ("actions", "pre_actions", "special_strategies")
_FIELDS = {
    f"__{f.name.upper()}__": f for f in LineId.DESCRIPTOR.fields if f.name not in _LIST_FIELDS
}


class Column(NamedTuple):
    """Attributes:
    leaf: Its index among the file's stored columns.
    """

    file: str
    name: str
    member: str
    leaf: int

    @classmethod
    def of(cls, source: ParquetSource, name: str, type_name: str) -> "Column":
        schema, where = source.own_schema, f"{source.name}: the column {name!r}"
        if name not in schema.names:
            raise DataError(f"{source.name}: {unknown_name('column', name, schema.names)}")
        if schema.names.count(name) > 1:
            raise DataError(f"{where} is there twice. Rename one of them.")
        position = schema.names.index(name)
        kind = _storage(schema.types[position])
        kind = _storage(kind.value_type) if _is_list(kind) else kind
        if pa.types.is_nested(kind) or pa.types.is_decimal(kind):
            raise DataError(
                f"{where} holds {kind}, but a feature is plain values or a list of them."
            )
        leaf = sum(map(_leaf_count, schema.types[:position]))
        member, allowed = TYPES[type_name]
        if field := _FIELDS.get(name):
            allowed = tuple({_PHYSICAL_TYPES_OF_FIELDS[field.type]} & {*allowed})
        elif name == LABEL:
            member, allowed = "float_list", (*TYPES["int"][1], *TYPES["float"][1])
        stored = str(kind) if name == LABEL and pa.types.is_temporal(kind) else None
        stored = stored or source.leaves[leaf].physical_type
        is_flag = stored == "BOOLEAN" and (
            name == LABEL or (field and field.type == field.TYPE_BOOL)
        )
        if not (stored in allowed or is_flag or pa.types.is_null(kind)):
            wanted = f"the field {field.name} as {type_name!r}" if field else repr(type_name)
            raise DataError(f"{where} is stored as {stored}, which cannot be read as {wanted}.")
        return cls(source.name, name, member, leaf)

    @property
    def is_field(self) -> bool:
        return self.name in _FIELDS

    def encoded(self, array: pa.Array, first_id: int) -> EncodedColumn:
        values, splits = self._items(array)
        if self.member == "bytes_list":
            return bytes_column(self.name, first_id + self.leaf, values, splits)
        if self.member == "float_list":
            with np.errstate(over="ignore"):
                numbers = values.to_numpy(zero_copy_only=False).astype(np.float32)
        else:
            numbers = _integers(values)
        return EncodedColumn.of(self.name, first_id + self.leaf, self.member, numbers, None, splits)

    def field_values(self, array: pa.Array, first_row: int) -> tuple[str, list[Any]]:
        """The name of its LineId field, and each row's value of that."""
        (values, splits), field = self._items(array), _FIELDS[self.name]
        for row in np.flatnonzero(np.diff(splits) != 1)[:1]:
            raise DataError(
                f"{self.file}, row {first_row + row:,}: {self.name} needs exactly one value, but "
                f"has {splits[row + 1] - splits[row]}."
            )
        if self.member in ("bytes_list", "float_list"):
            return field.name, values.to_pylist()
        numbers = _integers(values)
        if field.type == field.TYPE_FIXED64:
            return field.name, numbers.view(np.uint64).tolist()
        narrow = {field.TYPE_INT32: np.int32, field.TYPE_BOOL: bool}.get(field.type, np.int64)
        return field.name, numbers.astype(narrow).tolist()

    def _items(self, array: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """The values that are not null, and where each row's start."""
        array = getattr(array, "storage", array)
        is_nested = _is_list(array.type)
        values = array.flatten() if is_nested else array
        values = getattr(values, "storage", values)
        lengths = pc.list_value_length(array).fill_null(0) if is_nested else np.ones(len(array))
        splits = np.append(0, np.cumsum(np.asarray(lengths, np.int64)))
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if self.member == "bytes_list":
            values = values.cast(pa.large_binary())
        elif pa.types.is_null(values.type) or pa.types.is_boolean(values.type):
            values = values.cast(pa.int64())
        if not values.null_count:
            return values, splits
        if is_nested:
            nulls = counted(values.null_count, "null")
            warn_data(f"{self.file}: left out {nulls} inside the lists of {self.name!r}.")
        present = np.append(0, np.cumsum(values.is_valid().to_numpy(zero_copy_only=False)))
        return values.drop_null(), present[splits]


def bytes_column(name: str, id: int, values: pa.Array, splits: np.ndarray) -> EncodedColumn:
    texts = values.cast(pa.large_binary())
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64)[texts.offset :]
    return EncodedColumn.of(
        name, id, "bytes_list", np.frombuffer(data or b"", np.uint8), starts, splits
    )


def _integers(values: pa.Array) -> np.ndarray:
    """Times as their numbers, and unsigned ones with the same bits."""
    if not pa.types.is_integer(values.type):
        values = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
    return values.to_numpy().astype(np.int64)


def _storage(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "storage_type", kind)


def _is_list(kind: pa.DataType) -> bool:
    return is_list(kind) or pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)


def _leaf_count(kind: pa.DataType) -> int:
    kind = _storage(kind)
    return sum(_leaf_count(kind.field(i).type) for i in range(kind.num_fields)) or 1
