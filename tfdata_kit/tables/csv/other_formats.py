"""Names files that are no CSV, although a CSV reader would make some table of them."""

import json
import re
from typing import NamedTuple

from tfdata_kit.options.checks import SPACES
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.csv.dialect import CANDIDATES

_SAVE = "Save the table as CSV, JSON lines or Parquet"
_HEAD_BYTES = 1 << 16
_LINES_JUDGED = 50
_BINARY = {
    rb"FEA1.{0,3}\0": "a Feather file of version 1",
    rb"PAR1\x15": "Parquet inside another compression",
    rb"ORC[\0-\x08\x11]|ORC\n[\0-\x08]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook or another Office file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x04\x05]\x95": "a Python pickle",
    rb"%PDF-\d": "a PDF document",
}
_PACKED = {
    rb"\xff\x06\0\0sNaPpY": "framed snappy",
    rb"\x02\x21\x4c\x18": "lz4's legacy format",
    rb"\x5d\0\0.{9}[\0\xff]\0": "lzma",
    rb"\x1f\x9d": "compress",
    rb"7z\xbc\xaf": "7-Zip",
    rb"Rar!\x1a": "RAR",
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LIBSVM = re.compile(r"[-+]?[.,\d]*(\s+(qid|\d+)(:[-+.\deE]+){1,2})+\s*(#.*)?")
_DICT_LINE = re.compile(r"""[\[\s]*\{\s*["']\w+["']:[^\t\r\n]*\}[\],]*\s*(\n|$)""")
_ONE_QUOTED_CELL = re.compile(r'"([^"]|"")*"')
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_LONG_SEPARATOR = re.compile(r"\w+(::|\|\||\|[~^]\||[~^]\|[~^])(?=\S)")
_DATE_OR_CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ].*)?|\d\d?:\d\d(:[\d.]+)?")


class OtherFormat(NamedTuple):
    """What a file looks like.

    Attributes:
        is_garbled: Whether it is sure that no cell would come out right.
        is_undivided: Whether the look counts only if the table has one column, or is refused.
        only_lacks_header: Whether it is enough that the user says if there is a header.
        separator: One of several characters, with which it is sure to be a table.
    """

    name: str
    advice: str = _SAVE
    is_garbled: bool = False
    is_undivided: bool = False
    only_lacks_header: bool = False
    separator: str | None = None

    def describe(self, file: str) -> str:
        return f"{file} looks like {self.name}. {self.advice}."


def binary_format(head: bytes) -> OtherFormat | None:
    for magic, name in _PACKED.items():
        if re.match(magic, head, re.DOTALL):
            return OtherFormat(f"data packed with {name}", "Unpack it first", is_garbled=True)
    names = (name for magic, name in _BINARY.items() if re.match(magic, head, re.DOTALL))
    return next((OtherFormat(name, is_garbled=True) for name in names), None)


def text_format(head: bytes, separator: str | None) -> OtherFormat | None:
    """Judges the start of a file. `separator` is the one stated, if any."""
    text = head[:_HEAD_BYTES].decode(errors="replace").lstrip()
    is_cut = len(head) > _HEAD_BYTES
    lines = [line.strip() for line in re.split(r"[\r\n]+", text, maxsplit=_LINES_JUDGED)]
    lines = lines[: -1 if is_cut else _LINES_JUDGED]
    lines = [line for line in lines if line and not line.startswith("#")]
    return _signed(text, is_cut) or (_divided_otherwise(lines, separator) if lines else None)


def _signed(text: str, is_cut: bool) -> OtherFormat | None:
    if text.startswith("version https://git-lfs.github.com/"):
        return OtherFormat("a Git LFS pointer, not the data", "Fetch that with git lfs pull", True)
    if name := _json_kind(text, is_cut):
        return OtherFormat(name, is_garbled=True)
    if re.match(r"(?i)<(\?xml|!doctype|html\b)", text) or (
        re.match(r"<[\w!][^\n]*>\s*(\n\s*<|$)", text) and "</" in text and ">,<" not in text
    ):
        return OtherFormat("HTML or XML", f"{_SAVE}; a download may have fetched a web page", True)
    if re.match(r"(?i)(%[^\n]*\n\s*)*@relation\s", text):
        if re.search(r"(?im)^@data\s+(%[^\n]*\n\s*)*\{", text):
            return OtherFormat("sparse ARFF", is_garbled=True)
        return OtherFormat("ARFF, whose names, types and quotes are not read")
    if text.startswith("__label__"):
        return OtherFormat("fastText's format")
    if re.match(r"-?[\d.]+ (\S+ )?\|\w* \w+:", text):
        return OtherFormat("Vowpal Wabbit's format")
    if text.startswith("%%MatrixMarket"):
        return OtherFormat("a Matrix Market file")
    if re.match(r"(--[^\n]*\n\s*|/\*[^\n]*\n\s*)*(CREATE TABLE|INSERT INTO|DROP TABLE) ", text):
        return OtherFormat("an SQL dump")
    return None


def _json_kind(text: str, is_cut: bool) -> str | None:
    if not text.startswith(("{", "[")):
        return None
    try:
        rest = text[json.JSONDecoder(strict=False).raw_decode(text)[1] :].lstrip()
    except json.JSONDecodeError as error:
        if is_cut and (error.pos > len(text) // 2 or error.msg.startswith("Unterminated")):
            return "JSON"
        return "JSON or Python's dicts" if _DICT_LINE.match(text) else None
    except (RecursionError, ValueError):
        return None
    return "JSON lines" if rest[:1] == text[0] else None if rest else "JSON"


def _mostly(tests: list[bool]) -> bool:
    """Of a test of each line. One of them may be a header."""
    return len(tests) > 1 and sum(tests[1:]) >= 0.8 * (len(tests) - 1)


def _divided_otherwise(lines: list[str], stated: str | None) -> OtherFormat | None:
    def divides(mark: str) -> bool:
        counts = [line.count(mark) for line in lines]
        return len(lines) > 1 and counts[0] > 0 and counts.count(counts[0]) >= 0.9 * len(lines)

    if stated != " " and _mostly([bool(_LIBSVM.fullmatch(line)) for line in lines]):
        return OtherFormat("libsvm or another sparse format")
    long = match[1] if (match := _LONG_SEPARATOR.match(lines[0])) else ""
    is_divided = long and divides(long) and not any(divides(s) for s in CANDIDATES if s not in long)
    # A pipe outside the pairs shows that those only enclose empty cells.
    if is_divided and not (long == "||" and "|" in lines[0].replace(long, "")):
        advice = f"Pass {spell('separator', long)}"
        return OtherFormat(f"a table with {long!r} between its cells", advice, separator=long)
    if all(map(_ONE_QUOTED_CELL.fullmatch, lines)) and any(map(divides, CANDIDATES)):
        advice = "Divide it into columns in the spreadsheet, and save it again"
        return OtherFormat("a table whose rows are quoted whole", advice, is_undivided=True)
    if stated and stated in lines[0]:
        return None
    if usual := [s for s in CANDIDATES if 2 * sum(s in line for line in lines) >= len(lines)]:
        return (
            _separated(usual[0]) if stated not in (None, *usual) and usual[0] in lines[0] else None
        )
    if _mostly([bool(_DATE_OR_CLOCK.fullmatch(line)) for line in lines]):
        return None
    if mark := next(
        (m for m in "\x01\x1f~^:#!$*¦§，；" if divides(m) and "://" not in lines[0]), None
    ):
        return _separated(mark)
    return _spaced(lines) if len(lines) > 1 else None


def _separated(mark: str) -> OtherFormat:
    advice = f"Pass {spell('separator', mark)}"
    return OtherFormat(f"a table with {mark!r} between its cells", advice, is_undivided=True)


def _spaced(lines: list[str]) -> OtherFormat | None:
    rows = [_WORD.findall(line) for line in lines]
    names = rows[0]
    numbers = [[bool(_NUMBER.fullmatch(word)) for word in row[:50]] for row in rows]
    is_table = len(names) > 1 and all(len(row) == len(names) for row in rows)
    sure = SPACES if is_table and all(2 * sum(own) > len(own) for own in numbers[1:]) else None
    if len(names) > 1 and _mostly(["  " in line for line in lines]):
        name = "a table of fixed width, aligned by spaces and with no separator"
        advice = f"If no cell has a space or is empty, pass {spell('separator', 'spaces')}"
        return OtherFormat(name, advice, is_undivided=True, separator=sure)
    is_even = _mostly([len(row) == len(names) for row in rows])
    has_row_names = _mostly([len(row) == len(names) + 1 and row[0][0] == '"' for row in rows])
    if (
        len(names) > 1 and (is_even or has_row_names or _mostly([n[-1] for n in numbers]))
    ) or _mostly([sum(n) > 1 and 2 * sum(n) > len(n) for n in numbers]):
        return _separated(" ")._replace(separator=sure)
    is_fixed = len(set(map(len, lines))) == 1 and lines[0][0].isdigit() and len(lines[0]) > 7
    if len(names) > 4 or (is_fixed and not any(numbers[0])):
        name = "lines of text or of fixed width, with no separator"
        advice = f"If its first line is no header, pass {spell('header', False)}"
        return OtherFormat(name, advice, is_undivided=True, only_lacks_header=True)
    return None
