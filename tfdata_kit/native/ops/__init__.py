"""Registers the ops with the TensorFlow that is installed."""

import ctypes

import tensorflow as tf

from tfdata_kit.native.library import library_path

# In this order: ops register while the file is first loaded, and only TensorFlow's loader
# collects them.
wrappers = tf.load_op_library(library_path("ops"))
_library = ctypes.CDLL(library_path("ops"))

_library.tdk_registration_failure.restype = ctypes.c_char_p
if failure := _library.tdk_registration_failure().decode(errors="replace"):
    raise ImportError(
        f"TensorFlow {tf.__version__} cannot load tfdata_kit's ops, as {failure}. "
        "tfdata_kit needs TensorFlow 2.16 or later."
    )
