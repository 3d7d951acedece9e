"""Warns of what the files say about a column, before any of its values is read."""

from collections.abc import Collection

from tfdata_kit.catalog.manifest import ColumnNotes
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.input_set import InputSet


def index_notices(inputs: InputSet, features: Collection[str]) -> list[Notice]:
    """Row numbers often follow the label or the time, and a model would learn from them."""
    files = {
        column: source.name
        for source in reversed(inputs.sources)
        for column, own in (inputs.source_names(source) if source.index_columns else {}).items()
        if own in source.index_columns and column in features
    }
    return [
        Notice(
            f"{file}: column {column!r} looks like the index or row names that pandas and R "
            f"add, and becomes a feature. Leave it out with {spell('columns')}, or keep it "
            f"by naming it in {spell('types')}.",
            True,
        )
        for column, file in files.items()
    ]


def duration_units(
    inputs: InputSet, columns: Collection[str], earlier: dict[str, ColumnNotes]
) -> tuple[dict[str, str], list[Notice]]:
    """A duration is stored as a count, so all files and splits must count one unit."""
    units = {c: n.duration_unit for c, n in earlier.items() if n.duration_unit}
    notices = []
    for source in filter(lambda source: source.duration_units, inputs.sources):
        for column, own in inputs.source_names(source).items():
            unit = source.duration_units.get(own) if column in columns else None
            if unit and units.setdefault(column, unit) != unit:
                text = (
                    f"{source.name}: column {column!r} counts durations in {unit}, but earlier "
                    f"input counts them in {units[column]}. The counts are stored as they are, "
                    "so write all files with one unit."
                )
                notices.append(Notice(text, True))
    return units, notices
