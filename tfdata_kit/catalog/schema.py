"""What features a dataset has."""

from dataclasses import dataclass

TIME_UNITS = {"timestamp": "s", "timestamp_ms": "ms", "timestamp_us": "us", "timestamp_ns": "ns"}
FLOAT_TYPES = ("float32", "float64")
TYPES = ("int64", *FLOAT_TYPES, "string", "bool", *TIME_UNITS)


@dataclass(frozen=True)
class Feature:
    """One feature of a dataset.

    Attributes:
        type: One of `TYPES`.
        shape: `()` for one value, `(n,)` for a vector, `(None,)` for a list of any length.
        columns: The input columns of a packed vector.
        separator: What divides the items of a list in the input, if that is text.
    """

    name: str
    type: str
    shape: tuple[int | None, ...] = ()
    columns: tuple[str, ...] = ()
    separator: str | None = None

    @property
    def is_list(self) -> bool:
        return self.shape == (None,)

    @property
    def is_numeric(self) -> bool:
        return self.type != "string"

    @property
    def width(self) -> int:
        """The positions that have statistics of their own. A list's items share one."""
        return (self.shape[0] or 1) if self.shape else 1

    def describe(self) -> str:
        return self.type + "".join(f"[{size or ''}]" for size in self.shape)


Schema = dict[str, Feature]
