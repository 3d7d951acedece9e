"""What there is to say about one option."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from tfdata_kit.spelling import both_ways, flag_for

Given = TypeVar("Given")
Checked = TypeVar("Checked")


class Repeats(enum.Enum):
    """What it means to give a flag twice. The values are the parser's actions."""

    LAST_COUNTS = None
    JOINED = "join"  # Into one list with commas.
    COLLECTED = "append"


@dataclass(eq=False)
class Option(Generic[Given, Checked]):
    """A field of a dataclass that is assigned a `Given`, and then holds a `Checked`.

    Attributes:
        check: Takes this option and a value. Returns the value in one form, or raises.
        example: A value for the docstring.
        section: Starts a section of `--help`, which the options after this one continue.
        flags: By default the keyword with hyphens. Empty if only Python can give the option.
        metavar: Without one or `choices`, the flag is a switch. `--no-` turns off a switch that
            is None by default.
        from_text: Reads the flag's text, if `check` does not take that.
        is_path: Whether the text is for the file system, and so in the locale's encoding.
    """

    default: Any
    check: Callable[["Option[Any, Any]", Any], Checked]
    help: str
    _: KW_ONLY
    example: Any = None
    section: str | None = None
    flags: Sequence[str] | None = None
    metavar: str | None = None
    choices: Sequence[str] = ()
    from_text: Callable[[str], Any] | None = None
    repeats: Repeats = Repeats.LAST_COUNTS
    is_path: bool = False

    def __set_name__(self, owner: type, keyword: str) -> None:
        self.keyword = keyword
        self.flags = [flag_for(keyword)] if self.flags is None else self.flags

    def __get__(self, options: object, owner: type) -> Checked:
        return self.default if options is None else vars(options)[self.keyword]

    def __set__(self, options: object, value: Given) -> None:
        vars(options)[self.keyword] = self.check(self, value)

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)

    def spell(self, *values: Any) -> str:
        values = values or (True,) * self.is_switch
        return both_ways(self.keyword, *values, flag=self.flags[0] if self.flags else None)

    def __str__(self) -> str:
        return self.spell()
