"""Turns keys into ids, with the very code that the parser runs."""

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.text import Text

MISSING_ID, UNSEEN_ID, FIRST_ID = range(3)


def lookup_table(keys: Text) -> np.ndarray:
    """Of distinct keys that are not empty, as `cc/common/lookup_table.h` describes it."""
    slots = 1 << max(2 * len(keys) - 1, 1).bit_length()
    sizes = (keys.ends - keys.starts).astype(np.int64)
    key_words = int(((sizes[sizes > 8] + 7) // 8).sum())
    # An even length keeps the slots of tables aligned when they are laid end to end.
    table = np.zeros(2 * (slots + 1) + key_words + key_words % 2, np.int64)
    table[0] = slots
    core.lookup_build(keys.struct(), table, len(table))
    return table


def look_up(table: np.ndarray, keys: Text) -> np.ndarray:
    ids = np.empty(len(keys), np.int32)
    core.lookup_find(table, len(table), keys.struct(), ids)
    return ids


def fingerprints(keys: Text) -> np.ndarray:
    """The hashes of `tf.strings.to_hash_bucket_fast`."""
    hashes = np.empty(len(keys), np.uint64)
    core.fingerprints(keys.struct(), hashes)
    return hashes
