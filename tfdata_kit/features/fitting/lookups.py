"""Makes vocabularies from counts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.vocabulary.counter import BY_COUNT
from tfdata_kit.features.fitting.summary import ColumnSummary
from tfdata_kit.features.keys import NO_KEY, WHOLE_TEXT, all_match, keys_of
from tfdata_kit.features.steps import Lookup
from tfdata_kit.features.vocabulary import Vocabulary
from tfdata_kit.native.ids import FIRST_ID, MISSING_ID, UNSEEN_ID


def _has_whole_keys(column: ColumnSummary) -> bool:
    """Text that is all whole numbers is read like them, as one file has "3" and another "3.0"."""
    return column.feature.is_numeric or all_match(column.counts.table()["values"], WHOLE_TEXT)


def fit_vocabulary(step: Lookup, columns: Sequence[ColumnSummary]) -> tuple[Vocabulary, bool]:
    """With whether its text is all whole numbers."""
    is_whole = all(map(_has_whole_keys, columns))
    if step.vocabulary is None:
        return _most_frequent(step, columns, is_whole), is_whole
    given = Vocabulary.given(step.vocabulary)
    if is_whole := is_whole and all_match(given.keys, WHOLE_TEXT):
        keys = keys_of(given.keys, True)
        given = given if keys.equals(given.keys) else Vocabulary.given(keys.to_pylist())
    return given, is_whole


def _most_frequent(step: Lookup, columns: Sequence[ColumnSummary], is_whole: bool) -> Vocabulary:
    tables = [column.counts.table() for column in columns]
    is_text = not all(column.feature.is_numeric for column in columns)
    if is_text:
        keys = (keys_of(table["values"].combine_chunks(), is_whole) for table in tables)
        tables = [t.set_column(0, "values", own) for t, own in zip(tables, keys, strict=True)]
    table = pa.concat_tables(tables)
    if tables[1:] or (is_text and is_whole):
        sums = table.group_by("values").aggregate([("counts", "sum")])
        table = pa.table({"values": sums["values"], "counts": sums["counts_sum"]})
    table = table.filter(pc.greater_equal(table["counts"], step.min_count))
    if is_text:
        table = table.filter(pc.not_equal(table["values"], NO_KEY.encode()))
    values = table.sort_by(BY_COUNT)["values"][: step.max_size and step.max_size - FIRST_ID]
    return Vocabulary(values.combine_chunks())


def sorted_classes(column: ColumnSummary) -> Vocabulary:
    return Vocabulary(column.counts.table().sort_by("values")["values"].combine_chunks())


def id_counts(vocabulary: Vocabulary, column: ColumnSummary, is_whole: bool) -> np.ndarray:
    table, counts = column.counts.table(), np.zeros(vocabulary.size, np.int64)
    ids = vocabulary.ids(keys_of(table["values"].combine_chunks(), is_whole))
    np.add.at(counts, ids, table["counts"].to_numpy())
    counts[MISSING_ID] += column.missing
    # Whatever the counter has forgotten is rare too.
    counts[UNSEEN_ID] += column.missing + column.present - counts.sum()
    return counts
