"""An input of Arrow's batches whose types are kept: a frame, a stream or an IPC file."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import pyarrow as pa

from tfdata_kit.errors import DataError
from tfdata_kit.native import arrays
from tfdata_kit.tables.arrow.exact import arrow_type_name, exact_types
from tfdata_kit.tables.arrow.source import ArrowSource
from tfdata_kit.tables.arrow.structs import flattened, struct_names
from tfdata_kit.tables.arrow.tensors import tensor_of
from tfdata_kit.tables.arrow.values import is_tensor

_LEAST_BATCH_BYTES = 2 << 20
_MOST_BATCHES_JOINED = 1024
Batches = Callable[[list[str]], Iterable[pa.RecordBatch]]


class FrameSource(ArrowSource):
    """Args:
    read: Gives all rows, with at least the named columns, as often as it is called.
    """

    format, is_exact = "Arrow", True

    def __init__(
        self, name: str, schema: pa.Schema, read: Batches, size: int | None = None
    ) -> None:
        super().__init__(name, schema, size)
        self._read = read
        for column, kind in zip(self.columns, self.schema.types, strict=True):
            if own := arrow_type_name(kind):
                self.arrow_types[column] = own
        # A tensor's numbers are stored as they are. Should it become a list, the usual rules hold.
        fields = zip(self.columns, self.schema, strict=True)
        plain = pa.schema(
            [
                pa.field(c, pa.null()) if c in self.tensors or is_tensor(f.type) else f
                for c, f in fields
            ]
        )
        found = exact_types(plain, self._columns)
        self.exact_types = {self.columns[position]: own for position, own in found.items()}

    def _columns(self, positions: list[int]) -> Iterator[list[pa.Array]]:
        names = {str(position): position for position in positions}
        return (chunk.batch.columns for chunk in self.chunks(names))

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """Each chunk costs some calls for each column, so small batches are joined."""
        waiting, size = [], 0
        for batch in self._read(names):
            waiting.append(batch.select(names))
            size += waiting[-1].nbytes
            if size >= _LEAST_BATCH_BYTES or len(waiting) == _MOST_BATCHES_JOINED:
                yield from _joined(waiting)
                waiting, size = [], 0
        yield from _joined(waiting)


def _joined(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    return pa.Table.from_batches(batches).combine_chunks().to_batches() if batches[1:] else batches


class Spooled:
    """Keeps a stream on the disk, so that its types can come from all its rows, as a file's do.

    The batches may differ in their columns and, within reason, in their types.
    """

    def __init__(
        self,
        name: str,
        batches: Iterable[pa.RecordBatch],
        schema: pa.Schema | None,
        may_be_text: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._name, self._count, self._may_be_text = name, 0, may_be_text
        self._file: IO[bytes] = tempfile.NamedTemporaryFile(prefix="tfdata_kit_")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.schema, options, row = schema, pa.ipc.IpcWriteOptions(compression="lz4"), 1
        for batch in batches if schema is not None else map(flattened, batches):
            if schema is None:
                self.schema = self._widened(batch, row)
            with pa.ipc.new_stream(self._file, batch.schema, options=options) as writer:
                writer.write_batch(batch)
            self._count, row = self._count + 1, row + len(batch)
        self._file.flush()

    def _widened(self, batch: pa.RecordBatch, first_row: int) -> pa.Schema:
        fields = {field.name: field for field in self.schema or ()}
        for field, column in zip(batch.schema, batch.columns, strict=True):
            if len(batch.schema.get_all_field_indices(field.name)) > 1:
                raise DataError(f"{self._name} has two columns named {field.name!r}. Rename one.")
            known = fields.get(field.name, field).type
            if (kind := _common_type(known, field.type)) is None and not self._may_be_text(
                field.name
            ):
                row = int(arrays.presence(column).argmax())
                raise self._misfit(field.name, column, row, first_row, known)
            fields[field.name] = field.with_type(pa.string() if kind is None else kind)
        # A struct that is null throughout a batch has no fields there.
        structs = struct_names(fields)
        return pa.schema([f for n, f in fields.items() if n not in structs or f.type != pa.null()])

    def _misfit(
        self, name: str, column: pa.Array, row: int, first_row: int, kind: pa.DataType
    ) -> DataError:
        return DataError(
            f"{self._name}, row {first_row + row}, column {name!r}: {str(column[row])[:60]!r} is "
            f"{column.type}, but other rows have {kind}. Give all one type."
        )

    def __call__(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        assert self.schema
        row, kinds = 1, [self.schema.field(name).type for name in names]
        with pa.OSFile(self._file.name) as file:
            for _ in range(self._count):
                for batch in pa.ipc.open_stream(file).read_all().to_batches():
                    columns = []
                    for name, kind in zip(names, kinds, strict=True):
                        own = (
                            batch.column(name)
                            if name in batch.schema.names
                            else pa.nulls(len(batch), kind)
                        )
                        try:
                            columns.append(own if own.type == kind else own.cast(kind))
                        except pa.ArrowException:
                            at = next(
                                (i for i in range(len(own)) if not _fits(own[i : i + 1], kind)), 0
                            )
                            raise self._misfit(name, own, at, row, kind) from None
                    yield pa.RecordBatch.from_arrays(columns, names)
                    row += len(batch)


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """Arrow would also round decimals to doubles, and give up a tensor's shape."""
    both = [pa.schema([("", kind)]) for kind in (first, second)]
    try:
        common = pa.unify_schemas(both, promote_options="permissive")[0].type
    except pa.ArrowException:
        return None
    rounds = pa.types.is_floating(common) and any(map(pa.types.is_decimal, (first, second)))
    return (
        None
        if rounds or (not tensor_of(common) and (tensor_of(first) or tensor_of(second)))
        else common
    )


def _fits(value: pa.Array, kind: pa.DataType) -> bool:
    try:
        value.cast(kind)
    except pa.ArrowException:
        return False
    return True
