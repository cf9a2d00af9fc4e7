"""How a window moves along one axis, and how those that the hardware has make up any other."""

import math
from typing import NamedTuple

from npuc.ir import Op
from npuc.ir.windows import dilated, output_size, padding, sliding
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Window
from npuc_ethosu.lower.rules import SHAPES, require_rank
from npuc_ethosu.lower.strided import Strided, height_and_width


class Window1D(NamedTuple):
    """Along one axis, output i reads inputs i * stride - pad + k * dilation, for k below `size`."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0

    @property
    def span(self) -> int:
        return dilated(self.size, self.dilation)

    def reach(self, outputs: int) -> int:
        """How many inputs, padding included, that many outputs read."""
        return (outputs - 1) * self.stride + self.span


class Part(NamedTuple):
    """A window over every `input_step`-th input, which gives every `output_step`-th output."""

    window: Window1D
    first_input: int
    input_step: int
    first_output: int
    output_step: int


def operator_windows(op: Op, height: int, width: int) -> list[Window1D]:
    """Down and across, for a TFLite convolution or pool whose window has this size."""
    source, result = op.input(0), op.output
    mode, strides, dilations = sliding(op)
    axes = zip((height, width), strides, dilations, strict=True)
    require_rank(4, source, result)
    SHAPES.require(source.shape[0] == result.shape[0], list(result.shape))
    windows = []
    for size, outputs, axis in zip(
        height_and_width(source.shape), height_and_width(result.shape), axes, strict=True
    ):
        SHAPES.require(
            min(axis) > 0 and outputs == output_size(mode, size, *axis), list(result.shape)
        )
        windows.append(Window1D(*axis, padding(mode, size, *axis)[0]))
    return windows


def every(place: Strided, axis: int, start: int, step: int) -> Strided:
    if (start, step) == (0, 1):
        return place
    return place.cut(axis, start, len(range(start, place.shape[axis], step)), step)


def hardware_parts(limits: Limits, window: Window1D, inputs: int, outputs: int) -> list[Part]:
    """The hardware's windows that make up this one, or none if it has no such.

    With a dilation of d, windows that start a multiple of d apart read only every d-th input,
    which is a window without dilation.
    """
    stride = window.stride if outputs > 1 else 1
    dilation = window.dilation if window.size > 1 else 1
    step = 1
    if dilation > limits.max_dilation:
        step = dilation if dilation % limits.max_dilation else dilation // limits.max_dilation
    common = math.gcd(stride, step)
    if stride // common > limits.max_stride:
        return []
    parts, phases = [], step // common
    for phase in range(min(phases, outputs)):
        start = phase * stride - window.pad
        before = max(0, -(start // step))
        first = start + before * step
        part = Window1D(window.size, stride // common, dilation // step, before)
        real = len(range(first, inputs, step))
        after = part.reach(len(range(phase, outputs, phases))) - before - real
        # Every window has to reach the input, or a stripe might be left with nothing to read.
        if not real or max(before, after) > min(limits.max_pad, part.span - 1):
            return []
        parts.append(Part(part, first, step, phase, phases))
    return parts


def window_of(y: Window1D, x: Window1D) -> Window:
    return Window(y.size, x.size, y.stride, x.stride, y.dilation, x.dilation, y.pad, x.pad)
