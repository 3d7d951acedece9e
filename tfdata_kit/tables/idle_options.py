"""Finds the options that these inputs give nothing to do, so that none is passed over unsaid."""

from collections.abc import Iterator

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.options.declarations import Options
from tfdata_kit.spelling import flag, flag_of
from tfdata_kit.tables.input_set import InputSet
from tfdata_kit.tables.source import Notice
from tfdata_kit.tables.types.requests import Recipe

_ONLY_FOR_CSV = (
    "separator",
    "quote",
    "escapes",
    "encoding",
    "header",
    "names",
    "skip_rows",
    "header_rows",
    "skip_footer",
    "pad_short_rows",
)


def idle_options(options: Options, inputs: InputSet, recipe: Recipe) -> list[Notice]:
    found = [*_of_reading(options, inputs, recipe), *_of_columns(options, recipe)]
    return [Notice(f"{option} has no effect {reason}.", True) for option, reason in found]


def _of_reading(options: Options, inputs: InputSet, recipe: Recipe) -> Iterator[tuple[str, str]]:
    parquet = [source for source in inputs.sources if source.detected["format"] == "parquet"]
    if len(parquet) == len(inputs.sources):
        given = [n for n in _ONLY_FOR_CSV if getattr(options, n) != getattr(Options, n)]
        reads_numbers_from_text = any(
            need.least_type == "string" and need.type not in ("string", *TIME_UNITS)
            for need in recipe.needs
        )
        for name in given + ["decimal"] * bool(options.decimal and not reads_numbers_from_text):
            option = flag("--no-header") if getattr(options, name) is False else flag_of(name)
            yield option, "on Parquet, which every input is"
    elif parquet and options.skip_footer:
        yield flag("--skip-footer"), f"on Parquet, such as {parquet[0].name}"


def _of_columns(options: Options, recipe: Recipe) -> Iterator[tuple[str, str]]:
    for name, by_column in (("--type", options.types), ("--list", options.lists)):
        for column, value in by_column.items():
            if column != "*" and recipe.resolve(column) not in recipe.columns:
                yield flag(name, column, value), "on a column that is left out"
    for column, separator in options.lists.items():
        if recipe.resolve(column) in recipe.arrow_lists - recipe.csv_columns:
            yield flag("--list", column, separator), "on a column that Parquet stores as lists"
    times = {need.column for need in recipe.needs if need.type in TIME_UNITS}
    own_formats = {recipe.resolve(column) for column in options.time_format if column != "*"}
    for column, style in options.time_format.items():
        if column == "*" and not times - own_formats:
            advice = f"Declare one with {flag('--type', 'COL', 'timestamp')}"
            yield flag("--time-format", style), f"without a column of times. {advice}"
        elif column != "*" and recipe.resolve(column) not in times:
            advice = f"Declare it with {flag('--type', column, 'timestamp')}"
            yield flag("--time-format", column, style), f"on a column that is no time. {advice}"
