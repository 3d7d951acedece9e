"""Per-client data from any dataset, and federated averaging for Keras models."""

from tfdata_kit.federated.averaging import FedAvg
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.partitioned import from_arrays, from_dataset
from tfdata_kit.federated.partitioners import (
    ByColumn,
    Dirichlet,
    Iid,
    OneLabel,
    Partitioner,
    Shards,
    UnequalShards,
)
from tfdata_kit.federated.plots import plot_history, plot_labels

__all__ = [
    "ByColumn",
    "ClientData",
    "Dirichlet",
    "FedAvg",
    "Iid",
    "OneLabel",
    "Partitioner",
    "Shards",
    "UnequalShards",
    "from_arrays",
    "from_dataset",
    "plot_history",
    "plot_labels",
]
