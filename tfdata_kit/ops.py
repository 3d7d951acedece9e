"""Import this to register the ops, and to make the transforms methods of `tf.data.Dataset`."""

import tfdata_kit.sources.dispatch
import tfdata_kit.transforms.methods  # noqa: F401
