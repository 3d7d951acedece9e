"""Loads TensorFlow without the notes that it prints when it starts."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
# Level 3 would hide real errors too, so these are dropped by their text. Some heed no level.
_NOISE = re.compile(
    rb"""^(
        WARNING:\ All\ log\ messages\ before\ absl::InitializeLog
      | [IW]\d{4}\ [\d:.]+\ +\d+\ \S+\] | [\d-]{10}\ [\d:.]+:\ [IW]\ \S+\]
      | .*\]\ Unable\ to\ register\ cu\w+\ factory
      | .*\]\ failed\ call\ to\ cuInit:.*(\(303\)|CUDA_ERROR_NO_DEVICE)  # No driver, or no GPU.
    ).*\n(===\ Source\ Location\ Trace.*\n(\S+:\d+\n)*\n?)?""",
    re.MULTILINE | re.VERBOSE,
)
# A process that crashes cannot show what it has held back, so this one does, unless it is told.
_WITNESS = """
import os, sys
if not os.read(0, 1):
    held = int(sys.argv[1])
    sys.stderr.buffer.write(os.pread(held, os.fstat(held).st_size, 0))
"""


def load_tensorflow() -> None:
    """Errors still show. With TF_CPP_MIN_LOG_LEVEL at 0 or 1, everything does."""
    if "tensorflow" in sys.modules or os.environ.setdefault(_LEVEL, "2") in ("0", "1"):
        return
    with _without_noise() if sys.stderr else contextlib.nullcontext():
        import tensorflow as tf

        tf.config.list_physical_devices()  # Else the search for a GPU would report later.


@contextlib.contextmanager
def _without_noise() -> Iterator[None]:
    """Holds back what C++ and Python write to stderr. After a failure, all of it is shown."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as stderr:
        command = [sys.executable, "-IS", "-c", _WITNESS, str(held.fileno())]
        # In its own session, Ctrl-C does not reach it.
        witness = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[held.fileno()], start_new_session=True
        )
        os.dup2(held.fileno(), 2)
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            sys.stderr.flush()
            os.dup2(stderr.fileno(), 2)
            witness.communicate(b"" if has_failed else b"done")
            if not has_failed:
                held.seek(0)
                stderr.write(_NOISE.sub(b"", held.read()))
