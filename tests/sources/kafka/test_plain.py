import pytest

import tfdata_kit as tk
from tests.monolith.test_sources import set_flags  # noqa: F401

RANGE = {"start": "earliest", "end": "latest"}


def pairs(fetches):
    return [
        pair for own in fetches for pair in zip(own.key.tolist(), own.message.tolist(), strict=True)
    ]


@pytest.fixture
def sent(fast_topic):
    rows = [(b"k%d" % n, b"\xff%d" % n) for n in range(7)] + [(None, b"v"), (b"gone", None)]
    for key, value in rows:
        fast_topic.send([value], partition=0, key=key)
    return [(key or b"", value or b"") for key, value in rows]


def test_fetches_hold_every_key_and_value(fast_topic, sent, read_in_mode):
    fetches = read_in_mode(
        lambda: tk.create_plain_kafka_dataset(
            [fast_topic.name], None, fast_topic.servers, -1, 100, 4, **RANGE
        )
    )
    assert pairs(fetches) == sent
    assert all(0 < len(own.message) <= 4 and own.continue_fetch == 1 for own in fetches)


def test_fetches_resume(fast_topic, sent, tmp_path):
    def build():
        arguments = (fast_topic.name, None, fast_topic.servers)
        return tk.create_plain_kafka_dataset(
            *arguments, poll_batch_size=2, **RANGE
        ).as_numpy_iterator()

    first = [next(iterator := build())]
    tk.Checkpoint(iterator).save(tmp_path)
    tk.Checkpoint(again := build()).restore(tmp_path)
    assert pairs([*first, *again]) == sent


def test_other_metadata_beats_the_arguments(fast_topic, sent, set_flags):  # noqa: F811
    servers = f"{fast_topic.servers},{fast_topic.servers}"
    other = f"bootstrap.servers={servers}, batch.num.messages=1,client.id=a"
    beaten = {"configuration": ["client.id=b"], "kafka_other_metadata": other}
    fetches = tk.create_plain_kafka_dataset(fast_topic.name, None, "127.0.0.1:1", **beaten, **RANGE)
    assert [len(own.message) for own in fetches] == [1] * len(sent)
    set_flags(kafka_other_metadata="batch.num.messages=none")
    with pytest.raises(tk.UsageError, match="batch.num.messages must be a whole number"):
        tk.PBDataset([fast_topic.name], "group", fast_topic.servers)
