"""Import this to register the ops, as a process must before it runs a graph that holds them."""

import tfdata_kit.sources.dispatch  # noqa: F401
