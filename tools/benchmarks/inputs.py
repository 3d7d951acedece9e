"""One table of wide rows: with vocabularies, from Parquet and in small files, against its CSV."""

import itertools
import statistics
from pathlib import Path

from benchmarks.harness import Bench, python_call, rows_a_second, run_process
from benchmarks.workloads import CATEGORIES, convert_command, csv_file

SMALL_FILES = 5000


def run(bench: Bench) -> None:
    source, output = csv_file(bench.work, "wide", bench.megabytes), bench.work / "converted"
    parquet, pieces = source.with_suffix(".parquet"), source.with_suffix(".pieces")
    if not parquet.exists():
        run_process(python_call(generate, source, pieces, parquet))
    runs = bench.in_turn(
        convert_command("wide", source, output),
        convert_command("wide", source, output, "--vocab", ",".join(CATEGORIES)),
        convert_command("wide", pieces, output),
        convert_command("wide", parquet, output),
    )
    rates = rows_a_second(*runs)
    plain, counted, small, _ = (1000 * statistics.median(r.seconds for r in own) for own in runs)
    bench.report("with 26 vocabularies, against none", counted, plain, "ms", at_most=1.25)
    bench.report(f"from {SMALL_FILES:,} files, against one", small, plain, "ms", at_most=3)
    bench.report("from Parquet, against from CSV", rates[3], rates[0], "k rows/s", at_least=1.1)


def generate(source: str, pieces: str, parquet: str) -> None:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    types = dict.fromkeys(CATEGORIES, pa.string())
    options = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
    table = pyarrow.csv.read_csv(source, convert_options=options)
    Path(pieces).mkdir(exist_ok=True)
    with open(source, "rb") as lines:
        header, borders = (
            next(lines),
            (len(table) * i // SMALL_FILES for i in range(SMALL_FILES + 1)),
        )
        for number, (start, end) in enumerate(itertools.pairwise(borders)):
            rows = itertools.islice(lines, end - start)
            Path(pieces, f"{number:05}.csv").write_bytes(header + b"".join(rows))
    pq.write_table(table, parquet, row_group_size=1 << 17)
