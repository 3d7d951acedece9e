import zlib

import numpy as np
import pyarrow as pa
import pytest
from isal import isal_zlib

from tfdata_kit.formats.block_codec import BlockCodec
from tfdata_kit.native import core
from tfdata_kit.native.columns import ExampleEncoder

# A frame's start: the run of zeros in its length is where ISA-L's choice of matches varied.
DATA = (bytes.fromhex("1e00000000000000d9dc12320a1c0a0b") + bytes(range(77))) * 4


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_bytes_do_not_depend_on_addresses(compression, monkeypatch):
    kept, make = [], isal_zlib.compressobj

    def at_a_new_address(*arguments, **options):
        kept.append(make(*arguments, **options))
        return kept[-1]

    monkeypatch.setattr(isal_zlib, "compressobj", at_a_new_address)
    codec = BlockCodec(compression)
    outputs = {codec.pack(DATA, 2)[1] for _ in range(6000)}
    assert (len(kept), [codec.unpack(output, len(DATA)) for output in outputs]) == (6000, [DATA])


def frames_of(columns):
    return ExampleEncoder(pa.record_batch(columns)).encode(np.arange(len(columns["n"])))


def click_frames(rows, **more):
    draw = np.random.default_rng(0)
    words = np.array([draw.bytes(4).hex().encode() for _ in range(5000)], object)
    columns = {f"c{i}": words[draw.zipf(1.2, rows) % 5000].tolist() for i in range(9)}
    return frames_of(columns | {"n": draw.integers(0, 999, rows)} | more)


def deflated_examples(data):
    room = np.empty(2 * len(data) + 512, np.uint8)
    return room[: core.deflate_examples(data, len(data), room)].tobytes() + b"\x03\x00"


def test_the_search_for_features_keeps_any_bytes():
    draw = np.random.default_rng(1)
    long = [draw.bytes(size) * 3 for size in draw.integers(0, 120, 3000)]
    whole = click_frames(3000, **{"t" * 140: long, "same": [b"x" * 100] * 3000})
    damaged = np.where(draw.random(len(whole)) < 0.002, draw.integers(0, 256, len(whole)), whole)
    # Counts that double from byte to byte give the deepest Huffman tree.
    skewed = draw.geometric(0.5, 300_000)
    cases = [whole, whole[5:], damaged, skewed, np.zeros(70_000), draw.integers(0, 256, 300_000)]
    cases += [whole[:size] for size in range(0, 700, 7)]
    cases.append(frames_of({"n": np.zeros(50_000, np.int64)}))
    for data in (case.astype(np.uint8).tobytes() for case in cases):
        assert zlib.decompress(deflated_examples(data), -15) == data


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_level_1_takes_the_search_that_suits_the_records(compression):
    codec, draw = BlockCodec(compression), np.random.default_rng(2)
    sparse = [np.float32(draw.random(200) < 0.05).tobytes() for _ in range(3000)]
    late = [b""] * 1000 + sparse[1000:]
    for more, most in (({}, 0.95), ({"v": sparse}, 1.01), ({"v": late}, 1.01)):
        frames = click_frames(3000, **more).tobytes()
        block, data = codec.pack(frames, 3000)
        assert block.size < most * len(isal_zlib.compress(frames, 1))
        assert codec.unpack(bytes(data), len(frames)) == frames
        stream = codec.header() + bytes(data) + codec.trailer([block])
        assert zlib.decompress(stream, 47) == frames


def test_a_trial_does_not_hold_for_unlike_blocks():
    codec, clicks = BlockCodec("gzip"), click_frames(3000).tobytes()
    draw = np.random.default_rng(2)
    sparse = [np.float32(draw.random(200) < 0.05).tobytes() for _ in range(3000)]
    blocks = [(own, 3000) for own in (clicks, clicks, click_frames(3000, v=sparse), clicks)]
    together = [(block, bytes(data)) for block, data in codec.pack_all(blocks)]
    apart = [codec.pack(*own) for own in blocks]
    assert together == [(block, bytes(data)) for block, data in apart]
