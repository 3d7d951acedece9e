import json

import pytest

import tfdata_kit as tk
from tests.features.samples import OPTIONS, STEPS, assert_agree, clicks
from tests.support import FIXTURES
from tfdata_kit import features as ft
from tfdata_kit.features import stored

ROWS = [
    {"price": 12.5, "user": "u1", "item": 4, "seen": [24, 3], "site": "née"},
    {"price": None, "user": None, "item": None, "seen": [], "site": "once"},
]


@pytest.fixture
def encoder(convert):
    more = {"cheap": ft.Buckets(3, column="price"), "both": ft.Cross(["cheap", "user"], 99)}
    return tk.Encoder.fit(convert(clicks(), **OPTIONS).output, STEPS | more, label="click")


def test_a_saved_encoder_is_the_same(encoder, tmp_path):
    encoder.save(tmp_path / "new" / "encoder")
    loaded = tk.Encoder.load(tmp_path / "new" / "encoder")
    assert_agree(loaded(ROWS), encoder(ROWS))
    assert (str(loaded), loaded.checksum) == (str(encoder), encoder.checksum)
    assert loaded.class_weight == encoder.class_weight
    lookups = loaded.definition.encodings
    assert lookups["item"].vocabulary is lookups["seen"].vocabulary


def test_any_bytes_and_numbers_are_kept(tmp_path):
    rows = {
        "c": [b"\xff\0", "é".encode(), b"12"],
        "n": [2**63 - 1, -(2**63), 0],
        "y": ["a", "b", "a"],
    }
    steps = {"c": ft.Lookup(), "n": ft.Lookup(), "x": ft.Numeric(column="n", missing="nan")}
    (encoder := tk.Encoder.fit(rows, steps, label="y")).save(tmp_path)
    loaded = tk.Encoder.load(tmp_path)
    assert_agree(loaded(rows), encoder(rows))
    assert (loaded.classes, loaded.vocabulary("n")) == (
        ["a", "b"],
        [str(n) for n in sorted(rows["n"])],
    )


def test_format_1():
    expected = json.loads((FIXTURES / "encoder_v1" / "expected.json").read_text())
    encoder = tk.Encoder.load(FIXTURES / "encoder_v1")
    assert (encoder.checksum, encoder.classes) == (expected["checksum"], expected["classes"])
    for name, values in encoder(ROWS).items():
        assert values.ravel().tolist() == pytest.approx(expected["x"].pop(name))
    assert not expected["x"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-9], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"id_count": 50', '"id_count": 51'), "fails its checksum"),
        (lambda text: text.replace('_version": 1', '_version": 2'), "newer format version 2"),
    ],
)
def test_damage(damage, message, encoder, tmp_path):
    encoder.save(tmp_path / "e")
    (path := tmp_path / "e" / "encoder.json").write_text(damage(path.read_text()))
    with pytest.raises(tk.DataError, match=message):
        tk.Encoder.load(tmp_path / "e")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"counts": [5,', '"counts": [18446744073709551616,'),
        ('"counts": [5,', '"counts": ['),
        ('"counts": [0, 0, 3', '"counts": [0, 0, 0'),
        ('"id_count": 50', '"id_count": 1'),
        ('"length": 3', '"length": -3'),
        ('"length": null', '"length": 0'),
        ('"means": [', '"means": [1, '),
        ('"missing_share": 0.15', '"missing_share": "a"'),
        ('"column": "site"', '"column": "other"'),
        ('"label": "user"', '"label": [1]'),
    ],
)
def test_a_right_checksum_is_not_enough(old, new, tmp_path):
    text = (FIXTURES / "encoder_v1" / "encoder.json").read_text()
    document = json.loads(text.replace(old, new))
    del document["format_version"], document["checksum"]
    document |= {"format_version": 1, "checksum": stored._checksum(document)}
    (tmp_path / "encoder.json").write_text(json.dumps(document))
    with pytest.raises(tk.DataError, match="is damaged"):
        tk.Encoder.load(tmp_path)
