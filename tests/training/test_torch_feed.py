import gc
import threading

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import optional

pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore:This DataLoader will create")]


@pytest.fixture
def load():
    optional("torch")
    from torch.utils.data import DataLoader

    return lambda dataset, **options: DataLoader(
        tk.to_torch(dataset), **{"batch_size": None} | options
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 3},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "multiprocessing_context": "spawn", "persistent_workers": True},
    ],
    ids=str,
)
def test_every_record_once_each_epoch(load, convert, options):
    path = convert("n\n" + "".join(f"{i}\n" for i in range(500))).output
    loader = load(tk.load(path, batch_size=16, shuffle=True), **options)
    next(iter(loader))
    first, second = ([n for batch in loader for n in batch["n"].tolist()] for _ in range(2))
    assert (sorted(first), sorted(second), len(loader)) == (list(range(500)), list(range(500)), 32)
    assert first != second


def test_order_and_structure_are_kept(load):
    rows = {"n": np.arange(9), "text": list("abcdefghi"), "tags": tf.ragged.range(np.arange(9))}
    dataset = tf.data.Dataset.from_tensor_slices((rows, np.ones(9, np.float32))).batch(2)
    batches = list(load(dataset, num_workers=2))
    assert [n for x, _ in batches for n in x["n"].tolist()] == list(range(9))
    x, y = batches[1]
    assert (x["text"], [row.tolist() for row in x["tags"]]) == ([b"c", b"d"], [[0, 1], [0, 1, 2]])
    assert str(y.dtype) == "torch.float32"


def test_a_clients_rows_are_batched_by_the_loader(load):
    clients = tk.federated.from_arrays(np.arange(40), np.arange(40) % 2, tk.federated.OneLabel())
    loader = load(clients.create_tf_dataset_for_client("1"), batch_size=3, num_workers=2)
    assert sorted(n for x, _ in loader for n in x.tolist()) == list(range(1, 40, 2))


def test_an_error_reaches_the_loop(load):
    broken = tf.data.Dataset.range(9).map(
        lambda n: tf.debugging.check_numerics(1 / float(5 - n), "x")
    )
    with pytest.raises(RuntimeError, match="InvalidArgumentError"):
        list(load(broken, num_workers=2))


def test_the_channel_ends_with_its_dataset(load):
    before = set(threading.enumerate())
    loader = load(tf.data.Dataset.range(3))
    (thread,) = set(threading.enumerate()) - before
    del loader
    gc.collect()
    thread.join(10)
    assert not thread.is_alive()
