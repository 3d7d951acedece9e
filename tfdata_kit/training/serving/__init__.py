"""Writes a model with its input processing, in stock TensorFlow ops."""
