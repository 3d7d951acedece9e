"""Keeps a URI's options with its store, and its secrets out of sight.

Inside the package, `s3://ann:pw@bucket/a?region=x` is `s3://ann:***@bucket?region=x/a`. So names
can be joined to it as to any path, and no message, report or checkpoint can show the password.
"""

import re

_URI = re.compile(r"([A-Za-z][\w+.-]*://[^/]*)(.*)", re.DOTALL)
# Any other question mark is a wildcard.
_QUERY = re.compile(r"\?\w[\w.-]*=.*", re.DOTALL)
_SECRET = re.compile(
    r"(?i)(://[^:@?]*:)[^?]+(?=@)|([?&][\w.-]*(?:secret|token|password|sig|key)[\w.-]*=)[^&]+"
)
_secret_roots: dict[str, str] = {}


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
    """For the store's client, or for another process."""
    root, rest = split(path) or ("", path)
    return _secret_roots.get(root, root) + rest
