"""`to_torch`."""
