import os
import signal
import threading

import keras
import pytest

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance

SCHEMA = {"slot_0": "int64", "label": "float32"}


def train(records, **options):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    samples = records.negative_gen(1, item_features=[0], start_num=3, negative_label=0, seed=1)
    batches = samples.to_batches(
        5, schema=SCHEMA, label="label", stack=True, weight=False, list_length=1
    )
    tk.fit(model, batches, verbose=0, **options)
    items = [item.gid for cache in samples.item_pool.channels() for item in cache.feature_datas]
    return int(model.optimizer.iterations.numpy()), items


def events(wanted):
    return [instance(n, line_id={"item_id": n}) for n in wanted]


def test_a_model_and_its_pool_go_from_files_to_a_topic(fast_topic, record_file, tmp_path):
    path = record_file(events(range(1, 21)), "day.pb", container="framed")
    steps, _ = train(tk.PBDataset([path]), checkpoint_dir=tmp_path / "files")
    fast_topic.send(events(range(21, 31)), partition=0)
    options = {"checkpoint_dir": tmp_path / "stream", "warm_start": tmp_path / "files"}
    # A warm pool gives each of the five positives a negative.
    assert train(fast_topic.whole(), **options) == (steps + 3, list(range(1, 31)))


@pytest.mark.filterwarnings("ignore:negative_gen. the stream ended without any negatives")
def test_sigterm_ends_the_wait_for_a_quiet_topic(fast_topic, tmp_path):
    def send_soon(batch, logs):
        if batch == 1:
            assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGTERM)).start()

    fast_topic.send(events(range(2, 26, 2)), partition=0)  # Two batches and a part of a third.
    callback = keras.callbacks.LambdaCallback(on_train_batch_end=send_soon)
    endless = fast_topic.dataset(group_id=None, stream_timeout=-1)
    with pytest.raises(SystemExit, match="143"):
        train(endless, checkpoint_dir=tmp_path, callbacks=[callback])
    fast_topic.send(events(range(26, 32, 2)), partition=0)
    again = fast_topic.dataset(group_id=None)
    assert train(again, checkpoint_dir=tmp_path) == (3, list(range(2, 32, 2)))
    assert again.stats()[0]["in"] == 3
