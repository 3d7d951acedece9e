"""Run as a script: kills a commit on a disk at each of its file operations in turn.

For each it prints the days then, the days and the count of files after a retry, and the version
in between. It has its own process, where forking is safe because TensorFlow is not loaded.
"""

import itertools
import json
import os
import shutil
import sys
import warnings
from pathlib import Path

import tfdata_kit as tk
from tests.convert.interrupter import stop_at
from tests.growth.logs import files
from tests.growth.test_commits import call, days_of


def main(work, code, source):
    warnings.simplefilter("ignore", tk.DataWarning)
    call(code, source, shutil.copytree(work / "pristine", work / "warm-up"))
    for step in itertools.count():
        output = shutil.copytree(work / "pristine", work / str(step))
        if (child := os.fork()) == 0:
            stop_at(step, "kill")
            call(code, source, output)
            os._exit(0)
        undisturbed = os.waitpid(child, 0)[1] == 0
        after_stop, version = days_of(output), tk.read_manifest(output).version
        call(code, source, output)
        print(json.dumps([after_stop, days_of(output), len(files(output)), version]), flush=True)
        if undisturbed:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
