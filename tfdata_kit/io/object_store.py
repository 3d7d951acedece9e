"""S3 and its like, through obstore: the only stores that can be written."""

import contextlib
import errno
import functools
import importlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from tfdata_kit.errors import UsageError
from tfdata_kit.io import uris
from tfdata_kit.io.atomic import AtomicFile
from tfdata_kit.io.requests import RangeReader
from tfdata_kit.io.store_settings import Settings

S3_SCHEMES = ("s3", "s3a")
SCHEMES = (*S3_SCHEMES, "gs", "az")
_UPLOAD_ATTEMPTS = 3
_PART_BYTES = 16 << 20
_KEYS_ADVICE = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or storage_options=."


class ObjectStore:
    """One bucket. obstore repeats a request that fails for a passing reason, such as a 503."""

    def __init__(self, root: str, settings: Settings) -> None:
        try:
            module = importlib.import_module("obstore")
        except ImportError:
            raise UsageError(f'{root} needs obstore: pip install ".[s3]"') from None
        self._errors, self._settings = module.exceptions, settings
        keywords = settings._asdict() | (_for_s3(root, settings) if is_s3(root) else {})
        try:
            self._client = module.store.from_url(root, **keywords)
        except (self._errors.BaseError, TypeError, ValueError) as error:
            raise UsageError(f"Cannot open {root} with its options: {self._gist(error)}") from None

    def _gist(self, error: Exception) -> str:
        text = str(error).partition("\n\nDebug source")[0]
        if reply := re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", text, re.DOTALL):
            text = f"{reply[1]}: {reply[2]}"
        return self._settings.scrubbed(" ".join(text.split())).rstrip(".")

    def _ask(self, path: str, request: Callable[[str], Any]) -> Any:
        """`request` gets the key of `path`. Raises what the same trouble would on a disk."""
        errors, shown = self._errors, uris.untagged(path)
        try:
            return request(_key_of(path))
        except (errors.BaseError, OSError) as error:
            if getattr(error, "errno", None):  # Ours, or of a local file.
                raise
            kind, gist = type(error), self._gist(error)
        # Outside the handler, so that the error with the reply in it is not even the context.
        if issubclass(kind, FileNotFoundError | errors.NotFoundError) or "NoSuchBucket" in gist:
            what = "No such bucket" if "NoSuchBucket" in gist else "No such file or directory"
            raise FileNotFoundError(errno.ENOENT, what, shown)
        if issubclass(kind, errors.AlreadyExistsError | errors.PreconditionError):
            raise FileExistsError(errno.EEXIST, "Changed by someone else meanwhile", shown)
        is_denied = re.search("AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch", gist)
        if is_denied or kind in (errors.PermissionDeniedError, errors.UnauthenticatedError):
            raise PermissionError(f"The store refuses access to {shown}: {gist}. {_KEYS_ADVICE}")
        raise OSError(f"The store of {shown} failed: {gist}")

    def _head(self, path: str) -> dict[str, Any] | None:
        with contextlib.suppress(FileNotFoundError):
            return self._ask(path, self._client.head) if _key_of(path) else None
        return None

    def e_tag(self, path: str) -> str | None:
        return (self._head(path) or {}).get("e_tag")

    def open(self, path: str) -> Any:
        head = self._ask(path, self._client.head)
        # A file that is replaced while it is read must not come out as a mix of the two.
        return RangeReader(functools.partial(self._range, path, head["e_tag"]), head["size"])

    def _range(self, path: str, e_tag: str | None, offset: int, size: int) -> bytes:
        options = {"range": (offset, offset + size)} | ({"if_match": e_tag} if e_tag else {})
        return bytes(self._ask(path, lambda key: self._client.get(key, options=options).bytes()))

    def read_range(self, path: str, offset: int, size: int) -> bytes:
        try:
            return self._range(path, None, offset, size)
        except OSError as error:
            if re.search("InvalidRange|416 Range", str(error)):  # It starts past the end.
                return b""
            raise

    def read_with_tag(self, path: str) -> tuple[bytes, str]:
        reply = self._ask(path, self._client.get)
        e_tag = reply.meta["e_tag"]
        return bytes(self._ask(path, lambda _: reply.bytes())), e_tag

    def size(self, path: str) -> int:
        return self._ask(path, self._client.head)["size"]

    def is_directory(self, path: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return self._ask(
                path, lambda k: any(self._client.list(k or None, chunk_size=1)) or not k
            )
        return False

    def exists(self, path: str) -> bool:
        return bool(self._head(path)) or self.is_directory(path)

    def names(self, path: str) -> list[str]:
        found = self._ask(path, lambda key: self._client.list_with_delimiter(key or None))
        keys = {*found["common_prefixes"], *(entry["path"] for entry in found["objects"])}
        return [name.rpartition("/")[2] for name in keys - {_key_of(path)}]

    def files(self, path: str) -> list[str]:
        """The names of all files below `path`, from there on, hidden ones too."""
        entries = self._ask(path, lambda key: self._client.list(key or None).collect())
        start = len(_key_of(path))
        sizes = {entry["path"][start:].lstrip("/"): entry["size"] for entry in entries}
        # Consoles make a folder as an empty key that ends in a slash, which listings leave off.
        return [n for n, size in sizes.items() if n and (size or self._head(f"{path}/{n}"))]

    def upload(self, path: str, file: BinaryIO) -> None:
        put = functools.partial(
            self._client.put, file=file, chunk_size=_PART_BYTES, max_concurrency=4
        )
        for attempt in range(1, _UPLOAD_ATTEMPTS + 1):
            file.seek(0)
            try:
                self._ask(path, put)
                return
            except OSError as error:  # A store that restarts may forget the parts so far.
                if attempt == _UPLOAD_ATTEMPTS or isinstance(error, PermissionError):
                    raise

    def put_if(self, path: str, data: bytes, e_tag: str | None) -> bool:
        """Writes only over the file with this tag; for None, only where there is no file."""
        mode = {"e_tag": e_tag} if e_tag else "create"
        try:
            self._ask(path, lambda key: self._client.put(key, data, mode=mode))
        except FileExistsError:
            return False
        return True

    def remove(self, directory: str, names: Iterable[str]) -> None:
        if keys := [_key_of(f"{directory}/{name}") for name in names]:
            with contextlib.suppress(FileNotFoundError):
                self._ask(directory, lambda _: self._client.delete(keys))


def _key_of(path: str) -> str:
    return "/".join(filter(None, (uris.split(path) or ("", ""))[1].split("/")))


class Upload(AtomicFile):
    """Waits on a disk until `commit`, so that the upload can start over."""

    def __init__(self, store: ObjectStore, path: str) -> None:
        self._store, self._place, self._path = store, path, tempfile.gettempdir()
        self._file = tempfile.TemporaryFile()  # type: ignore[assignment]  # noqa: SIM115

    def commit(self) -> None:
        with self._or_discard():
            self._store.upload(self._place, self._file)
        self.discard()

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()


def is_s3(root: str) -> bool:
    return root.partition("://")[0] in S3_SCHEMES


def _for_s3(root: str, settings: Settings) -> dict[str, Any]:
    """obstore reads the environment too, so what was given must be made to win."""
    config, keywords = dict(settings.config), {}
    if "endpoint" in config:
        # obstore puts this variable above any option.
        if (os.environ.get("AWS_ENDPOINT_URL_S3") or config["endpoint"]).strip() != config[
            "endpoint"
        ]:
            raise UsageError("AWS_ENDPOINT_URL_S3 contradicts the endpoint of storage_options=.")
        config["endpoint"] = config["endpoint"].rstrip("/")
    elif "region" not in config:  # Amazon answers only in the bucket's own.
        find_region = importlib.import_module("pyarrow.fs").resolve_s3_region
        config["region"] = find_region(root.partition("://")[2])
    if {"access_key_id", "secret_access_key"} <= config.keys() and (
        "session_token" not in config and os.environ.get("AWS_SESSION_TOKEN")
    ):
        keys = {name: config[name] for name in ("access_key_id", "secret_access_key")}
        keywords["credential_provider"] = lambda: keys | {"expires_at": None}
    return {"config": config, **keywords}
