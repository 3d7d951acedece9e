"""A round of the 2NN: 10 of 100 clients, 600 MNIST-shaped rows each, E = 1, B = 10."""

import statistics
import time
from collections.abc import Callable
from typing import Any

from benchmarks.harness import Bench, python_call

ROUNDS = 7


def run(bench: Bench) -> None:
    runs = bench.in_turn(python_call(ours), python_call(fit_each_client))
    first, second = (1000 * statistics.median(run.result for run in side) for side in runs)
    bench.report(
        "a FedAvg round against model.fit on each client", first, second, "ms", at_most=0.333
    )
    runs = bench.in_turn(python_call(among, 100_000), python_call(among, 100))
    many, few = (1000 * statistics.median(run.result for run in side) for side in runs)
    bench.report("a round among 100,000 clients against 100", many, few, "ms", at_most=1.1)


def _task() -> tuple[Any, Any]:
    import keras
    import numpy as np

    from tfdata_kit import federated
    from tfdata_kit.federated.models import build_model

    random = np.random.default_rng(0)
    x, y = random.random((60_000, 28, 28, 1), np.float32), random.integers(0, 10, 60_000)
    model = build_model("mlp", (28, 28, 1), 10)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.1), loss, metrics=["accuracy"])
    return model, federated.from_arrays(x, y, federated.Iid(100))


def _median_seconds(one_round: Callable[[], object], rounds: int = ROUNDS) -> float:
    """The median leaves out the first round's tracing."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        one_round()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def ours() -> float:
    from tfdata_kit import federated

    return _median_seconds(federated.FedAvg(*_task(), fraction=0.1, batch_size=10).run_round)


def among(count: int) -> float:
    """Ten a round, of a table's users, who have 20 rows each and a column of text."""
    import tempfile

    import keras
    import numpy as np
    import pyarrow as pa

    import tfdata_kit as tk
    from tfdata_kit import federated
    from tfdata_kit.federated.models import build_encoded_model

    random, rows = np.random.default_rng(0), 20 * count
    numbers = {"user": random.permutation(rows) % count, "item": random.integers(0, 100, rows)}
    texts = {name: pa.array(np.char.add(name, own.astype(str))) for name, own in numbers.items()}
    with tempfile.TemporaryDirectory() as folder:
        tk.write(pa.table(texts | {"y": random.integers(0, 2, rows)}), folder)
        encoder = tk.Encoder.fit(folder, {"item": tk.features.Lookup(min_count=1)}, label="y")
        clients = federated.from_dataset(folder, federated.ByColumn("user"), encode=encoder)
        model = build_encoded_model("mlp", encoder, 2)
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        return _median_seconds(federated.FedAvg(model, clients, fraction=10 / count).run_round, 50)


def fit_each_client() -> float:
    import numpy as np

    model, clients = _task()
    datasets = [rows.shuffle(600).batch(10) for rows in clients.datasets(10, seed=0)]

    def one_round() -> None:
        shared, results = model.get_weights(), []
        for dataset in datasets:
            model.set_weights(shared)
            model.fit(dataset, verbose=0, shuffle=False)
            results.append(model.get_weights())
        model.set_weights([np.mean(own, 0) for own in zip(*results, strict=True)])

    return _median_seconds(one_round)
