"""`feature_list.conf`: Monolith's text file that maps feature names to slots."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tfdata_kit.errors import DataError, excerpt, unknown_name
from tfdata_kit.io import filesystem

_KEY = re.compile(r"(?:^|\s)(\w+)=")
_LIST_LINE = re.compile(r"(column_name|cache_column) ?:(.*)")
_INTEGERS = ("slot", "feature_id", "feature_version")
_LISTS = ("depend", "args", "cache_keys", "feature_group", "input_optional")
_TRUTHS = ("shared", "need_raw")


@dataclass(frozen=True)
class FeatureEntry:
    feature_name: str
    method: str | None = None
    slot: int | None = None
    feature_id: int | None = None
    feature_version: int = 1
    depend: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    cache_keys: tuple[str, ...] = ()
    feature_group: tuple[str, ...] = ()
    input_optional: tuple[str, ...] = ()
    shared: bool = False
    need_raw: bool = False


@dataclass
class FeatureList:
    """A parsed `feature_list.conf`, which is Monolith's file of features and their slots.

    Make one with `FeatureList.parse`. Index it by a feature's name, or by a slot for that slot's
    first feature. A name is tried as it is, and then with the prefixes `f_` and `fc_`.

    Attributes:
        features: Each feature's entry, by name. It has the `feature_name`, the `slot` and the
            line's other settings.
        slots: The list of entries of each slot.

    Example:
        >>> with open("feature_list.conf", "w") as file:
        ...     print("feature_name=f_user slot=1", file=file)
        ...     print("feature_name=f_item slot=2", file=file)
        >>> features = tk.FeatureList.parse("feature_list.conf")
        >>> features["item"].slot, features[1].feature_name
        (2, 'f_user')
    """

    features: dict[str, FeatureEntry] = field(default_factory=dict)
    slots: dict[int, list[FeatureEntry]] = field(default_factory=dict)
    feeds: list[dict[str, str]] = field(default_factory=list)
    caches: list[dict[str, str]] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)
    cache_columns: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, path: filesystem.PathLike) -> FeatureList:
        """Reads a `feature_list.conf`.

        Args:
            path: The file.

        Returns:
            A `FeatureList`.

        Raises:
            DataError: A line cannot be read. The message has its number.

        Example:
            >>> with open("feature_list.conf", "w") as file:
            ...     print("feature_name=f_user slot=1 depend=uid,name", file=file)
            >>> tk.FeatureList.parse("feature_list.conf")["f_user"].depend
            ('uid', 'name')
        """
        name = filesystem.normalize(path)
        return cls.from_text(filesystem.read_all(name).decode("utf-8-sig", "replace"), name)

    @classmethod
    def from_text(cls, text: str, source: str = "feature list") -> FeatureList:
        result = cls()
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            try:
                result._add_line(line)
            except ValueError as error:
                raise DataError(f"{source}, line {number}: {excerpt(line)} {error}.") from None
        return result

    def _add_line(self, line: str) -> None:
        if not line or line.startswith("#"):
            return
        if match := _LIST_LINE.fullmatch(line):
            (self.column_names if match[1] == "column_name" else self.cache_columns).extend(
                _items(match[2])
            )
            return
        _, *parts = _KEY.split(line)
        pairs = {
            key: value.strip().rstrip(";,").strip()
            for key, value in zip(parts[::2], parts[1::2], strict=True)
        }
        if line.startswith(("feed", "cache")):
            (self.feeds if line.startswith("feed") else self.caches).append(pairs)
            return
        entry = _entry(pairs)
        self.features[entry.feature_name] = entry
        if entry.slot is not None:
            self.slots.setdefault(entry.slot, []).append(entry)

    def get(self, key: str | int) -> FeatureEntry | None:
        """A name is tried as it is, and then with the prefixes `f_` and `fc_`."""
        if isinstance(key, int):
            return self.slots[key][0] if key in self.slots else None
        each_part = ("-".join(prefix + part for part in key.split("-")) for prefix in ("fc_", "f_"))
        names = (key, f"f_{key}", f"fc_{key}", *each_part)
        return next((self.features[name] for name in names if name in self.features), None)

    def __getitem__(self, key: str | int) -> FeatureEntry:
        if (entry := self.get(key)) is None:
            raise unknown_name("feature or slot", key, self.features)
        return entry

    def __contains__(self, key: str | int) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[FeatureEntry]:
        return iter(self.features.values())

    def __len__(self) -> int:
        return len(self.features)


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (item.strip() for item in text.split(","))))


def _entry(pairs: dict[str, str]) -> FeatureEntry:
    if not pairs.get("feature_name"):
        raise ValueError("has no feature_name=")
    values: dict[str, Any] = {key: pairs[key] for key in ("feature_name", "method") if key in pairs}
    for key in pairs.keys() & _INTEGERS:
        if not re.fullmatch(r"-?[0-9]{1,18}", pairs[key]):
            raise ValueError(f"has a {key} that is not a whole number")
        values[key] = int(pairs[key])
    values |= {key: _items(pairs[key]) for key in _LISTS if key in pairs}
    values |= {
        key: pairs[key].lower() in ("true", "yes", "t", "y", "1") for key in _TRUTHS if key in pairs
    }
    return FeatureEntry(**values)
