import pytest
from isal import isal_zlib

from tfdata_kit.formats.block_codec import BlockCodec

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
