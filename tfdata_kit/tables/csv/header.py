"""Finds where a CSV's table starts, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfdata_kit.errors import DataError, counted, excerpt, listing
from tfdata_kit.native.csv import MAX_COLUMNS
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.dialect import usual_width
from tfdata_kit.tables.csv.first_row import (
    Verdict,
    judge_first_row,
    judge_numbers_as_names,
    numbers_leave_doubt,
)
from tfdata_kit.tables.csv.sample import CellKind, SampleRow, column_kinds, is_typed
from tfdata_kit.tables.names import RESET_INDEX_NAMES, fold, unique_names

_BRACKETED = re.compile(r"[(\[][^\d].*[)\]]")
_UNIT = re.compile(
    r"[%°µ$€£].{0,3}|[^\W\d]{1,3}(/\w{1,3})?|years|days|hours|seconds|percent|count|units"
)
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")


@dataclass(frozen=True)
class Heading:
    columns: list[str]
    header: SampleRow | None
    rows_above_data: int  # Of the sample.
    notices: list[Notice]
    starts_with_index: bool = False


class HeadingFinder:
    """Judges the first non-blank rows of a file.

    Args:
        first_line: The number of the line that the sample starts on.
        known: The columns of earlier files or splits, which settle what a short file cannot.
    """

    def __init__(
        self,
        rows: list[SampleRow],
        name: str,
        first_line: int,
        known: Sequence[str],
        options: Options,
        is_whole_file: bool,
    ) -> None:
        self._rows, self._name, self._first_line = rows, name, first_line
        self._known, self._options = options.names or known, options
        self._is_whole_file = is_whole_file
        self._notices: list[Notice] = []
        usual = usual_width([row.width for row in rows if row.well_formed])
        self._width = max((row.filled for row in rows if row.width == usual), default=1)

    def find(self) -> Heading:
        if self._has_row_names():
            header, end = self._rows[0], self._options.header_rows or 1
            return Heading(self._header_names(header, True), header, end, self._notices, True)
        start = self._table_start() if self._options.skip_rows is None else 0
        if start:
            junk = self._rows[0]
            self._warn(
                junk,
                f"skipped {counted(start, 'line')} above the table, starting {excerpt(junk.text)}. "
                f"{spell('skip_rows', ...)} sets how many.",
            )
        first = self._rows[start]
        if first.width > MAX_COLUMNS:
            raise self._refusal(
                first,
                f"has more than {MAX_COLUMNS:,} columns, the limit. Check {spell('separator')}",
            )
        if not self._is_header(start):
            return Heading(self._names_without_header(first), None, start, self._notices)
        if not first.well_formed:
            raise self._refusal(
                first,
                f"has a stray quote in the header. Mend it, or pass {spell('quote', None)}",
            )
        end = start + (self._options.header_rows or 1 + self._has_units_row(start))
        if self._options.names:
            return Heading(self._options.names, first, end, self._notices)
        is_short = self._lacks_index_name(first)
        names = self._header_names(first, is_short)
        is_counter = names[0] in ("X", "_c0") and self._numbers_rows(first)
        firsts = [row.cells[0] for row in self._rows[end:]]
        is_counter |= names[0] in RESET_INDEX_NAMES and (
            self._numbers_rows(first) or len(set(filter(str.isdecimal, firsts))) == len(firsts) > 2
        )
        starts_with_index = len(names) > 1 and (
            is_short or is_counter or not first.cells[0].strip()
        )
        return Heading(names, first, end, self._notices, starts_with_index)

    def _has_row_names(self) -> bool:
        """R's write.table starts each row with its name, and has no cell above those."""
        header, *body = self._rows
        if self._options.names or self._options.header is False or not header.well_formed:
            return False
        body = body[:-1] if len(body) > 20 else body  # The sample may end inside a row.
        if not body or any(row.width != header.width + 1 for row in body):
            return False
        names = {row.cells[0] for row in body} - {""}
        if len(names) < len(body) or not any(row.cells[-1] for row in body) or "" in header.cells:
            return False
        if self._judge(1) is Verdict.HEADER:  # Then the first row is a title.
            return False
        quote = self._options.quote or "\n"
        below = column_kinds(body, header.width + 1, 0.95)
        if header.text.count(quote) >= 2 * header.width and all(r.text[0] == quote for r in body):
            return header.width > 1 or is_typed(below[1])  # Or it is a title above text.
        # Without quotes, a comma is more likely in "Smith, John" or in a decimal number.
        is_named = (
            below[0] is CellKind.TEXT
            and is_typed(below[1])
            and set(header.kinds) == {CellKind.TEXT}
        )
        if not is_named or header.width == 1 or set(" ,") & set(header.text):
            return False
        self._warn(
            header,
            "the header has one name too few, and is taken to lack the first, as above R's row "
            f"names. If it lacks another, give all with {spell('names')}.",
        )
        return True

    def _table_start(self) -> int:
        rows = self._rows
        full = next((i for i, row in enumerate(rows) if self._is_full(row)), 0)
        verdict = self._judge(full)
        if verdict is Verdict.HEADER and self._options.header is not False:
            # A full-width comment or "key,value" line may still stand above the real header.
            while (
                rows[full].text.startswith("#")
                and full + 2 < len(rows)
                and self._judge(full + 1) is Verdict.HEADER
            ):
                full += 1
            return full
        start = 0
        if verdict is Verdict.ALL_TEXT and full + 2 < len(rows) and rows[full + 1].after_blank:
            full += 1  # As wide as the table, but set apart from it.
        while start < full and self._is_title(rows[start], rows[start + 1], verdict):
            start += 1
        return start

    def _is_full(self, row: SampleRow) -> bool:
        spans_table = row.filled >= self._width or 2 * row.non_empty > self._width
        return row.width >= self._width and spans_table and row.well_formed and not row.is_fence

    def _is_title(self, row: SampleRow, below: SampleRow, verdict: Verdict) -> bool:
        if row.is_fence or (row.text.startswith("#") and row.width != self._width):
            return True
        is_prose = verdict is Verdict.ALL_TEXT and self._options.header is not False
        if row.width >= self._width:
            return is_prose and " " in row.cells[0] and (row.filled == 1 or below.after_blank)
        is_alone = row.filled == 1 and not is_typed(row.kinds[0])
        return is_alone or (is_prose and (below.after_blank or " " in row.cells[0]))

    def _judge(self, index: int) -> Verdict:
        row = self._rows[index]
        return Verdict.HEADER if self._is_known(row) else judge_first_row(row, self._body(index))

    def _is_known(self, row: SampleRow) -> bool:
        known = set(map(fold, self._known))
        return 2 * sum(fold(cell) in known for cell in row.cells) > row.non_empty

    def _body(self, index: int) -> list[SampleRow]:
        row = self._rows[index]
        return [r for r in self._rows[index + 1 :] if r.text != row.text and r.width >= self._width]

    def _is_header(self, index: int) -> bool:
        if self._options.header is not None or self._options.header_rows:
            return self._options.header is not False
        row, verdict = self._rows[index], self._judge(index)
        if self._options.names:
            if verdict is Verdict.ALL_TEXT:
                self._warn(
                    row,
                    f"{excerpt(row.text)} is read as data. If it is a header, pass "
                    f"{spell('header')}.",
                )
            if verdict is Verdict.HEADER:
                self._warn(
                    row,
                    f"{spell('names')} replaces the header {excerpt(row.text)}. "
                    f"{spell('header', False)} keeps it.",
                )
            return verdict is Verdict.HEADER
        if verdict is Verdict.UNCLEAR:
            raise self._refusal(
                row,
                f"could be a header or data. Choose with {spell('header')} or "
                f"{spell('header', False)}",
            )
        if verdict is Verdict.ALL_TEXT:
            self._note(
                row,
                f"taken for the header, as the table is all text. {spell('header', False)} keeps "
                "it as data.",
            )
        if verdict is Verdict.HEADER and CellKind.NUMBER in row.kinds:
            self._note(
                row,
                f"read as the header although it holds numbers. {spell('header', False)} keeps it "
                "as data.",
            )
        if not self._is_known(row) and numbers_leave_doubt(row, self._body(index), verdict):
            is_data = verdict is Verdict.DATA
            self._warn(
                row,
                f"{excerpt(row.text)} could be a header of numbers or data, and is read as "
                f"{'data' if is_data else 'the header'}. {spell('header', is_data)} reads it the "
                "other way.",
            )
        return verdict is not Verdict.DATA

    def _has_units_row(self, header_index: int) -> bool:
        if header_index + 1 == len(self._rows):
            return False
        header, row, *body = self._rows[header_index:]
        if row.non_empty and all(_MARKDOWN_RULE.fullmatch(cell) for cell in row.cells if cell):
            raise self._refusal(
                row,
                "is the rule of a Markdown table. Save it as CSV, or pass "
                f"{spell('header_rows', 2)}",
            )
        # The last row may be a footer.
        body = [other for other in body[:-1] or body if other.width >= self._width]
        declared = set(map(fold, self._options.types))
        if not body or row.text == header.text or not row.well_formed or "*" in declared:
            return False
        typed = [
            (cell, kind, below)
            for name, cell, kind, below in zip(
                header.cells,
                row.cells,
                row.kinds,
                column_kinds(body, row.width, 0.95),
                strict=False,
            )
            if is_typed(below) and fold(name) not in declared
        ]
        words = [
            cell
            for cell, kind, _ in typed
            if kind is CellKind.TEXT and cell not in self._options.na
        ]
        has_gaps = len(set(filter(None, header.cells[1:]))) < header.filled - 1
        numeric = [i for i, kind in enumerate(row.kinds) if kind is CellKind.NUMBER]
        is_names = has_gaps and judge_numbers_as_names(row, body, numeric) is Verdict.HEADER
        if not is_names and (not words or any(is_typed(kind) for _, kind, _ in typed)):
            return False
        if words and all(_BRACKETED.fullmatch(word) for word in words):
            self._warn(
                row,
                f"dropped the units row {excerpt(row.text)}. {spell('header_rows', 1)} keeps it.",
            )
            return True
        # One word in one column is more likely a stray value, which draws its own warning.
        if len(words) == 1 and not has_gaps and (len(body) < 2 or not _UNIT.fullmatch(words[0])):
            return False
        raise self._refusal(
            row,
            "looks like a units row or the second row of the header. Drop it with "
            f"{spell('header_rows', 2)}, make it the header with "
            f"{spell('skip_rows', self._line(row) - 1)}, or keep it as data with "
            f"{spell('header_rows', 1)}",
        )

    def _header_names(self, header: SampleRow, lacks_first: bool) -> list[str]:
        cells = header.cells[: max(header.filled, min(self._width, header.width))]
        if lacks_first:
            cells = ["", *cells]
        if "\ufffd" in header.text:
            raise self._refusal(
                header, f"is not valid UTF-8. Name the file's encoding with {spell('encoding')}"
            )
        names, renamed = unique_names(cells)
        if renamed:
            self._note(
                header,
                f"unnamed or repeated columns are called {listing(renamed, 10)}. "
                f"{spell('names')} sets all names.",
            )
        return names

    def _lacks_index_name(self, header: SampleRow) -> bool:
        """R writes row numbers with no cell above them."""
        return header.width == self._width - 1 and self._numbers_rows(header)

    def _numbers_rows(self, header: SampleRow) -> bool:
        """Whether the first cells below `header` count from 0 or 1."""
        cells = [row.cells[0] for row in self._rows if row.index > header.index]
        counts = ([str(first + i) for i in range(len(cells))] for first in (0, 1))
        return bool(cells) and cells in counts

    def _names_without_header(self, first: SampleRow) -> list[str]:
        if self._options.names:
            return self._options.names
        # A last column that is blank so far may be a trailing separator, or fill up later.
        width = self._width if self._is_whole_file else max(self._width, first.width)
        if self._options.pad_short_rows:
            width = max(width, *(row.filled for row in self._rows if row.index >= first.index))
        names = (
            list(self._known)
            if self._width <= len(self._known)
            and (len(self._known) <= first.width or self._options.pad_short_rows)
            else unique_names([""] * width)[0]
        )
        if self._options.header is None:
            self._note(
                first,
                f"read as data, so there is no header; the columns are called {listing(names, 3)}. "
                f"Set names with {spell('names')}, or use this row with {spell('header')}.",
            )
        return names

    def _line(self, row: SampleRow) -> int:
        return self._first_line + row.line

    def _note(self, row: SampleRow, text: str, is_warning: bool = False) -> None:
        self._notices.append(Notice(f"{self._name}, line {self._line(row)}: {text}", is_warning))

    def _warn(self, row: SampleRow, text: str) -> None:
        self._note(row, text, True)

    def _refusal(self, row: SampleRow, text: str) -> DataError:
        return DataError(f"{self._name}, line {self._line(row)}: {excerpt(row.text)} {text}.")
