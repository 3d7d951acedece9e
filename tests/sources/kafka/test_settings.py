import codecs
import logging
import re

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance, numbers
from tests.support import listed
from tfdata_kit.monolith.sources.dispatch import choose_source
from tfdata_kit.sources.kafka.clients.settings import Connection, settings_in_file


@pytest.mark.slow
def test_the_consumer_protocol(fast_topic):
    fast_topic.fill(range(20))
    options = fast_topic.options() | {"configuration": ["group.protocol=consumer"]}
    assert sorted(numbers(tk.KafkaDataset(**options))) == list(range(20))
    assert fast_topic.committed() == 20
    with pytest.raises(tk.UsageError, match="Use KafkaDataset"):
        tk.PyKafkaDataset(**options)


def test_a_group_that_only_the_settings_name_draws_a_warning(topic):
    topic.fill(range(4))
    with pytest.warns(tk.DataWarning, match=f"group.id={topic.group}, so .* are read and moved"):
        records = topic.dataset(group_id=None, configuration={"group.id": topic.group})
    assert (len(listed(records)), topic.committed()) == (4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"configuration": {"group.id": "other"}}, "group.id=other is not used"),
        ({"configuration": {"metadata.broker.list": "127.0.0.1:1"}}, "127.0.0.1:1 is not used"),
        ({"configuration": {"allow.auto.create.topics": "true"}}, "topics=true is not used"),
        ({"configuration": {"auto.offset.reset": "latest"}}, "start='earliest' decides"),
        ({"configuration": {"client.id": "a", "client_id": "b"}}, "client.id is given twice"),
        ({"has_sort_id": True}, "leave out 'has_sort_id'"),
        ({"variant_type": "tf_example", "default_datasource": "pc"}, "nothing for TF_EXAMPLE"),
    ],
)
def test_what_is_not_used_is_named(topic, options, message):
    with pytest.warns(tk.DataWarning, match=message):
        topic.dataset(**options)


def test_each_clients_own_unused_settings(topic):
    key = "enable.partition.eof" if topic.dataset_type is tk.KafkaDataset else "max.poll.records"
    with pytest.warns(tk.DataWarning, match=f"{key}=.* is not used"):
        topic.dataset(configuration={key: 0})


def test_settings_that_agree_draw_no_warning(topic):
    settings = {"group.id": topic.group, "bootstrap.servers": topic.servers, "check.crcs": "true"}
    settings |= {"auto.offset.reset": " Smallest", "allow.auto.create.topics": False}
    topic.dataset(configuration=settings | {"group.protocol": "classic"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"configuration": {"enable.auto.commit": "off?"}}, "must be true or false"),
        ({"configuration": {"auto.commit.interval.ms": "5s"}}, "must be a whole number"),
        ({"configuration": {"sasl.usrname": "x"}}, "Did you mean 'sasl.username'"),
        ({"configuration": {"sasl.password": "a\0b"}}, "sasl.password is not UTF-8 text"),
        ({"start": "earlist"}, "Did you mean 'earliest'"),
        ({"topics": ["clicks"], "end": {("click", 0): 1}}, "Did you mean 'clicks'"),
    ],
)
def test_what_cannot_be_used_is_refused(topic, options, message):
    with pytest.raises(tk.UsageError, match=message):
        topic.dataset(**options)


@pytest.mark.parametrize("value", [False, 0, "0", " False", "f"])
def test_every_way_to_turn_commits_off(value):
    assert not Connection("s", "g", {"enable.auto.commit": value}).commits


@pytest.mark.slow
def test_the_users_logger_and_error_callback_are_called(fast_topic, caplog):
    errors = []
    settings = {"error_cb": errors.append, "logger": logging.getLogger("own")}
    settings["security.protocol"] = "ssl"  # Which this listener does not speak.
    with pytest.raises(tf.errors.OpError):
        listed(fast_topic.dataset(configuration=settings, connect_timeout=500))
    assert errors and "own" in {record.name for record in caplog.records}


@pytest.mark.parametrize(
    ("args", "kwargs", "keywords"),
    [
        ((["t"], None, "s"), {}, {"topics": ["t"], "group_id": None, "servers": "s"}),
        (("t", "g", "s"), {}, {"topics": "t", "group_id": "g", "servers": "s"}),
        ((["t"], "g"), {"servers": None}, {"topics": ["t"], "group_id": "g", "servers": None}),
        (("f", None, "example"), {}, {"file_name": "f", "input_pb_type": "example"}),
        (("f",), {"group_id": None, "servers": None}, {"file_name": "f"}),
    ],
)
def test_pbdataset_passes_on_what_its_classes_take(args, kwargs, keywords, caplog):
    assert (choose_source(args, kwargs).keywords, caplog.text) == (keywords, "")


def test_pbdataset_says_what_it_cannot_use(caplog):
    with pytest.raises(tk.UsageError, match="Did you mean 'group_id' by 'groupid'"):
        tk.PBDataset(["t"], groupid="g", servers="s")
    assert choose_source((["t"], "g", "s"), {"group_id": "h"}).keywords["group_id"] == "h"
    assert "group_id twice, and uses 'h', not 'g'" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_settings_file_as_editors_save_it(encoding, newline):
    password = "é #=\x0c\u2028\xa0"
    lines = ["client.id = me\t", "", "  # A comment.", "! Java's.", f"sasl.password={password} "]
    content = newline.join(lines).encode(encoding)
    assert settings_in_file("f", content) == {"client.id": "me", "sasl.password": password}


@pytest.mark.parametrize(
    ("line", "problem"),
    [(b"sasl.password=s\xe9same", "is not UTF-8"), (b"sasl.password: sesame", "is not 'key=")],
)
def test_produce_names_a_bad_line_and_hides_it(fast_topic, record_file, cli, write, line, problem):
    path = write(codecs.BOM_UTF8 + b"# caf\xe9\r\n\r\n" + line)
    arguments = ("--topic", fast_topic.name, "--servers", fast_topic.servers, "--config-file", path)
    status, _, errors = cli("produce", record_file([instance(1)]), *arguments)
    assert (status, f"{path}, line 3 {problem}" in errors, re.search("same", errors)) == (
        2,
        True,
        None,
    )


def test_produce_keeps_a_record_without_features(fast_topic, record_file, cli):
    arguments = ("--topic", fast_topic.name, "--servers", fast_topic.servers)
    path = record_file([b"", b""], container="tfrecord")
    assert cli("produce", path, *arguments, "--record-type", "tf_example")[0] == 0
    assert len(listed(fast_topic.whole(variant_type="tf_example", has_header=None))) == 2


def test_a_dataset_shows_no_setting(fast_topic):
    dataset = fast_topic.dataset(configuration={"sasl.password": "hunter2"})
    assert "hunter2" not in repr(dataset) + repr(vars(dataset))
