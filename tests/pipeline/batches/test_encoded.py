import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.features.samples import OPTIONS, STEPS, as_rows, assert_agree, clicks, joined, model_for
from tests.support import FIXTURES, data_warnings, listed, optional
from tfdata_kit import features as ft
from tfdata_kit import federated
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph

ROWS = as_rows(clicks())


@pytest.mark.parametrize("stack", [False, True])
def test_batches_are_the_encoded_rows(stack, path, encoder):
    batches = tk.load(path, encode=encoder, stack=stack, batch_size=64)
    x, y = joined(batches)
    assert_agree(x, encoder(ROWS, stack=stack))
    assert (len(batches), y.tolist()) == (5, [int(row["click"]) for row in ROWS])
    specs = {n: (s.shape[1:], s.dtype.name) for n, s in batches.element_spec[0].items()}
    assert specs == {
        n: (i.shape[1:], i.dtype) for n, i in encoder.keras_inputs(stack=stack).items()
    }


def test_no_string_tensor_is_made(path, encoder):
    graph = tf.compat.v1.GraphDef.FromString(dataset_graph(tk.load(path, encode=encoder)))
    nodes = [node for function in graph.library.function for node in function.node_def]
    (parser,) = [node for node in nodes if node.op in ("TdkParse", "TdkEncode")]
    assert tf.string.as_datatype_enum not in parser.attr["types"].list.type


def test_shares_and_shuffles_keep_rows_whole(path, encoder):
    shares = [
        tk.load(path, encode=encoder, keep="row", shuffle=True, shard_index=i, shard_num=3)
        for i in range(3)
    ]
    x, _ = joined(batch for share in shares for batch in share)
    order = x.pop("row")
    assert order.tolist() != sorted(order) == list(range(300))
    assert_agree(x, encoder([ROWS[row] for row in order]))


def test_in_a_graph(path, encoder, read_in_mode):
    x, _ = joined(read_in_mode(lambda: tk.load(path, encode=encoder)))
    assert_agree(x, encoder(ROWS))


def test_after_transforms(path, encoder):
    records = tk.PBDataset(path, fields=tk.Fields(label="click", item_id="item"))
    samples = records.negative_gen(2, item_features=["item"], negative_label=0, start_num=5, seed=1)
    kept = list(STEPS)
    batches = samples.to_batches(64, encode=encoder, weight="instance_weight", keep=kept)
    count = 0
    for x, y, weights in batches:
        raw = {name: x.pop(f"raw_{name}") for name in kept}
        raw = {n: t.to_list() if n == "seen" else t.numpy() for n, t in raw.items()}
        raw["item"] = [None if item < 0 else item for item in raw["item"]]
        assert_agree(x, encoder(raw))
        count += len(y)
        assert weights.dtype == tf.float32
    assert count > 400
    assert [stats["stage"] for stats in batches.stats()] == ["negative_gen", "encode"]


def test_monoliths_records():
    path = FIXTURES / "golden" / "instance_sort_id.pb"
    records = tk.PBDataset(str(path))
    uids = joined(records.to_batches(features=["uid"]))["uid"]
    for data in (path, records):
        encoder = tk.Encoder.fit(data, {"uid": ft.Lookup(), "slot_*": ft.Hash(100)})
        x = joined(tk.load(path, encode=encoder))
        assert encoder.decode("uid", x["uid"]).tolist() == uids.tolist()
        assert len(x) > 1 and all(ids.any() for ids in x.values())


def test_unseen_values_are_counted_and_many_warn(convert, encoder):
    text = "price,user,item,seen,site\n" + "1,u,3,1|2|3|4|5,a\n" * 60 + "1,u,3.0,,new\n" * 40
    batches = tk.load(convert(text, **OPTIONS).output, encode=encoder, batch_size=10)
    with pytest.warns(tk.DataWarning) as caught:
        x = joined(batches)
    unseen, cut = sorted(data_warnings(caught))[::-1]
    assert "values of 'site' are not in" in unseen and "'seen' has lists of more than 3" in cut
    (stats,) = batches.stats()
    assert stats["unseen"] == {"item": 0, "seen": 0, "site": 40}
    assert (stats["values"]["seen"], stats["cut"]) == (180, {"seen": 120})
    assert set(x["item"]) == {encoder.vocabulary("item").index("3") + 2}


def test_labels(convert):
    path = convert("x,y,z\n1,dog,1.5\n2,cat,2\n3,dog,3\n").output
    convert("x,y,z\n1,,1\n2,ant,1\n3,dog,1\n", path, name="odd")
    convert("x,y,z\n1,,\n", path, name="new")
    encoder = tk.Encoder.fit(path, ["x"], label="y")
    assert joined(tk.load(path, encode=encoder))[1].tolist() == [1, 0, 1]
    assert list(joined(tk.load(path, split="new", encode=encoder))) == ["x"]
    with pytest.warns(tk.DataWarning, match="'y' is missing, or none of the encoder's classes"):
        assert joined(tk.load(path, split="odd", encode=encoder))[1].tolist() == [-1, -1, 1]
    both = tk.Encoder.fit(path, label=["y", "z"])
    labels = joined(tk.load(path, encode=both))[1]
    assert (labels["y"].tolist(), labels["z"].tolist()) == ([1, 0, 1], [1.5, 2, 3])
    assert both.classes == {"y": ["cat", "dog"], "z": None}
    with pytest.warns(tk.DataWarning, match="The model gets 'x' in x too"):
        tk.load(path, encode=encoder, weight="x")


@pytest.mark.parametrize(
    ("training", "options", "later"),
    [
        ("a|b,0", {"lists": {"c": "|"}}, "a|b,0"),
        ("1.5,0\nbeta,1", {}, "1.5,0"),
        ("true,0\nperhaps,1", {}, "true,0"),
        ("a,0", {}, "a,yes"),
    ],
)
def test_data_whose_types_change_its_meaning_is_refused(training, options, later, convert):
    path = convert(f"c,y\n{training}\n", header=True, **options).output
    encoder = tk.Encoder.fit(path, {"c": ft.Hash(9)}, label="y")
    with pytest.raises(tk.UsageError, match="with the training dataset as its schema"):
        tk.load(convert(f"c,y\n{later}\n", header=True).output, encode=encoder)


def test_an_encoder_of_a_frame_fits_its_converted_file(convert):
    frame = {"x": [-0.1, 0.7, 1.1, 1.4, 93.994] * 4, "far": [2**24 + 0.9, 2**24 + 4.9] * 10}
    rows = "".join(f"{x},{far}\n" for x, far in zip(*frame.values(), strict=True))
    encoder = tk.Encoder.fit(frame, {"*": ft.Buckets(5), "on": ft.Buckets([0.7], column="x")})
    assert_agree(joined(tk.load(convert("x,far\n" + rows).output, encode=encoder)), encoder(frame))


def test_a_samplers_own_features_are_left_out(path):
    records = tk.PBDataset(path, fields=tk.Fields(label="click", item_id="item"))
    options = {"negative_label": 0, "start_num": 5, "probability_feature": "q"}
    samples = records.negative_gen(1, item_features=["item"], **options)
    assert "q" not in tk.Encoder.fit(samples, {"row": None, "*": "auto"}, label="click").columns


def test_mistakes(path, encoder, convert):
    for options in ({"normalize": True}, {"features": ["price"]}, {"missing": {"price": 1}}):
        with pytest.raises(tk.UsageError, match=f"{next(iter(options))}= does not go with encode="):
            tk.load(path, encode=encoder, **options)
    with pytest.raises(tk.UsageError, match=r"takes what Encoder\.fit"):
        tk.load(path, encode="encoder/")
    with pytest.raises(tk.UsageError, match="reads 'user', 'item', 'seen', which this data lacks"):
        tk.load(convert("price,site\n1,a\n").output, encode=encoder)
    lists = convert("price,user,item,seen,site\n1,u,1|2,1,a\n", lists={"item": "|"}).output
    with pytest.raises(tk.UsageError, match=r"'item' is int64\[\] here, but .* on int64"):
        tk.load(lists, encode=encoder)
    with pytest.raises(tk.UsageError, match="never ends"):
        tk.Encoder.fit(tk.PBDataset(path).repeat())


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_checkpoint_resumes_and_refuses_another_encoder(is_cached, path, encoder, tmp_path):
    def batches(own):
        cache = tmp_path / "cache" if is_cached else None
        return tk.load(path, encode=own, shuffle=True, seed=1, batch_size=16, cache=cache).repeat(2)

    iterator = iter(batches(encoder))
    for _ in range(17):
        next(iterator)
    saved = tk.Checkpoint(iterator).save(tmp_path / "position")
    encoder.save(tmp_path / "encoder")
    resumed = iter(batches(tk.Encoder.load(tmp_path / "encoder")))
    tk.Checkpoint(resumed).restore(saved)
    expected = joined(iterator)[0]
    assert len(expected["user"]) == 600 - 17 * 16
    assert_agree(joined(resumed)[0], expected)
    other = tk.Encoder.fit(path, STEPS | {"site": ft.Lookup()}, label="click")
    with pytest.raises(tk.DataError, match=f"was 'the encoder {encoder.checksum}'"):
        tk.Checkpoint(iter(batches(other))).restore(saved)


def test_fit_resumes_exactly(path, encoder, tmp_path):
    def train(directory, epochs):
        model = model_for(encoder)
        batches = tk.load(
            path, encode=encoder, shuffle=True, seed=1, cache=tmp_path, batch_size=100
        )
        options = {"class_weight": encoder.class_weight, "verbose": 0}
        tk.fit(model, batches, epochs=epochs, checkpoint_dir=tmp_path / directory, **options)
        return np.concatenate([weights.ravel() for weights in model.get_weights()]).tolist()

    assert train("broken", 1) != train("broken", 2) == train("whole", 2)


def test_federated_clients(path, encoder):
    data = federated.from_dataset(path, federated.ByColumn("user"), encode=encoder)
    client = data.client_ids[0]
    x, y = joined(listed(data.create_tf_dataset_for_client(client).batch(5)))
    own = [row for row in ROWS if row["user"] == client]
    assert_agree(x, encoder(own))
    assert y.tolist() == data.labels_for_client(client).tolist() == [int(r["click"]) for r in own]


@pytest.mark.extras
def test_torch(path, encoder):
    optional("torch")
    x, _ = joined(tk.to_torch(tk.load(path, encode=encoder, stack=True)))
    assert_agree(x, encoder(ROWS, stack=True))
