"""Reweighting, negatives, flows and filters, for all three sample types."""
