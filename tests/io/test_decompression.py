"""Tables and record files come in the same wrappings, and each is read to its true end."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.support import listed, run_python, stock_rows, tf_example
from tfdata_kit.io import snappy
from tfdata_kit.io.decompression import zstd


def checked_zstd(data, **options):
    parameters = {getattr(zstd.CompressionParameter, k): v for k, v in options.items()}
    compressor = zstd.ZstdCompressor(
        options=parameters | {zstd.CompressionParameter.checksum_flag: 1}
    )
    return compressor.compress(data) + compressor.flush()


def bare_snappy(data):
    chunk = pa.compress(data, "snappy", asbytes=True)
    return len(chunk).to_bytes(4, "big") + chunk


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("only", data)
    return buffer.getvalue()


CHECKED = {
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": checked_zstd,
}
JOINABLE = CHECKED | {
    "long zstd": lambda data: checked_zstd(data, window_log=31),
    "pzstd": lambda data: b"\x50\x2a\x4d\x18\x02\0\0\0ab" + checked_zstd(data),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    "Hadoop snappy": snappy.compress,
    "TensorFlow snappy": bare_snappy,
}
NUMBERS = list(range(40))


@pytest.fixture(params=["table", "records"])
def content(request, convert, record_file, write):
    """Plain bytes in two parts, and a function that reads the numbers of a file's bytes."""
    if request.param == "table":
        data = ("n\n" + "".join(f"{n}\n" for n in NUMBERS)).encode()
        return data[:50], data[50:], lambda d: [row["n"] for row in stock_rows(convert(d).output)]
    examples = [tf_example({"n": {"int64_list": {"value": [n]}}}) for n in NUMBERS]
    data = Path(record_file(examples, container="tfrecord")).read_bytes()
    half = len(data) // 2
    return data[:half], data[half:], lambda d: listed(tk.load(write(d)))[0]["n"].tolist()


@pytest.mark.parametrize("codec", JOINABLE)
def test_joined_streams(content, codec):
    first, second, read = content
    assert read(JOINABLE[codec](first) + JOINABLE[codec](second)) == NUMBERS


@pytest.mark.parametrize("codec", CHECKED)
def test_padding_is_passed_over_and_damage_is_not(content, codec):
    *parts, read = content
    first, second = map(CHECKED[codec], parts)
    assert read(first + bytes(600_000) + second + bytes(512)) == NUMBERS
    for place in (0, len(second) // 2, len(second) - 3):
        altered = second[:place] + bytes([second[place] ^ 0x55]) + second[place + 1 :]
        for damaged in (altered, second[: place + 1]):
            with pytest.raises(tk.DataError, match=f"the {codec} data is damaged or cut off"):
                read(first + damaged)


def test_a_zip_of_one_file(content):
    first, second, read = content
    assert read(archive := zipped(first + second)) == NUMBERS
    with pytest.raises(tk.DataError, match="zip data is damaged"):
        read(archive.replace(second, second[::-1]))


def test_text_that_starts_like_zlib(convert):
    assert stock_rows(convert("x^2,y\n1,2\n").output) == [{"x^2": 1, "y": 2}]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_named(convert, write, form, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz", format=form) as archive:
        archive.add(write("a,b\n" + "1,2\n" * 50_000), "a.csv")
    with pytest.raises(tk.DataError, match="is a tar archive. Unpack it"):
        convert(tmp_path / "a.tar.gz")


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("head", lambda result: [row["n"] for row in result] == NUMBERS[:5]),
        ("inspect", lambda result: (result["records"], result["compression"]) == (40, "gzip")),
        ("verify", lambda result: (result["ok"], result["records"]) == (True, 40)),
    ],
    ids=["head", "inspect", "verify"],
)
def test_commands_read_stdin(convert, command, answer):
    (shard,) = Path(convert("n\n" + "".join(f"{n}\n" for n in NUMBERS)).output).glob("*.gz")
    result = run_python("-m", "tfdata_kit", command, "-", "--json", input=shard.read_bytes())
    assert answer(json.loads(result.stdout)), result.stderr


def test_zlib_whose_header_is_text(convert, write):
    assert convert(write(zlib.compress(b"a,b\n1,2\n", 4), "part-0.deflate")).rows == 1
