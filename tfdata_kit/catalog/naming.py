"""The names inside a dataset's directory."""

import re
from collections.abc import Iterable

from tfdata_kit.errors import UsageError

MANIFEST = "_manifest.json"
STAGING = "_tfdata_kit_staging"
LOCK = "_tfdata_kit_lock"

_SPLIT = r"[^\W_][\w.-]{0,59}"
_SUFFIXES = {"gzip": ".tfrecord.gz", "zlib": ".tfrecord.zlib", "none": ".tfrecord"}
_SHARD = re.compile(
    rf"(?:\d{{8}}/(?:\d\d/)?)?(?P<split>{_SPLIT})_\d{{5}}-of-\d{{5}}\.tfrecord(?:\.gz|\.zlib)?"
)
_SIDE_FILE = re.compile(rf"_vocabulary_{_SPLIT}\.json|_rejects_{_SPLIT}\.jsonl")
MAX_SHARDS = 99_999


def is_split_name(name: str) -> bool:
    return bool(re.fullmatch(_SPLIT, name))


def check_split_name(name: str) -> str:
    if not isinstance(name, str) or not is_split_name(name):
        raise UsageError(
            f"{name!r} cannot name a split. Use up to 60 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


def shard_name(partition: str, split: str, index: int, count: int, compression: str) -> str:
    """`partition` is "", "YYYYMMDD" or "YYYYMMDD/HH"."""
    name = f"{split}_{index:05d}-of-{count:05d}{_SUFFIXES[compression]}"
    return f"{partition}/{name}" if partition else name


def split_of_shard(name: str) -> str | None:
    """The split that `name` is a shard of, if it is a shard's name."""
    match = _SHARD.fullmatch(name)
    return match["split"] if match else None


def whole_sets(paths: Iterable[str]) -> set[str]:
    """The paths of some shards, and of all that are numbered together with them."""
    parts = (re.fullmatch(r"(?s)(.*_)\d{5}(-of-(\d{5})\.[^/]*)", path) for path in paths)
    sets = {match.groups() for match in parts if match}
    return {f"{stem}{i:05d}{rest}" for stem, rest, count in sets for i in range(int(count))}


def shard_path_pattern(split: str) -> str:
    """A regular expression for the paths of a split's shards."""
    return rf"(?s)(.*/)?{re.escape(split)}_\d{{5}}-of-\d{{5}}\.[^/]*"


def unstaged(path: str) -> str:
    """Where a staged file goes when the run that wrote it finishes."""
    return path.replace(f"/{STAGING}/", "/")


def vocabulary_name(split: str) -> str:
    return f"_vocabulary_{split}.json"


def rejects_name(split: str) -> str:
    return f"_rejects_{split}.jsonl"


def is_dataset_file(name: str) -> bool:
    """Whether a manifest may list `name`. No such name leads out of the directory."""
    return bool(_SHARD.fullmatch(name) or _SIDE_FILE.fullmatch(name))
