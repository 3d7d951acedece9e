"""All that an input of Arrow's batches needs, but for reading them."""

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping

import pyarrow as pa

from tfdata_kit.errors import DataError
from tfdata_kit.tables.arrow.chunk import ArrowChunk
from tfdata_kit.tables.arrow.structs import flattened, leaf_fields
from tfdata_kit.tables.arrow.tensors import tensor_of
from tfdata_kit.tables.arrow.values import is_list, is_tensor, item_type, stored_type
from tfdata_kit.tables.names import RESET_INDEX_NAMES, index_columns, unique_names
from tfdata_kit.tables.source import Source

_CELLS_PER_CHUNK = 1 << 20
_BYTES_PER_CHUNK = 4 << 20


class ArrowSource(Source):
    """A format names itself in `format`, passes its schema, and implements `batches`.

    Attributes:
        schema: With its structs flattened.
        is_exact: Whether its own types are kept, which Parquet's never were.
    """

    is_exact = False

    def __init__(
        self, name: str, schema: pa.Schema, size: int | None = None, replayable: bool = True
    ) -> None:
        super().__init__(name, size, replayable)
        fields = [(field.name, leaf) for field in schema for leaf in leaf_fields(field)]
        self._owners = [owner for owner, _ in fields]
        self.schema = schema = pa.schema([leaf for _, leaf in fields])
        self.columns = unique_names(schema.names)[0]
        starts_with_index = any(
            not f.name or (f.name in RESET_INDEX_NAMES and pa.types.is_integer(f.type))
            for f in list(schema)[:1]
        )
        self.index_columns = index_columns(self.columns, starts_with_index)
        for column, kind in zip(self.columns, schema.types, strict=True):
            if least := stored_type(kind):
                self.types[column] = least
            if is_list(kind) or is_tensor(kind):
                self.list_columns.add(column)
            if tensor := tensor_of(kind):
                self.shapes[column] = tensor
                if self.is_exact or is_tensor(kind) or tensor.shape[1:]:
                    self.tensors[column] = tensor
            if pa.types.is_duration(item_type(kind)):
                self.duration_units[column] = item_type(kind).unit

    @abc.abstractmethod
    def batches(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        """All rows, in batches of any size that have at least these of the input's own columns."""

    def chunks(self, positions: Mapping[str, int]) -> Iterator[ArrowChunk]:
        return self._chunks(positions, self.batches, 1)

    def _chunks(
        self,
        positions: Mapping[str, int],
        batches: Callable[[list[str]], Iterable[pa.RecordBatch]],
        first_row: int,
    ) -> Iterator[ArrowChunk]:
        names = [self.schema.field(position).name for position in positions.values()]
        if twice := [name for name in names if len(self.schema.get_all_field_indices(name)) > 1]:
            raise DataError(f"{self.name} has two columns named {twice[0]!r}. Rename one of them.")
        own = {name: self.columns[position] for name, position in positions.items()}
        tensors = {name: self.tensors[own[name]] for name in own if own[name] in self.tensors}
        owners = list(dict.fromkeys(self._owners[position] for position in positions.values()))
        for whole in map(flattened, batches(owners)):
            batch = pa.RecordBatch.from_arrays([whole.column(n) for n in names], list(positions))
            for part in self._parts(batch):
                yield ArrowChunk(
                    self.name, part, first_row, part.nbytes, tensors=tensors, is_exact=self.is_exact
                )
                first_row += len(part)

    def _parts(self, batch: pa.RecordBatch) -> Iterable[pa.RecordBatch]:
        step = rows_per_chunk(batch.num_columns, len(batch), batch.nbytes)
        return (batch.slice(start, step) for start in range(0, len(batch), step))


def rows_per_chunk(columns: int, rows: int, size: int) -> int:
    """For a table whose `rows` take `size` bytes."""
    return max(min(_CELLS_PER_CHUNK // max(columns, 1), _BYTES_PER_CHUNK * rows // (size + 1)), 1)
