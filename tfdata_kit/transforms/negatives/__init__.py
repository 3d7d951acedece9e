"""Negative sampling from a pool of items."""
