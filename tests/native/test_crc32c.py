import random

from tfdata_kit.native.library import call


def test_both_implementations_match_the_standard():
    rng = random.Random(0)
    for portable in (0, 1):
        assert call("crc32c", b"123456789", 9, portable) == 0xE3069283
    for size in range(1, 80):
        data = rng.randbytes(size)
        assert call("crc32c", data, size, 0) == call("crc32c", data, size, 1)
