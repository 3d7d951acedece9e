"""Tells beforehand whether `parser.parse` would refuse some records."""

from collections.abc import Iterable

import numpy as np

from tfdata_kit.native.config import pack
from tfdata_kit.native.ops import functions
from tfdata_kit.native.outputs import Output
from tfdata_kit.native.records import Records


class MisfitCheck:
    def __init__(self, record_type: int, outputs: Iterable[Output]) -> None:
        self._config = pack(type=record_type, outputs=[output.config() for output in outputs])

    def misfit(self, records: Records) -> str:
        """What is wrong with the first of these checked records that does not fit, if any."""
        config, text = self._config, np.empty(1024, np.uint8)
        arguments = (config, len(config), *records.arguments(), len(records), text, len(text))
        return text[: functions.misfit(*arguments)].tobytes().decode(errors="replace")
