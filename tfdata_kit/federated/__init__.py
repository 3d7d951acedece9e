"""Per-client data from any dataset, and federated averaging for Keras models."""

from tfdata_kit.federated.aggregators import Aggregator, Mean, Median, TrimmedMean, Update
from tfdata_kit.federated.averaging import FedAvg
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.evaluation import ClientResults
from tfdata_kit.federated.optimizers import Yogi
from tfdata_kit.federated.participation import Visit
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
from tfdata_kit.federated.plots import plot_clients, plot_history, plot_labels
from tfdata_kit.federated.privacy import DifferentialPrivacy

__all__ = [
    "Aggregator",
    "ByColumn",
    "ClientData",
    "ClientResults",
    "DifferentialPrivacy",
    "Dirichlet",
    "FedAvg",
    "Iid",
    "Mean",
    "Median",
    "OneLabel",
    "Partitioner",
    "Shards",
    "TrimmedMean",
    "UnequalShards",
    "Update",
    "Visit",
    "Yogi",
    "from_arrays",
    "from_dataset",
    "plot_clients",
    "plot_history",
    "plot_labels",
]
