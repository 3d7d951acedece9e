"""A converted dataset as a task for the ready-made models."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.partitioned import from_dataset
from tfdata_kit.federated.partitioners import Iid, Partitioner

_MOST_CLASSES = 1000


class Task(NamedTuple):
    train: ClientData
    test: ClientData
    classes: int
    note: str


def classification_task(
    path: str, partitioner: Partitioner, label: str, features: list[str] | None, seed: int
) -> Task:
    """Tests on the test or valid split, or else on a tenth of the clients."""
    manifest = read_manifest(path)
    numeric = [name for name, feature in manifest.schema.items() if feature.is_numeric]
    features = features or [name for name in numeric if name not in (label, partitioner.column)]
    layout: dict[str, Any] = {
        "label": label,
        "features": features,
        "normalize": True,
        "stack": True,
    }
    train = from_dataset(path, partitioner, **layout)
    if split := next((name for name in ("test", "valid") if name in manifest.splits), None):
        test = from_dataset(path, Iid(1), split=split, **layout)
    else:
        train, test = ClientData.train_test_client_split(
            train, len(train.client_ids) // 10 or 1, seed
        )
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
    tested = f"the split {split!r}" if split else "a tenth of the clients"
    return Task(
        train, test, len(classes), f"Learning from {listing(features)}; testing on {tested}."
    )
