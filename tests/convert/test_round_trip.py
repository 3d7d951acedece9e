"""A random table, written in a random dialect, comes back equal through stock TensorFlow."""

import gzip
import random

import numpy as np
import pytest

from tests.support import stock_rows

ALPHABET = "abc XYZ019,;|\t\"'\n\r.-é€"


def random_text(rng):
    return "".join(rng.choices(ALPHABET, k=rng.randrange(8))) + "w" + rng.choice(["", " ", "\n"])


MAKERS = {
    "int": lambda rng: rng.randrange(-(2 ** rng.choice([4, 20, 63])), 2 ** rng.choice([4, 20, 63])),
    "float": lambda rng: rng.randrange(-(10**6), 10**6) / 100 + 0.0625,
    "bool": lambda rng: rng.random() < 0.5,
    "text": random_text,
}


def spell(value, rng, separator, decimal, quote_all):
    if value is None:
        return ""
    text = str(value)
    if isinstance(value, bool):
        text = rng.choice([text, text.lower(), text.upper()])
    elif isinstance(value, float):
        text = rng.choice([f"{value:.4f}", f"{value:.9e}"]).replace(".", decimal)
    if quote_all or text != text.strip() or set(text) & {separator, '"', "\n", "\r"}:
        return '"' + text.replace('"', '""') + '"'
    return text


@pytest.mark.parametrize("seed", range(120))
def test_round_trip(convert, small_pieces, seed):
    rng = random.Random(seed)
    kinds = {"key": "int"} | {
        f"c {i}": rng.choice(list(MAKERS)) for i in range(rng.randrange(1, 7))
    }
    rows = [
        {
            n: None if n != "key" and rng.random() < 0.15 else MAKERS[k](rng)
            for n, k in kinds.items()
        }
        for _ in range(rng.choice([1, 2, 10, 300]))
    ]
    separator = rng.choice(",;\t|")
    style = (rng, separator, rng.choice(".,"), rng.random() < 0.3)
    glue, end = separator + rng.choice(["", " "]), rng.choice(["", "", separator])
    lines = [
        glue.join(spell(v, *style) for v in row) + end for row in [kinds, *map(dict.values, rows)]
    ]
    if rng.random() < 0.3:
        lines.insert(0, "Some title")
    if rng.random() < 0.3:
        lines.insert(rng.randrange(len(lines)), "")
    newline = rng.choice(["\n", "\r\n", "\r"])
    text = newline.join(lines) + rng.choice(["", newline])
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    report = convert(
        gzip.compress(data) if rng.random() < 0.2 else data, shards=rng.randrange(1, 4)
    )

    def stored(value):
        return float(np.float32(f"{value:.4f}")) if isinstance(value, float) else value

    expected = [{n: stored(v) for n, v in row.items() if v is not None} for row in rows]
    assert stock_rows(report.output) == expected
