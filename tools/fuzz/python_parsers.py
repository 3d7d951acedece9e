"""atheris targets. Each parser may raise only the package's own errors."""

import contextlib
import io
import os
import sys
import tempfile
import warnings

import atheris

with atheris.instrument_imports(include=["tfdata_kit"]):
    from tfdata_kit.catalog.description import Description
    from tfdata_kit.catalog.file_scan import iter_blocks
    from tfdata_kit.catalog.manifest import parse_manifest
    from tfdata_kit.convert.api import csv_to_tfrecord
    from tfdata_kit.errors import DataError, UsageError
    from tfdata_kit.formats.record_file import FileFormat
    from tfdata_kit.monolith.feature_list import FeatureList

_work = tempfile.TemporaryDirectory()
_INPUT = os.path.join(_work.name, "input")


def _as_file(data: bytes) -> str:
    with io.FileIO(_INPUT, "w") as file:
        file.write(data)
    return _INPUT


def manifest(data: bytes) -> None:
    description = Description.of_manifest(parse_manifest(data, "dataset"))
    assert description.overall.keys() == description.schema.keys()


def feature_list(data: bytes) -> None:
    FeatureList.from_text(data.decode(errors="replace"))


def dialects(data: bytes) -> None:
    output = os.path.join(_work.name, "output")
    csv_to_tfrecord(_as_file(data), output, overwrite=True, workers=1, on_bad_row="skip")


def record_files(data: bytes) -> None:
    """The detection of codecs, framings and types, and Hadoop's snappy container."""
    for _ in iter_blocks(_as_file(data), FileFormat(framing=None)):
        pass


def main() -> None:
    target = globals()[sys.argv.pop(1)]
    warnings.simplefilter("ignore")
    os.fsync = lambda _: None  # type: ignore[assignment]

    def test_one(data: bytes) -> None:
        with contextlib.suppress(DataError, UsageError):
            target(data)

    atheris.Setup(sys.argv, test_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
