"""What a repeated flag means. argparse would keep the last value and say nothing."""

import argparse
import re
from typing import Any

from tfdata_kit.cli.output import warn

_LIST_ITEM = re.compile(r'(?:"[^"]*"|[^,])+')


class Parser(argparse.ArgumentParser):
    """Lists add up. Of other values the last counts, with a warning, as scripts rely on that.

    A list with commas has `action="join"`.
    The parsed arguments have `given`, which holds the name of each one that is no default.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Store)
        self.register("action", "join", _Join)
        self.register("action", argparse.BooleanOptionalAction, _Toggle)


class _Store(argparse.Action):
    def __call__(
        self, parser: Any, namespace: Any, value: Any, option_string: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("given", {})
        said = str(option_string) if self.nargs == 0 else f"{option_string} {value}"
        value = not said.startswith("--no-") if self.nargs == 0 else value
        if self.dest in given and (earlier := getattr(namespace, self.dest)) != value:
            if (both := self.combined(earlier, value)) is None:
                warn(f"{given[self.dest]} has no effect, because {said} follows it.")
            value = both or value
        given[self.dest] = said
        setattr(namespace, self.dest, value)

    def combined(self, earlier: Any, later: Any) -> Any:
        return list(dict.fromkeys([*earlier, *later])) if self.nargs == "+" else None


class _Join(_Store):
    def combined(self, earlier: str, later: str) -> str:
        return ",".join(dict.fromkeys(_LIST_ITEM.findall(f"{earlier},{later}")))


class _Toggle(_Store, argparse.BooleanOptionalAction):
    """A switch and its `--no-` form."""
