"""Finds the options that these inputs give nothing to do, so that none is passed over unsaid."""

from collections.abc import Iterator

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.input_set import InputSet
from tfdata_kit.tables.types.requests import Projection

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


def idle_options(options: Options, inputs: InputSet, projection: Projection) -> list[Notice]:
    found = [*_of_reading(options, inputs, projection), *_of_columns(options, projection)]
    return [Notice(f"{option} has no effect {reason}.", True) for option, reason in found]


def _of_reading(
    options: Options, inputs: InputSet, projection: Projection
) -> Iterator[tuple[str, str]]:
    typed = [source for source in inputs.sources if source.format != "CSV"]
    if len(typed) == len(inputs.sources):
        given = [n for n in _ONLY_FOR_CSV if getattr(options, n) != getattr(Options, n)]
        given = [n for n in given if n != "encoding" or all(s.format != "JSON" for s in typed)]
        reads_numbers_from_text = any(
            request.stored_type == "string" and request.type not in ("string", *TIME_UNITS)
            for request in projection.requests
        )
        formats = " or ".join(dict.fromkeys(source.format for source in typed))
        for name in given + ["decimal"] * bool(options.decimal and not reads_numbers_from_text):
            option = spell("header", False) if getattr(options, name) is False else spell(name)
            yield option, f"on {formats}, which every input is"
    elif typed and options.skip_footer:
        yield spell("skip_footer"), f"on {typed[0].format}, such as {typed[0].name}"


def _of_columns(options: Options, projection: Projection) -> Iterator[tuple[str, str]]:
    for name, by_column in (("types", options.types), ("lists", options.lists)):
        for column, value in by_column.items():
            if column != "*" and projection.resolve(column) not in projection.columns:
                yield spell(name, column, value), "on a column that is left out"
    for column, separator in options.lists.items():
        name = projection.resolve(column)
        if (stores := projection.arrow_lists.get(name)) and name not in projection.csv_columns:
            yield spell("lists", column, separator), f"on a column that {stores} stores as lists"
    times = {request.column for request in projection.requests if request.type in TIME_UNITS}
    own_formats = {projection.resolve(column) for column in options.time_format if column != "*"}
    for column, style in options.time_format.items():
        if column == "*" and not times - own_formats:
            advice = f"Declare one with {spell('types', 'COL', 'timestamp')}"
            yield spell("time_format", style), f"without a column of times. {advice}"
        elif column != "*" and projection.resolve(column) not in times:
            advice = f"Declare it with {spell('types', column, 'timestamp')}"
            yield spell("time_format", column, style), f"on a column that is no time. {advice}"
