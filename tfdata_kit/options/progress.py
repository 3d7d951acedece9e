"""What the option `progress` is called with."""

from typing import NamedTuple


class Progress(NamedTuple):
    """How far a conversion is, as the function given as `progress=` gets it.

    Attributes:
        stage: What the conversion is doing, as text to show.
        done: How many bytes of the input have been read.
        total: The input's size in bytes, or None for a pipe.

    Example:
        >>> tk.export_table("clicks", "clicks.csv")
        6
        >>> seen = []
        >>> report = tk.csv_to_tfrecord("clicks.csv", "again", progress=seen.append)
        >>> max(progress.done for progress in seen) == seen[-1].total == report.bytes_in
        True
    """

    stage: str
    done: int = 0
    total: int | None = None
