"""What the option `progress` is called with."""

from typing import NamedTuple


class Progress(NamedTuple):
    """`done` of `total` input bytes; `total` is None for a pipe. `stage` is text to show."""

    stage: str
    done: int = 0
    total: int | None = None
