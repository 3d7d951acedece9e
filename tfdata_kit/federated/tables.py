"""A converted dataset as a task for the ready-made models."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.partitioned import from_dataset
from tfdata_kit.federated.partitioners import Iid, Partitioner

_MOST_CLASSES = 1000


class Task(NamedTuple):
    """Attributes:
    test: Anything that `FedAvg.evaluate` takes.
    """

    train: ClientData
    test: Any
    classes: int
    note: str = ""
    encoder: Encoder | None = None


def classification_task(
    path: str,
    partitioner: Partitioner,
    label: str,
    features: list[str] | None,
    seed: int,
    encodes: bool = False,
    held_share: float = 0,
    normalizes: bool = True,
) -> Task:
    """Tests on each client's held rows; else on the test or valid split; else on some clients."""
    manifest, encoder = read_manifest(path), None
    usable = [name for name, feature in manifest.schema.items() if encodes or feature.is_numeric]
    features = features or [name for name in usable if name not in (label, partitioner.column)]
    layout: dict[str, Any] = {
        "label": label,
        "require": label,
        "features": features,
        "normalize": normalizes,
        "stack": True,
    }
    if encodes:
        encoder = Encoder.fit(path, dict.fromkeys(features, "auto"), label=label)
        layout, features = {"label": label, "require": label, "encode": encoder}, encoder.columns
    everyone = from_dataset(path, partitioner, **layout)
    train: ClientData = everyone
    split = next((name for name in ("test", "valid") if name in manifest.splits), None)
    if held_share:
        train, test = everyone.hold_out(held_share, seed)
        tested = "the clients' held-out rows"
    elif split:
        test, tested = from_dataset(path, Iid(1), split=split, **layout), f"the split {split!r}"
    else:
        count, tested = len(train.client_ids) // 10 or 1, "a tenth of the clients"
        train, test = ClientData.train_test_client_split(train, count, seed)
    scaling = "" if normalizes else ", unscaled"
    note = f"Learning from {listing(features)}{scaling}; testing on {tested}."
    if encoder and label in encoder.definition.class_indices:  # Its text is numbered already.
        return Task(train, test, len(encoder.classes), note, encoder)
    labels = [data.labels_for_client(name) for data in (train, test) for name in data.client_ids]
    classes = np.unique(np.concatenate(labels))
    if len(classes) > _MOST_CLASSES:
        raise UsageError(f"{label!r} has {len(classes):,} values, which is no set of classes.")
    if classes.tolist() != list(range(len(classes))):
        known = tf.constant(classes)
        train, test = (
            data.preprocess(lambda rows: rows.map(lambda x, y: (x, tf.argmax(known == y))))
            for data in (train, test)
        )
    return Task(train, test, len(classes), note, encoder)
