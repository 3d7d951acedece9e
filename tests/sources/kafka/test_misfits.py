"""Messages that parse, but not into the batches that are asked for."""

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed

SCHEMA = {"n": "int64", "xy": "float32[2]", "mass": "float64"}


def row(n, **changes):
    example = tf.train.Example()
    for name, values in ({"n": [n], "xy": [0.5, 1.5], "mass": [b"1e3"]} | changes).items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(example.features.feature[name], kind).value.extend(values)
    return example.SerializeToString()


def rows(topic, **options):
    return topic.whole(variant_type="tf_example", **{"schema": SCHEMA} | options)


def column(batches, name="n"):
    return [value for batch in listed(batches) for value in batch[name]]


def test_each_misfit_costs_only_itself(topic):
    bad = [row(0.5), row(9, xy=[1.0]), row(9, xy=[1, 2]), row(9, mass=[b"heavy"])]
    topic.send([row(1), row(2), *bad, row(3)], partition=1)
    records = rows(topic, on_corrupt="skip")
    with pytest.warns(tk.DataWarning, match="offset 2: feature 'n' holds float values"):
        assert column(records.to_batches(2)) == [1, 2, 3]
    assert records.stats()[0].items() >= {"in": 7, "out": 3, "corrupt": 4}.items()
    batches = iter(rows(topic, schema=None).to_batches(2, schema=SCHEMA))
    assert next(batches)["n"].numpy().tolist() == [1, 2]
    with pytest.raises(tf.errors.DataLossError, match="partition 1, offset 2: feature 'n'"):
        next(batches)


def test_only_what_the_batches_need_must_fit(fast_topic):
    fast_topic.send([row(1), row(2, xy=[1.0]), row(3, mass=[7])], partition=0)
    assert len(listed(rows(fast_topic))) == 3
    for options in ({"list_length": {"xy": 2}}, {"ragged": "xy"}):
        assert column(rows(fast_topic).to_batches(features=["n", "xy"], **options)) == [1, 2, 3]


def test_other_batches_of_a_source_do_not_count(fast_topic):
    fast_topic.send([row(1), row(2, xy=[1.0])], partition=0)
    records = rows(fast_topic)
    records.to_batches(features=["xy"])
    assert column(records.to_batches(features=["n"])) == [1, 2]


def test_a_list_longer_than_the_converted_ones(fast_topic, convert):
    schema = convert("n,xy\n1,0.5;1.5\n2,0.5\n", lists={"xy": ";"}).output
    fast_topic.send([row(1), row(2, xy=[0.5] * 3), row(3, xy=[0.5])], partition=0)
    with pytest.warns(tk.DataWarning, match="offset 1: feature 'xy' has 3 values"):
        assert column(rows(fast_topic, schema=schema, on_corrupt="skip").to_batches()) == [1, 3]


@pytest.mark.parametrize("kind", ["instance", "example", "example_batch"])
def test_monoliths_records(fast_topic, kind):
    def message(*values):
        feature = {"int64_list": {"value": values}}
        if kind == "instance":
            return tk.Instance(feature=[{"name": "n", "int64_value": values}])
        if kind == "example":
            return tk.Example(named_feature=[{"name": "n", "feature": feature}])
        return tk.ExampleBatch(
            batch_size=1, named_feature_list=[{"name": "n", "feature": [feature]}]
        )

    fast_topic.send([m.SerializeToString() for m in (message(1), message(2, 2), message(3))], 0)
    records = fast_topic.whole(variant_type=kind, schema={"n": "int64"}, on_corrupt="skip")
    with pytest.warns(tk.DataWarning, match="offset 1: feature 'n' has 2 values"):
        assert column(records.to_batches()) == [1, 3]


def test_the_batches_of_a_flow(fast_topic):
    values = [tk.Instance(label=labels).SerializeToString() for labels in ([1], [2, 2], [3])]
    fast_topic.send(values, partition=0)
    options = {"schema": {"label": "float32"}, "default_datasource": "pc", "on_corrupt": "skip"}
    with pytest.warns(tk.DataWarning, match="offset 1: feature 'label' has 2 values"):
        flow = fast_topic.whole(**options).split_flow(["pc"], 0)
        assert column(flow.to_batches(), "label") == [1, 3]


def test_a_misfit_before_other_steps(fast_topic):
    bad = row(b"two")
    fast_topic.send([row(1), bad, row(3)], partition=0)
    with pytest.raises(tf.errors.DataLossError, match="offset 1: feature 'n'"):
        listed(rows(fast_topic).take(9).to_batches())
    for records in (
        rows(fast_topic).filter(lambda record: record != bad),
        rows(fast_topic, on_corrupt="skip").map(tf.identity),
    ):
        with pytest.warns(tk.DataWarning, match="offset 1: feature 'n'"):
            assert column(records.to_batches()) == [1, 3]


def test_an_encoder_gives_the_schema_and_its_misfits_cost_only_themselves(fast_topic):
    frame = {"n": [7, 7, 8], "mass": [1.0, 2.0, 2.0**24 + 1]}
    steps = {"n": tk.features.Lookup(), "mass": tk.features.Numeric(normalize=False)}
    encoder = tk.Encoder.fit(frame, steps)
    fast_topic.send(
        [row(8), row(7, mass=[b"heavy"]), row(7.0), row(7, mass=[b"1", b"2"])], partition=1
    )
    records = rows(fast_topic, schema=None, on_corrupt="skip")
    batches = records.to_batches(2, encode=encoder)
    with pytest.warns(tk.DataWarning, match="offset 1: feature 'mass' is not a number"):
        assert [(b["n"].tolist(), b["mass"].tolist()) for b in listed(batches)] == [
            ([3, 2], [1e3] * 2)
        ]
    assert batches.stats()[0]["corrupt"] == 2
