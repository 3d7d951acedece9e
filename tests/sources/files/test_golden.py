import hashlib
import json

import pytest
from google.protobuf import json_format, text_format, unknown_fields

import tfdata_kit as tk
from tests.support import FIXTURES, listed, plain, public
from tfdata_kit import PbType

GOLDEN = FIXTURES / "golden"
EXPECTED = json.loads((GOLDEN / "expected.json").read_text())


def jsonable(value):
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, int | float):
        return value
    if hasattr(value, "DESCRIPTOR"):
        return jsonable(value.list if hasattr(value, "list") else value.value)
    return [jsonable(item) for item in value]


def describe(record):
    line_id = record.line_id
    usual = ("uid", "item_id", "req_time", "chnid", "actions", "sample_rate")
    names = [*usual, *(field.name for field, _ in line_id.ListFields())]
    result = {n: v if isinstance(v := getattr(line_id, n), str) else jsonable(v) for n in names}
    result |= {"label": list(record.label), "data_source_key": record.data_source_key}
    if isinstance(record, tk.Instance):
        weight = record.instance_weight if record.HasField("instance_weight") else None
        result |= {"instance_weight": weight, "fid": list(record.fid)}
        features = [(column.name, column.ListFields()[1:]) for column in record.feature]
    else:
        result["instance_weight"] = record.instance_weight or None
        features = [(entry.name, entry.feature.ListFields()) for entry in record.named_feature]
        if record.named_raw_feature:
            result["raw_features"] = [entry.name for entry in record.named_raw_feature]
    return result | {
        "features": {n: {f.name: jsonable(v) for f, v in fields} for n, fields in features}
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_golden_file(name, cli):
    expected, path = EXPECTED[name], GOLDEN / name
    options = expected["reader"] | {"input_pb_type": PbType[expected["reader"]["input_pb_type"]]}
    payloads = listed(tk.FilePBDataset(path, output_pb_type=PbType.PLAINTEXT, **options))
    assert list(map(len, payloads)) == expected["payload_sizes"]
    assert hashlib.sha256(b"".join(payloads)).hexdigest() == expected["payload_sha256"]

    message = tk.Instance if name.startswith("instance") else tk.Example
    for pruning in (0, 2):
        records = listed(tk.PBDataset(path, feature_pruning_type=pruning, **options))
        found = [describe(message.FromString(record)) for record in records]
        wanted = [
            {k: v for k, v in record.items() if k != "raw_features" or (v and pruning == 0)}
            for record in expected["records"]
        ]
        assert found == wanted
        assert [list(r["features"]) for r in found] == [list(r["features"]) for r in wanted]

    # With nothing stated, everything is detected.
    summary = json.loads(cli("inspect", path, "--json")[1])
    assert summary["records"] == expected["record_count"]
    assert summary["record_type"] == options["input_pb_type"].to_name()
    batch = plain(next(iter(tk.load(path, features=["uid", "req_time"]))))
    assert batch["req_time"] == [record["req_time"] for record in expected["records"]]


def test_monoliths_own_batch():
    path = public("golden/monolith/example_batch_lagrangex.pb")
    options = {"input_pb_type": PbType.EXAMPLEBATCH, "lagrangex_header": True}
    (payload,) = listed(tk.PBDataset(path, output_pb_type=PbType.PLAINTEXT, **options))
    text = path.with_name("example_batch.pbtxt").read_text()
    assert tk.ExampleBatch.FromString(payload) == text_format.Parse(text, tk.ExampleBatch())

    rows = [
        tk.Example.FromString(record)
        for record in tk.PBDataset(path, **options).as_numpy_iterator()
    ]
    assert [(len(row.named_feature), list(row.label)) for row in rows] == [(137, [0])] * 51
    assert sorted(list(row.line_id.actions) for row in rows) == [[1]] * 50 + [[2]]
    assert len({row.line_id.item_id for row in rows}) == 51
    first = rows[0].line_id
    assert (first.item_id, first.req_time) == (5231843123338828804, 1617194181)
    assert {f.field_number for f in unknown_fields.UnknownFieldSet(first)} == {11, 20, 163}

    instances = listed(tk.PBDataset(path, output_pb_type=PbType.INSTANCE, **options))
    fids = [fid for record in instances for fid in tk.Instance.FromString(record).fid]
    assert (len(fids), len({fid >> 54 for fid in fids})) == (1094, 95)
    assert sum(fids) % 2**64 == 16917452346332014809
    parsed = plain(tk.parse_example_batch(payload, ["f_goods_test30_bool"]))
    assert parsed["f_goods_test30_bool"][2] == [520 << 48 | 9376215397644962785 % 2**48]


def test_monoliths_own_instances_and_feature_list():
    folder = public("golden/monolith")
    instances = [
        text_format.Parse((folder / "inst.pbtext").read_text(), tk.Instance()),
        json_format.Parse((folder / "inst.json").read_text(), tk.Instance()),
    ]
    records = [instance.SerializeToString() for instance in instances]
    assert plain(
        tk.parse_instances(records, [0], ["a"], ["label"], [2], None, ["actions"], [1])
    ) == {
        "slot_0": [[1, 2], [12345]],
        "a": [[3], []],
        "label": [[0, 1], [0, 1]],
        "actions": [[1], [1]],
    }
    features = tk.FeatureList.parse(folder / "mhy.conf")
    assert (len(features), len(features.slots)) == (1106, 1102)
    assert (min(features.slots), max(features.slots)) == (1, 4791)
    assert sorted(slot for slot, names in features.slots.items() if len(names) > 1) == [
        512,
        514,
        515,
    ]
    assert sum(f.feature_version == 2 for f in features) == 1034
    assert sum(f.shared for f in features) == 590
    assert (len(features.feeds), len(features.column_names)) == (578, 578)
    assert features["area"].slot == features["f_area"].slot == 312
