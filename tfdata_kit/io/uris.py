"""Keeps a URI's options with its store, and its secrets out of sight.

Inside the package, `s3://ann:pw@bucket/a?region=x` is `s3://ann:***@bucket?region=x/a`. So names
can be joined to it as to any path, and no message, graph or checkpoint can show the password.
With `storage_options=`, `s3://bucket/a` is `opts1f2e3d4c+s3://bucket/a`, whose tag stands for them.
"""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from tfdata_kit.errors import UsageError
from tfdata_kit.io.json_values import digest

_URI = re.compile(r"([A-Za-z][\w+.-]*://[^/]*)(.*)", re.DOTALL)
# Any other question mark is a wildcard.
_QUERY = re.compile(r"\?\w[\w.-]*=.*", re.DOTALL)
_SECRET = re.compile(
    r"(?i)(://[^:@?]*:)[^?]+(?=@)|([?&][\w.-]*(?:secret|token|password|sig|key)[\w.-]*=)[^&]+"
)
_secret_roots: dict[str, str] = {}
_TAG = re.compile(r"opts[0-9a-f]{4,}\+(?=\w+://)")
_options_by_tag: dict[str, dict[str, Any]] = {}

StorageOptions = Mapping[str, Any] | None


def split(path: str) -> tuple[str, str] | None:
    """The root, which names the store, and the rest. None for a local path."""
    match = _URI.match(path)
    return (match[1], match[2]) if match else None


def with_options_first(path: str) -> str:
    root, rest = split(path) or ("", "")
    query = _QUERY.search(root + rest)
    if not query or (query.start() < len(root) and "://" not in query[0]):
        return path
    root, rest = split(path[: query.start()]) or ("", "")
    return root + query[0].replace("/", "%2F") + rest


def normalized(path: str) -> str:
    """A local path stays as it is."""
    root, rest = split(with_options_first(path)) or ("", path)
    shown = _SECRET.sub(lambda match: (match[1] or match[2]) + "***", root)
    if shown != root:
        _secret_roots[shown] = root
    return shown + rest


def with_secrets(path: str) -> str:
    """For the store's client. Another process gets the URI without them, and uses its own."""
    root, rest = split(path) or ("", path)
    root = _secret_roots.get(root, root)
    return re.sub(r"(?<=://)[^:@?]*:\*\*\*@", "", root) + rest


def is_secret(option: str) -> bool:
    return bool(re.search("(?i)secret|token|password|key|sas|account$|kwargs", option))


def tagged(path: str, options: StorageOptions) -> str:
    """The tag is the same in each run, since checkpoints and caches compare some paths."""
    if not isinstance(options, Mapping | None):
        raise UsageError(f"storage_options= takes a dict, not {type(options).__name__}.")
    if not options or not split(path):
        return path
    start = "opts" + digest([item for item in options.items() if not is_secret(item[0])])[:8]
    tags = (f"{start}{number or ''}+" for number in itertools.count())
    tag = next(tag for tag in tags if _options_by_tag.setdefault(tag, dict(options)) == options)
    return tag + untagged(path)


def untagged(text: str) -> str:
    return _TAG.sub("", text)


def options_of(path: str) -> dict[str, Any]:
    """Empty in a process that was not given them, which so follows its own environment."""
    return _options_by_tag.get(match[0], {}) if (match := _TAG.match(path)) else {}


class Access:
    """Carries the options of some paths to a process that works for this one."""

    def __init__(self, *paths: str) -> None:
        self._options = {m[0]: options_of(m[0] + "s3://") for m in map(_TAG.match, paths) if m}

    def adopt(self) -> None:
        _options_by_tag.update(self._options)

    def forget(self) -> None:
        for tag in self._options:
            _options_by_tag.pop(tag, None)
