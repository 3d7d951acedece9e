"""Run as a script: stops a conversion at each of its file operations in turn.

Prints, for each, which dataset the directory then holds. It runs in its own process, where
forking is safe because TensorFlow is not loaded.
"""

import errno
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import tfdata_kit as tk
from tfdata_kit.catalog.shards import iter_split
from tfdata_kit.catalog.verification import verify_dataset

EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.truncate", "fcntl.flock"}


def stop_at(step, how):
    events = itertools.count()

    def hook(event, _):
        if event in EVENTS and next(events) == step:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt if how == "interrupt" else OSError(errno.ENOSPC, "full")

    sys.addaudithook(hook)
    return events


def state(output):
    if not (output / "_manifest.json").exists():
        return None
    manifest = tk.read_manifest(output)
    assert verify_dataset(manifest).problems == []
    return {name: sum(map(len, iter_split(manifest, name))) for name in manifest.splits}


def main(work, how, options):
    pristine, output, source = work / "pristine", work / "output", work / "new.csv"
    tk.csv_to_tfrecord(source, work / "warm-up", **options)
    for step in itertools.count():
        shutil.rmtree(output, ignore_errors=True)
        if pristine.exists():
            shutil.copytree(pristine, output)
        if (child := os.fork()) == 0:
            events = stop_at(step, how)
            try:
                tk.csv_to_tfrecord(source, output, **options)
            finally:
                os._exit(0 if next(events) <= step else 1)
        undisturbed = os.waitpid(child, 0)[1] == 0
        after_stop = state(output)
        tk.csv_to_tfrecord(source, output, **options)
        files = sorted(str(p.relative_to(output)) for p in output.rglob("*"))
        print(json.dumps([after_stop, state(output), files]), flush=True)
        if undisturbed:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]))
