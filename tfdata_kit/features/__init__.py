"""Turns a table's columns into a model's numbers and ids. Never imports TensorFlow."""

from tfdata_kit.features.encoder import Encoder
from tfdata_kit.features.steps import Buckets, Cross, Hash, Lookup, Numeric

__all__ = ["Buckets", "Cross", "Encoder", "Hash", "Lookup", "Numeric"]
