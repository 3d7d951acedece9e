"""Reads record files that have no index, each from its start."""
