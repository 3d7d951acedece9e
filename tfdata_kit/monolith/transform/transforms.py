"""What `dataset.transform` takes: record operations as objects, which can be combined."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.transforms.operations import predicates, rewrites

__all__ = [
    "AddLabel",
    "Compose",
    "FilterByAction",
    "FilterByFid",
    "FilterByLabel",
    "FilterByValue",
    "LogicalOr",
    "Transform",
]

# The records of a block, perhaps changed, and for each whether it is kept.
Outcome = tuple[tf.Tensor, tf.Tensor]


class Transform(abc.ABC):
    """Gives each record back once, or not at all."""

    @abc.abstractmethod
    def apply(self, block: tf.Tensor) -> Outcome: ...


def _keeping_all(block: tf.Tensor) -> Outcome:
    return block, tf.ones_like(block, tf.bool)


@dataclass
class FilterByFid(Transform):
    """As `filter_by_fids`, whose first two arguments are the other way round."""

    has_fids: Sequence[int] | None = None
    filter_fids: Sequence[int] | None = None
    select_fids: Sequence[int] | None = None

    def apply(self, block: tf.Tensor) -> Outcome:
        fids = (self.filter_fids, self.has_fids, self.select_fids)
        return block, predicates.filter_by_fids(block, *fids, req_time_min=-(2**63))


@dataclass
class FilterByAction(Transform):
    """Keeps a record that has any of these actions."""

    has_actions: Sequence[int] | None = None

    def apply(self, block: tf.Tensor) -> Outcome:
        return block, predicates.filter_by_fids(
            block, has_actions=self.has_actions, req_time_min=-(2**63)
        )


@dataclass
class FilterByLabel(Transform):
    """As `filter_by_label`: one label must reach its threshold."""

    thresholds: Sequence[float]

    def apply(self, block: tf.Tensor) -> Outcome:
        return block, predicates.filter_by_label(block, self.thresholds)


@dataclass
class FilterByValue(Transform):
    """As `filter_by_value`."""

    field_name: str
    op: str
    operand: Any
    keep_empty: bool = False

    def apply(self, block: tf.Tensor) -> Outcome:
        test = (self.field_name, self.op, self.operand)
        return block, predicates.filter_by_value(block, *test, keep_empty=self.keep_empty)


@dataclass
class AddLabel(Transform):
    """As `add_label`."""

    config: str
    negative_value: float
    new_sample_rate: float
    seed: int | None = field(default=None, kw_only=True, repr=False)

    def apply(self, block: tf.Tensor) -> Outcome:
        arguments = (self.config, self.negative_value, self.new_sample_rate)
        return _keeping_all(rewrites.add_label(block, *arguments, seed=self.seed))


@dataclass
class Compose(Transform):
    """Each in turn. A record is kept if all keep it."""

    transforms: Sequence[Transform]

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, list | tuple):
            raise UsageError(f"Compose takes a list of transforms, not {self.transforms!r}.")
        self.transforms = list(map(checked, self.transforms))

    def apply(self, block: tf.Tensor) -> Outcome:
        # Dropped records go on too, so that a record's random draws do not depend on its block.
        block, is_kept = _keeping_all(block)
        for transform in self.transforms:
            block, own = transform.apply(block)
            is_kept &= own
        return block, is_kept


@dataclass
class LogicalOr(Transform):
    """Runs `x` and then `y`, and keeps a record if either does."""

    x: Transform
    y: Transform

    def __post_init__(self) -> None:
        if any(isinstance(checked(own), Compose | LogicalOr) for own in (self.x, self.y)):
            raise UsageError("LogicalOr takes neither a Compose nor another LogicalOr.")

    def apply(self, block: tf.Tensor) -> Outcome:
        block, first = self.x.apply(block)
        block, second = self.y.apply(block)
        return block, first | second


def checked(transform: Any) -> Transform:
    if not isinstance(transform, Transform):
        raise UsageError(f"This takes a Transform, such as FilterByFid(...), not {transform!r}.")
    return transform
