"""Works out, from the options and any earlier schema, which features to make of which columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tfdata_kit.catalog.manifest import ColumnNotes, Manifest
from tfdata_kit.catalog.schema import FLOAT_TYPES, Tensor
from tfdata_kit.errors import DataError, UsageError, unknown_name
from tfdata_kit.native.numbers import Leniency, Values
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import OVERSIZE_REMEDY
from tfdata_kit.tables.column_origins import duration_units, index_notices
from tfdata_kit.tables.input_set import InputSet
from tfdata_kit.tables.names import fold, matching
from tfdata_kit.tables.source import Cells, Chunk, Table
from tfdata_kit.tables.types.kept import check_kept, choose_tensors, exact_types
from tfdata_kit.tables.types.list_cells import MAX_ITEMS, TOO_MANY_ITEMS, split_cells

# What a column must become when different inputs give it different types.
_WIDEST_LAST = ("bool", "int64", "float32", "float", "string")

_NO_NOTES = ColumnNotes()


@dataclass(frozen=True)
class ColumnRequest:
    """One way in which a column is to be read.

    Attributes:
        type: None if it is to be inferred.
        stored_type: What the input says of the column; "float" leaves the precision open.
        purpose: The option that wants the column, if it is not simply a feature.
        time_format: What the option of that name says of it.
        earlier: How the column was read for the schema that this conversion follows.
        is_declared: Whether --type names this very column, which accepts what the type does to it.
        is_counted: Whether --vocab names it, which makes 3.0 the id 3.
        tensor: What its strings hold, if the source makes them of arrays.
    """

    column: str
    type: str | None = None
    leniency: Leniency = Leniency.GUESSED
    separator: str | None = None
    is_list: bool = False
    stored_type: str | None = None
    purpose: str | None = None
    time_format: str | None = None
    earlier: ColumnNotes = _NO_NOTES
    is_declared: bool = False
    is_counted: bool = False
    tensor: Tensor | None = None

    def cells(self, table: Table, na: list[bytes]) -> Cells:
        """The column's cells, with `na` tokens absent and lists divided."""
        column = table.cells.get(self.column) or Cells.blank(len(table))
        if column.splits is not None:
            return Cells(_blanked(column.values, na), column.present, column.splits)
        if na and not self.tensor:
            column = Cells(column.values, column.presence() & ~column.values.is_any_of(na))
        if not self.is_list:
            return column
        text, present = column.text, column.presence()
        items, splits = (
            split_cells(text, self.separator.encode(), present)
            if self.separator
            else text.split(b"\0", present)
        )
        return Cells(_blanked(items, na), present, splits)


def _blanked(items: Values, na: list[bytes]) -> Values:
    return items.blanked(items.is_any_of(na)) if na else items


class Projection:
    """What to read and how, before any value has been seen.

    Attributes:
        plain: The features that are one column each.
        packs: The features that are vectors of several columns.
        split_keys: What decides a row's split.
        arrow_lists: The columns that an input stores as lists, with its format.
        csv_columns: The columns that some CSV has.
        dealing: The column by which `stratify` or `split_last` deals, in a list.
        arrow_types, embedded: For `ColumnNotes`.
    """

    def __init__(self, inputs: InputSet, earlier: Manifest | None, options: Options) -> None:
        inherited = earlier.schema if earlier else {}
        self._notes = earlier.inputs.columns if earlier else {}
        self._columns = dict.fromkeys(inputs.columns)
        self._inherited, self._options = inherited, options
        self._declared = self._by_column("types", options.types)
        self._separators = {f.name: f.separator for f in inherited.values() if f.separator}
        self._separators |= self._by_column("lists", options.lists)
        self._time_formats = self._by_column("time_format", options.time_format)
        self._stored_types, self.arrow_lists = _stored_types(inputs)
        self._exact_types, arrow_types = exact_types(inputs)
        self._tensors = choose_tensors(inputs, inherited, self._declared)
        self.embedded = set(map(self.resolve, options.embed))
        options.pack = {name: self._matching(own, ()) for name, own in options.pack.items()}
        packed_columns = {self.resolve(column) for own in options.pack.values() for column in own}
        options.columns = options.columns and self._matching(options.columns, packed_columns)
        options.vocab = options.vocab and self._matching(options.vocab, packed_columns)
        self._counted = set(map(self.resolve, options.vocab or ()))
        self.csv_columns = {
            column
            for source in inputs.sources
            if source.format == "CSV"
            for column in inputs.source_names(source)
        }
        for column in self.csv_columns & self._stored_types.keys():
            if self._stored_types[column] == "float32":  # The CSV's values may need more.
                self._stored_types[column] = "float"

        packs = {f.name: list(f.columns) for f in inherited.values() if f.columns}
        packs = packs | options.pack if options.add_columns else options.pack or packs
        self.packs = {
            name: [self._packed(self.resolve(column), name) for column in columns]
            for name, columns in packs.items()
        }
        self.plain = {column: self._need(column) for column in self._plain_columns()}
        for name in self.packs.keys() & self.plain.keys():
            raise UsageError(
                f"{spell('pack', name, '...')} has the name of another column. Choose a new name."
            )

        self.split_by = [self._need(self.resolve(column)) for column in options.split_by or ()]
        self.partition = self._time(options.partition_by_time, "partition_by_time")
        self.split_at = self._split_at()
        self.vocabulary = [self._vocabulary_name(name) for name in options.vocab or ()]
        packed = [request for requests in self.packs.values() for request in requests]
        dealer = options.stratify or (options.split_last and options.split_last[0])
        self.dealing = [self._need(self.resolve(dealer))] if dealer else []
        extras = [*self.split_by, self.partition, self.split_at, *self.dealing]
        is_plain = self.plain.keys() - (
            self._declared.keys() if "*" not in options.types else self.plain
        )
        self.arrow_types = {
            n: own for n, own in arrow_types.items() if n in is_plain and n not in self._tensors
        }
        self.requests = list(dict.fromkeys([*self.plain.values(), *packed, *filter(None, extras)]))
        self.columns = list(dict.fromkeys(request.column for request in self.requests))
        used = {column for f in inherited.values() for column in f.columns or [f.name]}
        features = [request.column for request in (*self.plain.values(), *packed)]
        self.added = {column for column, notes in self._notes.items() if notes.added}
        self.added |= set(features) - used if inherited and options.add_columns else set()
        self.split_keys = [self.split_at] if self.split_at else self._hashed()
        self.duration_units, self.notices = duration_units(inputs, self.columns, self._notes)
        if not (earlier or options.columns):
            self.notices += index_notices(inputs, self.plain.keys() - self._declared.keys())

    def table(self, chunk: Chunk) -> Table:
        """Rows with too many items are set aside before memory is spent on those."""
        table = chunk.table()
        lists = [
            (cells.text, request.separator.encode())
            for request in self.plain.values()
            if request.separator
            and (cells := table.cells.get(request.column))
            and cells.splits is None
        ]
        sizes = sum((text.ends - text.starts + 1 for text, _ in lists), np.zeros(1, np.int64))
        bad = {
            row: table.bad_row(row, None, None, TOO_MANY_ITEMS, OVERSIZE_REMEDY)
            for row in np.flatnonzero(sizes > MAX_ITEMS).tolist()
            if sum(text[row].count(separator) + 1 for text, separator in lists) > MAX_ITEMS
        }
        return table.without(bad) if bad else table

    def _hashed(self) -> list[ColumnRequest]:
        requests = self.split_by or [
            r for r in self.requests if r.purpose in (None, "pack") and r.column not in self.added
        ]
        by_name = {request.column: request for request in reversed(requests)}
        return (
            [by_name[name] for name in sorted(by_name)]
            if self._options.split or self.split_by
            else []
        )

    def resolve(self, name: str) -> str:
        if name in self._columns:
            return name
        alike = [column for column in self._columns if fold(column) == fold(name)]
        if len(alike) != 1:
            raise unknown_name("column", name, self._columns)
        return alike[0]

    def _matching(self, names: list[str], left_out: Collection[str]) -> list[str]:
        """A glob stands for its matches, in the input's order. A column's own name is no glob."""
        found, known = [], set(map(fold, [*self._columns, *self._options.pack, *self._inherited]))
        for name in names:
            if fold(name) in known or not re.search(r"[*?[]", name):
                found.append(name)
            else:
                matches = matching([name], self._columns)
                found += [c for c in matches if c not in left_out and c not in names]
        return list(dict.fromkeys(found))

    def _by_column(self, option: str, values: dict[str, str]) -> dict[str, str]:
        resolved: dict[str, str] = {}
        for name, value in values.items():
            is_wildcard = name == "*" and option != "lists"
            if not is_wildcard and resolved.setdefault(self.resolve(name), value) != value:
                raise UsageError(f"{spell(option)} is given twice for {self.resolve(name)!r}.")
        return resolved

    def _plain_columns(self) -> list[str]:
        packed = {request.column for requests in self.packs.values() for request in requests}
        if self._inherited and self._options.add_columns:
            new = [c for c in self._columns if c not in self._notes and c not in packed]
            named = [self.resolve(n) for n in self._options.columns or () if n not in self.packs]
            old = [feature.name for feature in self._inherited.values() if not feature.columns]
            return list(dict.fromkeys(old + (named or new)))
        if self._options.columns:
            # A vector's name in --columns only confirms that it is wanted.
            return [self.resolve(name) for name in self._options.columns if name not in self.packs]
        if self._inherited and (
            not self._options.pack or self.packs.keys() <= self._inherited.keys()
        ):
            return [self.resolve(f.name) for f in self._inherited.values() if not f.columns]
        return [column for column in self._columns if column not in packed]

    def _need(self, column: str) -> ColumnRequest:
        separator = self._separators.get(column)
        inherited = self._inherited.get(column)
        is_list = bool(separator or column in self.arrow_lists or (inherited and inherited.is_list))
        stored_type, notes = self._stored_types.get(column), self._notes.get(column, _NO_NOTES)
        request = ColumnRequest(
            column,
            separator=separator,
            is_list=is_list,
            stored_type=stored_type,
            time_format=self._time_formats.get(column, self._options.time_format.get("*")),
            earlier=notes,
            is_declared=column in self._declared,
            is_counted=column in self._counted,
        )
        if tensor := self._tensors.get(column):
            return ColumnRequest(column, "string", Leniency.DECLARED, tensor=tensor)
        if column in self.embedded or notes.embedded:
            return replace(request, type="string", leniency=Leniency.DECLARED)
        if declared := self._declared.get(column, self._options.types.get("*")):
            return replace(request, type=declared, leniency=Leniency.DECLARED)
        if inherited and not inherited.columns:
            if notes.arrow_type:
                check_kept(column, inherited.type, self._exact_types.get(column))
            leniency = (
                Leniency.DECLARED
                if notes.declared or stored_type == "float32" == inherited.type
                else Leniency.INHERITED
            )
            return replace(request, type=inherited.type, leniency=leniency)
        if exact := self._exact_types.get(column):
            return replace(request, type=exact, leniency=Leniency.DECLARED, is_declared=True)
        if stored_type in ("string", "float32"):
            return replace(request, type=stored_type, leniency=Leniency.DECLARED)
        return request

    def _packed(self, column: str, pack: str) -> ColumnRequest:
        request = self._need(column)
        stands_alone = column in (self._options.columns or ())
        if (
            request.is_list
            or request.tensor
            or (self._declared.get(column) not in (None, "float32") and not stands_alone)
        ):
            raise UsageError(
                f"{spell('pack', pack, '...')} makes a float32 vector, so {column!r} cannot be a "
                "list or have another type. Leave it out of the vector."
            )
        rounds = request.type == "float32" and request.leniency is Leniency.DECLARED
        rounds |= request.earlier.declared and column not in self._inherited
        leniency = Leniency.DECLARED if rounds else Leniency.INHERITED
        return replace(request, type="float32", leniency=leniency, purpose="pack")

    def _time(
        self, name: str | None, purpose: str, type_name: str = "timestamp"
    ) -> ColumnRequest | None:
        if name is None:
            return None
        column = self.resolve(name)
        if (request := self._need(column)).is_list:
            raise UsageError(f"{spell(purpose)} needs one value a row, and {column!r} is a list.")
        return replace(request, type=type_name, leniency=Leniency.DECLARED, purpose=purpose)

    def _split_at(self) -> ColumnRequest | None:
        if not self._options.split_at:
            return None
        column, cuts = self._options.split_at
        # Plain numbers are compared with the column as it is written, such as a day counter.
        if all(cut.lstrip("-").replace(".", "", 1).isdecimal() for cut in cuts):
            declared = self._declared.get(self.resolve(column), "")
            if not declared.startswith("timestamp"):
                whole = declared not in FLOAT_TYPES and any(abs(float(c)) >= 2**53 for c in cuts)
                return self._time(column, "split_at", "int64" if whole else "float64")
        # Microseconds reach every year, so nanoseconds are compared only where a cut has them.
        is_fine = any(
            re.search(r"[.,]\d{6}0{0,2}[1-9]|^\d{16}0{0,2}[1-9]\d{0,2}$", cut) for cut in cuts
        )
        return self._time(column, "split_at", "timestamp_ns" if is_fine else "timestamp_us")

    def _vocabulary_name(self, name: str) -> str:
        column = self.resolve(name)
        if column in self._tensors:
            raise UsageError(f"{spell('vocab', name)}: that column is a tensor.")
        if column not in self.plain:
            raise UsageError(
                f"{spell('vocab', name)}: that column is packed or not among {spell('columns')}."
            )
        return column


def _stored_types(inputs: InputSet) -> tuple[dict[str, str], dict[str, str]]:
    """The least type of each column, and the columns that hold lists."""
    types: dict[str, str] = {}
    lists: dict[str, str] = {}
    scalars: dict[str, str] = {}
    for source in inputs.sources:
        for column, own in inputs.source_names(source).items() if source.types else ():
            if own in source.types:
                (lists if own in source.list_columns else scalars)[column] = source.format
                both = (source.types[own], types.get(column, "bool"))
                is_mixed = set(both) == {"int64", "float32"}  # Neither holds all of the other.
                types[column] = "float" if is_mixed else max(both, key=_WIDEST_LAST.index)
    for column in lists.keys() & scalars.keys():
        raise DataError(
            f"Column {column!r} is a list in some {lists[column]} files and not in others."
        )
    return types, lists
