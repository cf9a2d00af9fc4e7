"""Takes a stream's commands to the timeline, as far as every generation does that alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from operator import itemgetter
from typing import Any, TypeVar

from npuc_ethosu.arch.timeline import Timeline
from npuc_ethosu.arch.words import FIRST_REGISTER, TWO_WORDS

_Code = TypeVar("_Code", bound=IntEnum)

_FREE = ("BASE", "ZERO_POINT", "_SCALE", "SCALAR", "HEIGHT0", "HEIGHT1", "DMA0", "BLOCKDEP")


def cost_registers(codes: type[IntEnum]) -> itemgetter[Any]:
    """Picks the registers with a say in a cost. Commands that agree in them share one."""
    registers = (code for code in codes if code >= FIRST_REGISTER)
    return itemgetter(*(code for code in registers if not any(w in code.name for w in _FREE)))


def jobs_of(
    commands: Iterable[tuple[_Code, int]], codes: type[_Code], timeline: Timeline
) -> Iterator[tuple[_Code, int, dict[_Code, int]]]:
    """Each command up to STOP that starts something, with the registers as it finds them.

    The timeline is told of the waits, and of the words that are fetched.
    """
    registers, words = dict.fromkeys(codes, 0), 0
    stop, dma_wait, kernel_wait = (codes[name] for name in ("STOP", "DMA_WAIT", "KERNEL_WAIT"))
    signals = codes["IRQ"], codes["PMU_MASK"]
    for code, value in commands:
        words += 2 if code & TWO_WORDS else 1
        if code >= FIRST_REGISTER:
            registers[code] = value
            continue
        timeline.read_commands(words)
        words = 0
        if code is stop:
            return
        if code is dma_wait:
            timeline.wait_for_dmas(value & 0xF)
        elif code is kernel_wait:
            timeline.wait_for_kernels(value & 0x3)
        elif code not in signals:
            yield code, value, registers
