import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed
from tfdata_kit import federated as fed

LABELS = np.random.default_rng(99).permutation(np.arange(6000) % 10)
RANDOM = [fed.Iid(7), fed.Shards(7), fed.UnequalShards(7), fed.Dirichlet(7, 0.3)]


@pytest.mark.parametrize("rows", [1, 5, 101, 6000])
@pytest.mark.parametrize("partitioner", [*RANDOM, fed.OneLabel()], ids=lambda p: type(p).__name__)
def test_parts_are_disjoint_and_complete(partitioner, rows):
    parts = partitioner.partition(LABELS[:rows])
    assert sorted(np.concatenate(list(parts.values()))) == list(range(rows))
    assert len(parts) == getattr(partitioner, "num_clients", len(set(LABELS[:rows])))


@pytest.mark.parametrize("partitioner", RANDOM, ids=lambda p: type(p).__name__)
def test_a_seed_repeats_the_parts(partitioner):
    same, other = (dataclasses.replace(partitioner, seed=s).assign(LABELS)[1] for s in (0, 1))
    assert partitioner.assign(LABELS)[1].tolist() == same.tolist() != other.tolist()


def test_each_partitioner_has_its_shape():
    def shapes(partitioner):
        parts = partitioner.partition(LABELS).values()
        return {len(rows) for rows in parts}, [len(set(LABELS[rows])) for rows in parts]

    assert shapes(fed.Iid(20)) == ({300}, [10] * 20)
    assert shapes(fed.OneLabel()) == ({600}, [1] * 10)
    sizes, labels = shapes(fed.Shards(100))
    assert (sizes, max(labels)) == ({60}, 2)
    sizes, _ = shapes(fed.UnequalShards(100))
    assert ({size % 5 for size in sizes}, min(sizes), max(sizes) > 90) == ({0}, 5, True)
    assert (
        np.mean(shapes(fed.Dirichlet(20, 0.05))[1]) < 5 < np.mean(shapes(fed.Dirichlet(20, 50))[1])
    )
    assert min(shapes(fed.Dirichlet(20, 0.5, min_size=100))[0]) >= 100
    with pytest.raises(tk.UsageError, match="Lower min_size"):
        shapes(fed.Dirichlet(20, 0.01, min_size=299))


@pytest.fixture(params=["arrays", "dataset", "function"])
def clients(request, convert):
    users, n = np.array(["ann", "bo", "ann", "çi", "bo", "ann"]), np.arange(6)
    if request.param == "dataset":
        path = convert(
            "user,n,y\n" + "".join(f"{u},{i},{i % 2}\n" for i, u in enumerate(users))
        ).output
        return fed.from_dataset(path, fed.ByColumn("user"), label="y")
    if request.param == "arrays":
        return fed.from_arrays({"user": users, "n": n}, n % 2, fed.ByColumn("user"))
    rows = tf.data.Dataset.from_tensor_slices(({"user": users, "n": n}, n % 2))
    return fed.ClientData.from_clients_and_tf_fn(
        ["ann", "bo", "çi"], lambda name: rows.filter(lambda x, _: x["user"] == name)
    )


def numbers(dataset):
    return [x["n"] for x, _ in listed(dataset)]


def test_tffs_interface(clients):
    assert clients.client_ids == ["ann", "bo", "çi"]
    assert clients.counts() == {"ann": 3, "bo": 2, "çi": 1}
    assert clients.label_counts()["ann"] == {0: 2, 1: 1}
    assert clients.element_type_structure[0]["user"] == tf.TensorSpec([], tf.string)
    assert numbers(clients.create_tf_dataset_for_client("ann")) == [0, 2, 5]
    everyone = numbers(clients.create_tf_dataset_from_all_clients(seed=3))
    assert everyone == [n for dataset in clients.datasets(seed=3) for n in numbers(dataset)]
    assert sorted(everyone) == list(range(6))
    firsts = clients.preprocess(lambda rows: rows.take(1))
    assert sorted(numbers(firsts.create_tf_dataset_from_all_clients())) == [0, 1, 3]
    train, test = fed.ClientData.train_test_client_split(firsts, 2, seed=1)
    assert (len(test.client_ids), sorted(train.client_ids + test.client_ids)) == (
        2,
        clients.client_ids,
    )
    with pytest.raises(tk.UsageError, match="no client"):
        train.create_tf_dataset_for_client(test.client_ids[0])
    with pytest.raises(tk.UsageError, match="cannot be held out"):
        fed.ClientData.train_test_client_split(clients, 3)


def test_a_hundred_thousand_clients_take_one_scan(convert, monkeypatch):
    rows = "".join(f"{i % 100_000},{i},{i % 2}\n" for i in range(200_000))
    clients = fed.from_dataset(convert("user,n,y\n" + rows).output, fed.ByColumn("user"), label="y")
    monkeypatch.setattr("tfdata_kit.catalog.shards.read_block", None)
    assert set(clients.counts().values()) == {2}
    assert numbers(clients.create_tf_dataset_for_client("99999")) == [99_999, 199_999]


def test_rows_without_a_client_are_refused(convert):
    with pytest.raises(tk.UsageError, match="missing in 1 row"):
        fed.from_dataset(convert("user,y\n1,0\n,1\n").output, fed.ByColumn("user"), label="y")
    with pytest.raises(tk.UsageError, match="one number of rows"):
        fed.from_arrays(np.zeros(3), np.zeros(2))


@pytest.mark.parametrize("partitioner", [fed.ByColumn("user"), fed.OneLabel(), fed.Iid(2)])
def test_rows_that_lack_a_required_value_go_to_no_client(convert, monkeypatch, partitioner):
    monkeypatch.setattr("tfdata_kit.federated.partitioned._ROWS_AT_ONCE", 2)
    path = convert("user,n,y\n7,0,\n7,1,1\n,2,0\n8,3,0\n7,4,1\n").output
    with pytest.warns(tk.DataWarning, match="Left out 2 rows") as caught:
        clients = fed.from_dataset(path, partitioner, label="y", require=["user", "y"])
    assert [own.category for own in caught].count(tk.DataWarning) == 1
    pairs = [
        (n, label)
        for name in clients.client_ids
        for n, label in zip(
            numbers(clients.create_tf_dataset_for_client(name)),
            clients.labels_for_client(name),
            strict=True,
        )
    ]
    assert sorted(pairs) == [(1, 1), (3, 0), (4, 1)]


def test_the_label_plot(tmp_path):
    clients = fed.from_arrays(np.arange(3), np.array(["$a$", "$\\b$", "$a$"]), fed.OneLabel())
    figure = fed.plot_labels(clients, tmp_path / "labels.png")
    assert [bar.get_height() for bar in figure.axes[0].patches] == [1, 0, 0, 2]
    assert (tmp_path / "labels.png").read_bytes()[1:4] == b"PNG"
