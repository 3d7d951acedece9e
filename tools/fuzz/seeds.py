"""The first inputs of each corpus, and a mutator for JSON."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import tfdata_kit as tk
from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.formats.messages.tf_example_pb2 import Example
from tfdata_kit.formats.record_file import FileFormat

FIXTURES = Path("tests/fixtures")
CSV = [
    'a,b,c\n1,"x ""y""\nz",2.5e3\n08,NA,-inf\ntrue,,9007199254740993\n',
    "sep=;\r\ntitle\r\n\r\nwhen;sum;\r\n01.02.2024;1.234,5;\r\nTotal;1.234,5;\r\n",
    "```\n| a | b |\n|---|---|\n| 1 | 2 |\n```\n",
    "\ufeff\tx\tx\nkg\tm\ts\n0\t1,000\t?\n",
    "a::b::c\n1::[1, 2]::\"['x']\"\n2::[]::2024-01-02T03:04:05Z\n",
]
CSV_ROWS = b'1,2.5,x,true,"1,2","0.5,1",2024-01-02 03:04:05\0,NA,"a""\nb",0,,,'
JSON_ROWS = [
    {"n": 1, "x": 2.5, "s": "a", "b": True, "l": [1, 2], "v": [0.5, 1], "t": "2024-01-02"},
    {"n": None, "s": "\u00e9", "l": [], "o": {"p": 1, "q": [{"r": "a"}, {"r": "b"}]}},
]
FEATURE_LIST = b"# a\ncolumn_name: a, b\nfeature_name=f depend=a method=M slot=3 args=1,2 shared\n"
_ODD_VALUES = json.loads(
    "[null, true, 0, 1, -1, 2, 2147483648, 9223372036854775807, 1e19, 18446744073709551616, 0.5,"
    ' NaN, -Infinity, "", "a", "1", ".", "../a", "\\u0000", "\\ud800", [], {}, [[]], [null],'
    f' [1, "a"], {"[" * 150 + "]" * 150}]'
)


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for own in patterns for path in sorted(FIXTURES.glob(own))]


def texts(start: str = "") -> list[bytes]:
    return [(start + text).encode(encoding) for text in CSV for encoding in ("utf-8", "utf-16")]


def written(*names: str) -> list[bytes]:
    with tempfile.TemporaryDirectory() as directory:
        for name in names:
            with tk.RecordWriter(Path(directory, name)) as writer:
                writer.write(tk.Instance(fid=[1 << 54] * 20, label=[1]))
        return [Path(directory, name).read_bytes() for name in names]


def record_files() -> list[bytes]:
    own = written("a.snappy", "a.zst", "a.zlib", "a.tfrecord")
    return own + files("golden/*.pb*", "release_0_1_0/files/*", "dataset_v1/**/*.tfrecord*")


def records() -> list[bytes]:
    """Of all four types."""
    paths = [*FIXTURES.glob("golden/*_plain.pb"), *FIXTURES.glob("**/train_00000*.gz")]
    plain = FileFormat(None, tk.PbType.PLAINTEXT, framing=None)
    return [own for p in sorted(paths) for own in list(next(iter_blocks(str(p), plain)))[:3]]


def clicks() -> list[bytes]:
    """With the features of the stored encoder."""
    features: dict[str, Any] = {"price": {"float_list": {"value": [1.5]}}}
    features |= {n: {"int64_list": {"value": v}} for n, v in (("item", [3]), ("seen", [1, 300]))}
    features |= {n: {"bytes_list": {"value": [v]}} for n, v in (("site", b"a"), ("user", b"u10"))}
    return [Example(features={"feature": features}).SerializeToString()]


def mutated_json(data: bytes, seed: int) -> bytes:
    """With one value of one line replaced, dropped or moved, which flipping bits seldom does."""
    choice = random.Random(seed).choice
    try:
        lines = [json.loads(data)]
    except ValueError:
        lines = list(map(json.loads, data.splitlines()))
    places: list[tuple[Any, Any]] = [(lines, index) for index in range(len(lines))]
    for parent, key in places:
        if isinstance(node := parent[key], dict | list):
            places += [
                (node, own) for own in (node if isinstance(node, dict) else range(len(node)))
            ]
    (parent, key), (other, other_key) = choice(places), choice(places)
    if (way := choice(range(4))) == 0:
        del parent[key]
    else:
        parent[key] = json.loads(json.dumps(other[other_key])) if way == 1 else choice(_ODD_VALUES)
    return "\n".join(map(json.dumps, lines)).encode()
