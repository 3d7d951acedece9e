import gc
import io
import itertools
import pickle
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


def saved_and_loaded(state):
    import torch

    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def numbers(batches):
    return [n for batch in batches for n in batch["n"].reshape(-1).tolist()]


@pytest.fixture
def shuffled(convert):
    path = convert("n,label,item_id\n" + "".join(f"{i},1,{i % 9}\n" for i in range(200))).output

    def build(has_pool=False):
        records = tk.PBDataset(path)
        if has_pool:
            options = {"item_features": ["item_id"], "negative_label": 0, "start_num": 3, "seed": 1}
            records = records.negative_gen(1, **options)
        return records.to_batches(8, features=["n", "item_id"], weight=False, shuffle=True, seed=1)

    return build


@pytest.mark.parametrize("has_pool", [False, True])
@pytest.mark.parametrize("workers", [(0, 2), (3, 0), (2, 2)])
def test_a_loop_resumes_where_the_trainer_was(load, shuffled, has_pool, workers):
    unbroken = load(shuffled(has_pool))
    epochs = [list(unbroken) for _ in range(3)]
    loader = load(shuffled(has_pool), num_workers=workers[0], persistent_workers=workers[0] == 2)
    list(loader)
    states = {0: loader.dataset.state_dict()}
    for step, _ in enumerate(loader, 1):
        if step in (1, 7, len(epochs[1])):
            states[step] = loader.dataset.state_dict()
    for step, state in states.items():
        again = load(shuffled(has_pool), num_workers=workers[1])
        again.dataset.load_state_dict(saved_and_loaded(state))
        rest = [tf.nest.map_structure(lambda t: t.tolist(), [*own]) for own in (again, again)]
        assert rest == tf.nest.map_structure(lambda t: t.tolist(), [epochs[1][step:], epochs[2]])
        assert has_pool or len(pickle.dumps(state)) < 4000


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_state_after_break_leaves_each_record_once(load, shuffled, batch_size):
    state, read = None, []
    for steps in (3, 1, 4, None):
        loader = load(shuffled(), num_workers=2, batch_size=batch_size)
        if state:
            loader.dataset.load_state_dict(state)
        read += numbers(itertools.islice(loader, steps))
        state = saved_and_loaded(loader.dataset.state_dict())
    assert sorted(read) == list(range(200))


def test_a_state_that_cannot_be_known_or_does_not_fit(load, shuffled):
    loader = load(shuffled(), num_workers=2, in_order=False)
    next(iter(loader))
    with pytest.raises(tk.UsageError, match="leave in_order on"):
        loader.dataset.state_dict()
    with pytest.raises(tk.DataError, match="The state does not fit: its pipeline had"):
        loader.dataset.load_state_dict(tk.to_torch(shuffled(True)).state_dict())


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")
@pytest.mark.parametrize("workers", [0, 2])
def test_torchdatas_loader(shuffled, workers):
    optional("torchdata")
    from torchdata.stateful_dataloader import StatefulDataLoader

    old, new = (
        StatefulDataLoader(tk.to_torch(shuffled()), None, num_workers=workers) for _ in range(2)
    )
    list(old)
    numbers(itertools.islice(batches := iter(old), 5))
    new.load_state_dict(old.state_dict())
    assert (numbers(new), numbers(new)) == (numbers(batches), numbers(old))


def test_a_state_on_another_rank_or_after_an_append(load, written):
    path = written({"n": range(200)})

    def rank(index, count, **options):
        return load(tk.load(path, batch_size=4, shard_index=index, shard_num=count), **options)

    whole, mixed = (rank(0, 2, num_workers=2, batch_size=size) for size in (None, 2))
    numbers(itertools.islice(whole, 3)), numbers(itertools.islice(mixed, 3))
    with pytest.raises(tk.DataError, match="had not yet put in a batch"):
        rank(1, 2).dataset.load_state_dict(mixed.dataset.state_dict())
    tk.write({"n": range(200, 400)}, path, append=True)
    (alone := rank(0, 1)).dataset.load_state_dict(whole.dataset.state_dict())
    assert (len(alone), numbers(alone)) == (50, [*range(12, 100), *range(112, 200)])
