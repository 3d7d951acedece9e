"""Small files are read together, and each is still judged as it would be alone."""

import json
from pathlib import Path

import pytest

import tfdata_kit as tk

HEADER = "n,x,word\n"
PLAIN = HEADER + "".join(f"{n},{n / 4},w{n}\n" for n in range(10, 40))
ODD = {
    "no last line end": PLAIN[:-1],
    "CR": PLAIN.replace("\n", "\r"),
    "CRLF and a mark": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "no rows": HEADER,
    "blank lines": HEADER + "\n1,2.5,a\n\n\n",
    "a title": "Monthly report\n\n" + PLAIN,
    "units": PLAIN.replace(HEADER, HEADER + "(count),(kg),\n"),
    "totals": PLAIN + "Total,183.75,\n",
    "a repeated header": PLAIN + PLAIN,
    "lines in a value": HEADER + '1,2.5,"a\nb"\n2,x,c,d\n',
    "escapes": PLAIN + '1,2.5,"a\\",b"\n',
    "another order": "word,n,x\na,1,2.5\n",
    "another separator": PLAIN.replace(",", ";"),
    "bad rows": PLAIN + '1,2.5\n1,"2"x,a\n3,3.5,c\n',
    "Windows-1252": (PLAIN + "1,2.5,café\n").encode("cp1252"),
}


def outcome(report):
    rejects = (p.read_text().splitlines() for p in Path(report.output).glob("_rej*"))
    (manifest,) = Path(report.output).glob("_manifest.json")
    return (
        tk.read_table(report.output).to_pylist(),
        report.warnings,
        [json.loads(line) for lines in rejects for line in lines],
        json.loads(manifest.read_text())["splits"]["train"]["taken"],
    )


def test_together_as_apart(write, convert, tmp_path, monkeypatch):
    texts = [text for odd in ODD.values() for text in (PLAIN, odd)]
    paths = [write(text) for text in texts]
    together = convert(paths, on_bad_row="skip")
    found = outcome(together)
    monkeypatch.setattr("tfdata_kit.tables.csv.small_files._SMALL_BYTES", 0)
    monkeypatch.setattr("tfdata_kit.tables.csv.likeness.Likeness.data_offset", lambda *_: None)
    apart = convert(paths, together.output, on_bad_row="skip", overwrite=True)
    assert found == outcome(apart) and together.inputs == apart.inputs
    places = [(texts[paths.index(Path(row["file"]))], row["line"]) for row in found[2]]
    assert places == [(ODD["lines in a value"], 4), (ODD["bad rows"], 32), (ODD["bad rows"], 33)]


def test_they_make_common_blocks(write, convert):
    report = convert([write(PLAIN) for _ in range(20)])
    (shard,) = tk.read_manifest(report.output).splits["train"].shards
    assert [block.records for block in shard.blocks] == [600]


def test_an_open_quote_ends_with_its_file(write, convert):
    paths = [write(PLAIN), write(PLAIN + '1,2.5,"a\n', "open.csv"), write(HEADER + '1,2.5,b"\n')]
    with pytest.raises(tk.DataError, match="open.csv, line 32: .* never closed"):
        convert(paths)


def test_a_misfit_names_its_own_file(write, convert):
    paths = [write(PLAIN), write(HEADER + "1,2.5,a\n2,x,b\n", "second.csv"), write(PLAIN)]
    with pytest.raises(tk.DataError, match="second.csv, line 3, column 'x'"):
        convert(paths, types="x=float32")


def test_a_short_last_row_is_noticed_in_any_of_them(write, convert):
    paths = [write(PLAIN), write(PLAIN + "1,2.5", "cut.csv"), write(PLAIN)]
    warnings = convert(paths, pad_short_rows=True).warnings
    assert len(warnings) == 1 and "cut.csv, line 32: padded the last row" in warnings[0]
