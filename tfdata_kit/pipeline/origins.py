"""Each dataset notes the call that made it, so that it can be made again of an earlier version."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_serials = itertools.count()


class Origin(NamedTuple):
    """Attributes:
    serial: Higher than those of the datasets among its arguments.
    """

    serial: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class HasOrigin:
    """Notes its constructor's call, unless a method or function made it: then that one's."""

    origin: Origin

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        self = super().__new__(cls)
        self.origin = Origin(next(_serials), cls, arguments, keywords)
        return self

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        for name, member in list(vars(cls).items()):
            if not name.startswith("_") and type(member) is type(noting_origin):
                setattr(cls, name, noting_origin(member))


def noting_origin(function: Function) -> Function:
    @functools.wraps(function)
    def noting(*arguments: Any, **keywords: Any) -> Any:
        serial, result = next(_serials), function(*arguments, **keywords)
        if isinstance(result, HasOrigin) and result.origin.serial > serial:  # Else it is not new.
            result.origin = Origin(serial, noting, arguments, keywords)
        return result

    return noting  # type: ignore[return-value]
