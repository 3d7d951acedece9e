"""Names a conversion's option in a message, as the caller would write it.

A message is made without knowing its reader, perhaps on another machine. So `flag` puts both
spellings into it, between NULs, which no path or quoted value holds. The entry point picks one.
"""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator

from tfdata_kit.errors import DataError, UsageError, printable

_MARKED = re.compile("\0([^\0]*)\0(--[^\0]*)\0")
_KEYWORDS = {"--type": "types", "--list": "lists"}
_SWITCHES = (
    "--header",
    "--overwrite",
    "--shuffle",
    "--hourly",
    "--allow-missing-columns",
    "--pad-short-rows",
)
_WHOLE = {
    "--no-header": "header=False",
    "--quote none": "quote=None",
    "--skip-rows N": "skip_rows=N",
}


def flag(name: str, *values: str | int) -> str:
    """An option with no value, one value, or a column and its value."""
    text = "=".join(map(str, values))
    shown = repr(text) if text in (",", "\t") else shlex.quote(text)
    command = f"{name} {shown}" if values else name
    if len(values) == 2:
        value = repr({values[0]: values[1]})
    else:
        value = repr(values[0]) if values else "True" * (name in _SWITCHES)
    keyword = _KEYWORDS.get(name, name[2:].replace("-", "_"))
    return f"\0{printable(_WHOLE.get(command, f'{keyword}={value}'))}\0{printable(command)}\0"


def flag_of(keyword: str) -> str:
    """For an option whose flag is its keyword with hyphens."""
    return flag("--" + keyword.replace("_", "-"))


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
