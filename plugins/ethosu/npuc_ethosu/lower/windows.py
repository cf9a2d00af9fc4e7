"""Slides any window over a feature map, with kernels that keep within the registers' limits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from npuc.ir import Value
from npuc.ir.windows import dilated, output_size, padding
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.padding import pad
from npuc_ethosu.lower.rules import SHAPES, Rule, require_rank
from npuc_ethosu.lower.strided import Strided
from npuc_ethosu.lower.weights import with_values
from npuc_ethosu.program import Activation, Operation, Rounding, Scale, Weights, Window

MAX_PAD = 127
# The largest windows that Arm documents: their height, and their area.
_WEIGHTED_LIMITS = (64, 4096)
_POOL_LIMITS = (256, 65536)

WINDOW_SIZE = Rule(
    "window-size",
    "the number of inputs to each output",
    "at most 65536, or 4096 for a depthwise convolution",
    "split the operator into two with smaller windows",
)
EXTENT = Rule(
    "extent",
    "the longest axis",
    "at most 65536",
    "split the tensor, or reshape it so that no axis is that long",
)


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


class Filter(NamedTuple):
    """What is done with the taps of each window."""

    operation: Operation
    clamp: Activation | None = None
    weights: Weights | None = None
    scale: Scale | None = None
    rounding: Rounding = Rounding.DOUBLE


class _Part(NamedTuple):
    """Every `step`-th output from `first_output`, which reads every `step`-th input."""

    sweep: Sweep
    first_input: int
    first_output: int
    step: int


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


def read_through_padding(
    b: Builder, value: Value, sweeps: list[Sweep], neutral: int
) -> tuple[Strided, list[Sweep]]:
    """The input of a window. If it was padded with `neutral`, the window does that itself."""
    padded = b.padded.get(value)
    if padded and padded.fill == neutral and padded.inner.shape[::3] == value.shape[::3]:
        wider = [
            sweep._replace(pad=sweep.pad + more)
            for sweep, more in zip(sweeps, padded.before[1:3], strict=True)
        ]
        return padded.inner.centered(value.zero_point), wider
    return b.read(value), sweeps


def slide(
    b: Builder, action: Filter, source: Strided, target: Strided, sweeps: Sequence[Sweep]
) -> None:
    """Computes `target` from `source`; both are [batch, height, width, depth]."""
    longest = max(*source.shape[1:], *target.shape[1:])
    EXTENT.require(longest <= b.npu.max_extent, longest)
    down, across = (
        _parts(b, sweep, source.shape[axis], target.shape[axis])
        for axis, sweep in enumerate(sweeps, 1)
    )
    if not (down and across and _fits(action, down[0].sweep, across[0].sweep)):
        _slide_awkward(b, action, source, target, sweeps)
        return
    if sweeps[0] == Sweep() and source.shape[1] == target.shape[1]:
        source, target = _stack_batches(b, source, target)
    for batch, y, x in itertools.product(range(target.shape[0]), down, across):
        ifm, ofm = source.pick(0, batch), target.pick(0, batch)
        for axis, part in enumerate((y, x)):
            ifm = _every(ifm, axis, part.first_input, part.step)
            ofm = _every(ofm, axis, part.first_output, part.step)
        apply_filter(b, action, ifm, ofm, window_of(y.sweep, x.sweep))


def window_of(y: Sweep, x: Sweep) -> Window:
    return Window(y.taps, x.taps, y.stride, x.stride, y.dilation, x.dilation, y.pad, x.pad)


def apply_filter(
    b: Builder, action: Filter, source: Strided, target: Strided, window: Window
) -> None:
    """One kernel, between views of rank 3."""
    b.emit(
        action.operation,
        source.view(),
        target.view(),
        action.clamp,
        window=window,
        weights=action.weights,
        scale=action.scale,
        rounding=action.rounding,
    )


def reduce_rows(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    """Reduces [rows, taps, depth] to [rows, depth], with one window for each row."""
    rows, taps, _ = source.shape
    WINDOW_SIZE.require(_fits(action, Sweep(), Sweep(taps)), taps)
    longest = max(source.shape[2], target.shape[1])
    EXTENT.require(longest <= b.npu.max_extent, longest)
    target = target.reshaped(rows, 1, target.shape[1])
    for start in range(0, rows, b.npu.max_extent):
        count = min(rows - start, b.npu.max_extent)
        ifm, ofm = source.cut(0, start, count), target.cut(0, start, count)
        apply_filter(b, action, ifm, ofm, Window(width=taps))


def _fits(action: Filter, y: Sweep, x: Sweep) -> bool:
    height, area = _WEIGHTED_LIMITS if action.weights else _POOL_LIMITS
    return y.span <= height and y.span * x.span <= area


def _every(place: Strided, axis: int, start: int, step: int) -> Strided:
    if (start, step) == (0, 1):
        return place
    return place.cut(axis, start, len(range(start, place.shape[axis], step)), step)


def _stack_batches(b: Builder, source: Strided, target: Strided) -> tuple[Strided, Strided]:
    """Where windows do not span rows, all batches can be one tall map."""
    rows = source.shape[0] * source.shape[1]
    tall_source = source.try_reshape((1, rows, *source.shape[2:]))
    tall_target = target.try_reshape((1, rows, *target.shape[2:]))
    if rows <= b.npu.max_extent and tall_source and tall_target:
        return tall_source, tall_target
    return source, target


def _parts(b: Builder, sweep: Sweep, inputs: int, outputs: int) -> list[_Part]:
    """The hardware's sweeps that make up this one, or none if it has no such.

    With a dilation of d, outputs d apart read inputs d apart, which is a sweep without dilation.
    """
    stride = sweep.stride if outputs > 1 else 1
    dilation = sweep.dilation if sweep.taps > 1 else 1
    step = 1
    if dilation > b.npu.max_dilation:
        step = dilation if dilation % b.npu.max_dilation else dilation // b.npu.max_dilation
    if stride > (b.npu.max_stride if step == 1 else 1):
        return []
    parts = []
    for phase in range(min(step, outputs)):
        before = max(0, -((phase - sweep.pad) // step))
        first = phase - sweep.pad + before * step
        part = Sweep(sweep.taps, stride, dilation // step, before)
        real = len(range(first, inputs, step))
        after = part.reach(len(range(phase, outputs, step))) - before - real
        # Every window has to reach the input, or a stripe might be left with nothing to read.
        if not real or max(before, after) > min(MAX_PAD, part.span - 1):
            return []
        parts.append(_Part(part, first, phase, step))
    return parts


def _slide_awkward(
    b: Builder, action: Filter, source: Strided, target: Strided, sweeps: Sequence[Sweep]
) -> None:
    """Makes the padding real. If that is not enough, lays the windows out one after another."""
    before = [max(0, sweep.pad) for sweep in sweeps]
    sizes = [
        max(sweep.reach(outputs) - sweep.pad, inputs) + more
        for sweep, more, inputs, outputs in zip(
            sweeps, before, source.shape[1:3], target.shape[1:3], strict=True
        )
    ]
    if sizes != list(source.shape[1:3]):
        batches, _, _, depth = source.shape
        wider = b.temporary((batches, *sizes, depth), source.dtype, source.zero_point)
        is_max = action.operation is Operation.MAX_POOL
        neutral = source.dtype.limits[0] if is_max else source.zero_point
        pad(b, source, wider, (0, *before, 0), neutral)
        slide(b, action, wider, target, [s._replace(pad=min(0, s.pad)) for s in sweeps])
    else:
        _slide_gathered(b, action, source, target, sweeps)


def _slide_gathered(
    b: Builder, action: Filter, source: Strided, target: Strided, sweeps: Sequence[Sweep]
) -> None:
    y, x = sweeps
    batches, height, width, _ = target.shape
    batch_stride, stride_y, stride_x, stride_c = source.strides
    depth, taps = source.shape[3], y.taps * x.taps
    windows = source._replace(
        shape=(batches, height, width, y.taps, x.taps, depth),
        strides=(
            *(batch_stride, stride_y * y.stride, stride_x * x.stride),
            *(stride_y * y.dilation, stride_x * x.dilation, stride_c),
        ),
        offset=source.offset - y.pad * stride_y - x.pad * stride_x,
    )
    if action.weights and action.operation is Operation.CONV:
        WINDOW_SIZE.require(taps * depth <= b.npu.max_extent, taps * depth)
        flat = action._replace(weights=_rearranged(action.weights, 1, taps * depth))
        patches = b.reshape_for_kernel(windows, batches, height, width, taps * depth)
        slide(b, flat, patches, target, (Sweep(), Sweep()))
        return
    if action.weights:
        action = action._replace(weights=_rearranged(action.weights, taps, 1))
    rows = (batches * height * width, target.shape[3])
    in_place = target.try_reshape(rows)
    result = in_place or b.temporary(rows, target.dtype, target.zero_point)
    reduce_rows(b, action, b.reshape_for_kernel(windows, rows[0], taps, depth), result)
    if not in_place:
        b.copy(result.reshaped(*target.shape), target)


def _rearranged(weights: Weights, width: int, depth: int) -> Weights:
    return with_values(weights, weights.values.reshape(-1, 1, width, depth))
