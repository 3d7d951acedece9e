"""Small files are read together, and each is still judged as it would be alone."""

import json
from pathlib import Path

import pytest

import tfdata_kit as tk
from tfdata_kit.tables.csv.header import HeadingFinder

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
    "many of those": HEADER + '1,2.5,"a\nb"\n' * 50,
    "stray quotes": HEADER + '1,2.5,"a\n2,3.5,b\n3,4.5,c"\n',
    "stray quotes again": HEADER + '4,2.5,"a\n5,3.5,b"\n',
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
        sorted(report.warnings),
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


def test_a_file_is_known_again_whatever_came_before_it(write, convert):
    first = write("site,temp\na,1.5\nb,err\nc,2.5\nd,7\n")
    second = write("site,temp\n(name),(degC)\nc,1.5\nd,2.5\ne,4.1\n")
    report = convert([first, second])
    assert report.rows == 7 and convert(second, report.output, append=True).rows == 0


def test_a_doubtful_separator_is_not_taken_from_the_file_before(write, convert):
    paths = [write("1,a\n2,b\n3,c\n"), write("4,a;5\n5,b;6\n6,c;7\n")]
    with pytest.raises(tk.DataError, match="divide evenly"):
        convert(paths, header=False)


def test_alike_files_are_not_judged_again(write, convert, monkeypatch):
    judged, find = [], HeadingFinder.find
    monkeypatch.setattr(HeadingFinder, "find", lambda self: judged.append(1) or find(self))
    assert convert([write(PLAIN) for _ in range(3)]).rows == 90 and len(judged) == 1
