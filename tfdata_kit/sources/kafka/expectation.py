"""What `to_batches` will ask of a topic's records. Only at the source is their offset known."""

from collections.abc import Callable, Iterable

from tfdata_kit.catalog.schema import Schema
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.ops.misfit import MisfitCheck
from tfdata_kit.native.outputs import Output
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.info import RecordInfo

_CHOOSERS = ("filter", "split_flow")


class Expectation:
    """Args:
        stated: The source's own schema, which may be empty.

    Attributes:
        is_certain: False if a step between may drop or mend a record that does not fit.
    """

    def __init__(self, record_type: PbType, stated: Schema) -> None:
        self._record_type, self._stated = record_type, stated
        self._outputs: dict[str, Output] | None = None
        self.misfit: Callable[[Records], str] = lambda _: ""
        self.is_certain = True

    def add(self, info: RecordInfo, schema: Schema, outputs: Iterable[Output]) -> None:
        """Flows each have their batches. Of any others, only what all read is checked."""
        if info.record_type is not self._record_type:
            return
        steps = {stage.kind for stage in info.counters}
        is_as_read = info.checked and not info.is_mapped
        self.is_certain &= is_as_read and steps.isdisjoint(_CHOOSERS)
        # Batches of rewritten records, or of one flow, say nothing of other features here.
        is_direct = is_as_read and "split_flow" not in steps
        wanted = {
            output.name: output
            for output in outputs
            if is_direct or schema[output.name] == self._stated.get(output.name)
        }
        if "split_flow" in steps or self._outputs is None:
            self._outputs = (self._outputs or {}) | wanted
        else:
            self._outputs = {
                n: output for n, output in wanted.items() if self._outputs.get(n) == output
            }
        fitting = MisfitCheck(self._record_type, self._outputs.values())
        self.misfit = fitting.misfit if self._outputs else lambda _: ""
