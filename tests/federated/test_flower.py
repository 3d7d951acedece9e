import numpy as np
import pytest

from tests.federated import linear
from tests.federated.linear import START, assert_near, update
from tests.support import optional

pytestmark = pytest.mark.extras


@pytest.mark.parametrize("mu", [0, 2.0])
def test_a_numpy_client_trains_as_one_of_fedavg(mu):
    optional("flwr")
    from tfdata_kit.federated.flower import FlowerClient

    settings = {"batch_size": 4, "shuffle": False, "local_epochs": 2, "proximal_mu": mu}
    client = FlowerClient(linear.model(), linear.clients(), "3", **settings)
    assert client.to_client()
    start = [weight + 1 for weight in client.get_parameters({})]
    weights, rows, _ = client.fit(start, {})
    assert_near(linear.flat(weights), START + 1 + update("3", START + 1, 2, mu))
    x, y = linear.rows_of("3")
    loss, tested, _ = client.evaluate(start, {})
    assert (rows, tested, loss) == (10, 10, pytest.approx(np.mean((x @ (START + 1) - y) ** 2)))
