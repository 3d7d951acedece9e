"""Small records for the tests of record files."""

import random
import struct

import tfdata_kit as tk
from tests.support import tf_example

CODECS = ["none", "snappy", "gzip", "zlib", "zstd"]
P = bytes.fromhex("1a040000803f")


def instances(count, seed=0):
    rng = random.Random(seed)
    fids = ([rng.getrandbits(64) for _ in range(rng.randrange(9))] for _ in range(count))
    return [tk.Instance(label=[i], fid=fid).SerializeToString() for i, fid in enumerate(fids)]


def tf_examples(count):
    features = ({"n": {"int64_list": {"value": [i]}}} for i in range(count))
    return [tf_example(f).SerializeToString() for f in features]


def word(value):
    return struct.pack("<Q", value)
