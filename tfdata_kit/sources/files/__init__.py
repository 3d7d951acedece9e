"""Reads record files that have no index, each from its start."""

from tfdata_kit.moved import forward

__getattr__ = forward("monolith.sources.files", "FilePBDataset")
