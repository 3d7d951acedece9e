"""Reads anything tabular as typed Arrow. Never imports TensorFlow."""
