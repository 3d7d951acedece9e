"""Fits an encoder: assigns the steps, measures what they need, and builds their encodings."""

import collections
from typing import Any

from tfdata_kit.catalog.schema import FLOAT_TYPES
from tfdata_kit.errors import DataError, UsageError, listing, warn_data
from tfdata_kit.features.definition import Definition
from tfdata_kit.features.fitting import labels as labelling
from tfdata_kit.features.fitting.assignment import Assignment, assign, label_names, refuse_tensors
from tfdata_kit.features.fitting.building import EncodingBuilder
from tfdata_kit.features.fitting.defaults import default_measures, default_step
from tfdata_kit.features.fitting.summary import ColumnSummary, Measure
from tfdata_kit.features.fitting.training_rows import TrainingRows
from tfdata_kit.features.steps import Buckets, Lookup, Numeric, Step

Summaries = dict[str, ColumnSummary]


def fit_definition(rows: TrainingRows, steps: Any, label: Any) -> Definition:
    labels = label_names(label, rows.schema)
    assigned = assign(steps, rows.schema, labels, rows.on_request)
    if odd := [name for name in assigned if name in rows.unusable and not assigned[name].step]:
        rows.notes.append(f"Left out, as neither numbers, text nor times: {listing(odd)}.")
        assigned = {name: own for name, own in assigned.items() if name not in odd}
    if not assigned:
        raise UsageError("No column is left to encode. Name some, or add {'*': 'auto'}.")
    names = [name for _, columns in assigned.values() for name in columns] + labels
    refuse_tensors(names, rows.schema)
    summaries = {n: ColumnSummary(rows.schema[n], rows.statistics.get(n)) for n in names}
    for name in labels:
        labelling.measure_label(summaries[name])
    count = _measure(rows, assigned, summaries)
    for name in labels:
        labelling.check_label(summaries[name], rows.notes)

    assigned = _with_defaults(assigned, summaries, rows.notes)
    builder = EncodingBuilder(assigned, summaries, rows.overall, rows.notes, count)
    encodings = {name: builder.encoding(name) for name in assigned}
    serving_types = builder.serving_types()
    texts = [name for name in labels if not rows.schema[name].is_numeric]
    numbered = {n: labelling.numbered_classes(summaries[n]) for n in labels if n not in texts}
    definition = Definition(
        count,
        {name: rows.schema[name] for name in [*serving_types, *labels]},
        serving_types,
        encodings,
        label if isinstance(label, str) else labels or None,
        {name: builder.class_index(name) for name in texts},
        {name: counts for name, counts in numbered.items() if counts},
        list(rows.marks),
        rows.notes,
    )
    if rows.notes:
        warn_data("Encoder.fit: " + " ".join(rows.notes))
    return definition


def _measure(rows: TrainingRows, assigned: dict[str, Assignment], summaries: Summaries) -> int:
    """Reads only the columns of which the manifest says too little. Returns the number of rows."""
    for step, columns in assigned.values():
        for name in columns if step else ():
            _want(step, summaries[name])
    by_default = [summaries[columns[0]] for step, columns in assigned.values() if step is None]
    counted = []
    wanted = [n for n, c in summaries.items() if c in by_default or Measure.COUNTS in c.wanted]
    for name, batches in rows.stored_counts(wanted):
        counted.append(summaries[name])
        for batch in batches:
            summaries[name].counts.add_pairs(batch)
    for column in by_default:
        column.is_category = column in counted or column.feature.name in rows.categories
        column.wanted |= default_measures(column)
    for column in counted:
        column.wanted &= ~Measure.COUNTS
    count = rows.count
    if unknown := [column for column in summaries.values() if column.wanted]:
        count = 0
        for piece in rows.read([column.feature for column in unknown]):
            count += len(piece[unknown[0].feature.name].lengths)
            for column in unknown:
                column.add(piece[column.feature.name])
    if not count:
        raise DataError("There are no rows to fit an encoder on.")
    return count


def _want(step: Step | None, column: ColumnSummary) -> None:
    if isinstance(step, Numeric):
        column.wanted |= Measure.LOG_STATISTICS if step.log and step.normalize else Measure.NOTHING
    elif isinstance(step, Buckets):
        column.wanted |= Measure.SAMPLE if isinstance(step.borders, int) else Measure.NOTHING
    elif isinstance(step, Lookup):
        column.want_frequent(2 * (step.max_size or len(step.vocabulary or ())))
    elif column.feature.type in FLOAT_TYPES:
        column.wanted |= Measure.FRACTION


def _with_defaults(
    assigned: dict[str, Assignment], summaries: Summaries, notes: list[str]
) -> dict[str, Assignment]:
    result, by_reason = {}, collections.defaultdict(list)
    for name, (step, columns) in assigned.items():
        if step is None:
            step, reason = default_step(summaries[name])
            if reason:
                by_reason[f"Hashed, as {reason}" if step else f"Left out, as {reason}"].append(name)
        if step:
            result[name] = Assignment(step, columns)
    notes += [f"{reason}: {listing(names)}." for reason, names in by_reason.items()]
    if not result:
        raise UsageError(f"No column is left to encode. {' '.join(notes)} Give each a step.")
    return result
