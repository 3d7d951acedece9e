"""Kafka as a source. Only `dataset` and `source` need TensorFlow."""
