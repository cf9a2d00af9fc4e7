"""The constants of a test's C file: arrays and lists of spans, each defined once."""

from __future__ import annotations

import numpy as np

from npuc.emit.c.checks import Check
from npuc.emit.c.self_test import operator_label
from npuc.emit.c.unit import Unit
from npuc.emit.spelling import comment, string
from npuc.ir import Array, SourceOp


class Tables:
    """A template spells its rows first, and then prints the `definitions` that they refer to."""

    def __init__(self) -> None:
        self._unit = Unit()
        self.definitions = self._unit.definitions

    def array(self, data: Array) -> str:
        return self._unit.constant(data)

    def payload(self, data: Array) -> str:
        return self._unit.constant(
            data, "__attribute__((aligned(NPUC_ALIGNMENT))) IN_MODEL_SECTION"
        )

    def check(self, check: Check) -> str:
        """The initializer of a `memory_check`."""
        spans = self.array(np.array(check.spans, np.uint32))
        return (
            f"{{{spans}, {len(check.spans)}, {int(check.memory == 'cache')}, {check.crc:#010x}u}}"
        )

    def label(self, source: SourceOp) -> str:
        return string(operator_label(source))

    def log_label(self, source: SourceOp) -> str:
        """In characters that any terminal keeps, and that cannot end a record of the log."""
        return string("#" + comment(operator_label(source)[1:]))
