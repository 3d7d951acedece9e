"""Import this to register the ops, and to make the transforms methods of `tf.data.Dataset`."""

from tfdata_kit.monolith import methods  # noqa: F401
from tfdata_kit.monolith.sources import dispatch  # noqa: F401
