"""Prints the number of each record, and saves a checkpoint after each hundred."""

import json
import signal
import sys

import tfdata_kit as tk

# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
kind, options, path = sys.argv[1:]
records = getattr(tk, kind)(**json.loads(options))
iterator = records.batch(10).prefetch(4).as_numpy_iterator()
checkpoint = tk.Checkpoint(iterator)
if checkpoint.exists(path):
    checkpoint.restore(path)
try:
    for step, batch in enumerate(iterator, 1):
        print(*(tk.Instance.FromString(record).fid[0] for record in batch))
        if step % 10 == 0:
            checkpoint.save(path)
except KeyboardInterrupt:
    checkpoint.save(path)
    print("interrupted")
