"""Import this to register the ops, and to make the transforms methods of `tf.data.Dataset`."""

import tfdata_kit.monolith.dispatch
import tfdata_kit.monolith.methods  # noqa: F401
