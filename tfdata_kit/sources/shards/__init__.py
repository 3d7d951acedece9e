"""Reads the shards of a converted dataset, by their index."""
