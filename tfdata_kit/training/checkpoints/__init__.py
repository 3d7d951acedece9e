"""Saves a model together with its input's position, and starts from that."""
