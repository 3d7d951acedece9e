import json
from pathlib import Path

import pytest

import tfdata_kit as tk
from tests.support import FIXTURES
from tfdata_kit.catalog.verification import verify_dataset


@pytest.fixture
def edit(convert):
    output = Path(convert("a,b\n1,x\n2,y\n", pack="v=a").output)

    def edit(change):
        document = json.loads((output / "_manifest.json").read_text())
        change(document, document["splits"]["train"]["shards"][0])
        (output / "_manifest.json").write_text(json.dumps(document))
        return output

    return edit


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, s: d.update(format_version=3), "newer format version 3"),
        (lambda d, s: s.update(name="../train_00000-of-00001.tfrecord.gz"), "not a shard"),
        (lambda d, s: s.update(name="/etc/passwd"), "not a shard"),
        (lambda d, s: d.update(pending={"obsolete": ["../x"]}), "not a file of the dataset"),
        (lambda d, s: d["splits"]["train"].update(side_files=["notes.txt"]), "not a file of"),
        (lambda d, s: s.update(records=3), "block index"),
        (lambda d, s: s["blocks"][0].__setitem__(2, 2**40), "block index"),
        (lambda d, s: d["schema"][1].update(shape=[5]), "shape"),
        (lambda d, s: d.update(splits=[]), "'splits' is not valid"),
    ],
)
def test_a_bad_manifest_is_refused_by_readers_and_writers(edit, convert, change, message):
    output = edit(change)
    with pytest.raises(tk.DataError, match=message):
        tk.read_manifest(output)
    with pytest.raises(tk.DataError, match=message):
        convert("a,b\n1,x\n", output, overwrite=True)


def test_format_version_1_still_opens():
    dataset = FIXTURES / "dataset_v1"
    assert verify_dataset(tk.read_manifest(dataset)).problems == []
    for split in ("gzip", "zlib", "none"):
        batch = next(iter(tk.load(dataset, split=split)))
        assert {name: values.numpy().tolist() for name, values in batch.items()} == {
            "id": [1, 2, 3],
            "word": [b"a", b"", b"a"],
            "exact": [0.1, 1e300, 0.0],
            "tags": [[1, 2], [0, 0], [3, 0]],
            "when": [86400, 0, 0],
            "flag": [1, 0, 0],
            "vector": [[0.5, 1.0], [0.0, 2.0], [1.5, 3.0]],
        }
    assert tk.value_counts(dataset, "word", split="gzip") == {"a": 2}
