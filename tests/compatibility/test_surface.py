"""Every call and command line that release 0.1.0 took still means the same."""

import json

import pytest

import tfdata_kit as tk
from tests.compatibility import programs, surface
from tests.compatibility.programs import RELEASE

NAMES, FLAGS = (json.loads((RELEASE / f"{kind}.json").read_text()) for kind in ("names", "flags"))
POSITIONAL = "POSITIONAL_OR_KEYWORD"


@pytest.mark.parametrize("name", NAMES)
def test_names_and_signatures(name):
    then, now = NAMES[name], surface.describe(name)
    assert then.get("members", {}).items() <= now.get("members", {}).items()
    old, new = then.get("parameters", []), now.get("parameters", [])
    positional = [parameter for parameter in old if parameter[1] == POSITIONAL]
    assert new[: len(positional)] == positional
    assert [parameter for parameter in old if parameter not in new] == []
    added = [parameter for parameter in new if parameter not in old]
    assert [n for n, kind, default in added if default is None and "VAR" not in kind] == []


def test_flags():
    now = surface.flags()
    for flag, then in FLAGS.items():
        assert now[flag]["values"] == then["values"], flag
        assert set(then["choices"]) <= set(now[flag]["choices"] or then["choices"]), flag
    required = {flag for flag in now if now[flag]["required"]}
    commands = {flag.split()[0] for flag in FLAGS}
    assert {flag for flag in required if flag.split()[0] in commands} <= {
        flag for flag in FLAGS if FLAGS[flag]["required"]
    }


def test_keywords_that_no_signature_shows():
    framing = dict.fromkeys(("kafka_dump", "kafka_dump_prefix", "lagrangex_header"), False)
    share = {"shard_index": 0, "shard_num": 1, "input_context": None}
    options = framing | share | {"has_sort_id": True, "compression_type": "NO", "split": None}
    options |= {"on_corrupt": "error", "remainder": "keep", "fields": tk.Fields()}
    path = str(RELEASE / "files" / "a.pb")
    layout = {"label": "label", "features": ["slot_1"], "weight": "instance_weight", "clip": 9}
    layout |= {"missing": 0, "normalize": True, "statistics_from": None, "stack": True}
    layout |= {"list_length": None, "ragged": False}
    for batches in (
        tk.load(path, use_snappy=False, **options, **layout),
        tk.PBDataset(topics_or_files=path, **options).to_batches(**layout),
        tk.PBDataset([path], **options).to_batches(**layout),
    ):
        assert [len(y) for _, y, _ in batches] == [40]
    types = {"input_pb_type": "instance", "output_pb_type": "example", "feature_pruning_type": 0}
    unused = {"disable_iterator_save_restore": True, "container": "", "shared_name": ""}
    assert (
        len(list(programs.topic(has_sort_id=False, **framing, **share, **types, **unused))) == 120
    )
