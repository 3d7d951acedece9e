"""pyarrow and tfx-bsl's encoder on every core. A script for tfx-bsl's own environment."""

import json
import multiprocessing
import os
import sys
from typing import Any

_CHUNK_BYTES = 4 << 20


def _as_lists(workload: str, table: Any) -> Any:
    import numpy as np
    import pyarrow as pa

    def listed(column: Any) -> Any:
        offsets = np.append(0, np.cumsum(column.is_valid().to_numpy(zero_copy_only=False)))
        absent = np.append(column.is_null().to_numpy(zero_copy_only=False), False)
        return pa.LargeListArray.from_arrays(pa.array(offsets, mask=absent), column.drop_null())

    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if workload != "dense":
        return pa.RecordBatch.from_pydict({name: listed(c) for name, c in columns.items()})
    label = listed(columns.pop("label"))
    floats = np.stack([column.to_numpy() for column in columns.values()], 1).astype(np.float32)
    packed = pa.LargeListArray.from_arrays(np.arange(0, floats.size + 1, 8), floats.ravel())
    return pa.RecordBatch.from_pydict({"label": label, "input_features": packed})


def _write_part(workload: str, source: str, start: int, end: int, output: str) -> int:
    import pyarrow as pa
    import pyarrow.csv
    import tensorflow as tf
    from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

    encoder, rows = RecordBatchToExamplesEncoder(), 0
    with open(source, "rb") as file, tf.io.TFRecordWriter(output, "GZIP") as writer:
        names = file.readline().decode().strip().split(",")
        reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False)
        types = {name: pa.large_binary() for name in names if name.startswith("C")}
        converting = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
        file.seek(start)
        file.readline()
        while file.tell() <= end and (
            text := file.read(min(_CHUNK_BYTES, end - file.tell())) + file.readline()
        ):
            table = pyarrow.csv.read_csv(pa.py_buffer(text), reading, None, converting)
            for record in encoder.encode(_as_lists(workload, table)):
                writer.write(record)
            rows += table.num_rows
    return rows


if __name__ == "__main__":
    workload, source, prefix = sys.argv[1:4]
    size, processes = os.path.getsize(source), int(sys.argv[4])
    borders = [size * i // processes for i in range(processes + 1)]
    jobs = [(workload, source, *borders[i : i + 2], f"{prefix}-{i}.gz") for i in range(processes)]
    with multiprocessing.Pool(processes) as pool:
        print(json.dumps({"rows": sum(pool.starmap(_write_part, jobs))}))
