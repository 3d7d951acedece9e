"""`BatchOptions`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tfdata_kit.errors import UsageError, check_keywords, check_switch
from tfdata_kit.features.encoder import Encoder

_LEFT_TO_AN_ENCODER = ("features", "normalize", "clip", "statistics_from", "list_length", "ragged")


@dataclass(frozen=True)
class BatchOptions:
    """`tfdata_kit.load` documents each field."""

    label: str | Sequence[str] | None = None
    features: str | Sequence[str] | None = None
    weight: str | Literal[False] | None = None
    missing: Any = None
    normalize: bool | str | Sequence[str] = False
    clip: float | None = None
    statistics_from: Any = None
    stack: bool = False
    list_length: int | Mapping[str, int] | None = None
    ragged: bool | str | Sequence[str] = False
    encode: Encoder | None = None
    keep: str | Sequence[str] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> BatchOptions:
        check_keywords(options, BATCH_KEYWORDS)
        return cls(**options)

    def __post_init__(self) -> None:
        # A checkpoint reads these later, when the caller's lists may have changed.
        vars(self).update({n: v.copy() for n, v in vars(self).items() if type(v) in (list, dict)})
        check_switch("stack", self.stack, " Choose what to stack with features=.")
        if self.weight not in (None, False) and not isinstance(self.weight, str):
            raise UsageError(f"weight= takes one feature's name, not {self.weight!r}.")
        for name in ("label", "features", "normalize", "ragged", "keep"):
            value = getattr(self, name)
            is_switch = isinstance(value, bool) and name in ("normalize", "ragged")
            if not (value is None or is_switch or isinstance(value, Iterable)):
                raise UsageError(
                    f"{name}= takes a feature's name or a list of them, not {value!r}."
                )
        if not all(isinstance(source, str | os.PathLike) for source in self.statistics_sources):
            raise UsageError(
                "statistics_from= takes a split's name, a dataset's directory or a list of those, "
                f"not {self.statistics_from!r}."
            )
        if self.encode is not None:
            self._check_encoder()

    def _check_encoder(self) -> None:
        if not isinstance(self.encode, Encoder):
            raise UsageError(
                f"encode= takes what Encoder.fit or Encoder.load returns, not {self.encode!r}."
            )
        given = [n for n in _LEFT_TO_AN_ENCODER if getattr(self, n) is not getattr(BatchOptions, n)]
        if self.missing is not None:
            is_dict = isinstance(self.missing, Mapping)
            if not is_dict or self.missing.keys() & {*self.encode.columns}:
                given.append("missing")
        if given:
            raise UsageError(
                f"{given[0]}= does not go with encode=, which decides that. Give Encoder.fit steps."
            )

    @property
    def statistics_sources(self) -> list[Any]:
        source = self.statistics_from
        return (
            [] if source is None else list(source) if isinstance(source, list | tuple) else [source]
        )

    def facts(self) -> dict[str, Any]:
        """For a checkpoint, which stays valid when datasets move."""
        names = [os.path.basename(os.path.normpath(source)) for source in self.statistics_sources]
        return vars(self) | {
            "statistics_from": ", ".join(names) or None,
            "weight": self.weight or None,
            "encode": self.encode and f"the encoder {self.encode.checksum}",
        }


BATCH_KEYWORDS = tuple(field.name for field in dataclasses.fields(BatchOptions))
