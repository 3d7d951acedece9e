"""The names, signatures and flags that programs for Monolith expect."""

import importlib
from typing import Any

import tfdata_kit

_MODULES = ("datasets", "feature_utils", "parsers", "transform")


def __getattr__(name: str) -> Any:
    """Monolith's package has its modules' main names too. Ours are all in `tfdata_kit`."""
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in tfdata_kit.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(tfdata_kit, name)
