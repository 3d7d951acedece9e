"""Names a conversion's option in a message, as the caller would write it.

A message is made without knowing its reader, perhaps on another machine. So both spellings go
into it, between NULs, which no path or quoted value holds. The entry point picks one.
"""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator
from types import EllipsisType
from typing import Any

from tfdata_kit.errors import DataError, UsageError, printable

_MARKED = re.compile("\0([^\0]*)\0(--[^\0]*)\0")
_UNCLEAR_BARE = (",", "\t")


def flag_for(keyword: str) -> str:
    """Unless the option declares another."""
    return "--" + keyword.replace("_", "-")


def both_ways(keyword: str, *values: Any, flag: str | None = None) -> str:
    """An option with no value, one value, or a column and its value. `...` is any number."""
    flag = flag or flag_for(keyword)
    match values:
        case ():
            value, command = "", flag
        case (bool() as is_on,):
            value, command = str(is_on), flag if is_on else f"--no-{flag[2:]}"
        case (None,):
            value, command = "None", f"{flag} none"
        case (EllipsisType(),):
            value, command = "N", f"{flag} N"
        case _:
            text = "=".join(map(str, values))
            command = f"{flag} {repr(text) if text in _UNCLEAR_BARE else shlex.quote(text)}"
            value = repr({values[0]: values[1]} if len(values) == 2 else values[0])
    return f"\0{keyword}={printable(value)}\0{printable(command)}\0"


def for_python(text: str) -> str:
    return _MARKED.sub(r"\1 (\2)", text)


def for_command_line(text: str) -> str:
    return _MARKED.sub(r"\2", text)


@contextlib.contextmanager
def errors_spelled(spell: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except (DataError, UsageError) as error:
        error.args = tuple(spell(part) if isinstance(part, str) else part for part in error.args)
        raise
