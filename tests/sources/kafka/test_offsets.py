import gc
import itertools
import json
import signal
import threading
import time

import keras
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance, numbers, wait_for
from tests.support import ROOT, listed, started


def consumer(topic, path, **options):
    arguments = (topic.dataset_type.__name__, json.dumps(topic.options(**options)), path)
    return started("-m", "tests.sources.kafka.consumer", *arguments, cwd=ROOT)


def lines(process, count=None):
    return [int(n) for line in itertools.islice(process.stdout, count) for n in line.split()]


@pytest.mark.slow
def test_only_what_was_handed_on_is_committed(topic):
    topic.fill(range(1000))
    records = topic.dataset(poll_batch_size=50, stream_timeout=-1)
    first = numbers(records.take(120))
    gc.collect()
    wait_for(lambda: not any(t.name == "tfdata_kit kafka" for t in threading.enumerate()))
    committed = topic.committed()
    assert 70 <= committed <= 120
    second = numbers(topic.dataset())
    assert (set(first + second), len(second)) == (set(range(1000)), 1000 - committed)


@pytest.mark.slow
def test_a_killed_consumer_repeats_only_what_followed_its_checkpoint(topic, tmp_path):
    topic.fill(range(250))
    with consumer(topic, tmp_path, stream_timeout=-1) as process:
        before = lines(process, 25)
        time.sleep(1.2)  # Time for a commit that would pass the checkpoint.
    assert topic.committed() <= 200
    topic.fill(range(250, 400))
    with consumer(topic, tmp_path) as process:
        assert sorted(before[:200] + lines(process)) == list(range(400))


@pytest.mark.slow
def test_ctrl_c_on_a_silent_topic_keeps_a_part_filled_batch(topic, tmp_path):
    topic.fill(range(25))
    with consumer(topic, tmp_path, stream_timeout=-1, group_id=None) as process:
        before = lines(process, 2)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stdout.read()) == (0, "interrupted\n")
    iterator = iter(topic.dataset(group_id=None).batch(10))
    tk.Checkpoint(iterator).restore(tmp_path)
    assert sorted(before + numbers(itertools.chain(*iterator))) == list(range(25))


def merged_flows(records):
    pc, mobile = (records.split_flow(["pc", "mobile"], i, 8) for i in (0, 1))
    return pc.merge_flow([mobile])


@pytest.mark.parametrize(
    ("build", "copies"),
    [
        (lambda records: records, 1),
        (merged_flows, 1),
        (lambda records: records.negative_gen(1, item_features=[9], start_num=0), 2),
    ],
)
@pytest.mark.slow
def test_resuming_at_every_step_of_a_live_topic(fast_topic, tmp_path, build, copies):
    fast_topic.send([instance(n, line_id={"chnid": n % 3}) for n in range(1, 61, 2)])

    def batches(**options):
        sources = {"chnids": [0], "datasources": ["pc"], "default_datasource": "mobile"}
        records = fast_topic.dataset(group_id=None, poll_batch_size=7, **sources, **options)
        return iter(build(records).batch(10 * copies).prefetch(2))

    iterator, seen = batches(stream_timeout=-1), [[]]
    checkpoint = tk.Checkpoint(iterator)
    for step in range(4):
        checkpoint.save(tmp_path / str(step))
        seen.append(seen[-1] + numbers(next(iterator)) if step < 3 else None)
    for step in range(4):
        iterator = batches()
        tk.Checkpoint(iterator).restore(tmp_path / str(step))
        everything = seen[step] + numbers(itertools.chain(*iterator))
        assert sorted(everything) == sorted(list(range(1, 61, 2)) * copies), step


def test_fit_goes_on_at_the_models_position(fast_topic, tmp_path):
    fast_topic.send([tk.Instance(label=[n]).SerializeToString() for n in range(400)])

    class Tally(keras.Model):
        def __init__(self):
            super().__init__()
            self.seen = self.add_weight(shape=(400,), initializer="zeros")

        def train_step(self, batch):
            self.seen.assign_add(
                tf.reduce_sum(tf.one_hot(tf.cast(batch["label"], "int32"), 400), 0)
            )
            return {"loss": 0.0}

    def train(last_step):
        model = Tally()
        model.compile()
        stop = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda b, logs: 1 / (b - last_step)
        )
        batches = fast_topic.dataset(schema={"label": "float32"}).to_batches(16)
        tk.fit(model, batches, checkpoint_dir=tmp_path, save_every=4, callbacks=[stop], verbose=0)
        return model.seen.numpy().tolist()

    with pytest.raises(ZeroDivisionError):
        train(10)
    gc.collect()
    assert train(-1) == [1] * 400


def test_a_stock_checkpoint_refuses(fast_topic, tmp_path):
    with pytest.raises(tf.errors.FailedPreconditionError, match="stateful"):
        tf.train.Checkpoint(iterator=iter(fast_topic.dataset())).write(tmp_path / "a")


def test_another_topics_checkpoint_is_refused(fast_topic, tmp_path):
    tk.Checkpoint(iter(fast_topic.dataset())).save(tmp_path)
    with pytest.raises(tk.DataError, match="kafka: topics was"):
        tk.Checkpoint(iter(fast_topic.dataset(topics=["other"]))).restore(tmp_path)


def test_an_older_iterator_is_told_that_it_was_replaced(fast_topic):
    fast_topic.fill(range(9))
    records = fast_topic.whole(poll_batch_size=1)
    older = iter(records)
    next(older)
    assert len(listed(records)) == 9
    with pytest.raises(tf.errors.InvalidArgumentError, match="newer iterator"):
        list(older)


def test_an_abandoned_shuffle_buffer_draws_a_warning(fast_topic):
    fast_topic.fill(range(100))
    shuffled = fast_topic.dataset(group_id=None, poll_batch_size=5).shuffle(30)
    listed(shuffled.take(3))
    with pytest.warns(tk.DataWarning, match="shuffle buffer"):
        listed(shuffled)
