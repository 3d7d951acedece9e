"""Saves where an iterator is, and takes one there."""
