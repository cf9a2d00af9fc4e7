"""Bilinear blends of neighbouring pixels, with any fractions."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.gather import Run, runs
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import Filter, slide
from npuc_ethosu.lower.strided import Strided

_MOST_KERNELS = 300, 1600  # in all the bands of one resize, for speed and for size
_LITTLE_BYTES = 4096  # are not worth bands, for speed
_WORD_BYTES = 14  # for each element of a row blended down: it and two terms, and a widened input


class Blend(NamedTuple):
    """Along one axis, output i is `fractions[i]` / `whole` of the way on from `positions[i]`."""

    positions: list[int]
    fractions: list[int]
    whole: int

    def weights(self, run: Run) -> list[int]:
        fraction = self.fractions[run.first_output]
        return [self.whole - fraction, fraction] if fraction else [self.whole]


def _dividing(divisor: int) -> Scale:
    """The divisor is a power of two, and double rounding takes halves away from zero."""
    return Scale(2**31 - 1, 30 + divisor.bit_length()) if divisor > 1 else UNIT


def blending(weights: Array, depth: int, divisor: int) -> Filter:
    values = np.broadcast_to(weights[..., None], (depth, *weights.shape, 1))
    return Filter(Operation.DEPTHWISE, weights=uniform_weights(values, _dividing(divisor)))


def _unchanged(length: int) -> Blend:
    return Blend(list(range(length)), [0] * length, 1)


def blend_directly(
    b: Builder, source: Strided, target: Strided, down: Blend, across: Blend, divisor: int
) -> None:
    depth = source.shape[3]
    blend_by(b, source, target, down, across, lambda weights: blending(weights, depth, divisor))


def blend_by(
    b: Builder,
    source: Strided,
    target: Strided,
    down: Blend,
    across: Blend,
    filter_of: Callable[[Array], Filter],
) -> None:
    """A depthwise convolution for each set of outputs that have the same weights."""
    covers = (window_runs(each) for each in (down, across))
    for y, x in itertools.product(*covers):
        weights = np.outer(down.weights(y), across.weights(x))
        action = filter_of(weights)
        ifm, windows = source, []
        for axis, run, count in zip((1, 2), (y, x), weights.shape, strict=True):
            windows.append(Window1D(count, run.step))
            ifm = ifm.cut(axis, run.first_input, windows[-1].reach(run.length))
        slide(b, action, ifm, x.outputs(y.outputs(target, 1), 2), windows)


def window_runs(blend: Blend) -> list[Run]:
    """Runs that a window can follow. It cannot stand still, as samples beyond an edge do."""
    cover = []
    for run in runs(blend.positions, blend.fractions):
        if run.step:
            cover.append(run)
        else:
            outputs = range(
                run.first_output, run.first_output + run.length * run.period, run.period
            )
            cover += [Run(output, 1, run.first_input, 1, 1) for output in outputs]
    return cover


def blend_in_two_passes(
    b: Builder, source: Strided, target: Strided, down: Blend, across: Blend, *, in_32_bits: bool
) -> None:
    """One axis, then the other, a band of rows at a time, as the passes cannot cascade."""
    height, whole = target.shape[1], down.whole * across.whole
    step = _band_rows(b, source, target, down, across, in_32_bits)
    if in_32_bits:
        row_weights = _weights(b, down, DType.INT16)
        column_weights = _weights(b, across, DType.INT32)
    for first in range(0, height, step):
        positions, fractions = (each[first : first + step] for each in down[:2])
        start = positions[0]
        end = 1 + max(p + bool(f) for p, f in zip(positions, fractions, strict=True))
        band = Blend([position - start for position in positions], fractions, down.whole)
        ifm, ofm = source.cut(1, start, end - start), target.cut(1, first, len(positions))
        if in_32_bits:
            tall = b.temporary((*ofm.shape[:2], *ifm.shape[2:]), DType.INT32)
            weights = row_weights.cut(1, first, len(positions))
            _blend_axis(b, _as_int16(b, ifm), tall, 1, band, weights, 1)
            _blend_axis(b, tall, ofm, 2, across, column_weights, whole)
        elif b.for_size:
            tall = b.temporary((*ofm.shape[:2], *ifm.shape[2:]), DType.INT16)
            blend_directly(b, ifm, tall, band, _unchanged(ifm.shape[2]), 1)
            blend_directly(b, tall, ofm, _unchanged(len(positions)), across, whole)
        else:
            wide = b.temporary((*ifm.shape[:2], *ofm.shape[2:]), DType.INT16)
            blend_directly(b, ifm, wide, _unchanged(end - start), across, 1)
            blend_directly(b, wide, ofm, band, _unchanged(ofm.shape[2]), whole)


def _band_rows(
    b: Builder, source: Strided, target: Strided, down: Blend, across: Blend, in_32_bits: bool
) -> int:
    """As many as keep what lies between the passes within the input's size, or for speed the
    output's."""
    batches, inputs, width, _ = source.shape
    _, outputs, wider, _ = target.shape
    room = inputs * width * source.dtype.size_bytes
    if not b.for_size:
        room = max(room, outputs * wider * target.dtype.size_bytes)
    if in_32_bits:
        rows = room // (_WORD_BYTES * width)
        kernels = 4 * (len(runs(across.positions)) + min(len(runs(down.positions)), max(rows, 2)))
    else:
        rows = room // (2 * width) if b.for_size else (room // (2 * wider) - 2) * outputs // inputs
        kernels = len(window_runs(across)) + len(window_runs(down))
    is_small = source.shape[3] * room < _LITTLE_BYTES and not b.for_size
    bands = 1 if is_small else max(1, _MOST_KERNELS[b.for_size] // (batches * kernels))
    return max(rows, -(-outputs // bands))


def _as_int16(b: Builder, source: Strided) -> Strided:
    if source.dtype is DType.INT16:
        return source
    halfwords = b.temporary(source.shape, DType.INT16)
    b.unary(source, halfwords)
    return halfwords


def _weights(b: Builder, blend: Blend, dtype: DType) -> Strided:
    """[near and far, outputs]. They are read for every block, so not from flash."""
    fractions = np.array(blend.fractions)
    return b.packed(b.constant(np.stack([blend.whole - fractions, fractions]), dtype))


def _blend_axis(
    b: Builder,
    source: Strided,
    target: Strided,
    axis: int,
    blend: Blend,
    weights: Strided,
    divisor: int,
) -> None:
    """For fractions that a convolution's weights cannot hold: 32-bit products."""
    last = source.shape[axis] - 1
    for run in runs(blend.positions, [position == last for position in blend.positions]):
        result = run.outputs(target, axis)
        total = b.temporary(result.shape, DType.INT32) if divisor > 1 else result
        if any(blend.fractions[run.first_output :: run.period][: run.length]):
            calculate = b.calculator(result.shape)
            pair = run.outputs(weights, 1).reshaped(2, run.length, *[1] * (3 - axis))
            near, far = (
                calculate(Operation.MUL, run.inputs(source, axis, n), pair.pick(0, n))
                for n in range(2)
            )
            b.binary(Operation.ADD, near, far, total)
        else:
            b.binary(Operation.MUL, run.inputs(source, axis), blend.whole, total)
        if divisor > 1:
            b.rescale(total, result, _dividing(divisor))
