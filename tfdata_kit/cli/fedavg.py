"""Train a classifier by federated averaging, on simulated clients."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from tfdata_kit.cli.output import print_json, say, warn
from tfdata_kit.errors import UsageError, counted

_IMAGES = {"mnist": "mnist", "fashionmnist": "fashion-mnist", "cifar10": "cifar10"}
_OPTIMIZERS = ["sgd", "momentum", "adam", "adagrad"]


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
    add("--server-lr", type=float, help="default: 1, or 0.01 for adam and adagrad")
    add("--unweighted", action="store_true", help="average clients alike, whatever their size")
    add("--rounds", type=int, default=30)
    add("--target-accuracy", type=float, metavar="0-1", help="stop once the test accuracy is this")
    add("--seed", type=int, default=0)

    add = parser.add_argument_group("output").add_argument
    add("--checkpoint-dir", metavar="DIR", help="saves each round, and resumes from there")
    add("--log-dir", metavar="DIR", help="for TensorBoard")
    add("--history", metavar="FILE", help="as JSON")
    add("--plot", metavar="FILE", help="of the curves")
    add("--plot-labels", metavar="FILE", help="of each client's labels")


def run(arguments: argparse.Namespace) -> int:
    if (arguments.partition == "column") != bool(arguments.by):
        raise UsageError("--partition column and --by go together.")
    if arguments.rounds < 1 or arguments.seed < 0:
        raise UsageError("--rounds must be at least 1, and --seed at least 0.")
    _warn_of_idle_flags(arguments)
    for path in filter(None, (arguments.plot, arguments.plot_labels, arguments.history)):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    import keras

    from tfdata_kit import federated
    from tfdata_kit.federated import models, plots, reporting

    for path in filter(None, (arguments.plot, arguments.plot_labels)):
        plots.check_plottable(path)
    keras.utils.set_random_seed(arguments.seed)
    clients, test_data, classes = _data(arguments)
    if arguments.plot_labels:
        plots.plot_labels(clients, arguments.plot_labels)
    model = models.build_model(
        arguments.model, tuple(clients.element_type_structure[0].shape), classes
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(_optimizer(arguments.client_optimizer, arguments.lr), loss, metrics=["accuracy"])
    server, target = arguments.server_optimizer, arguments.target_accuracy
    server_rate = arguments.server_lr
    if server_rate is None:
        server_rate = 0.01 if server.startswith("ada") else 1.0
    history = federated.FedAvg(
        model,
        clients,
        fraction=arguments.fraction,
        local_epochs=arguments.local_epochs,
        batch_size=arguments.batch_size,
        learning_rate=lambda done: arguments.lr * arguments.lr_decay**done,
        server_optimizer=_optimizer(server, server_rate),
        weighted=not arguments.unweighted,
        seed=arguments.seed,
    ).fit(
        arguments.rounds,
        test_data=test_data,
        stop_when=lambda entry: target is not None and entry["test_accuracy"] >= target,
        checkpoint_dir=arguments.checkpoint_dir,
        log_dir=arguments.log_dir,
        history_path=arguments.history,
    )
    if arguments.plot:
        plots.plot_history(history, arguments.plot)
    accuracy = history[-1]["test_accuracy"]
    if arguments.json:
        rounds = reporting.json_ready(history)
        print_json({"test_accuracy": accuracy, "rounds": len(rounds), "history": rounds})
    else:
        say(f"Test accuracy after {counted(len(history), 'round')}: {accuracy:.2%}")
    return 0 if any(entry["clients"] for entry in history) else 1


def _warn_of_idle_flags(arguments: argparse.Namespace) -> None:
    given, kind = getattr(arguments, "given", {}), arguments.partition
    for name, is_used, setting in (
        ("alpha", kind == "dirichlet", f"--partition {kind}"),
        ("clients", kind not in ("one-label", "column"), f"--partition {kind}"),
        ("shards_per_client", "shards" in kind or kind == "non-iid", f"--partition {kind}"),
        ("data_dir", not arguments.label, "a converted dataset"),
        ("features", arguments.label, "images"),
    ):
        if name in given and not is_used:
            warn(f"{given[name]} has no effect with {setting}.")


def _optimizer(name: str, rate: float) -> Any:
    from keras import optimizers

    if name in ("sgd", "momentum"):
        return optimizers.SGD(rate, momentum=0.9 if name == "momentum" else 0.0)
    return optimizers.Adam(rate) if name == "adam" else optimizers.Adagrad(rate)


def _partitioner(arguments: argparse.Namespace) -> Any:
    from tfdata_kit import federated

    kind, count, seed = arguments.partition, arguments.clients, arguments.seed
    if kind in ("one-label", "column"):
        return federated.ByColumn(arguments.by) if arguments.by else federated.OneLabel()
    if kind == "dirichlet":
        return federated.Dirichlet(count, arguments.alpha, seed=seed)
    if kind == "iid":
        return federated.Iid(count, seed)
    shards = federated.UnequalShards if kind == "unequal-shards" else federated.Shards
    each = arguments.shards_per_client
    return shards(count, shards.shards_per_client if each is None else each, seed)


def _data(arguments: argparse.Namespace) -> tuple[Any, Any, int]:
    """The clients, the test data and the number of classes."""
    from tfdata_kit import federated
    from tfdata_kit.federated.images import load_images
    from tfdata_kit.federated.tables import classification_task

    name = _IMAGES.get(arguments.dataset.lower().replace("-", "").replace("_", ""))
    if name and not arguments.label:
        train, test = load_images(name, arguments.data_dir)
        return federated.from_arrays(*train, _partitioner(arguments)), test, 10
    if not arguments.label:
        raise UsageError(
            "--dataset takes mnist, fashion-mnist, cifar10, or a directory and --label."
        )
    features = arguments.features and arguments.features.split(",")
    task = classification_task(
        arguments.dataset, _partitioner(arguments), arguments.label, features, arguments.seed
    )
    print(task.note, file=sys.stderr)
    return task.train, task.test, task.classes
