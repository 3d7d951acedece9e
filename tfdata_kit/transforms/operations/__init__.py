"""Functions of single records, for `map` and `filter`."""
