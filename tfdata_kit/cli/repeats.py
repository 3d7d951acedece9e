"""What a repeated flag means. argparse would keep the last value and say nothing."""

import argparse
import functools
import re
from typing import Any

from tfdata_kit.cli.output import warn

_LIST_METAVAR = re.compile(r"[^\[,]+,")  # COL,COL, but not COL=T1[,T2].
_LIST_ITEM = re.compile(r'(?:"[^"]*"|[^,])+')


class Parser(argparse.ArgumentParser):
    """Lists add up. Of other values the last counts, with a warning, as scripts rely on that.

    The parsed arguments have `given`, which holds the name of each one that is no default.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Store)
        self.register("action", "store_const", functools.partial(_Store, nargs=0))
        self.register("action", argparse.BooleanOptionalAction, _Toggle)


class _Store(argparse.Action):
    def __call__(
        self, parser: Any, namespace: Any, value: Any, option_string: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("given", {})
        said = str(option_string) if self.nargs == 0 else f"{option_string} {value}"
        value = self.meaning(said) if self.nargs == 0 else value
        if self.dest in given and (earlier := getattr(namespace, self.dest)) != value:
            if self.nargs == "+":
                value = list(dict.fromkeys([*earlier, *value]))
            elif _LIST_METAVAR.match(str(self.metavar)):
                value = ",".join(dict.fromkeys(_LIST_ITEM.findall(f"{earlier},{value}")))
            else:
                warn(f"{given[self.dest]} has no effect, because {said} follows it.")
        given[self.dest] = said
        setattr(namespace, self.dest, value)

    def meaning(self, switch: str) -> Any:
        return self.const


class _Toggle(_Store, argparse.BooleanOptionalAction):
    def meaning(self, switch: str) -> bool:
        return not switch.startswith("--no-")
