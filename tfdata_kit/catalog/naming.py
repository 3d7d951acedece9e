"""The names inside a dataset's directory."""

import datetime
import re
import secrets
from collections.abc import Iterable

from tfdata_kit.errors import UsageError

MANIFEST = "_manifest.json"
STAGING = "_tfdata_kit_staging"
LOCK = "_tfdata_kit_lock"

_SPLIT = r"[^\W_][\w.-]{0,59}"
_SUFFIXES = {"gzip": ".tfrecord.gz", "zlib": ".tfrecord.zlib", "none": ".tfrecord"}
RUN = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}")
PARTITION = re.compile(r"(?:\d{8}(?:/\d\d)?)?")
_RUN = rf"(?:\.{RUN.pattern})?"
_RUN_TIME = "%Y%m%dT%H%M%S"
_SHARD = re.compile(
    rf"(?:\d{{8}}/(?:\d\d/)?)?(?P<split>{_SPLIT})_\d{{5}}-of-\d{{5}}{_RUN}"
    r"\.tfrecord(?:\.gz|\.zlib)?"
)
_SIDE_FILE = re.compile(
    rf"_vocabulary_{_SPLIT}{_RUN}\.json|_(?:rejects|index)_{_SPLIT}{_RUN}\.jsonl|_seen{_RUN}\.arrow"
)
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


def new_run() -> str:
    """In format 2, a file's name has the run that wrote it, so that none is ever written twice."""
    return f"{datetime.datetime.now(datetime.timezone.utc):{_RUN_TIME}}-{secrets.token_hex(4)}"


def companion(run: str) -> str:
    """For the files with which `run` brings a dataset to format 2."""
    return f"{run[:-8]}{int(run[-8:], 16) ^ 1:08x}"


def run_of(name: str) -> str | None:
    match = re.search(rf"\.({RUN.pattern})(\.[a-z]+)+$", name)
    return match[1] if match else None


def started_at(run: str) -> float:
    moment = datetime.datetime.strptime(run.partition("-")[0], _RUN_TIME)
    return moment.replace(tzinfo=datetime.timezone.utc).timestamp()


def _dotted(run: str | None) -> str:
    return f".{run}" if run else ""


def shard_name(
    partition: str, split: str, index: int, count: int, compression: str, run: str | None
) -> str:
    """`partition` is "", "YYYYMMDD" or "YYYYMMDD/HH"."""
    name = f"{split}_{index:05d}-of-{count:05d}{_dotted(run)}{_SUFFIXES[compression]}"
    return f"{partition}/{name}" if partition else name


def partition_of(shard: str) -> str:
    return shard.rpartition("/")[0]


def compression_of(shard: str) -> str:
    return next(name for name, suffix in _SUFFIXES.items() if shard.endswith(suffix))


def readable_partition(partition: str) -> str:
    """As `start=` and `end=` take it."""
    hour = partition[9:]
    return f"{partition[:4]}-{partition[4:6]}-{partition[6:8]}" + f"T{hour}" * bool(hour)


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


def vocabulary_name(split: str, run: str | None = None) -> str:
    return f"_vocabulary_{split}{_dotted(run)}.json"


def rejects_name(split: str, run: str | None) -> str:
    return f"_rejects_{split}{_dotted(run)}.jsonl"


def index_name(split: str, run: str) -> str:
    return f"_index_{split}.{run}.jsonl"


def seen_name(run: str) -> str:
    return f"_seen.{run}.arrow"


def is_dataset_file(name: str) -> bool:
    """Whether a manifest may list `name`. No such name leads out of the directory."""
    return bool(_SHARD.fullmatch(name) or _SIDE_FILE.fullmatch(name))
