"""The way into this package: any inputs as one table of typed Arrow.

Types come from all rows, yet a file whose first rows are typical is read only once: take the
`guessed` table, and if that raises `WrongGuess`, start over with the `inferred` one.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfdata_kit.catalog.manifest import Inputs, Manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.native.numbers import Leniency
from tfdata_kit.options.declarations import Options
from tfdata_kit.tables.batch import Batch, Notice
from tfdata_kit.tables.idle_options import idle_options
from tfdata_kit.tables.input_set import InputSet
from tfdata_kit.tables.ranges import Stretch, chunks_of, stretches
from tfdata_kit.tables.source import Chunk, Source, Table
from tfdata_kit.tables.types.casting import Cast
from tfdata_kit.tables.types.cuts import read_cuts
from tfdata_kit.tables.types.evidence import Ambiguous, TypeEvidence
from tfdata_kit.tables.types.inference import TypePlan, TypePlanner
from tfdata_kit.tables.types.requests import Projection

# A pipe cannot be read again, so more of it is looked at before its types are fixed.
_PIPE_HEAD_CHUNKS = 8

# Like `map`, on any threads or machines.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any, None, None]]


class WrongGuess(Exception):
    """The first rows do not show the types of all."""


class TypedTable(NamedTuple):
    """One pass over the inputs.

    Attributes:
        chunks: In input order. Each can be pickled, and called any number of times on any thread.
        cast: Gives the batch of any chunk, for those who read a `Stretch` themselves.
        counted: The features whose values are to be counted.
        cuts: Those of `split_at`, in the type of the split key.
        notes: How the columns are read, for a later conversion to follow.
    """

    schema: Schema
    chunks: Iterator[Callable[[], Batch]]
    cast: Callable[[Chunk], Batch]
    counted: list[str]
    cuts: np.ndarray | None
    notes: Inputs
    notices: list[Notice]


class _Typing(NamedTuple):
    """The work on a chunk. It holds no open file, so it can be sent to other processes."""

    projection: Projection
    separators: set[str]
    options: Options

    def _evidence(self, table: Table) -> TypeEvidence:
        return TypeEvidence.of(table, self.projection.requests, self.options.na_tokens)

    def look(self, chunk: Chunk) -> tuple[int, TypeEvidence]:
        table = self.projection.table(chunk)
        return table.tally.input_bytes, self._evidence(table)

    def look_through(self, stretch: Stretch) -> tuple[int, TypeEvidence]:
        evidence, done = TypeEvidence(), 0
        for size, part in map(self.look, chunks_of(stretch)):
            evidence, done = evidence.merge(part), done + size
        return done, evidence

    def plan(self, evidence: TypeEvidence) -> TypePlan:
        return TypePlanner(self.projection.requests, evidence, self.separators, self.options).plan()

    def cast(self, plan: TypePlan, guessed_from: TypeEvidence | None, chunk: Chunk) -> Batch:
        table = self.projection.table(chunk)
        leniency = Leniency.GUESSED if guessed_from else Leniency.INHERITED
        cast = Cast(table, plan, self.options.na_tokens, leniency)
        if (
            cast.misfits
            and guessed_from
            and self.guess(guessed_from.merge(self._evidence(table))) != plan
        ):
            raise WrongGuess
        return cast.batch(self.projection, 1 if self.options.on_bad_row == "error" else None)

    def guess(self, evidence: TypeEvidence) -> TypePlan:
        try:
            return self.plan(evidence)
        except Ambiguous:
            raise WrongGuess from None


class TableReader:
    """Opens the inputs, and checks the options against their columns.

    Args:
        earlier: The dataset whose schema is to be followed.
        map_chunks: Does the work of finding types.
        progress: Is told how many input bytes that work has covered.
        surveys: For a second try, after the chunks have raised `MoreColumns`.

    Attributes:
        size: Of all inputs, in bytes; None if unknown.
        stretches: Those of `divide`.
    """

    def __init__(
        self,
        inputs: Sequence[str | Source],
        earlier: Manifest | None,
        options: Options,
        map_chunks: Map,
        progress: Callable[[int], None],
        surveys: bool = False,
    ) -> None:
        self._options, self._map, self._progress = options, map_chunks, progress
        if earlier:
            options.na = list(dict.fromkeys([*earlier.inputs.na, *options.na]))
        notes = earlier.inputs.columns if earlier else {}
        self._inputs = InputSet(
            inputs, list(notes), options, [n for n in notes if notes[n].embedded], surveys
        )
        self._projection = Projection(self._inputs, earlier, options)
        self._inputs.require(self._projection.columns, self._projection.added)
        separators = {found["separator"] for found in self.detected if "separator" in found}
        self._typing = _Typing(self._projection, separators, options)
        self._notices = [
            *self._projection.notices,
            *idle_options(options, self._inputs, self._projection),
            *self._inputs.notices,
        ]
        self.size, self.replayable = self._inputs.size, self._inputs.replayable
        self.is_portable = all(source.is_portable for source in self._inputs.sources)
        self.stretches: list[Stretch] = []

    def divide(self, count: int) -> None:
        """From now on, `map_chunks` gets about so many stretches to read, instead of chunks."""
        self.stretches = stretches(self._inputs.ranges(self._projection.columns), count, self._map)

    @property
    def detected(self) -> list[dict[str, Any]]:
        """What has been found out so far about each input."""
        return [{"file": source.name, **source.detected} for source in self._inputs.sources]

    def guessed(self) -> TypedTable:
        """With the types of the first rows. Its chunks may raise `WrongGuess` too."""
        chunks = self._chunks()
        head = list(itertools.islice(chunks, 1 if self._inputs.replayable else _PIPE_HEAD_CHUNKS))
        evidence = self._evidence(
            self._typing.look, head, map_here if self.stretches else self._map
        )
        chunks = itertools.chain(_drain(head), chunks)
        if not self._inputs.replayable:
            return self._typed(chunks, self._typing.plan(evidence), None)
        if (plan := self._typing.guess(evidence)).needs_all_rows:
            raise WrongGuess
        return self._typed(chunks, plan, evidence)

    def inferred(self) -> TypedTable:
        """With the types of all rows, which takes a pass of its own."""
        if self.stretches:
            evidence = self._evidence(self._typing.look_through, self.stretches, self._map)
        else:
            evidence = self._evidence(self._typing.look, self._chunks(), self._map)
        return self._typed(self._chunks(), self._typing.plan(evidence), None)

    def again(self, table: TypedTable) -> Iterator[Callable[[], Batch]]:
        """Its chunks, once more."""
        return (functools.partial(table.cast, chunk) for chunk in self._chunks())

    def _chunks(self) -> Iterator[Chunk]:
        return chunks_of(self._inputs.ranges(self._projection.columns))

    def _evidence(
        self, look: Callable[[Any], Any], items: Iterable[Any], map_: Map
    ) -> TypeEvidence:
        evidence, done = TypeEvidence(), 0
        with contextlib.closing(map_(look, items)) as results:
            for size, part in results:
                evidence, done = evidence.merge(part), done + size
                self._progress(done)
        return evidence

    def _typed(
        self, chunks: Iterator[Chunk], plan: TypePlan, guessed_from: TypeEvidence | None
    ) -> TypedTable:
        projection, split_at = self._projection, self._options.split_at
        notes = plan.column_notes(self._inputs.columns, projection.duration_units)
        notes |= {name: notes[name]._replace(added=True) for name in projection.added}
        notes |= {name: notes[name]._replace(embedded=True) for name in projection.embedded}
        notes |= {n: notes[n]._replace(arrow_type=own) for n, own in projection.arrow_types.items()}
        cast = functools.partial(self._typing.cast, plan, guessed_from)
        return TypedTable(
            plan.schema(projection),
            (functools.partial(cast, chunk) for chunk in chunks),
            cast,
            list(dict.fromkeys(projection.vocabulary)),
            read_cuts(split_at[1], projection.split_at)
            if split_at and projection.split_at
            else None,
            Inputs(notes, self._options.na),
            self._notices + plan.notices,
        )


def map_here(function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
    yield from map(function, items)


def _drain(items: list[Chunk]) -> Iterator[Chunk]:
    """Yields the items and lets go of each."""
    while items:
        yield items.pop(0)
