"""Tells record files from what other tools keep beside them: metadata, indexes and notes."""

import contextlib
import os
import re

from tfdata_kit.errors import DataError, counted, listing, warn_data
from tfdata_kit.formats.record_file import FileFormat, RecordFile
from tfdata_kit.io import filesystem

_SIDE_NAME = re.compile(
    r"(readme|licen[cs]e|success|checksums|md5sums|sha\d+sums)(\..*)?|.*\.(jsonl?|txt|md|pbtxt|ya?ml"
    r"|xml|html|log|[ct]sv|tfindex|index|idx|crc|md5|sha\d+|npy|pkl|png|lock|py|stats|rows)",
    re.IGNORECASE,
)


def without_side_files(paths: list[str]) -> list[str]:
    """A file is left out only if neither its name nor its content is that of records."""
    side = {p for p in paths if _SIDE_NAME.fullmatch(os.path.basename(p)) and not _holds_records(p)}
    if len(side) in (0, len(paths)):
        return paths
    names = listing(sorted(side), 5)
    warn_data(f"Skipped {counted(len(side), 'file')} with something else than records: {names}.")
    return [path for path in paths if path not in side]


def _holds_records(path: str) -> bool:
    if filesystem.is_pipe(path):
        return True
    try:
        with contextlib.closing(RecordFile(path, FileFormat())) as file:
            return file.identify()
    except DataError:
        return False
