"""What batching makes up or rounds, said at once if statistics show it, or else when it is met."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.errors import counted, listing, warn_data
from tfdata_kit.native.locations import NAMED, Section
from tfdata_kit.pipeline.batches.gaps import has_gap


class Caveats:
    """Attributes:
    gap_warnings: By feature, for a record that lacks it.
    """

    def __init__(self, description: Description) -> None:
        self._description = description
        self.gap_warnings: dict[str, str] = {}
        self._tests: list[tuple[str, Callable[[tf.Tensor], tf.Tensor], str]] = []

    def of_label(self, name: str, is_padded: bool) -> None:
        remedy = (
            f"which read as 0 or the default fill. Leave those rows out with require={name!r}, "
            f"or choose a value with missing={{{name!r}: ...}}."
        )
        when_met = f"The label {name!r} has missing values, {remedy}"
        if not self._description.knows(name):
            self.gap_warnings[name] = when_met
        elif is_padded and self._is_uneven(name):
            warn_data(f"The label {name!r} has missing values in shorter lists, {remedy}")
        elif count := sum(position.missing for position in self._description.own[name]):
            if self._description.is_filtered:
                self.gap_warnings[name] = when_met
            else:
                warn_data(f"The label {name!r} has {counted(count, 'missing value')}, {remedy}")

    def _is_uneven(self, name: str) -> bool:
        is_monolith_label = self._description.locations.get(name, NAMED).section is Section.LABEL
        return is_monolith_label and self._description.schema[name].is_list

    def of_rounded_fill(self, name: str, fill: int) -> None:
        self.gap_warnings[name] = (
            f"{name!r} has missing values, which the schema's dataset has not. It stays an integer "
            f"as there, so they read as {fill}. With a schema= dict it would become a float."
        )

    def of_infinities(self, name: str) -> None:
        remedy = "which normalize= cannot make finite. Remove those rows, or pass clip=."
        if not self._description.knows(name):
            self._tests.append((name, tf.math.is_inf, f"{name!r} has infinite values, {remedy}"))
        elif count := sum(position.infinite for position in self._description.own[name]):
            warn_data(f"{name!r} has {counted(count, 'infinite value')}, {remedy}")

    def of_rounding(self, names: list[str], limit: int, text: str) -> None:
        """`text` has a place for the names of those with values that reach past `limit`."""
        known = [name for name in names if self._description.knows(name)]
        if large := [name for name in known if self._description.largest(name) > limit]:
            warn_data(text.format(listing(large)))
        for name in (name for name in names if name not in known):
            self._tests.append(
                (name, lambda x: tf.abs(tf.cast(x, tf.float64)) >= limit, text.format(repr(name)))
            )

    def conditions(self, tensors: dict[str, Any], stored: dict[str, Any]) -> dict[str, tf.Tensor]:
        """Each warning with whether it is due. `stored` has the ragged `gap_warnings`, unfilled."""
        due = {text: tf.reduce_any(test(_flat(tensors[name]))) for name, test, text in self._tests}
        for name, rows in stored.items():
            due[self.gap_warnings[name]] = tf.reduce_any(has_gap(rows))
        return due


def _flat(values: Any) -> tf.Tensor:
    return getattr(values, "flat_values", values)
