"""Message classes, generated from `proto/` by `make protos`."""
