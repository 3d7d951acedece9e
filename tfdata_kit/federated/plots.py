"""Plots, which need matplotlib."""

import functools
import io
import os
from typing import Any

import numpy as np

from tfdata_kit.errors import UsageError, printable, unknown_name
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.evaluation import ClientResults
from tfdata_kit.federated.reporting import History
from tfdata_kit.io.filesystem import PathLike


def new_figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UsageError("Plots need matplotlib: pip install matplotlib") from None
    # pyplot would choose a backend for the whole process. Without it, a notebook needs this method.
    figure: Any = Figure((width, height), layout="constrained")
    figure._repr_png_ = functools.partial(_as_png, figure)
    return figure


def _as_png(figure: Any) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()


def check_plottable(path: PathLike) -> None:
    """So that a mistake shows before the training, not after it."""
    formats = new_figure(1, 1).canvas.get_supported_filetypes()
    if (suffix := os.path.splitext(path)[1][1:].lower()) and suffix not in formats:
        raise unknown_name("plot format", suffix, formats)


def _text(value: Any) -> str:
    """matplotlib would take dollars for mathematics."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return printable(text).replace("$", r"\$")


def plot_labels(clients: ClientData, path: PathLike | None = None, max_clients: int = 100) -> Any:
    """Draws a stacked bar of the labels of each client.

    Args:
        clients: A `ClientData` whose rows are `(x, y)`.
        path: As in `plot_history`.
        max_clients: Only the first so many clients are drawn.

    Returns:
        The matplotlib `Figure`.

    Example:
        >>> [axes] = federated.plot_labels(clients).axes
        >>> [int(bar.get_height()) for bar in axes.patches]  # Label 0 of each client, then label 1.
        [1, 1, 1, 2, 1, 0]
    """
    counts = clients.subset(clients.client_ids[:max_clients]).label_counts()
    labels = sorted(set().union(*counts.values()))
    figure = new_figure(10, 4)
    axes = figure.subplots()
    places, bottom = np.arange(len(counts)), np.zeros(len(counts))
    bars = []
    for label in labels:
        heights = [own[label] for own in counts.values()]
        bars.append(axes.bar(places, heights, bottom=bottom))
        bottom += heights
    step = -(-len(counts) // 20)
    axes.set_xticks(places[::step], [_text(name) for name in counts][::step])
    axes.set(xlabel=f"client ({len(counts):,} of {len(clients.client_ids):,})", ylabel="rows")
    if len(labels) <= 20:
        figure.legend(bars, list(map(_text, labels)), title="label", loc="outside right upper")
    if path is not None:
        figure.savefig(path)
    return figure


def plot_history(history: History, path: PathLike | None = None) -> Any:
    """Draws each metric's training and test curves over the rounds.

    Args:
        history: What `FedAvg.fit` returned.
        path: A file to save the plot to, in the format of its suffix. By default none is written.

    Returns:
        The matplotlib `Figure`.

    Example:
        >>> history = [{"round": 1, "train_loss": 0.5}, {"round": 2, "train_loss": 0.25}]
        >>> [axes] = federated.plot_history(history, "curves.png").axes
        >>> axes.get_ylabel(), axes.lines[0].get_xydata().tolist()
        ('loss', [[1.0, 0.5], [2.0, 0.25]])
    """
    keys = [key for entry in history for key in entry if key.startswith(("train_", "test_"))]
    metrics = list(dict.fromkeys(key.partition("_")[2] for key in keys))
    if not metrics:
        raise UsageError("The history has no metrics to plot.")
    figure = new_figure(5 * len(metrics), 4)
    for axes, metric in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
    ):
        for side in ("train", "test"):
            key = f"{side}_{metric}"
            if points := [(entry["round"], entry[key]) for entry in history if key in entry]:
                axes.plot(*zip(*points, strict=True), marker=".", label=side)
        axes.set(xlabel="round", ylabel=_text(metric))
        axes.legend()
    if path is not None:
        figure.savefig(path)
    return figure


def plot_clients(results: ClientResults, path: PathLike | None = None) -> Any:
    """Draws each metric of each client, from the worst client to the best.

    Args:
        results: What `FedAvg.evaluate_clients` returned.
        path: As in `plot_history`.

    Returns:
        The matplotlib `Figure`.

    Example:
        >>> results = federated.FedAvg(new_model(), clients).evaluate_clients()
        >>> [axes] = federated.plot_clients(results).axes
        >>> [text.get_text() for text in axes.get_legend().get_texts()]
        ['worst tenth: 0.667', 'mean: 0.389']
    """
    figure, summary = new_figure(5 * len(results.metrics), 4), results.summary()
    every = figure.subplots(1, len(results.metrics), squeeze=False)[0]
    for axes, metric in zip(every, results.metrics, strict=True):
        values, own = results.ranked(metric)[metric].to_numpy(), summary[metric]
        borders = np.linspace(0, 100, len(values) + 1)
        axes.step(borders, np.append(values, values[-1]), where="post")
        worst = borders[len(results.worst(metric))]
        axes.axvspan(
            0, worst, alpha=0.2, color="C3", label=f"worst tenth: {own['worst_tenth']:.3g}"
        )
        axes.axhline(own["mean"], color="gray", linestyle="--", label=f"mean: {own['mean']:.3g}")
        axes.set(
            xlabel=f"% of {len(values):,} clients, worst first", ylabel=_text(metric), xlim=(0, 100)
        )
        axes.legend()
    if path is not None:
        figure.savefig(path)
    return figure
