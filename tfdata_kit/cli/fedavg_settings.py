"""Turns the flags of `fedavg` into a task, a model and `FedAvg`'s arguments."""

import argparse
import pkgutil
import sys
from typing import Any

import keras

from tfdata_kit import federated
from tfdata_kit.errors import UsageError, check_number
from tfdata_kit.federated import models, scenarios
from tfdata_kit.federated.images import load_images
from tfdata_kit.federated.participation import clients_per_round
from tfdata_kit.federated.tables import Task, classification_task
from tfdata_kit.pipeline.runtime.private_tf import layers_of

_IMAGES = {"mnist": "mnist", "fashionmnist": "fashion-mnist", "cifar10": "cifar10"}


def task_of(arguments: argparse.Namespace) -> Task:
    name = _IMAGES.get(arguments.dataset.lower().replace("-", "").replace("_", ""))
    if name and not arguments.label:
        train, test = load_images(name, arguments.data_dir)
        clients = federated.from_arrays(*train, _partitioner(arguments))
        if arguments.hold_out:
            return Task(*clients.hold_out(arguments.hold_out, arguments.seed), 10)
        return Task(clients, test, 10)
    if not arguments.label:
        raise UsageError(
            "--dataset takes mnist, fashion-mnist, cifar10, or a directory and --label."
        )
    features = arguments.features and arguments.features.split(",")
    task = classification_task(
        arguments.dataset,
        _partitioner(arguments),
        arguments.label,
        features,
        arguments.seed,
        arguments.encode,
        arguments.hold_out,
        normalizes=arguments.dp_noise is None,  # The statistics would be the clients', unprotected.
    )
    print(task.note, file=sys.stderr)
    return task


def model_of(arguments: argparse.Namespace, task: Task) -> keras.Model:
    if task.encoder:
        model = models.build_encoded_model(arguments.model, task.encoder, task.classes)
    else:
        shape = tuple(task.train.element_type_structure[0].shape)
        model = models.build_model(arguments.model, shape, task.classes)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(_optimizer(arguments.client_optimizer, arguments.lr), loss, metrics=["accuracy"])
    return model


def run_of(arguments: argparse.Namespace, model: keras.Model, task: Task) -> federated.FedAvg:
    server, server_rate, privacy = arguments.server_optimizer, arguments.server_lr, None
    if server_rate is None:
        server_rate = 1.0 if server in ("sgd", "momentum") else 0.01
    if arguments.dp_noise is not None:
        privacy = federated.DifferentialPrivacy(
            arguments.dp_clip, arguments.dp_noise, arguments.dp_delta, arguments.dp_seed
        )
    is_trimmed = arguments.aggregator == "trimmed-mean"
    places = {id(weight): place for place, weight in enumerate(model.weights)}
    dense = [layer for layer in layers_of(model) if isinstance(layer, keras.layers.Dense)]
    dense.sort(key=lambda layer: places[id(layer.kernel)])
    return federated.FedAvg(
        model,
        task.train,
        fraction=arguments.fraction,
        batch_size=arguments.batch_size,
        learning_rate=lambda done: arguments.lr * arguments.lr_decay**done,
        server_optimizer=_optimizer(server, check_number("--server-lr", server_rate, 0)),
        weighted=not (arguments.unweighted or privacy or arguments.sampler == "size"),
        seed=arguments.seed,
        proximal_mu=arguments.proximal_mu,
        aggregator=federated.TrimmedMean(arguments.trim) if is_trimmed else arguments.aggregator,
        privacy=privacy,
        on_client={None: [], "first": dense[:1], "last": dense[-1:]}[arguments.on_client],
        **_behaviour(arguments, task.train),
    )


def _behaviour(arguments: argparse.Namespace, clients: federated.ClientData) -> dict[str, Any]:
    ids, dropout = clients.client_ids, check_number("--dropout", arguments.dropout, 0, 1)
    settings: dict[str, Any] = {"local_epochs": arguments.local_epochs, "dropout": dropout}
    if arguments.stragglers:
        late = scenarios.Stragglers(arguments.stragglers, arguments.local_epochs)
        if arguments.drop_stragglers:
            settings["dropout"] = scenarios.DroppingStragglers(late, dropout)
        else:
            settings["local_epochs"] = late
    if arguments.garbage:
        settings["on_update"] = scenarios.Garbage(arguments.garbage, ids, arguments.seed)
    if arguments.sampler == "size":
        settings["sampler"] = scenarios.BySize(
            clients_per_round(arguments.fraction, len(ids)), clients
        )
    elif arguments.sampler != "uniform":
        try:
            settings["sampler"] = pkgutil.resolve_name(arguments.sampler)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(
                f"--sampler takes uniform, size, or MODULE:FUNCTION on Python's path: {error}"
            ) from None
    return settings


def _optimizer(name: str, rate: float) -> keras.Optimizer:
    if name in ("sgd", "momentum"):
        return keras.optimizers.SGD(rate, momentum=0.9 if name == "momentum" else 0.0)
    adaptive = {"adam": keras.optimizers.Adam, "adagrad": keras.optimizers.Adagrad}
    return adaptive.get(name, federated.Yogi)(rate)


def _partitioner(arguments: argparse.Namespace) -> Any:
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
