"""The functions of `libtdk_core`. `cc/core` explains each, and a test compares the types."""

from tfdata_kit.native.library import (
    AnyArray,
    Bools,
    Bytes,
    Handle,
    Int32s,
    Int64s,
    Uint16s,
    Uint64s,
    exported_by,
)

_native = exported_by("core")


@_native
def crc32c(data: Bytes, size: int, portable: int) -> int: ...
@_native
def scan_tfrecords(
    data: Bytes,
    size: int,
    check_crcs: int,
    max_record: int,
    capacity: int,
    starts: Int64s,
    sizes: Int64s,
    scan: Uint64s,
) -> int: ...
@_native
def scan_frames(
    data: Bytes,
    size: int,
    flags: int,
    max_record: int,
    capacity: int,
    starts: Int64s,
    sizes: Int64s,
    keys: Int64s,
    scan: Uint64s,
) -> int: ...
@_native
def frame_tfrecords(payloads: Bytes, sizes: Int64s, count: int, out: Bytes) -> int: ...
@_native
def convert_records(
    source: int,
    target: int,
    pruning: int,
    records: Int64s,
    sizes: Int64s,
    keys: Int64s,
    count: int,
    outcome: Int64s,
) -> int: ...
@_native
def converted_spans(result: Handle, records: Int64s, sizes: Int64s) -> int: ...
@_native
def converted_free(result: Handle) -> int: ...
@_native
def score_records(type: int, records: Int64s, sizes: Int64s, count: int) -> int: ...
@_native
def encode_features(
    member: int,
    values: AnyArray,
    offsets: Int64s,
    splits: Int64s,
    rows: int,
    ends: Int64s,
    out: Bytes,
) -> int: ...
@_native
def feature_stats_new() -> int: ...
@_native
def feature_stats_free(stats: Handle) -> int: ...
@_native
def feature_stats_add(
    stats: Handle, type: int, records: Int64s, sizes: Int64s, count: int
) -> int: ...
@_native
def feature_stats_entry(stats: Handle, index: int, entry: Int64s) -> int: ...
@_native
def count_line_ends(data: Bytes, size: int) -> int: ...
@_native
def count_bytes(data: Bytes, size: int, wanted: int) -> int: ...
@_native
def csv_last_border(data: Bytes, size: int, separator: int, quote: int, escapes: int) -> int: ...
@_native
def csv_split(
    text: Bytes,
    size: int,
    separator: int,
    quote: int,
    escapes: int,
    max_width: int,
    rows: AnyArray,
    cells: Int32s,
) -> int: ...
@_native
def csv_columns(
    text: Bytes,
    rows: AnyArray,
    cells: Int32s,
    chosen: Int64s,
    count: int,
    positions: Int64s,
    width: int,
    starts: Int64s,
    offsets: Int32s,
    out: Bytes,
) -> int: ...
@_native
def text_join(text: Int64s, size: int, offsets: Int32s, out: Bytes) -> int: ...
@_native
def text_gather(
    text: Int64s,
    size: int,
    indices: Int32s,
    present: Bools,
    count: int,
    offsets: Int32s,
    out: Bytes,
) -> int: ...
@_native
def text_find(text: Int64s, token: Bytes, size: int, found: Bools) -> int: ...
@_native
def text_split(
    text: Int64s, separator: Bytes, size: int, present: Bools, splits: Int64s, spans: Int32s
) -> int: ...
@_native
def text_hash(text: Int64s, hashes: Uint64s) -> int: ...
@_native
def classify_cells(text: Int64s, traits: Uint16s) -> int: ...
@_native
def parse_numbers(
    text: Int64s,
    target: int,
    mark: int,
    leniency: int,
    values: AnyArray,
    states: Bytes,
    tally: Int64s,
) -> int: ...
@_native
def classify_stored(stored: AnyArray, storage: int, count: int, traits: Uint16s) -> int: ...
@_native
def cast_stored(
    stored: AnyArray,
    storage: int,
    count: int,
    target: int,
    leniency: int,
    values: AnyArray,
    states: Bytes,
    tally: Int64s,
) -> int: ...
@_native
def measure_examples(
    columns: Int64s, width: int, count: int, contents: Int64s, frames: Int64s
) -> int: ...
@_native
def encode_examples(
    columns: Int64s, width: int, rows: Int64s, count: int, contents: Int64s, out: Bytes
) -> int: ...
@_native
def deflate_examples(data: Bytes, size: int, out: Bytes) -> int: ...
@_native
def counts_add(state: Int64s, values: Int64s, present: Bools, weights: Int64s) -> int: ...
@_native
def counts_index(state: Int64s) -> int: ...
@_native
def counts_sort(state: Int64s, are_integers: int) -> int: ...
@_native
def counts_values(state: Int64s, first: int, count: int, out: Bytes) -> int: ...
@_native
def counts_json(state: Int64s, first: int, count: int, are_integers: int, out: Bytes) -> int: ...
@_native
def kafka_new_client(add: Handle) -> int: ...
@_native
def kafka_describe(messages: Int64s, count: int, out: Int64s) -> int: ...
@_native
def kafka_drain(messages: Int64s, count: int, out: Bytes, destroy: Handle) -> int: ...
@_native
def lookup_build(keys: Int64s, table: Int64s, words: int) -> int: ...
@_native
def lookup_find(table: Int64s, words: int, keys: Int64s, ids: Int32s) -> int: ...
@_native
def fingerprints(keys: Int64s, fingerprints: Uint64s) -> int: ...
@_native
def columns_read(
    config: Bytes,
    config_size: int,
    records: Int64s,
    sizes: Int64s,
    count: int,
    totals: Int64s,
    problem: Bytes,
    capacity: int,
) -> int: ...
@_native
def columns_copy(
    columns: Handle, index: int, splits: Int64s, words: Int64s, text: Bytes
) -> int: ...
@_native
def columns_free(columns: Handle) -> int: ...
