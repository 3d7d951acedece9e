"""Registers the ops with the TensorFlow that is installed."""

import ctypes

import tensorflow as tf

from tfdata_kit.native.library import Buffer, as_words, checked, library_path

# In this order: ops register while the file is first loaded, and only TensorFlow's loader
# collects them.
wrappers = tf.load_op_library(library_path("ops"))
library = ctypes.CDLL(library_path("ops"))

library.tdk_registration_failure.restype = ctypes.c_char_p
if failure := library.tdk_registration_failure().decode(errors="replace"):
    raise ImportError(
        f"TensorFlow {tf.__version__} cannot load tfdata_kit's ops, as {failure}. "
        "tfdata_kit needs TensorFlow 2.16 or later."
    )


def call_ops(name: str, *arguments: int | Buffer | None) -> int:
    """Like `library.call`."""
    function = library[f"tdk_{name}"]
    function.restype = ctypes.c_int64
    return checked(name, function(*as_words(arguments)))
