"""`SourcePlan`: what a source will read, as a plain value that needs no TensorFlow."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tfdata_kit.catalog.description import Description
from tfdata_kit.sources.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class SourcePlan:
    """One worker's share. Each kind of source adds its files or blocks.

    Attributes:
        length: The number of records, if it is known. `RecordInfo` explains the others.
        version: Of the converted datasets, as `version=` takes it.
    """

    options: ReadOptions
    length: int | None = None
    first_number: int = 0
    source: str = ""
    replayable: bool = True
    has_manifest: bool = False
    describe: Callable[[], Description] | None = None
    first_features: Callable[[], Collection[str]] | None = None
    version: int | Mapping[str, int] | None = None

    @property
    def facts(self) -> dict[str, Any]:
        """What a checkpoint compares. No directory is among them, so that a dataset can move."""
        raise NotImplementedError

    def stored_input(self) -> tuple[Any, Any]:
        """Where the input is, and a checksum of what is there now."""
        raise NotImplementedError
