"""What is known of a dataset's records, and how record operations learn it."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import tensorflow as tf

from tfdata_kit.records.fields import Fields
from tfdata_kit.records.stages import Stage
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.record_types import PbType


@dataclass(frozen=True)
class RecordInfo:
    """What is known of a dataset's records.

    Attributes:
        describe: May have to read some records, unless `has_manifest`.
        checked: They come from our own reader or transforms, so ops need not validate them.
        replayable: False for a stream, which can be read only once and may wait.
    """

    record_type: PbType
    describe: Callable[[], Description] | None = None
    checked: bool = False
    has_manifest: bool = False
    replayable: bool = True
    fields: Fields = Fields()
    stages: tuple[Stage, ...] = ()

    def described_by(self, describe: Callable[[], Description]) -> RecordInfo:
        return dataclasses.replace(self, describe=describe)

    def with_stage(self, stage: Stage) -> RecordInfo:
        return dataclasses.replace(self, stages=(*self.stages, stage))


@dataclass
class Trace:
    """Lets the record operations inside a `map` or `filter` talk to its dataset.

    Attributes:
        rewrites: In a filter, edits to make to the records that it keeps.
        seeds: One for each random operation so far.
        position: What `numbered` gives for the element, if the dataset supplies that.
    """

    info: RecordInfo
    rewrites: list[Callable[[tf.Tensor], tf.Tensor]] | None = None
    seeds: list[int | None] = field(default_factory=list)
    position: tf.Tensor | None = None

    @contextlib.contextmanager
    def active(self) -> Iterator[Trace]:
        token = tracing.set(self)
        try:
            yield self
        finally:
            tracing.reset(token)


tracing: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("tracing", default=None)
