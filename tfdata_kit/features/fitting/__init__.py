"""Learns an encoder's definition from training rows."""
