"""The C++ core and its bindings. Only `ops` imports TensorFlow."""
