"""Counts and words the ways in which data differs from what an encoder was fitted on."""

import math
from dataclasses import dataclass

import numpy as np

from tfdata_kit.features.cells import Cells
from tfdata_kit.features.encodings import ClassIndex, Encoding, LookedUp
from tfdata_kit.native.ids import MISSING_ID, UNSEEN_ID


@dataclass
class Drift:
    """Of one encoding. `Encodings::Batch::Finish` keeps the same counts, by the same rule."""

    encoding: Encoding
    values: int = 0
    unseen: int = 0
    cut: int = 0

    def add(self, cells: Cells, result: np.ndarray) -> None:
        self.cut += int(np.maximum(cells.lengths - self.encoding.width, 0).sum())
        if isinstance(self.encoding, LookedUp):
            self.values += int((result != MISSING_ID).sum())
            self.unseen += int((result == UNSEEN_ID).sum())

    def warnings(self) -> list[str]:
        allowed = self.encoding.unseen_share * self.values + math.sqrt(self.values)
        due = (self.unseen > allowed, self.cut > 0)
        texts = drift_warnings(self.encoding)
        return [text for text, is_due in zip(texts, due, strict=True) if is_due and text]


def drift_warnings(encoding: Encoding) -> tuple[str | None, str | None]:
    """For many unseen values, and for a list that is cut."""
    name, unseen, cut = encoding.name, None, None
    if isinstance(encoding, ClassIndex):
        unseen = (
            f"The label {name!r} is missing, or none of the encoder's classes, in some rows. Those "
            "have the class -1: use a sparse loss with ignore_class=-1, or remove them, as "
            f"require={name!r} does with the missing ones."
        )
    elif isinstance(encoding, LookedUp):
        unseen = (
            f"Over {encoding.unseen_share:.0%} of the values of {name!r} are not in the encoder's "
            f"vocabulary, against {encoding.rare_share:.0%} in training. They all have the id 1. "
            "Check that they are written as they were then, or fit the encoder again."
        )
    if encoding.length and encoding.warns_of_cuts:
        cut = (
            f"{name!r} has lists of more than {encoding.length:,} values, whose ends are cut off. "
            "Choose the length with its step's length=."
        )
    return unseen, cut
