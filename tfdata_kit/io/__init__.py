"""Paths, stores and compression, below any format. Never imports TensorFlow."""
