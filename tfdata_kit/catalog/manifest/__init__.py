"""`_manifest.json`: a dataset's schema, statistics and shards. See `docs/formats.md`."""

import json
import os
import re

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import format1, format2
from tfdata_kit.catalog.manifest.fields import checking, get, require
from tfdata_kit.catalog.manifest.model import COMPRESSIONS as COMPRESSIONS
from tfdata_kit.catalog.manifest.model import Block as Block
from tfdata_kit.catalog.manifest.model import ColumnNotes as ColumnNotes
from tfdata_kit.catalog.manifest.model import Inputs as Inputs
from tfdata_kit.catalog.manifest.model import Manifest as Manifest
from tfdata_kit.catalog.manifest.model import Part as Part
from tfdata_kit.catalog.manifest.model import Shard as Shard
from tfdata_kit.catalog.manifest.model import Split as Split
from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem

FORMAT_VERSION = 2


def has_manifest(directory: str) -> bool:
    return filesystem.exists(os.path.join(directory, naming.MANIFEST))


def is_format_1(directory: str) -> bool:
    """Without parsing a manifest that may be long."""
    start = filesystem.read_range(os.path.join(directory, naming.MANIFEST), 0, 64)
    return bool(re.search(rb'"format_version":\s*1\b', start))


def read_manifest(
    path: filesystem.PathLike, *, storage_options: filesystem.StorageOptions = None
) -> Manifest:
    """Reads and checks a dataset's manifest, which lists its schema, statistics and shards.

    Args:
        path: The dataset's directory.
        storage_options: As in `load`.

    Returns:
        An object with the `schema` by feature name, the `splits` by split name, and the `version`.

    Raises:
        DataError: The directory has no manifest, or one that is damaged or of a newer format.

    Example:
        >>> manifest = tk.read_manifest("clicks")
        >>> list(manifest.schema), manifest.splits["train"].records
        (['user', 'item', 'price', 'click'], 6)
    """
    directory = filesystem.normalize(path, storage_options)
    if not has_manifest(directory):
        if not filesystem.exists(directory):
            raise filesystem.not_found(directory)
        raise DataError(
            f"{directory} has no {naming.MANIFEST}, so it is not a finished dataset. "
            "Make one with `tfdata-kit csv2tfrecord`."
        )
    return parse_manifest(filesystem.read_all(os.path.join(directory, naming.MANIFEST)), directory)


def parse_manifest(content: bytes, directory: str) -> Manifest:
    with checking(where := os.path.join(directory, naming.MANIFEST)):
        document = json.loads(content)
        if (version := get(document, "format_version", int)) > FORMAT_VERSION:
            raise DataError(
                f"{where} has the newer format version {version}; this tfdata_kit reads up to "
                f"{FORMAT_VERSION}. Upgrade tfdata_kit."
            )
        require(version >= 1, "its format_version is not valid")
        manifest = (format1 if version == 1 else format2).parse(document, directory)
        require(manifest.splits, "it lists no split")
        for name, split in manifest.splits.items():
            stated = get(document["splits"][name], "records", int)
            require(split.records == stated, f"the counts of {name!r} do not add up")
    return manifest
