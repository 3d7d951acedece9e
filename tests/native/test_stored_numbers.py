"""Stored numbers obey the rules of their text, which is what Arrow prints for them."""

import itertools

import numpy as np
import pytest

from tfdata_kit.native import numbers
from tfdata_kit.native.stored_numbers import STORAGES, StoredNumbers


def sample(dtype, count=10_000, seed=0):
    random = np.random.default_rng(seed)
    if dtype.kind == "b":
        return random.random(100) < 0.5
    bits = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind != "f":
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 2**63 - 1], dtype)
        return np.concatenate([bits, bits >> random.integers(0, 64, count).astype(dtype), ends])
    scaled = random.normal(size=count) * 10.0 ** random.integers(-12, 20, count)
    digits = random.integers(0, 17, count)
    short = np.array([float(f"{x:.{n}e}") for x, n in zip(scaled, digits, strict=True)])
    ties = random.integers(0, 2**24, count) / 2.0 ** random.integers(0, 30, count)
    powers = np.append(2.0 ** np.arange(-149, 128), 10.0 ** np.arange(-30, 31)).astype(dtype)
    near = [np.nextafter(powers, dtype.type(end)) for end in (0, np.inf)]
    odd = [0, -0.0, np.inf, -np.inf, np.nan, -999, 7.038531e-26, np.finfo(dtype).max]
    parts = [bits, scaled, scaled.astype(np.float32), short, ties, powers, *near, odd]
    return np.concatenate([np.asarray(part, dtype) for part in parts])


def with_nulls(values):
    return StoredNumbers(values, np.arange(len(values)) % 97 != 1)


@pytest.mark.parametrize("dtype", STORAGES, ids=str)
def test_traits_and_values_are_those_of_the_text(dtype):
    stored = with_nulls(sample(dtype))
    both = stored, stored.as_text()
    np.testing.assert_array_equal(*(numbers.under_either_mark(numbers.classify(c)) for c in both))
    for target, leniency in itertools.product(
        ("bool", "int64", "float32", "float64"), numbers.Leniency
    ):
        ours, wanted = (numbers.parse_numbers(c, None, target, ".", leniency) for c in both)
        assert ours.values.tobytes() == wanted.values.tobytes()
        if dtype == target == "float32" and leniency is numbers.Leniency.DECLARED:
            # Its text may have digits that no float32 has, but the stored number loses nothing.
            assert np.array_equal(ours.values[ours.present], stored.values[ours.present])
            wanted = wanted._replace(narrowed=0)
        np.testing.assert_equal(ours[1:], wanted[1:])


@pytest.mark.parametrize("dtype", STORAGES, ids=str)
def test_a_mark_matches_only_as_it_is_printed(dtype):
    stored = with_nulls(sample(dtype, 1000))
    text = stored.as_text()
    marks = b"0 -0 1 01 0x1 true TRUE nan NaN inf -999 -999.0 1e+10 1e10 0.1 1e999 x".split()
    for mark in [*marks, text[0], text[len(text) - 1]]:
        np.testing.assert_array_equal(
            *(cells.is_any_of([mark]) & stored.present for cells in (stored, text))
        )
