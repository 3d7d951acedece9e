"""The loops that have a short way for usual input give what the plain definitions do."""

import os
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.support import plain, run_python, shard_paths, snapshot, stock_records
from tfdata_kit.formats.messages.tf_example_pb2 import Example
from tfdata_kit.native.columns import ExampleEncoder
from tfdata_kit.native.csv import Dialect, Grid
from tfdata_kit.native.framing import encoded_records
from tfdata_kit.native.numbers import Leniency, parse_numbers
from tfdata_kit.native.text import Text
from tfdata_kit.native.value_counts import CountTable


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("type_name", ["float32", "float64"])
def test_floats_are_rounded_correctly(type_name, mark):
    draw = np.random.default_rng(0)
    cells = ["-0", "-0.0", "0", "5.", "16777216"]
    for units, decimals in zip(draw.integers(0, 8, 3000), draw.integers(0, 13, 3000), strict=True):
        fraction = "".join(map(str, draw.integers(0, 10, decimals)))
        whole = f"{draw.choice(['', '-'])}{draw.integers(10**units)}"
        cells.append(whole + "." * bool(fraction) + fraction)
    text = Text.of([cell.replace(".", mark) for cell in cells])
    parsed = parse_numbers(text, None, type_name, mark, Leniency.GUESSED)
    wanted = np.array(list(map(float, cells))).astype(type_name)
    assert parsed.present is None and parsed.values.tobytes() == wanted.tobytes()
    scales = [10.0 ** -Decimal(cell).as_tuple().exponent for cell in cells]
    errors = abs(wanted.astype(float) - list(map(float, cells))) * scales
    assert parsed.narrowed == (errors >= 0.5).sum()


def test_odd_floats_among_plain_ones():
    misfits = ["01.5", "1.2.3", "1-2", "-", "--1", "1,5", "1é", "16777217", "-.", "1/2", "1:2"]
    others = {".5": 0.5, "1e3": 1000, " 2 ": 2, "+3": 3, "1,234.5": 1234.5, "": np.nan}
    for cell in [*misfits, *others]:
        text = Text.of(["1.25"] * 9 + [cell, "2.5"])
        parsed = parse_numbers(text, None, "float32", ".", Leniency.GUESSED)
        assert (parsed.misfits is not None) == (cell in misfits), cell
        np.testing.assert_equal(parsed.values[8:], [1.25, others.get(cell, np.nan), 2.5])


@pytest.mark.parametrize("skipped", [0, 3, 15])
@pytest.mark.parametrize("name_size", [1, 12, 13, 29, 99, 100, 130])
def test_single_values_of_every_size(name_size, skipped):
    rows = range(140)
    columns = {
        "bytes_list": [b"x" * row if row % 9 else None for row in rows],
        "int64_list": [(2 ** (row // 2 % 63) - row % 2) * (-1) ** (row > 125) for row in rows],
        "float_list": pa.array([row / 4 if row % 5 else None for row in rows], pa.float32()),
    }
    batch = pa.record_batch({kind[0] * name_size: values for kind, values in columns.items()})
    batch = batch.slice(skipped)  # Its bitmaps then start within a byte.
    records = encoded_records(ExampleEncoder(batch).encode(np.arange(len(batch))), len(batch))
    for row, values in enumerate(batch.to_pylist()):
        example = Example()
        for kind, (name, value) in zip(columns, values.items(), strict=True):
            if value is not None:
                getattr(example.features.feature[name], kind).value.append(value)
        assert Example.FromString(records[row]) == example
        assert len(records[row]) == example.ByteSize()


def test_counts_of_values_that_differ_only_late(monkeypatch):
    monkeypatch.setattr("tfdata_kit.native.value_counts._VALUES_AT_ONCE", 500)
    draw = np.random.default_rng(0)
    values = [bytes(draw.choice([0, 255], draw.integers(12)).tolist()) for _ in range(9000)]
    counts = CountTable()
    for _ in range(2):
        counts.add(pa.array([*values, None]))
        counts.sort()
    wanted = sorted(Counter(values * 2).items(), key=lambda pair: (-pair[1], pair[0]))
    assert list(zip(*counts.table(0, counts.size).to_pydict().values(), strict=True)) == wanted


def test_a_processor_without_avx2_writes_the_same_bytes(write, convert, tmp_path):
    lines = (f'{row % 7},{row / 8},"w{row % 90}",{"x" * (row % 30)}\n' for row in range(9000))
    source = write("n,x,word,text\n" + "".join(lines))
    command = ("-m", "tfdata_kit", "csv2tfrecord", source, "-o", tmp_path / "plain")
    assert run_python(*command, env=os.environ | {"TFDATA_KIT_NO_AVX2": "1"}).returncode == 0
    assert snapshot(tmp_path / "plain") == snapshot(convert(source).output)


def test_parsing_many_alike_records_as_tensorflow_does(written):
    import tensorflow as tf

    draw, columns, spec = np.random.default_rng(0), {}, {}
    for size in (1, 6, 7, 14, 22, 23):
        # Names that differ only in their middle.
        text, number = (f"{'n' * (size // 2)}{letter}".ljust(size, "n") for letter in "ab")
        gaps = draw.random(2000) < 0.2
        columns[text] = pa.array(["é\0"[n % 2] * n for n in draw.integers(0, 26, 2000)], mask=gaps)
        columns[number] = pa.array(2 ** draw.integers(0, 30, 2000) - 2, mask=~gaps)
        spec[text] = tf.io.FixedLenFeature([], tf.string, "")
        spec[number] = tf.io.FixedLenFeature([], tf.int64, 0)
    path = written(pa.table(columns))
    (batch,) = tk.load(path, batch_size=2000)
    assert plain(batch) == plain(tf.io.parse_example(stock_records(shard_paths(path)), spec))


def test_a_column_holds_its_cells_and_no_other_bytes():
    columns = Grid(b"a,,bc\nd,,\n", Dialect(",", '"')).columns(np.arange(2), range(3))
    assert [own.data.tobytes() for own in columns.values()] == [b"ad", b"\0", b"bc"]
    gathered = columns[0].gathered(np.int32([1, 0, 1]), np.array([True, False, True]))
    assert gathered.data.tobytes() == b"dd"
