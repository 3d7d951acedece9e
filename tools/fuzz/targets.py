"""The table of targets. A parser may raise only the package's own errors.

targets.py                          lists them
targets.py TARGET CORPUS [FLAG...]  writes the seeds, and fuzzes a target that is not a C++ file

Where a format has a checksum, its target mends that, or no input would get past it.
"""

import contextlib
import gc
import importlib
import io
import json
import os
import re
import struct
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import atheris
import numpy as np
import pyarrow as pa
import seeds

import tfdata_kit as tk
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.catalog.manifest import fields, parse_manifest, part_index
from tfdata_kit.catalog.manifest.model import Span
from tfdata_kit.catalog.schema import Feature
from tfdata_kit.catalog.vocabulary.counter import ValueCounter, count_values
from tfdata_kit.catalog.vocabulary.files import read_totals
from tfdata_kit.convert.api import csv_to_tfrecord
from tfdata_kit.features import stored
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.monolith.feature_list import FeatureList
from tfdata_kit.native import core, ids, numbers
from tfdata_kit.native.columns import ExampleEncoder
from tfdata_kit.native.conversion import convert_records, score_records
from tfdata_kit.native.feature_stats import FeatureStats
from tfdata_kit.native.framing import Framing, encoded_records
from tfdata_kit.native.locations import Location, Section, ValueKind
from tfdata_kit.native.outputs import RAGGED, Output
from tfdata_kit.native.record_columns import column_reader
from tfdata_kit.native.records import Records
from tfdata_kit.native.stored_numbers import STORAGES, StoredNumbers
from tfdata_kit.native.text import Text
from tfdata_kit.pipeline.batches import cache_file
from tfdata_kit.sources.kafka.decoding import Decoder
from tfdata_kit.sources.kafka.row_decoding import RowDecoder
from tfdata_kit.training.checkpoints.archive import read_archive

_work = tempfile.TemporaryDirectory()
_TYPES = [tk.PbType[name] for name in ("INSTANCE", "EXAMPLE", "TF_EXAMPLE", "EXAMPLEBATCH")]
_refusable = partial(contextlib.suppress, tk.DataError, tk.UsageError)


def _as_file(data: bytes, name: str = "input") -> str:
    (path := Path(_work.name, name)).write_bytes(data)
    return str(path)


def _document(data: bytes) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(data)


_READERS = {
    kind: [
        column_reader(kind, [Output(name, dtype, RAGGED, kinds, ~kinds, location=place)])
        for name, dtype, kinds, place in [
            ("item", "int64", ValueKind.INT64 | ValueKind.FID_V1, Location(Section.NAMED)),
            ("price", "float64", ValueKind.FLOAT | ValueKind.BYTES, Location(Section.NAMED)),
            ("device", "string", ValueKind.BYTES, Location(Section.NAMED)),
            ("label", "float64", ValueKind.FLOAT, Location(Section.LABEL)),
            ("actions", "int64", ValueKind.INT32, Location(Section.LINE_ID, 6)),
            ("1", "int64", ValueKind.FID_V1, Location(Section.FID_SLOT, 1)),
        ]
    ]
    for kind in _TYPES[:3]
}


def records(data: bytes) -> None:
    """Checks and conversions, and then the statistics and columns of what they let through."""
    source, target = _TYPES[data[-1] % 4], _TYPES[data[-1] // 4 % 2]
    target = source if source is tk.PbType.TF_EXAMPLE else target
    score_records(raw := Records.of([data[:-1]]), source)
    checked = convert_records(raw, None, source, target, data[-1] // 8 % 3).records.take(slice(8))
    stats = FeatureStats(target)
    stats.add(checked)
    list(stats.features())
    for read in _READERS[target]:
        read(checked)[0].validate(full=True)


def keys(data: bytes) -> None:
    """Lookup tables, fingerprints, and the splitting of cells into lists."""
    distinct = list(dict.fromkeys(filter(None, data.split(b"\n"))))
    known, cells = (Text.from_arrow(pa.array(own, pa.binary())) for own in (distinct[1:], distinct))
    expected = [ids.UNSEEN_ID, *range(ids.FIRST_ID, ids.FIRST_ID + len(known))][: len(cells)]
    assert ids.look_up(ids.lookup_table(known), cells).tolist() == expected
    ids.fingerprints(cells), cells.hashes(), cells.is_any_of([data[:2]])
    cells.split(data[: 1 + len(data) % 2], np.ones(len(cells), bool))[0].to_arrow()


def columns(data: bytes) -> None:
    """Casts of binary numbers, and the encoder, whose records must be valid."""
    dtype, leniency = STORAGES[data[-1] % 5], numbers.Leniency(data[-1] // 5 % 3)
    values = np.frombuffer(data, dtype, (len(data) - 1) // 8).copy()
    values = values.view(np.uint8) > 1 if dtype.kind == "b" else values
    cells = StoredNumbers(values, np.arange(len(values)) % 7 < 6)
    numbers.classify(cells)
    table = {"text": pa.array((data.split(b",") * len(values))[: len(values)], pa.binary())}
    for name in ("bool", "int64", "float32", "float64"):
        own = numbers.parse_numbers(cells, None, name, ".", leniency).values
        table[name] = pa.array(own, mask=~cells.present)
    bounds = np.sort(np.frombuffer(data, np.uint8, len(values) + 1) % np.int64(len(values) + 1))
    table["texts"] = pa.LargeListArray.from_arrays(bounds, table["text"])
    table["list"] = pa.LargeListArray.from_arrays(bounds, pa.array(own))
    frames = ExampleEncoder(pa.record_batch(table)).encode(np.arange(len(values)))
    assert score_records(encoded_records(frames, len(values)), tk.PbType.TF_EXAMPLE) >= 0


def examples(data: bytes) -> None:
    """Once the parser knows the first half's entries, the second must read as it does alone."""
    first, _, second = data.partition(b"|||")
    for read in _READERS[tk.PbType.TF_EXAMPLE][:3]:
        with _refusable():
            after = read(Records.of([first] * 300 + [second]))[0][-1:]
            assert str(after.to_pylist()) == str(read(Records.of([second]))[0].to_pylist())


def deflate(data: bytes) -> None:
    """Repeated, so as to reach past the window and a block's end."""
    data *= 1 + data[-1] % 40
    room = np.empty(2 * len(data) + 512, np.uint8)
    size = core.deflate_examples(np.frombuffer(data, np.uint8).copy(), len(data), room)
    assert zlib.decompress(room[:size].tobytes() + b"\3\0", -15) == data


def counts(data: bytes) -> None:
    """Values that are gathered from a dictionary, counted, sorted and written."""
    words = data.split(b",")
    indices = np.frombuffer(data, np.uint8).astype(np.int32) % len(words)
    text = Text.from_arrow(pa.array(words, pa.binary())).gathered(indices, indices > 0)
    assert text is not None
    (counter := ValueCounter()).add(count_values(text.to_arrow(indices > 0)))
    wanted = Counter(words[i].decode(errors="surrogateescape") for i in indices if i)
    assert dict(json.loads(b"".join(counter.as_json()))) == wanted


def small_files(data: bytes) -> None:
    paths = [_as_file(own, f"{n}.csv") for n, own in enumerate(data.split(b"|||")[:4])]
    output = os.path.join(_work.name, "output")
    csv_to_tfrecord(paths, output, overwrite=True, workers=1, on_bad_row="skip")


def table(name: str, data: bytes) -> None:
    output = os.path.join(_work.name, "output")
    csv_to_tfrecord(_as_file(data, name), output, overwrite=True, workers=1, on_bad_row="skip")


@cache
def _row_decoder(value_format: str) -> RowDecoder:
    types = {"n": "int64", "x": "float32", "s": "string", "b": "bool"}
    features = [Feature(name, kind) for name, kind in types.items()]
    features += [Feature("l", "int64", (None,)), Feature("v", "float32", (2,))]
    features += [Feature("t", "timestamp")]
    return RowDecoder(value_format, {own.name: own for own in features}, None, True)


def kafka_rows(value_format: str, separator: bytes, data: bytes) -> None:
    _row_decoder(value_format).decode(Records.of(data.split(separator)))


def kafka_frames(data: bytes) -> None:
    kind, has_header = _TYPES[data[-1] % 4], (True, None, False)[data[-1] // 4 % 3]
    framing, pruning = Framing(data[-1] // 12 % 16), tk.FeaturePruningType(0)
    values = Records.of(data[:-1].split(b"|||"))
    Decoder(kind, kind, pruning, has_header, framing, True, True).decode(values)


def record_files(name: str, data: bytes) -> None:
    """With the detection of codecs, framings and types."""
    for _ in iter_blocks(_as_file(data, name), FileFormat(framing=None)):
        pass


def manifest(data: bytes) -> None:
    description = Description.of_manifest(parse_manifest(data, str(_GROWN)))
    assert description.overall.keys() == description.schema.keys()


_GROWN = seeds.FIXTURES / "dataset_v2" / "clicks"
_MANIFEST = tk.read_manifest(_GROWN)


def index(data: bytes) -> None:
    """A part's line, and after it that of a shard's blocks."""
    line, _, blocks = data.partition(b"\n")
    part = _MANIFEST.splits["train"].parts[0]
    with contextlib.suppress(TypeError, LookupError):
        entry = _document(line)
        entry["shards"][0]["blocks"] = [0, len(blocks), zlib.crc32(blocks)]
        line = json.dumps(entry).encode()
    path = _as_file(blocks + line, f"_index_train.{part.run}.jsonl")
    part = part._replace(span=Span(len(blocks), len(line), zlib.crc32(line)))
    [contents] = part_index.contents_of(_work.name, "train", [part])
    part_index.load_blocks(contents.shards)
    with fields.checking(path):
        fields.read_figures(contents.figures or {}, _MANIFEST.schema)


def _index_seeds() -> list[bytes]:
    part = _MANIFEST.splits["train"].parts[0]
    data = (_GROWN / f"_index_train.{part.run}.jsonl").read_bytes()
    line = data[part.span.offset :][: part.span.size]
    offset, size, _ = json.loads(line)["shards"][0]["blocks"]
    return [line + b"\n" + data[offset:][:size]]


def value_counts(data: bytes) -> None:
    for _, batches in read_totals(_as_file(data)):
        list(batches)


def encoder(data: bytes) -> None:
    if isinstance(document := _document(data), dict):
        body = {k: v for k, v in document.items() if k not in ("format_version", "checksum")}
        data = json.dumps(document | {"checksum": stored._checksum(body)}).encode()
    found = Encoder(stored.from_bytes(data, "encoder.json"))
    repr(found), found.checksum, found.classes, found.class_weight
    found([{"price": 1.5, "item": 3, "seen": [1, 2], "site": "a"}], stack=len(data) % 2 == 0)


def cache_files(data: bytes) -> None:
    """The input is the whole file, and then its trailer."""
    rows = bytes(320)
    sealed = rows + data + struct.pack("<QQI", len(rows), len(data), zlib.crc32(rows + data))
    for content in (data, sealed):
        if found := cache_file._open_whole(_as_file(content), cache_file.CacheKey("a", "b", "c")):
            found.file.close()
            trailer = found.trailer
            assert 0 <= 4 * trailer["rows"] <= found.rows_size
            "".join(trailer["warnings"]), [own.keys() for own in trailer["stats"]]


def checkpoint(data: bytes) -> None:
    """The input is the whole archive, and then its header."""
    with zipfile.ZipFile(sealed := io.BytesIO(), "w") as archive:
        archive.writestr("checkpoint.json", data)
    for content in (data, sealed.getvalue()):
        with _refusable():
            read_archive(_as_file(content), "a")


def _checkpoint_seeds() -> list[bytes]:
    found = [b'{"format_version": 2, "kind": "a", "pieces": 0}']
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
            archive.writestr("checkpoint.json", found[0])
        found.append(file.getvalue())
    return found + seeds.files("checkpoint_v*/*.tdk")


class Target(NamedTuple):
    run: Callable[[bytes], Any] | str | None  # A name in op_targets.py, or None for a C++ file.
    seeds: Callable[[], list[bytes]]
    guides: str = ""  # A pattern of the modules whose coverage counts, besides all C++.
    is_json: bool = False


def _with_choices(make: Callable[[], list[bytes]], count: int) -> Callable[[], list[bytes]]:
    return lambda: [seed + bytes([choice]) for seed in make() for choice in range(count)]


def _twice(make: Callable[[], list[bytes]]) -> Callable[[], list[bytes]]:
    return lambda: [seed + b"|||" + seed for seed in make()]


def _files(*patterns: str) -> Callable[[], list[bytes]]:
    return partial(seeds.files, *patterns)


_JSON_LINES = "\n".join(map(json.dumps, seeds.JSON_ROWS)).encode()
_TRAILER = b'{"key": ["a", "b", "c"], "rows": 40, "warnings": ["a"], "stats": [{"in": 1}]}'
_JSON, _CSV = "sources|tables.(json|arrow|types)", "sources|tables.(csv.chunk|types)"
TARGETS = {
    "framings": Target(None, seeds.record_files),
    "cells": Target(None, partial(seeds.texts, "@")),
    "messages": Target(None, seeds.records),
    "records": Target(records, _with_choices(seeds.records, 8)),
    "keys": Target(keys, seeds.texts),
    "columns": Target(columns, _with_choices(lambda: [np.linspace(-2, 1e17, 9).tobytes()], 15)),
    "examples": Target(examples, _twice(seeds.records)),
    "deflate": Target(deflate, seeds.record_files),
    "counts": Target(counts, seeds.texts),
    "small_files": Target(small_files, _twice(seeds.texts), "tables.csv"),
    "operations": Target("operations", _with_choices(seeds.records, 54)),
    "parsers": Target("parsers", _with_choices(seeds.records, 7)),
    "batches": Target("batches", seeds.clicks),
    "dialects": Target(partial(table, "input"), seeds.texts, "tables.(csv|types)"),
    "json_lines": Target(partial(table, "input.jsonl"), lambda: [_JSON_LINES], _JSON, True),
    "kafka_json": Target(partial(kafka_rows, "json", b"\n"), lambda: [_JSON_LINES], _JSON, True),
    "kafka_csv": Target(partial(kafka_rows, "csv", b"\0"), lambda: [seeds.CSV_ROWS], _CSV),
    "kafka_frames": Target(kafka_frames, _with_choices(_files("golden/*_plain.pb"), 12), "sources"),
    "record_files": Target(partial(record_files, "input"), seeds.record_files, "io|formats"),
    "snappy": Target(
        partial(record_files, "input.snappy"),
        lambda: [own[cut:] for own in seeds.written("a.snappy") for cut in (0, 4)],
        "io",
    ),
    "manifest": Target(manifest, _files("dataset_v*/**/_manifest.json"), "catalog", True),
    "index": Target(index, _index_seeds, "catalog.manifest", True),
    "value_counts": Target(
        value_counts,
        _files("dataset_v2/*/_vocabulary_train.json"),
        "io.json|catalog.vocabulary",
        True,
    ),
    "encoder": Target(encoder, _files("encoder_v1/encoder.json"), "features.(?!fitting)", True),
    "cache": Target(
        cache_files, lambda: [_TRAILER, *seeds.files("cache_v1/*.rows")], "pipeline", True
    ),
    "checkpoint": Target(checkpoint, _checkpoint_seeds, "training", True),
    "feature_list": Target(
        lambda data: FeatureList.from_text(data.decode(errors="replace")),
        lambda: [seeds.FEATURE_LIST],
        "monolith",
    ),
}


def _mutate_json(data: bytes, most: int, seed: int) -> bytes:
    with contextlib.suppress(ValueError, RecursionError, IndexError):
        if seed % 4:
            return seeds.mutated_json(data, seed)[:most]
    return atheris.Mutate(data, most)


def main(name: str, corpus: str, *flags: str) -> None:
    run, make_seeds, guides, is_json = TARGETS[name]
    for number, seed in enumerate(make_seeds()):
        Path(corpus, f"seed{number}").write_bytes(seed)
    if run is None:
        return
    parse = getattr(importlib.import_module("op_targets"), run)() if isinstance(run, str) else run
    warnings.simplefilter("ignore")
    os.fsync = lambda _: None  # type: ignore[assignment]

    def test_one(data: bytes) -> None:
        with _refusable():
            parse(data or b"\0")

    test_one(make_seeds()[0])  # Its imports must not count as a hang.
    # Instrumenting the whole package would take as long as a short run.
    for own in gc.get_objects() if guides else ():
        if type(own) is FunctionType and re.match(rf"tfdata_kit\.({guides})", own.__module__ or ""):
            atheris.instrument_func(own)
    options = {"custom_mutator": _mutate_json} if is_json else {}
    atheris.Setup([sys.argv[0], corpus, *flags], test_one, **options)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else print(*TARGETS)
