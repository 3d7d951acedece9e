"""FedAvg's variants, against arithmetic by hand."""

import weakref

import keras
import numpy as np
import pytest

import tfdata_kit as tk
from tests.federated import linear
from tests.federated.linear import (
    IDS,
    SIZES,
    START,
    assert_near,
    fedavg,
    mean_update,
    update,
    weights,
)
from tests.support import optional, quick_first
from tfdata_kit import federated as fed
from tfdata_kit.federated import scenarios


def test_fedprox_pulls_to_each_rounds_weights():
    run, expected = fedavg(proximal_mu=2.0, local_epochs=2), START
    for _ in range(2):
        run.run_round()
        expected = expected + mean_update(expected, epochs=2, mu=2.0)
        assert_near(weights(run), expected)


def momentum(step, state, _):
    state["m"] = 0.9 * state.get("m", 0) + step
    return state["m"]


def adam(step, state, number):
    state["m"] = 0.9 * state.get("m", 0) + 0.1 * step
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * step**2
    return 0.1 * state["m"] / (1 - 0.9**number) / np.sqrt(state["v"] / (1 - 0.999**number))


def yogi(step, state, _):
    state["m"], before = 0.9 * state.get("m", 0) + 0.1 * step, state.get("v", 1e-6)
    state["v"] = before - 0.01 * step**2 * np.sign(before - step**2)
    return 0.01 * state["m"] / (np.sqrt(state["v"]) + 1e-3)


@pytest.mark.parametrize("rule", quick_first([yogi, momentum, adam]))
def test_server_optimizers(rule):
    optimizer = keras.optimizers.Adam(0.1) if rule is adam else rule.__name__
    run, expected, state = fedavg(server_optimizer=optimizer), START, {}
    for number in (1, 2, 3):
        run.run_round()
        expected = expected + rule(mean_update(expected), state, number)
    assert_near(weights(run), expected)


AGGREGATORS = {
    "median": ("median", lambda updates: np.median(updates, 0)),
    "trimmed": (fed.TrimmedMean(0.2), lambda updates: np.sort(updates, 0)[1:-1].mean(0)),
    "own": (lambda updates: next(updates).arrays, lambda updates: updates[0]),
}


@pytest.mark.parametrize("kind", quick_first(list(AGGREGATORS)))
def test_aggregators_beside_a_client_that_sends_garbage(kind):
    def sent(visit, arrays):
        return [array + 1e6 * (visit.client_id == "3") for array in arrays]

    aggregator, by_hand = AGGREGATORS[kind]
    run = fedavg(aggregator=aggregator, on_update=sent)
    run.run_round()
    assert_near(weights(run), START + by_hand([update(n) + 1e6 * (n == "3") for n in IDS]))


def test_the_median_of_an_even_number():
    updates = [fed.Update(str(n), [np.array([n, -(n**2)], np.float32)], n) for n in range(4)]
    assert fed.Median()(iter(updates))[0].tolist() == [1.5, -2.5]


def test_the_mean_holds_no_earlier_update():
    earlier, most = [], []

    def sent(visit, arrays):
        most.append(sum(reference() is not None for reference in earlier))
        arrays = [np.array(array) for array in arrays]
        earlier.append(weakref.ref(arrays[0]))
        return arrays

    fedavg(on_update=sent).run_round(IDS * 4)
    assert len(most) == 20 and max(most) <= 2  # The first, and the last.


def test_a_sampler_dropout_and_uneven_work():
    run = fedavg(
        sampler=lambda number, ids, random: ids[number:],
        dropout=lambda visit: visit.client_id == "2",
        local_epochs=lambda visit: int(visit.client_id),
    )
    entry = run.run_round()
    assert (entry["clients"], entry["dropped"], entry["examples"]) == (3, ["2"], 28)
    updates = [update(name, epochs=int(name)) for name in "134"]
    assert_near(weights(run), START + np.average(updates, 0, [6, 10, 12]))


def test_dropout_by_chance():
    run = fedavg(dropout=0.3)
    dropped = [name for _ in range(40) for name in run.run_round()["dropped"]]
    assert 40 < len(dropped) < 80 and set(dropped) == set(IDS)
    nobody = fedavg(dropout=1)
    assert nobody.run_round()["dropped"] == IDS
    assert_near(weights(nobody), START)


def with_own_bias(**settings):
    model = linear.model()
    options = {"fraction": 1, "batch_size": 4, "shuffle": False} | settings
    return fed.FedAvg(model, linear.clients(), on_client=[model.layers[0].bias], **options)


def test_a_bias_that_stays_on_each_client():
    run, shared, biases = with_own_bias(), START[:2], dict.fromkeys(IDS, 0.0)
    for _ in range(2):
        run.run_round()
        updates = {name: update(name, np.append(shared, biases[name])) for name in IDS}
        biases = {name: biases[name] + updates[name][2] for name in IDS}
        shared = shared + np.average(list(updates.values()), 0, SIZES)[:2]
    assert_near(weights(run), np.append(shared, 0))
    assert_near([run.client_state[name][0][0] for name in IDS], list(biases.values()))
    losses = []
    for name in IDS:
        x, y = linear.rows_of(name)
        losses.append(np.mean((x @ np.append(shared, biases[name]) - y) ** 2))
    assert_near(run.evaluate_clients().table["loss"].to_numpy(), losses)
    assert_near(run.evaluate()["loss"], np.average(losses, 0, SIZES))


def test_each_clients_metrics_and_the_worst_tenth(tmp_path):
    results = fedavg().evaluate_clients()
    losses = [np.mean((x @ START - y) ** 2) for x, y in map(linear.rows_of, IDS)]
    assert results.table.select(["client", "rows"]).to_pydict() == {"client": IDS, "rows": SIZES}
    assert results.worst()["client"].to_pylist() == [IDS[np.argmax(losses)]]
    expected = {"mean": np.mean(losses), "median": np.median(losses), "worst_tenth": max(losses)}
    assert results.summary() == {"loss": pytest.approx(expected, rel=1e-5)}
    scores = fed.ClientResults({str(n): (1, {"accuracy": n / 30}) for n in range(30, 0, -1)})
    assert scores.worst("accuracy")["client"].to_pylist() == ["1", "2", "3"]
    optional("matplotlib")
    fed.plot_clients(results, tmp_path / "clients.svg")
    assert "worst tenth" in (tmp_path / "clients.svg").read_text()


@pytest.mark.parametrize("name", ["q_mse", "bce", "huber", "mean_absolute_error", "regret"])
def test_a_loss_by_any_name_is_worst_when_high(name):
    results = fed.ClientResults({str(n): (1, {"loss": n, name: n, "ndcg": -n}) for n in range(9)})
    assert [results.worst(own)["client"].to_pylist() for own in (name, "ndcg")] == [["8"]] * 2


def everything():
    return with_own_bias(
        shuffle=True,
        proximal_mu=0.5,
        server_optimizer="yogi",
        aggregator="trimmed_mean",
        sampler=scenarios.BySize(4, linear.clients()),
        dropout=0.2,
        local_epochs=scenarios.Stragglers(0.5, 3),
        on_update=scenarios.Garbage(0.2, IDS, 0),
    )


def test_all_of_them_resume_exactly(tmp_path):
    whole, resumed = everything(), everything()
    whole.fit(4, verbose=False)
    everything().fit(2, checkpoint_dir=tmp_path, verbose=False)
    assert resumed.fit(4, checkpoint_dir=tmp_path, verbose=False) == whole.history
    assert weights(resumed).tolist() == weights(whole).tolist()
    np.testing.assert_equal(resumed.client_state, whole.client_state)
    with pytest.raises(tk.DataError, match="proximal_mu"):
        with_own_bias(shuffle=True, server_optimizer="yogi").fit(5, checkpoint_dir=tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aggregator": "medain"}, "median"),
        ({"on_client": "tip"}, "top"),
        ({"proximal_mu": -1}, "proximal_mu"),
        ({"sampler": lambda *_: [1]}, "ids of clients"),
        ({"sampler": lambda *_: ["9"]}, "'9'"),
        ({"sampler": lambda *_: "12"}, "a list of clients' ids"),
        ({"dropout": lambda _: 0.1}, "What dropout gives"),
        ({"on_client": keras.Variable(0.0, name="stray")}, "stray.*this model has not"),
        ({"local_epochs": lambda _: 0}, "local_epochs"),
        ({"aggregator": lambda updates: [np.zeros(7)]}, "aggregator"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        fedavg(**settings).run_round()


@pytest.mark.slow
def test_natural_clients_of_a_table_with_text(written):
    random = np.random.default_rng(0)
    colour = random.choice(["red", "green", "blue"], 300)
    users = random.choice(["ann", "=bob", "Çem"], 300)
    path = written({"user": users, "colour": colour, "y": (colour == "red").astype(int)})
    encoder = tk.Encoder.fit(path, {"colour": tk.features.Lookup()}, label="y")
    clients = fed.from_dataset(path, fed.ByColumn("user"), encode=encoder)
    assert clients.counts() == dict(zip(*np.unique(users, return_counts=True), strict=True))
    inputs = encoder.keras_inputs()
    logit = keras.layers.Embedding(encoder.sizes["colour"], 1)(inputs["colour"])
    model = keras.Model(inputs, keras.layers.Activation("sigmoid")(logit))
    model.compile(keras.optimizers.SGD(1.0), "binary_crossentropy", metrics=["accuracy"])
    run = fed.FedAvg(model, clients, fraction=1)
    run.fit(2, verbose=False)
    assert run.evaluate_clients().table["accuracy"].to_pylist() == [1, 1, 1]
