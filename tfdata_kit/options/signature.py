"""Shows the options to `help`, `inspect` and type checkers as a function's own keywords."""

import inspect
import os
import textwrap
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

from tfdata_kit.errors import suggests_keywords
from tfdata_kit.options.declarations import OPTIONS, Options
from tfdata_kit.options.option import Option

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result", covariant=True)
_Path = str | os.PathLike[str]


class Converter(Protocol[Keywords, Result]):
    def __call__(
        self,
        inputs: Any,
        output: _Path,
        *args: Keywords.args,
        **kwargs: Keywords.kwargs,
    ) -> Result: ...


def with_keywords_of(
    options: Callable[Keywords, Options],
) -> Callable[[Callable[..., Result]], Converter[Keywords, Result]]:
    """For a function that ends in `**keywords`, and has the line `{options}` among its `Args`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            keyword.replace(annotation=typing.get_args(keyword.annotation)[0])
            for keyword in inspect.signature(options).parameters.values()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])
        function.__annotations__.pop("keywords")
        function.__annotations__ |= {keyword.name: keyword.annotation for keyword in keywords}
        if function.__doc__:  # Not under `python -OO`.
            entries = "\n".join(map(_entry, OPTIONS.values()))
            function.__doc__ = inspect.cleandoc(function.__doc__).replace("    {options}", entries)
        return suggests_keywords()(function)

    return decorate


def _entry(option: Option) -> str:
    text = f"{option.keyword}: {option.help}"
    if option.choices and not option.metavar:
        text += f" One of {', '.join(map(repr, option.choices))}."
    if option.example:
        text += f" Such as `{option.example!r}`."
    return textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
