"""The C++ core and its bindings. Only `ops`, `host` and `plan` import TensorFlow."""
