import csv
import json
import warnings

import numpy as np
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.readback.test_read_table import random_table

ROWS = [
    {"n": 1, "x": 2.0, "s": 'a,"b"\né', "ok": True, "l": [1, 2]},
    {"n": None, "x": None, "s": None, "ok": None, "l": None},
    {"n": 2**62 + 1, "x": 0.1, "s": "", "ok": False, "l": []},
]


@pytest.mark.parametrize("seed", range(6))
def test_every_type_goes_into_every_format(written, tmp_path, seed):
    path = written(table := random_table(seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tk.DataWarning)
        for suffix in ("parquet", "jsonl", "csv"):
            assert tk.export_table(path, tmp_path / f"t.{suffix}") == len(table)
    back = pq.read_table(tmp_path / "t.parquet")
    for name in table.column_names:
        assert back[name].cast(table[name].type).equals(table[name])
    lines = (tmp_path / "t.jsonl").read_bytes().splitlines()
    gaps = [[value is None for value in json.loads(line).values()] for line in lines]
    assert gaps == np.array([own.is_null().to_pylist() for own in table.columns]).T.tolist()


def test_json_lines_and_csv(written, cli, tmp_path):
    path = written(ROWS)
    status, printed, _ = cli("export", path, "-o", "-", "--format", "jsonl")
    assert status == 0 and list(map(json.loads, printed.splitlines())) == ROWS
    assert cli("export", path, "-o", tmp_path / "t.csv")[1].startswith("Wrote 3 rows")
    assert (tmp_path / "t.csv").read_bytes().decode() == (
        'n,x,s,ok,l\n1,2.0,"a,""b""\né",true,"[1,2]"\n,,,,\n4611686018427387905,0.1,"",false,[]\n'
    )


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl.gz", "t.jsonl.zst", "t.jsonl.bz2"])
def test_an_export_converts_back(written, place, name):
    tk.export_table(written(ROWS), output := f"{place}/{name}", columns=["n", "s", "l"])
    expected = [{key: row[key] for key in "nsl"} for row in ROWS]
    assert tk.read_table(written(output)).to_pylist() == expected


def test_formulas_stay_text(written, tmp_path):
    texts = ["=1+1", " @a", "+b", "-c", "\tx", "-5", "a=b"]
    path, output = written({"=h": texts}), tmp_path / "t.csv"
    with pytest.warns(tk.DataWarning, match="6 cells.*escape_formulas"):
        tk.export_table(path, output)
    tk.export_table(path, output, escape_formulas=True, overwrite=True)
    cells = [row[0] for row in csv.reader(output.read_text().splitlines())]
    assert cells == ["'=h", *(f"'{text}" for text in texts[:5]), *texts[5:]]


def test_a_row_of_one_null_is_no_blank_line(written, tmp_path):
    tk.export_table(written({"n": [1, None]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'n\n1\n""\n'


def test_what_is_refused_and_said(written, write, cli, tmp_path):
    path, taken = written({"n": range(50)}, split={"train": 0.5, "test": 0.5}), write("mine")
    status, _, errors = cli("export", path, "-o", taken)
    assert (status, taken.read_text()) == (2, "mine") and "pass --overwrite." in errors
    assert "--format" in cli("export", path, "-o", tmp_path / "t.xlsx")[2]
    assert "without 'test'" in cli("export", path, "-o", tmp_path / "a.csv")[2]
    both = cli("export", path, "-o", tmp_path / "b.csv", "--split", "train,test", "--json")
    assert json.loads(both[1])["rows"] == 50
