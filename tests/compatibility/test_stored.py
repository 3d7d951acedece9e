"""Whatever release 0.1.0 stored opens whole, and goes on as it would have there."""

import json
import lzma
import pickle
import shutil

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.compatibility import objects, programs
from tests.compatibility.programs import RELEASE
from tests.support import listed
from tfdata_kit.pipeline.external_state import searched_state
from tfdata_kit.pipeline.tracked import external_state_of

# A later release may warn of more.
pytestmark = pytest.mark.filterwarnings("ignore::tfdata_kit.DataWarning")


def kept(kind):
    entries = json.loads((RELEASE / f"{kind}.json").read_text())
    return pytest.mark.parametrize(("name", "expected"), entries.items(), ids=entries.keys())


def as_kept(value):
    return json.loads(json.dumps(value, default=bytes.hex))


@pytest.fixture(autouse=True)
def in_release(monkeypatch):
    monkeypatch.chdir(RELEASE)
    programs.forget_global_seed()


@kept("datasets")
def test_datasets(name, expected, cli):
    assert as_kept(programs.contents(name)) == expected
    assert cli("verify", f"datasets/{name}")[0] == 0


@kept("datasets")
def test_conversions_give_the_same_rows(name, expected, convert, tmp_path, monkeypatch):
    text, options = programs.DATASETS[name]
    convert(text, tmp_path / "datasets" / name, **options)
    monkeypatch.chdir(tmp_path)
    assert as_kept(programs.contents(name)) == expected


@kept("checkpoints")
def test_checkpoints(name, expected, tmp_path):
    saved = tmp_path / "saved.tdk"
    saved.write_bytes(lzma.decompress((RELEASE / "checkpoints" / f"{name}.tdk.xz").read_bytes()))
    dataset = programs.PIPELINES[name]()
    iterator = iter(dataset)
    tk.Checkpoint(iterator).restore(saved)
    assert expected[0]
    assert as_kept(list(map(programs.elements, [iterator, dataset][: len(expected)]))) == expected


@pytest.mark.parametrize("name", programs.PIPELINES)
def test_datasets_list_the_state_that_their_graphs_name(name):
    """The release searched the graph, and a checkpoint holds the states by their order."""
    dataset = programs.PIPELINES[name]()
    assert external_state_of(dataset) == searched_state(dataset) != []


@kept("stock")
def test_stock_checkpoints(name, expected):
    iterator = iter(programs.PIPELINES[name]())
    tf.train.Checkpoint(iterator=iterator).read(f"stock/{name}").assert_consumed()
    assert as_kept(programs.elements(iterator)) == expected


@kept("pools")
def test_item_pools(name, expected):
    assert programs.first_after_restoring(name) == expected


@kept("runs")
def test_runs(name, expected, tmp_path):
    directory = shutil.copytree(RELEASE / "runs" / name, tmp_path / name)
    resumed = programs.RUNS[name](directory, False)
    assert resumed == pytest.approx(expected, rel=1e-4)


@kept("graphs")
def test_graphs(name, expected):
    graph = lzma.decompress((RELEASE / f"graph_{name}.pb.xz").read_bytes())
    assert as_kept(objects.elements_of_graph(name, graph)) == expected


def test_pickles():
    then, now = pickle.loads((RELEASE / "objects.pickle").read_bytes()), objects.picklable()
    assert len(then) > 40
    assert [value for value in then if value not in now] == []
    report = pickle.loads((RELEASE / "report.pickle").read_bytes())
    assert (type(report), report.rejected_rows) == (tk.Report, 1)
    assert "1 bad row" in str(report.warnings)


@pytest.mark.parametrize("name", [name for name in programs.DATASETS if name != "long"])
def test_datasets_can_be_appended_to(name, convert, cli, tmp_path):
    text, options = programs.DATASETS[name]
    path = shutil.copytree(RELEASE / "datasets" / name, tmp_path / name)
    once = {
        split: listed(tk.PBDataset(path, split=split)) for split in tk.read_manifest(path).splits
    }
    # The release kept no note of these.
    asked = {
        key: options[key] for key in ("partition_by_time", "split", "on_bad_row") if key in options
    }
    convert(text, path, append=True, **asked)
    for split, records in once.items():
        assert sorted(listed(tk.PBDataset(path, split=split))) == sorted(2 * records)
        assert listed(tk.PBDataset(path, split=split, version=0)) == records
    assert cli("verify", path)[0] == 0
