"""Format 2, as it was first written."""

import shutil

import tfdata_kit as tk
from tests.growth.logs import assert_whole, ids, ids_of
from tests.support import FIXTURES

FROZEN = FIXTURES / "dataset_v2"


def test_every_version_opens():
    path = FROZEN / "clicks"
    assert_whole(path)
    assert sorted(ids(path) + ids(path, "test")) == [
        *ids_of(2, batch=1),
        *ids_of(3),
        *ids_of(3, batch=2),
    ]
    sizes = [
        sum(len(tk.PBDataset(path, split=s, version=v)) for s in ("train", "test"))
        for v in range(6)
    ]
    assert sizes == [40, 60, 80, 80, 80, 60]
    counts = (
        tk.value_counts(path, "os", split=name, start="2024-01-03") for name in ("train", "test")
    )
    assert sum(own["ios"] for own in counts) == 20


def test_its_inputs_and_values_are_still_recognised(convert, tmp_path):
    path = shutil.copytree(FROZEN / "clicks", tmp_path / "clicks")
    sources = sorted(FROZEN.glob("*.csv"))
    assert len(convert(sources, path, append=True).skipped_inputs) == len(sources) == 4
    report = convert(sources, path, append=True, take_again=True)
    assert {entry["unseen"]["values"] for entry in report.drift if entry["unseen"]} == {0}


def test_a_checkpoint_of_an_earlier_version_goes_on():
    iterator = iter(tk.load(FROZEN / "clicks", features=["id"], batch_size=8, shuffle=True, seed=1))
    checkpoint = tk.Checkpoint(iterator)
    checkpoint.restore(FROZEN / "version_1.tdk")
    assert [i for batch in iterator for i in batch["id"].numpy().tolist()] == checkpoint.values[
        "rest"
    ]
