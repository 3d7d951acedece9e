"""Parses blocks of records into batches of tensors."""
