"""Splits records by their data source, or merges such flows."""
