"""The figures of a compiled file, measured by the same code whichever compiler wrote it."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from runs import Compiled

from npuc.inspection import inspect
from npuc.tflite import load


class Figures(NamedTuple):
    """`flash_bytes` is the commands and constants alone, without the flatbuffer around them."""

    sram_bytes: int
    cycles: int
    flash_bytes: int
    file_bytes: int
    cpu_operators: int
    regions: int
    cpu_seconds: float
    peak_bytes: int


@cache
def measure(compiled: Compiled, target: str) -> Figures | None:
    """None if the compile failed."""
    if compiled.usage.failure:
        return None
    facts = inspect(compiled.path, target)
    operands = {v for f in load(compiled.path).functions for op in f.ops for v in op.operands}
    return Figures(
        sram_bytes=facts["sram_bytes"],
        cycles=facts["cycles"] or 0,
        flash_bytes=sum(value.data.nbytes for value in operands if value.data is not None),
        file_bytes=compiled.path.stat().st_size,
        cpu_operators=facts["cpu_operators"],
        regions=len(facts["regions"]),
        cpu_seconds=compiled.usage.cpu_seconds,
        peak_bytes=compiled.usage.peak_bytes,
    )
