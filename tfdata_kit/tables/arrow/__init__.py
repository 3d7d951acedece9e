"""Reads any input that has Arrow's types."""
