"""Train a classifier by federated averaging, on simulated clients."""

from __future__ import annotations

import argparse
import os
from typing import Any

from tfdata_kit.cli.output import print_json, say, warn
from tfdata_kit.cli.quiet_start import load_tensorflow
from tfdata_kit.errors import UsageError, counted

_OPTIMIZERS = ["sgd", "momentum", "adam", "adagrad", "yogi"]


def _batch_size(text: str) -> int | None:
    return None if text in ("all", "0") else int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--dataset", default="mnist", help="mnist, fashion-mnist, cifar10 or a converted dataset")
    add("--data-dir", metavar="DIR", help="holds the images (default: keras.datasets downloads)")
    add("--label", help="of a converted dataset")
    add(
        "--features",
        action="join",
        metavar="A,B",
        help="of a converted dataset (default: all numeric ones)",
    )
    add("--encode", action="store_true", help="learn from its text columns too, as embeddings")
    add(
        "--hold-out",
        type=float,
        default=0,
        metavar="0-1",
        help="test on this fraction of each client's rows",
    )
    partitions = ["iid", "one-label", "shards", "non-iid", "unequal-shards", "dirichlet", "column"]
    add("--partition", default="iid", choices=partitions, help="non-iid is shards")
    add("--clients", type=int, default=100, help="one-label and column set their own number")
    add("--shards-per-client", type=int, metavar="N", help="default: 2, or 12 if unequal")
    add("--alpha", type=float, default=0.5, help="of dirichlet")
    add("--by", metavar="COL", help="the feature for --partition column")

    add = parser.add_argument_group("training").add_argument
    add("--model", default="mlp", choices=["softmax", "mlp", "cnn"], help="mlp is the paper's 2NN")
    add("--fraction", type=float, default=0.1, metavar="C", help="of the clients in a round")
    add("--local-epochs", type=int, default=1, metavar="E")
    add("--batch-size", type=_batch_size, default=10, metavar="B", help="or 'all'")
    add("--lr", type=float, default=0.1, help="the clients' learning rate")
    add("--lr-decay", type=float, default=1.0, help="multiplies it after each round")
    add("--client-optimizer", default="sgd", choices=_OPTIMIZERS)
    add("--server-optimizer", default="sgd", choices=_OPTIMIZERS)
    add("--server-lr", type=float, help="default: 1, or 0.01 for adam, adagrad and yogi")
    add("--unweighted", action="store_true", help="average clients alike, whatever their size")
    add("--rounds", type=int, default=30)
    add("--target-accuracy", type=float, metavar="0-1", help="stop once the test accuracy is this")
    add("--seed", type=int, default=0)
    add(
        "--proximal-mu",
        type=float,
        default=0,
        metavar="MU",
        help="FedProx's pull to the shared weights",
    )
    add("--aggregator", default="mean", choices=["mean", "median", "trimmed-mean"])
    add("--trim", type=float, default=0.2, metavar="0-0.5", help="off each end, for trimmed-mean")

    add = parser.add_argument_group("clients").add_argument
    add(
        "--sampler",
        default="uniform",
        help="uniform; size, which is unweighted; or MODULE:FUNCTION",
    )
    add("--dropout", type=float, default=0, metavar="0-1", help="the chance to send nothing")
    add("--stragglers", type=float, default=0, metavar="0-1", help="the chance to do fewer epochs")
    add("--drop-stragglers", action="store_true", help="instead of taking their partial work")
    add(
        "--garbage",
        type=float,
        default=0,
        metavar="0-1",
        help="the fraction that always sends noise",
    )
    add("--on-client", choices=["first", "last"], help="the dense layer that each keeps for itself")

    add = parser.add_argument_group("differential privacy, for each client").add_argument
    add("--dp-noise", type=float, metavar="Z", help="times the clip norm; turns it on, unweighted")
    add("--dp-clip", type=float, default=1.0, metavar="NORM", help="of an update")
    add("--dp-delta", type=float, default=1e-5, metavar="DELTA")
    add("--dp-seed", type=int, metavar="N", help="repeats the noise, which then protects nothing")

    add = parser.add_argument_group("output").add_argument
    add("--checkpoint-dir", metavar="DIR", help="saves each round, and resumes from there")
    add("--log-dir", metavar="DIR", help="for TensorBoard")
    add("--history", metavar="FILE", help="as JSON")
    add("--plot", metavar="FILE", help="of the curves")
    add("--plot-labels", metavar="FILE", help="of each client's labels")
    add("--client-table", metavar="FILE", help="each client's metrics as CSV, worst first")
    add("--plot-clients", metavar="FILE", help="of those")


def run(arguments: argparse.Namespace) -> int:
    if (arguments.partition == "column") != bool(arguments.by):
        raise UsageError("--partition column and --by go together.")
    if arguments.rounds < 1 or arguments.seed < 0:
        raise UsageError("--rounds must be at least 1, and --seed at least 0.")
    given = getattr(arguments, "given", {})
    if arguments.dp_noise is None and (flags := [given[n] for n in given if n.startswith("dp_")]):
        raise UsageError(f"{flags[0]} alone gives no privacy. Add --dp-noise.")
    if arguments.dp_noise is not None and arguments.label and arguments.encode:
        raise UsageError(
            "--encode would publish the clients' values, which epsilon does not cover. In Python, "
            "pass an encoder that is fitted on public data."
        )
    if arguments.dp_noise is not None and arguments.hold_out and arguments.target_accuracy:
        raise UsageError("With --dp-noise, the clients' own rows must not decide when to stop.")
    if arguments.on_client and not arguments.hold_out:
        raise UsageError(
            "--on-client needs --hold-out: only a client's own rows can test its layer."
        )
    _warn_of_idle_flags(arguments)
    pictures = [*filter(None, (arguments.plot, arguments.plot_labels, arguments.plot_clients))]
    for path in filter(None, (*pictures, arguments.history, arguments.client_table)):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    load_tensorflow()
    import keras

    from tfdata_kit.cli import fedavg_settings
    from tfdata_kit.federated import plots, reporting

    for path in pictures:
        plots.check_plottable(path)
    keras.utils.set_random_seed(arguments.seed)
    task, target = fedavg_settings.task_of(arguments), arguments.target_accuracy
    if arguments.plot_labels:
        plots.plot_labels(task.train, arguments.plot_labels)
    fedavg = fedavg_settings.run_of(arguments, fedavg_settings.model_of(arguments, task), task)
    history = fedavg.fit(
        arguments.rounds,
        test_data=task.test,
        stop_when=lambda entry: target is not None and entry["test_accuracy"] >= target,
        checkpoint_dir=arguments.checkpoint_dir,
        log_dir=arguments.log_dir,
        history_path=arguments.history,
    )
    if arguments.plot:
        plots.plot_history(history, arguments.plot)
    figures: dict[str, Any] = {
        name: history[-1][name] for name in ("test_accuracy", "epsilon") if name in history[-1]
    }
    if arguments.client_table or arguments.plot_clients:
        figures["clients"] = _report_on_clients(arguments, fedavg, task.test)
    if arguments.json:
        print_json(figures | {"rounds": len(history), "history": reporting.json_ready(history)})
    else:
        spent = f", at epsilon {figures['epsilon']:.3g}" if "epsilon" in figures else ""
        accuracy = figures["test_accuracy"]
        say(f"Test accuracy after {counted(len(history), 'round')}: {accuracy:.2%}{spent}")
    if not (has_trained := any(entry["clients"] for entry in history)):
        warn("No client has sent an update in any round.")
    return 0 if has_trained else 1


def _report_on_clients(arguments: argparse.Namespace, fedavg: Any, test: Any) -> dict[str, Any]:
    import pyarrow.csv

    from tfdata_kit.federated.plots import plot_clients
    from tfdata_kit.readback import texts

    results = fedavg.evaluate_clients(test if arguments.hold_out else None)
    if not arguments.hold_out:
        warn("Without --hold-out, each client is evaluated on the rows that it has trained on.")
    if arguments.client_table:
        table = results.ranked("accuracy")
        ids = table["client"].combine_chunks()
        table = table.set_column(0, "client", texts.defused(ids, texts.are_formulas(ids)))
        pyarrow.csv.write_csv(table, arguments.client_table)
    if arguments.plot_clients:
        plot_clients(results, arguments.plot_clients)
    if not arguments.json:
        for line in repr(results).splitlines():
            say(line)
    return results.summary()


def _warn_of_idle_flags(arguments: argparse.Namespace) -> None:
    given, kind = getattr(arguments, "given", {}), arguments.partition
    switches = {"encode": "--encode", "drop_stragglers": "--drop-stragglers"}
    given |= {name: flag for name, flag in switches.items() if getattr(arguments, name)}
    for name, is_used, setting in (
        ("alpha", kind == "dirichlet", f"--partition {kind}"),
        ("clients", kind not in ("one-label", "column"), f"--partition {kind}"),
        ("shards_per_client", "shards" in kind or kind == "non-iid", f"--partition {kind}"),
        ("data_dir", not arguments.label, "a converted dataset"),
        ("features", arguments.label, "images"),
        ("encode", arguments.label, "images"),
        ("trim", arguments.aggregator == "trimmed-mean", f"--aggregator {arguments.aggregator}"),
        ("drop_stragglers", arguments.stragglers, "no --stragglers"),
    ):
        if name in given and not is_used:
            warn(f"{given[name]} has no effect with {setting}.")
