"""Tests of a LineId field, for `cc/ops/transforms/condition.h`."""

import numbers
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from tfdata_kit.errors import DataError, UsageError, unknown_name
from tfdata_kit.formats.messages.example_pb2 import FilterValues
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.native.config import Config, Exact
from tfdata_kit.native.locations import LINE_ID_FIELDS, ValueKind
from tfdata_kit.options.declarations import spell
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.spelling import for_python
from tfdata_kit.transforms.samples import TEXT_TYPES, event_field

COMPARISONS = ("gt", "ge", "eq", "lt", "le", "neq")
SCALAR_OPS = (*COMPARISONS, "between", "in", "not-in")
_TEXT_OPS = ("startswith", "endswith")
LIST_OPS = ("any", "all", "diff")
ALL_OPS = (*SCALAR_OPS, *_TEXT_OPS, *LIST_OPS)


def condition(
    info: RecordInfo, name: str, op: str, operand: Any, keep_empty: bool, allowed: Sequence[str]
) -> Config:
    tested = event_field(info, name)
    feature = tested["name"]
    operands, is_text = checked_operands(op, operand, allowed)
    field = LINE_ID_FIELDS.get(name)
    if info.record_type is not PbType.TF_EXAMPLE and field:
        if field.is_list != (op in LIST_OPS) or (
            operands and is_text != (field.kind is ValueKind.BYTES)
        ):
            raise UsageError(
                f"{name!r} ({field.type}{'[]' * field.is_list}) cannot be tested with "
                f"{op!r} and {operand!r}."
            )
        if (
            field.kind is ValueKind.FID_V2
        ):  # Unsigned, though tensors show the same bits as negative.
            operands = [
                x + 2**64 if isinstance(x, numbers.Integral) and int(x) < 0 else x for x in operands
            ]
    else:
        info.expect_feature(feature)
        kind = info.listed.schema[feature].type if info.listed else None
        if kind in TEXT_TYPES and operands and not is_text:
            raise UsageError(
                f"{feature!r} is {kind}, which is stored as text and cannot be compared with a "
                f"number. Convert it with {for_python(spell('types', feature, 'float32'))}, or "
                "with int64."
            )
    return packed_condition(tested, op, operands, keep_empty, field.default if field else 0)


def checked_operands(op: str, operand: Any, allowed: Sequence[str]) -> tuple[list[Any], bool]:
    """As a list, and whether they are text."""
    if op not in allowed:
        raise unknown_name("op", op, allowed)
    operands = (
        [operand]
        if isinstance(operand, str | bytes | numbers.Real)
        else list(() if operand is None else operand)
    )
    count = 1 if op in COMPARISONS else 2 if op == "between" else None
    if count not in (None, len(operands)) or operand is None:
        raise UsageError(f"{op!r} takes {count or 'a list of'} operand(s), not {operand!r}.")
    is_text = any(isinstance(x, str | bytes) for x in operands)
    if not all(isinstance(x, str | bytes if is_text else numbers.Real) for x in operands) or (
        op in _TEXT_OPS and not is_text
    ):
        raise UsageError(
            f"The operands of {op!r} must be all text, or all numbers where that fits: {operand!r}."
        )
    return operands, is_text


def packed_condition(
    tested: Config, op: str, operands: list[Any], keep_empty: bool, default: float = 0
) -> Config:
    is_text = any(isinstance(x, str | bytes) for x in operands)
    exact = (Exact(int(x) if isinstance(x, numbers.Integral) else float(x)) for x in operands)
    return {
        "field": tested,
        "op": ALL_OPS.index(op),
        "keep_empty": bool(keep_empty),
        "default": float(default),
        "numbers": [] if is_text else list(exact),
        "texts": operands if is_text else [],
    }


def operands_in_file(
    path: filesystem.PathLike, op: str, operand: Any
) -> tuple[str | None, list[Any]]:
    """The name of their list in `FilterValues`, if it has one, and the operands."""
    if operand is not None or op not in ("in", "not-in"):
        raise UsageError("operand_filepath needs operand=None, and the op 'in' or 'not-in'.")
    try:
        values = FilterValues.FromString(filesystem.read_all(filesystem.normalize(path)))
    except DecodeError:
        raise DataError(f"{path} is not a serialized FilterValues.") from None
    kind = values.WhichOneof("type")
    return kind, list(getattr(values, kind).value) if kind else []
