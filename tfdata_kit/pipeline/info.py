"""What is known of a dataset's records, and how record operations learn it."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.errors import UsageError, listing, printable, unknown_name, warn_data
from tfdata_kit.formats.record_types import PbType, member_of
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.scheduling import Schedule, StreamSchedule

_FEATURES_SHOWN = 12


class Correction(NamedTuple):
    """`transform` has changed the rates of some records. The weights in `feature` undo that."""

    transform: str
    feature: str


@dataclass(frozen=True)
class RecordInfo:
    """What is known of a dataset's records.

    Attributes:
        describe: May have to read some records, unless `has_manifest`.
        checked: They come from our own reader or transforms, so ops need not validate them.
        is_mapped: A function of the user's has rewritten them.
        replayable: False for a stream, which can be read only once and may wait.
        first_features: Without a manifest, quickly finds the features of the first records.
        has_stock_steps: Whether any step is not this package's own, and so may hide state.
        source: Where they come from, for people to read.
        first_number: Of a worker's first record among all, so that its draws are those of one
            worker that reads everything.
    """

    record_type: PbType
    describe: Callable[[], Description] | None = None
    checked: bool = False
    is_mapped: bool = False
    has_manifest: bool = False
    replayable: bool = True
    fields: Fields = Fields()
    counters: tuple[Counters, ...] = ()
    first_features: Callable[[], Collection[str]] | None = None
    correction: Correction | None = None
    first_number: int = 0
    has_stock_steps: bool = False
    is_repeated: bool = False
    source: str = ""

    @staticmethod
    def merged(infos: Sequence[RecordInfo]) -> RecordInfo:
        """Of several datasets' records together."""
        first, describers = infos[0], [info.describe for info in infos if info.describe]
        if len(types := {info.record_type.name for info in infos}) > 1:
            raise TypeError(f"Cannot join {' and '.join(sorted(types))} records.")
        if first.record_type is PbType.TF_EXAMPLE and len({info.fields for info in infos}) > 1:
            raise UsageError(
                "These datasets have different fields=, so a transform would misread one of them. "
                "Give the columns the same names, and all datasets the same Fields."
            )

        def describe() -> Description:
            both = functools.reduce(Description.merge, (describer() for describer in describers))
            return (
                both if len(describers) == len(infos) else dataclasses.replace(both, is_stated=True)
            )

        return dataclasses.replace(
            first,
            describe=describe if describers else None,
            first_features=None,
            source=" and ".join(dict.fromkeys(info.source for info in infos if info.source)),
            correction=next(filter(None, (info.correction for info in infos)), None),
            checked=all(info.checked for info in infos),
            is_mapped=any(info.is_mapped for info in infos),
            has_manifest=all(info.has_manifest for info in infos),
            has_stock_steps=any(info.has_stock_steps for info in infos),
            is_repeated=any(info.is_repeated for info in infos),
            replayable=all(info.replayable for info in infos),
            counters=tuple(dict.fromkeys(own for info in infos for own in info.counters)),
        )

    @property
    def schedule(self) -> Schedule:
        return Schedule() if self.replayable else StreamSchedule()

    @property
    def listed(self) -> Description | None:
        """What a manifest says of the records. Asking for it reads none."""
        return self.describe() if self.has_manifest and self.describe else None

    def expect_feature(self, name: str, remedy: str = "") -> None:
        """A misspelt name would pass for a feature that every record lacks."""
        if (listed := self.listed) and name not in listed.schema:
            raise UsageError(f"{unknown_name('feature', name, listed.schema)}{remedy}")
        if self.first_features and (seen := self.first_features()) and name not in seen:
            warn_data(f"None of the first records has {name!r}, only {listing(seen)}.{remedy}")

    def summary(self, dataset: tf.data.Dataset, unit: str, features: Mapping[str, str]) -> str:
        """For `repr`, which reads no record."""
        length = tf.get_static_value(dataset.cardinality())
        size = f"{'endless' if length == -1 else 'an unknown number of'} {unit}"
        size = size if length is None or length < 0 else f"{length:,} {unit}"
        size = size.removesuffix("es" if unit == "batches" else "s") if length == 1 else size
        shown = [f"{name}: {kind}" for name, kind in features.items()]
        shown[_FEATURES_SHOWN:] = [f"and {len(shown) - _FEATURES_SHOWN:,} more"] * (
            len(shown) > _FEATURES_SHOWN
        )
        source = f" from {self.source}" * bool(self.source)
        parts = [f"{type(dataset).__name__}{source}: {size}", ", ".join(shown)]
        return printable(f"<{'; '.join(filter(None, parts))}>")

    def described_by(self, describe: Callable[[], Description]) -> RecordInfo:
        return dataclasses.replace(self, describe=describe, first_features=None)

    def with_counters(self, counters: Counters) -> RecordInfo:
        return dataclasses.replace(self, counters=(*self.counters, counters))


@dataclass
class Trace:
    """Lets the record operations inside a `map` or `filter` talk to its dataset.

    Attributes:
        rewrites: In a filter, edits to make to the records that it keeps.
        seeds: One for each random operation so far.
        position: What `numbered` gives for the element, if the dataset supplies that.
        valid: Tensors of records that need no validation, with their type.
    """

    info: RecordInfo
    rewrites: list[Callable[[tf.Tensor], tf.Tensor]] | None = None
    seeds: list[int | None] = field(default_factory=list)
    position: tf.Tensor | None = None
    valid: list[tuple[Any, PbType]] = field(default_factory=list)

    def is_valid(self, records: Any, record_type: PbType) -> bool:
        return any(own is records and kind is record_type for own, kind in self.valid)

    @contextlib.contextmanager
    def active(self) -> Iterator[Trace]:
        token = tracing.set(self)
        try:
            yield self
        finally:
            tracing.reset(token)


tracing: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("tracing", default=None)


def record_type_of(variant_type: Any, default: PbType) -> PbType:
    """The stated type, or that of the dataset whose `map` or `filter` is being traced."""
    if variant_type is not None:
        record_type = member_of(PbType, "variant_type", variant_type)
        if record_type is PbType.PLAINTEXT:
            raise UsageError("variant_type must name a message type, which PLAINTEXT does not.")
        return record_type
    trace = tracing.get()
    is_known = trace and trace.info.record_type is not PbType.PLAINTEXT
    return trace.info.record_type if trace and is_known else default
