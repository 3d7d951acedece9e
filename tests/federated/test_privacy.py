import math

import keras
import numpy as np
import pytest

import tfdata_kit as tk
from tests.federated import linear
from tests.federated.linear import IDS, START, assert_near, fedavg, update, weights
from tests.support import optional
from tfdata_kit import federated as fed
from tfdata_kit.federated.participation import Participation


@pytest.fixture(autouse=True)
def accountant():
    optional("dp_accounting")


def private(privacy=None, **settings):
    privacy = privacy or fed.DifferentialPrivacy(1.0, 1.0)
    return fedavg(**{"privacy": privacy, "weighted": False, "fraction": 0.5} | settings)


def test_updates_are_clipped_and_divided_by_the_expected_number():
    came = []
    clip = np.median([np.linalg.norm(update(name)) for name in IDS])
    run = private(
        fed.DifferentialPrivacy(clip, 1e-7, seed=1),
        fraction=0.9,
        on_update=lambda visit, arrays: came.append(visit.client_id) or arrays,
    )
    run.run_round()
    norms = np.linalg.norm([update(name) for name in came], axis=1)
    assert norms.min() < clip < norms.max()
    clipped = [update(name) * min(1, clip / norm) for name, norm in zip(came, norms, strict=True)]
    assert_near(weights(run), START + np.sum(clipped, 0) / 4.5)


def test_the_noise_comes_also_when_no_client_does():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(5000), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    before, privacy = linear.flat(model.get_weights()), fed.DifferentialPrivacy(3, 2, seed=0)
    run = fed.FedAvg(
        model, linear.clients(), fraction=0.4, weighted=False, privacy=privacy, dropout=1
    )
    assert run.run_round()["clients"] == 0
    noise = weights(run) - before
    assert (noise.mean(), noise.std()) == pytest.approx((0, 3 * 2 / 2), abs=0.06)


def test_one_client_does_not_shift_the_others_dropout():
    def sent_by_last(**settings):
        layers = [
            keras.layers.Dropout(0.5, seed=0),
            keras.layers.Dense(50, kernel_initializer="ones"),
        ]
        model = keras.Sequential(
            [keras.Input((2,)), *layers, keras.layers.Dense(1, kernel_initializer="ones")]
        )
        model.compile(keras.optimizers.SGD(1e-4), "mse")
        sent, states = [], linear.flat(model.non_trainable_variables)
        options = {"fraction": 1, "weighted": False, "shuffle": False} | settings
        options["on_update"] = lambda _, arrays: sent.append(linear.flat(arrays).tolist()) or arrays
        fed.FedAvg(model, linear.clients(), **options).run_round()
        assert linear.flat(model.non_trainable_variables).tolist() == states.tolist()
        return sent[-1]

    # The masks come from the secret, not from a counter that all can know.
    first, again, other = (
        sent_by_last(privacy=fed.DifferentialPrivacy(1, 1, seed=n)) for n in (0, 0, 1)
    )
    assert first == again != other


def test_each_client_comes_by_its_own_chance():
    who, random = Participation(list("abcdefghij"), 0.3, None, 0, 1, 0), np.random.default_rng(0)
    samples = [who.poisson_sample(random) for _ in range(4000)]
    came = np.array([[name in sample for name in "abcdefghij"] for sample in samples])
    np.testing.assert_allclose(came.mean(0), 0.3, atol=0.03)
    np.testing.assert_allclose(np.cov(came.T), np.eye(10) * 0.21, atol=0.02)


def test_epsilon_is_renyis_bound():
    """By Mironov et al. (2019) for whole orders, converted as by Canonne et al. (2020)."""

    def bound(order, rounds):
        k = np.arange(order + 1)
        ways = np.array([math.comb(order, int(i)) for i in k], float)
        moment = (ways * 0.5**order * np.exp((k * k - k) / (2 * 4.0**2))).sum()
        divergence = rounds * np.log(moment) / (order - 1)
        return divergence + np.log1p(-1 / order) - np.log(1e-5 * order) / (order - 1)

    history = private(fed.DifferentialPrivacy(1, 4.0)).fit(3, verbose=False)
    expected = [min(bound(order, rounds) for order in range(2, 64)) for rounds in (1, 2, 3)]
    assert [entry["epsilon"] for entry in history] == pytest.approx(expected, rel=1e-3)


def test_the_noise_is_secret_and_resumes(tmp_path):
    first, other, resumed = private(), private(), private()
    first.fit(2, checkpoint_dir=tmp_path, verbose=False)
    other.fit(2, verbose=False)
    assert weights(first).tolist() != weights(other).tolist()
    assert resumed.fit(4, checkpoint_dir=tmp_path, verbose=False) == first.fit(4, verbose=False)
    assert weights(resumed).tolist() == weights(first).tolist()
    for changed in (
        private(fed.DifferentialPrivacy(1, 2.0)),
        private(fraction=0.45),
        private(fed.DifferentialPrivacy(1.0, 1.0, seed=0)),
        fedavg(fraction=0.5, weighted=False),
    ):
        with pytest.raises(tk.DataError, match="privacy"):
            changed.fit(5, checkpoint_dir=tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"weighted": True},
        {"aggregator": "median"},
        {"sampler": lambda number, ids, random: ids},
        {"on_client": "top"},
        {"fraction": 0},
    ],
)
def test_settings_that_would_make_epsilon_false(settings):
    with pytest.raises(ValueError, match=f"cannot have privacy.*{next(iter(settings))}"):
        private(**settings)


def test_other_refusals():
    with pytest.raises(ValueError, match="client_ids"):
        private().run_round(IDS)
    with pytest.warns(tk.DataWarning, match="below 1/5"):
        private(fed.DifferentialPrivacy(1, 1, 0.5))
    with pytest.raises(ValueError, match="noise_multiplier=0"):
        fed.DifferentialPrivacy(1, 0)
    model = keras.Sequential([keras.Input((2,)), keras.layers.BatchNormalization()])
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match="batch statistics"):
        fed.FedAvg(model, linear.clients(), weighted=False, privacy=fed.DifferentialPrivacy(1, 1))
