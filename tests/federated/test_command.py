"""`fedavg` reaches each variant, and resumes it."""

import csv
import json
import zipfile

import numpy as np
import pytest

from tests.support import optional, quick_first
from tfdata_kit.cli.main import main

CASES = {
    "clients": "--proximal-mu 0.1 --local-epochs 3 --stragglers 0.5 --dropout 0.2 --sampler size",
    "robust": "--encode --aggregator trimmed-mean --trim 0.3 --garbage 0.2 --server-optimizer yogi",
    "private": "--dp-noise 0.5 --dp-seed 4 --server-optimizer adam",
    "personal": "--encode --on-client last --aggregator median --server-optimizer momentum",
    "dropping": f"--local-epochs 2 --stragglers 0.5 --drop-stragglers --sampler {__name__}:first",
}


def first(number, ids, random):
    return ids[:3]


@pytest.fixture
def fedavg(written, capsys):
    random = np.random.default_rng(0)
    colour = random.choice(["red", "green", "blue"], 300)
    users = random.choice(["ann", "=bob", "Çem", "d,e", "eve", "fay"], 300)
    table = {"user": users, "colour": colour, "x": random.normal(size=300)}
    path = written(table | {"y": (colour == "red").astype(int)})
    usual = "--label y --partition column --by user --hold-out 0.2 --fraction 0.7 --json"

    def run(flags, *more):
        status = main(
            ["fedavg", "--dataset", str(path), *f"{usual} {flags}".split(), *map(str, more)]
        )
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return run


@pytest.mark.parametrize("case", quick_first(list(CASES), 0))
def test_each_variant_resumes_exactly(fedavg, tmp_path, case):
    whole = fedavg(CASES[case], "--rounds", 3)
    fedavg(CASES[case], "--rounds", 1, "--checkpoint-dir", tmp_path / "run")
    assert fedavg(CASES[case], "--rounds", 3, "--checkpoint-dir", tmp_path / "run") == whole
    assert ("epsilon" in whole) == (case == "private")
    assert "Undo that change" in fedavg("", "--rounds", 4, "--checkpoint-dir", tmp_path / "run")


@pytest.mark.slow
def test_the_last_layer_of_an_encoded_model_is_its_head(fedavg, tmp_path):
    fedavg("--encode --on-client last --rounds 1 --checkpoint-dir", tmp_path)
    with zipfile.ZipFile(tmp_path / "checkpoint.tdk") as archive:
        kept = json.loads(archive.read("fedavg.json"))["facts"]["on_client"]
    assert [shape for _, shape in kept] == [[200, 2], [2]]


@pytest.mark.filterwarnings("always::tfdata_kit.errors.DataWarning")
def test_rows_without_a_label_are_not_trained_on(convert, capsys):
    path = convert("x,y\n" + "1,3\n2,\n3,5\n" * 10).output
    assert main(f"fedavg --dataset {path} --label y --clients 4 --rounds 1 --json".split()) == 0
    assert "Left out 10 rows without 'y'" in capsys.readouterr().err


def test_a_table_of_natural_clients(fedavg, tmp_path):
    optional("matplotlib")
    table, plot = tmp_path / "clients.csv", tmp_path / "clients.png"
    result = fedavg(
        "--encode --features colour --rounds 4 --lr 0.3",
        "--client-table",
        table,
        "--plot-clients",
        plot,
    )
    rows = list(csv.DictReader(table.read_text("utf-8").splitlines()))
    assert sorted(row["client"] for row in rows) == ["'=bob", "ann", "d,e", "eve", "fay", "Çem"]
    assert result["clients"]["accuracy"]["worst_tenth"] == float(rows[0]["accuracy"]) == 1
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dp-clip 2", "Add --dp-noise"),
        ("--dp-noise 1 --aggregator median", "cannot have privacy"),
        ("--dp-noise 1 --encode", "epsilon does not cover"),
        ("--dp-noise 1 --target-accuracy 0.9", "must not decide"),
        ("--stragglers 0.5", "at least 2"),
        ("--sampler nowhere:f", "--sampler takes"),
    ],
)
def test_mistakes(fedavg, flags, message):
    assert message in fedavg(flags)
