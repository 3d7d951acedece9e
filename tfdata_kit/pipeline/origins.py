"""Each dataset notes the call that made it, so that it can be made again of an earlier version."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_serials = itertools.count()


class Origin(NamedTuple):
    """Attributes:
    serial: Higher than those of the datasets among its arguments.
    variables: What the functions among them saw around them, by function and name.
    """

    serial: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    variables: dict[tuple[int, str], Any]

    @classmethod
    def of(cls, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> "Origin":
        variables = _variables([*arguments, *keywords.values()])
        keywords = {name: _copied(value) for name, value in keywords.items()}
        return cls(next(_serials), function, tuple(map(_copied, arguments)), keywords, variables)

    def __repr__(self) -> str:
        """Without the arguments, which may hold passwords."""
        return f"<Origin {self.serial}>"

    def changed_variables(self) -> list[str]:
        """With these, a function would now do something else, as one made in a loop does."""
        now = _variables([*self.arguments, *self.keywords.values()])
        return [key[1] for key, then in self.variables.items() if not _is_same(then, now.get(key))]


def _copied(value: Any) -> Any:
    """The caller may go on to change a list."""
    return value.copy() if type(value) in (list, dict, set) else value


def _is_same(first: Any, second: Any) -> bool:
    """Without asking arrays or tensors, whose `==` is no verdict."""
    if type(first) is not type(second):
        return False
    if type(first) is dict:
        return list(first) == list(second) and _is_same([*first.values()], [*second.values()])
    if type(first) is list:
        return list(map(id, first)) == list(map(id, second))
    return first is second or (type(first) in (int, float, str, bytes, set) and first == second)


def _variables(values: list[Any]) -> dict[tuple[int, str], Any]:
    """Also of the program's own functions that these call."""
    found: dict[tuple[int, str], Any] = {}
    waiting, seen = list(values), set()
    while waiting:
        function = waiting.pop()
        function = function.func if isinstance(function, functools.partial) else function
        if not inspect.isfunction(function) or id(function) in seen:
            continue
        seen.add(id(function))
        with contextlib.suppress(ValueError):  # Of a variable that has no value yet.
            names = inspect.getclosurevars(function)
            for name, used in {**names.globals, **names.nonlocals}.items():
                found[id(function), name] = _copied(used)
                if inspect.isfunction(used) and used.__globals__ is function.__globals__:
                    waiting.append(used)
    return found


class HasOrigin:
    """Notes its constructor's call, unless a method or function made it: then that one's."""

    origin: Origin

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        self = super().__new__(cls)
        self.origin = Origin.of(cls, arguments, keywords)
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
            result.origin = Origin.of(noting, arguments, keywords)._replace(serial=serial)
        return result

    return noting  # type: ignore[return-value]
