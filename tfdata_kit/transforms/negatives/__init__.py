"""Negative sampling from a pool of items."""

from tfdata_kit.moved import forward

__getattr__ = forward("transforms.negatives.dataset", "NegativeGenDataset")
