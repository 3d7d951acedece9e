"""Deals with how TensorFlow runs a dataset: in graphs, clusters and the tf.data service."""
