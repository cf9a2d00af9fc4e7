"""How a window moves along one axis, and how the hardware's own sweeps make up any other."""

from __future__ import annotations

import math
from typing import NamedTuple

from npuc.ir import Value
from npuc.ir.windows import dilated, output_size, padding
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.ir.program import Window
from npuc_ethosu.lower.rules import SHAPES, require_rank
from npuc_ethosu.lower.strided import Strided

_MAX_PAD = 127


class Sweep(NamedTuple):
    """Along one axis, output i reads inputs i * stride - pad + t * dilation, for each tap t."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0

    @property
    def span(self) -> int:
        return dilated(self.taps, self.dilation)

    def reach(self, outputs: int) -> int:
        """How many inputs, padding included, that many outputs read."""
        return (outputs - 1) * self.stride + self.span


class Part(NamedTuple):
    """A sweep of every `input_step`-th input, which gives every `output_step`-th output."""

    sweep: Sweep
    first_input: int
    input_step: int
    first_output: int
    output_step: int


def model_sweeps(
    source: Value, result: Value, mode: str, *axes: tuple[int, int, int]
) -> list[Sweep]:
    """The sweeps of a TFLite operator, given its taps, stride and dilation down and across."""
    require_rank(4, source, result)
    SHAPES.require(source.shape[0] == result.shape[0], list(result.shape))
    sweeps = []
    for size, outputs, axis in zip(source.shape[1:3], result.shape[1:3], axes, strict=True):
        SHAPES.require(
            min(axis) > 0 and outputs == output_size(mode, size, *axis), list(result.shape)
        )
        sweeps.append(Sweep(*axis, padding(mode, size, *axis)[0]))
    return sweeps


def every(place: Strided, axis: int, start: int, step: int) -> Strided:
    if (start, step) == (0, 1):
        return place
    return place.cut(axis, start, len(range(start, place.shape[axis], step)), step)


def hardware_parts(npu: Accelerator, sweep: Sweep, inputs: int, outputs: int) -> list[Part]:
    """The hardware's sweeps that make up this one, or none if it has no such.

    With a dilation of d, windows that start a multiple of d apart read only every d-th input,
    which is a sweep without dilation.
    """
    stride = sweep.stride if outputs > 1 else 1
    dilation = sweep.dilation if sweep.taps > 1 else 1
    step = 1
    if dilation > npu.max_dilation:
        step = dilation if dilation % npu.max_dilation else dilation // npu.max_dilation
    common = math.gcd(stride, step)
    if stride // common > npu.max_stride:
        return []
    parts, phases = [], step // common
    for phase in range(min(phases, outputs)):
        start = phase * stride - sweep.pad
        before = max(0, -(start // step))
        first = start + before * step
        part = Sweep(sweep.taps, stride // common, dilation // step, before)
        real = len(range(first, inputs, step))
        after = part.reach(len(range(phase, outputs, phases))) - before - real
        # Every window has to reach the input, or a stripe might be left with nothing to read.
        if not real or max(before, after) > min(_MAX_PAD, part.span - 1):
            return []
        parts.append(Part(part, first, step, phase, phases))
    return parts


def window_of(y: Sweep, x: Sweep) -> Window:
    return Window(y.taps, x.taps, y.stride, x.stride, y.dilation, x.dilation, y.pad, x.pad)
