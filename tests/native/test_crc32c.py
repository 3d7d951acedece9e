import random

from tfdata_kit.native.core import crc32c


def test_both_implementations_match_the_standard():
    rng = random.Random(0)
    for portable in (0, 1):
        assert crc32c(b"123456789", 9, portable) == 0xE3069283
    for size in range(1, 80):
        data = rng.randbytes(size)
        assert crc32c(data, size, 0) == crc32c(data, size, 1)
