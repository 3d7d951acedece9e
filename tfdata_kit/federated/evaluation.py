"""`ClientResults`."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tfdata_kit.display import format_table
from tfdata_kit.errors import check_number, counted, printable, unknown_name

# How the names of Keras's own metrics end.
_SCORE = re.compile(
    r"(acc|accuracy|auc|precision|recall|score|io_?u|similarity|true_[a-z]+)(_\d+)?$"
)
_LOSS = re.compile(
    r"(loss|error|entropy|divergence|hinge|huber|poisson|log_?cosh|false_[a-z]+"
    r"|(^|_)(r?mse|mae|mape|msle|kld|bce|cce))(_\d+)?$"
)


class ClientResults:
    """A model's metrics on each client that has rows, as `FedAvg.evaluate_clients` gives them.

    Attributes:
        table: A `pyarrow.Table` with the columns `client`, `rows`, and one for each metric.
        metrics: The names of those metrics.

    Example:
        >>> results = federated.FedAvg(new_model(), clients).evaluate_clients()
        >>> results.metrics, results.table["rows"].to_pylist()
        (['loss'], [3, 2, 1])
    """

    def __init__(self, results: Mapping[str, tuple[int, dict[str, float]]]) -> None:
        self.metrics = list(next(iter(results.values()))[1])
        columns = {name: [own[name] for _, own in results.values()] for name in self.metrics}
        ids = [name.encode(errors="backslashreplace").decode() for name in results]
        self.table = pa.table({"client": ids, "rows": [n for n, _ in results.values()]} | columns)

    def ranked(self, metric: str = "loss", higher_is_better: bool | None = None) -> pa.Table:
        """The table, worst first. By default the metric's name says which way is better.

        If that is unknown, it is the way in which these clients' loss falls.
        """
        if metric not in self.metrics:
            raise unknown_name("metric", metric, self.metrics)
        if higher_is_better is None:
            higher_is_better = self._is_score(metric)
        scores = self.table[metric].to_numpy() * (1 if higher_is_better else -1)
        return self.table.take(np.argsort(np.nan_to_num(scores, nan=-np.inf), kind="stable"))

    def _is_score(self, metric: str) -> bool:
        if _LOSS.search(metric.lower()):
            return False
        if _SCORE.search(metric.lower()) or "loss" not in self.metrics:
            return True
        own, loss = (self.table[name].to_numpy().argsort().argsort() for name in (metric, "loss"))
        return bool((own - own.mean()) @ loss <= 0)

    def worst(
        self, metric: str = "loss", share: float = 0.1, higher_is_better: bool | None = None
    ) -> pa.Table:
        """Lists the clients on which the model does worst.

        Args:
            metric: The metric to rank by.
            share: The fraction of the clients to list, rounded up.
            higher_is_better: By default the metric's name says which way is better. If that is
                unknown, it is the way in which these clients' loss falls.

        Returns:
            Those rows of `table`, worst first.

        Example:
            >>> results = federated.FedAvg(new_model(), clients).evaluate_clients()
            >>> results.worst("loss", share=0.5)["client"].to_pylist()
            ['ann', 'bob']
        """
        count = math.ceil(round(check_number("share", share, 0, 1) * len(self.table), 9))
        return self.ranked(metric, higher_is_better).slice(0, count)

    def summary(self) -> dict[str, dict[str, float]]:
        """Sums up each metric over the clients.

        Returns:
            For each metric, a dict of the clients' `mean` and `median`, and the mean of the
            `worst_tenth`.

        Example:
            >>> summary = federated.FedAvg(new_model(), clients).evaluate_clients().summary()
            >>> {name: round(value, 2) for name, value in summary["loss"].items()}
            {'mean': 0.39, 'median': 0.5, 'worst_tenth': 0.67}
        """
        return {
            name: {
                "mean": float(np.mean(self.table[name].to_numpy())),
                "median": float(np.median(self.table[name].to_numpy())),
                "worst_tenth": float(np.mean(self.worst(name)[name].to_numpy())),
            }
            for name in self.metrics
        }

    def __repr__(self) -> str:
        rows = [
            (name, *(round(v, 4) for v in own.values())) for name, own in self.summary().items()
        ]
        lines = format_table(("metric", "mean", "median", "worst tenth"), rows)
        return "\n".join(map(printable, [f"On {counted(len(self.table), 'client')}:", *lines]))
