"""Datasets of records, and their parsing into batches."""
