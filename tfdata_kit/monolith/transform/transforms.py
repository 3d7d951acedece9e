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
    """The base class of the steps that `dataset.transform` takes.

    A step gives each record back once, or not at all. A subclass implements `apply(block)`, which
    takes a vector of serialized records. It returns them, perhaps changed, and a vector that is
    True for those to keep.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import Transform
        >>> class WithBob(Transform):
        ...     def apply(self, block):
        ...         return block, tk.filter_by_value(block, "user", "eq", "bob")
        >>> len(list(tk.PBDataset("clicks").transform(WithBob())))
        2
    """

    @abc.abstractmethod
    def apply(self, block: tf.Tensor) -> Outcome: ...


def _keeping_all(block: tf.Tensor) -> Outcome:
    return block, tf.ones_like(block, tf.bool)


@dataclass
class FilterByFid(Transform):
    """A `Transform` that keeps the records which have the right FIDs.

    Args:
        has_fids, filter_fids, select_fids: As in `filter_by_fids`, which has the first two the
            other way round.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByFid
        >>> [x] = tk.PBDataset("clicks").transform(FilterByFid(has_fids=[8, 9])).to_batches()
        >>> print(x["item"].numpy())
        [8 9 8]
    """

    has_fids: Sequence[int] | None = None
    filter_fids: Sequence[int] | None = None
    select_fids: Sequence[int] | None = None

    def apply(self, block: tf.Tensor) -> Outcome:
        fids = (self.filter_fids, self.has_fids, self.select_fids)
        return block, predicates.filter_by_fids(block, *fids, req_time_min=-(2**63))


@dataclass
class FilterByAction(Transform):
    """A `Transform` that keeps the records which have certain actions.

    Args:
        has_actions: A record must have any of these.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByAction
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(actions="click"))
        >>> len(list(records.transform(FilterByAction([1]))))
        3
    """

    has_actions: Sequence[int] | None = None

    def apply(self, block: tf.Tensor) -> Outcome:
        return block, predicates.filter_by_fids(
            block, has_actions=self.has_actions, req_time_min=-(2**63)
        )


@dataclass
class FilterByLabel(Transform):
    """A `Transform` that keeps the records which have a label that reaches its threshold.

    Args:
        thresholds: As `label_threshold` in `filter_by_label`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByLabel
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="price"))
        >>> len(list(records.transform(FilterByLabel([4]))))
        1
    """

    thresholds: Sequence[float]

    def apply(self, block: tf.Tensor) -> Outcome:
        return block, predicates.filter_by_label(block, self.thresholds)


@dataclass
class FilterByValue(Transform):
    """A `Transform` that keeps the records which have a field that meets a condition.

    Args:
        field_name, op, operand, keep_empty: As in `filter_by_value`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByValue
        >>> len(list(tk.PBDataset("clicks").transform(FilterByValue("user", "in", ["ann", "cy"]))))
        4
    """

    field_name: str
    op: str
    operand: Any
    keep_empty: bool = False

    def apply(self, block: tf.Tensor) -> Outcome:
        test = (self.field_name, self.op, self.operand)
        return block, predicates.filter_by_value(block, *test, keep_empty=self.keep_empty)


@dataclass
class AddLabel(Transform):
    """A `Transform` that appends a label for each task, by the record's actions.

    Args:
        config, negative_value, new_sample_rate, seed: As in `add_label`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import AddLabel
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(actions="item"))
        >>> [x] = records.transform(AddLabel("7::1.0", -1, 1.0)).to_batches()
        >>> x["label"].numpy().ravel().tolist()
        [1.0, -1.0, -1.0, 1.0, -1.0, 1.0]
    """

    config: str
    negative_value: float
    new_sample_rate: float
    seed: int | None = field(default=None, kw_only=True, repr=False)

    def apply(self, block: tf.Tensor) -> Outcome:
        arguments = (self.config, self.negative_value, self.new_sample_rate)
        return _keeping_all(rewrites.add_label(block, *arguments, seed=self.seed))


@dataclass
class Compose(Transform):
    """A `Transform` that runs several in turn, and keeps a record if all of them do.

    Args:
        transforms: A list of `Transform`s.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import Compose, FilterByValue
        >>> both = Compose([FilterByValue("user", "eq", "ann"), FilterByValue("item", "eq", 7)])
        >>> len(list(tk.PBDataset("clicks").transform(both)))
        1
    """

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
    """A `Transform` that runs two in turn, and keeps a record if either does.

    Args:
        x, y: The first and the second. Neither may be a `Compose` or another `LogicalOr`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByValue, LogicalOr
        >>> either = LogicalOr(FilterByValue("user", "eq", "ann"), FilterByValue("item", "eq", 7))
        >>> len(list(tk.PBDataset("clicks").transform(either)))
        5
    """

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
