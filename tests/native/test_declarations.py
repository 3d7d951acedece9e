"""The types that Python declares are those of the C++ functions, and calls are held to them."""

import ctypes
import re

import numpy as np
import pytest

from tests.support import ROOT
from tfdata_kit.native import core
from tfdata_kit.native.library import Pointer, argument_types

ELEMENTS = {"char": "uint8", "bool": "bool", "State": "uint8", "Span": "int32"}


def exports(library):
    sources = "".join(
        p.read_text() for p in (ROOT / "tfdata_kit/native/cc" / library).rglob("*.cc")
    )
    found = re.findall(r"TDK_EXPORT (?:int64_t|void\*) tdk_(\w+)\((.*?)\) \{", sources, re.DOTALL)
    return {name: [" ".join(p.split()) for p in text.split(",") if p] for name, text in found}


def fits(declared, parameter):
    if declared is ctypes.c_int64:
        return "*" not in parameter and not parameter.startswith("double")
    if not isinstance(declared, Pointer):
        return "*" in parameter or parameter.startswith("Callback")
    pointee = parameter.replace("const", "").replace(" ", "").rpartition("*")[0]
    element = ELEMENTS.get(pointee) or (pointee.endswith("_t") and pointee[:-2])
    # Anything else is an address, or a struct.
    wanted = [element] if element else ["int64", "uint64", None]
    return bool(pointee) and (declared.dtype and np.dtype(declared.dtype).name) in wanted


@pytest.mark.parametrize("library", ["core", "ops"])
def test_declarations_match_the_sources(library):
    from tfdata_kit.native.ops import functions

    module = {"core": core, "ops": functions}[library]
    declared = {name: f for name, f in vars(module).items() if hasattr(f, "__wrapped__")}
    assert declared.keys() == exports(library).keys()
    for name, parameters in exports(library).items():
        for kind, parameter in zip(argument_types(declared[name]), parameters, strict=True):
            assert fits(kind, parameter), (name, parameter)


@pytest.mark.parametrize("sizes", [np.zeros(2, np.int32), np.zeros(4, np.int64)[::2]])
def test_an_array_of_another_layout_is_refused(sizes):
    with pytest.raises(ctypes.ArgumentError, match="contiguous int64"):
        core.frame_tfrecords(b"", sizes, 2, np.empty(32, np.uint8))


def test_settings_are_found_by_name_and_type():
    import tensorflow as tf

    from tfdata_kit.native import ops
    from tfdata_kit.native.config import pack

    def decode(**settings):
        return ops.wrappers.tdk_decode([b"\x1a\0"], config=pack(**settings)).numpy().tolist()

    settings = {"type": 1, "has_header": False, "framing": 0, "default_key": 256}
    settings |= {"channels": [], "channel_keys": []}
    assert decode(**settings) == decode(**dict(reversed(settings.items()))) != [b"\x1a\0"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="'default_key', as int"):
        decode(**settings | {"default_key": 256.0})
    with pytest.raises(tf.errors.InvalidArgumentError, match="'has_header', as int"):
        decode(type=1)
