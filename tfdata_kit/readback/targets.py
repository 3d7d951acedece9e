"""What can be read back: a converted dataset, or any record files."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfdata_kit.catalog.manifest import Manifest, has_manifest, read_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.catalog.selection import WHOLE, Selection, SplitNames
from tfdata_kit.errors import UsageError, warn_data
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.formats.record_types import FeaturePruningType, PbType, member_of
from tfdata_kit.io import filesystem
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.native.framing import Framing
from tfdata_kit.spelling import both_ways

Paths = PathLike | Sequence[PathLike]


class Files(NamedTuple):
    paths: list[str]
    format: FileFormat


Target = Manifest | Files


def find_target(
    paths: Paths,
    split: SplitNames = None,
    selection: Selection = WHOLE,
    record_type: Any = None,
    framing: Framing | None = None,
    storage_options: StorageOptions = None,
) -> Target:
    """A dataset comes whole. `split` and `selection` are only refused, for anything else."""
    given: list[Any] = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not given or not all(isinstance(path, str | bytes | os.PathLike) for path in given):
        raise UsageError(
            f"This takes the path of a dataset or of records, not {type(paths).__name__}."
        )
    patterns = [filesystem.normalize(path, storage_options) for path in given]
    if len(patterns) == 1 and has_manifest(patterns[0]):
        if framing is not None or record_type not in (None, "tf_example", PbType.TF_EXAMPLE):
            warn_data(f"--record-type and --framing do not apply to the dataset {patterns[0]}.")
        return read_manifest(patterns[0])
    if split is not None:
        raise UsageError(f"{both_ways('split')} needs the directory of one converted dataset.")
    if selection != WHOLE:
        options = f"{both_ways('start')} and {both_ways('end')}"
        raise UsageError(f"{options} need the directory of one converted dataset.")
    found = []
    for pattern in patterns:
        if not (matches := [STDIN] if pattern == "-" else expand_patterns([pattern])):
            raise filesystem.not_found(pattern, "No file matches")
        found += matches
    record_type = record_type and member_of(PbType, "record type", record_type)
    if record_type is PbType.PLAINTEXT:
        raise UsageError(
            f"{both_ways('record_type')} must name a message type, which plaintext does not."
        )
    return Files(found, FileFormat(record_type, pruning=FeaturePruningType.AS_IS, framing=framing))


def narrowed(manifest: Manifest, split: SplitNames, selection: Selection) -> Manifest:
    """With only these splits. None is all of them; in a window, all that have days."""
    dated = [name for name, own in manifest.splits.items() if own.period and selection.is_window]
    names = manifest.choose_splits((dated or [*manifest.splits]) if split is None else split)
    view = selection.apply(manifest, names)
    return dataclasses.replace(view, splits={n: view.splits[n] for n in names if n in view.splits})
