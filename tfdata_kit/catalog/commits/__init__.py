"""Changes a dataset whole or not at all, on a disk or in a bucket."""
