"""Nearest-neighbour and bilinear resizing, by any factor."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op, attrs
from npuc.ir.windows import bilinear_positions, nearest_positions, resize_spans
from npuc_ethosu.ir.program import Operation, Rounding, Scale, Upscale, Window
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.gather import Run, gather, runs
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import EXTENT, Filter, apply_filter, slide
from npuc_ethosu.lower.rules import SHAPES, Lowering, Rule, require_one_type, require_rank
from npuc_ethosu.lower.strided import Strided, batch_and_depth, height_and_width

_WHOLE = 1024  # TFLite's integer kernel holds positions in units of 1/1024
_MAX_DIRECT_KERNELS = 16
_EXACT_IN_FLOAT = 256  # two such denominators and 8 bits of data fill a float32's 24 bits

FRACTIONS = Rule(
    "resize-fractions",
    "the step between samples",
    "a multiple of 1/256 for uint8, which TFLite interpolates in floating point",
    "quantize the model to int8, or resize by a power of two",
)

WIDE_FRACTIONS = Rule(
    "int16-resize",
    "the product of the denominators of the samples' positions down and across",
    "at most 32768 for int16, so that the blend fits 32 bits",
    "resize by a power of two, or use int8 activations for this operator",
)


class _Blend(NamedTuple):
    """Along one axis, output i is `fractions[i]` / `whole` of the way on from `positions[i]`."""

    positions: list[int]
    fractions: list[int]
    whole: int

    def weights(self, run: Run) -> list[int]:
        fraction = self.fractions[run.first_output]
        return [self.whole - fraction, fraction] if fraction else [self.whole]


def _operands(op: Op, b: Builder) -> Strided:
    value = op.input(0)
    require_one_type(value, op.output)
    require_rank(4, value, op.output)
    SHAPES.require(
        batch_and_depth(value.shape) == batch_and_depth(op.output.shape), list(op.output.shape)
    )
    longest = max(op.output.shape[1:])
    EXTENT.require(longest <= b.limits.max_extent, longest)
    return b.read(value).raw


def _nearest(op: Op, b: Builder) -> None:
    source = _operands(op, b)
    down, across = (nearest_positions(op, axis).tolist() for axis in (1, 2))
    while _doubles(down) and _doubles(across) and height_and_width(source.shape) != (1, 1):
        source, down, across = _doubled(b, source), _finer(down), _finer(across)
    b.bind(op.output, gather(b, gather(b, source, 2, across), 1, down))


def _doubles(positions: list[int]) -> bool:
    """Whether every input is repeated an even number of times."""
    repeats = positions.count(0)
    return repeats % 2 == 0 < repeats and positions == [i // repeats for i in range(len(positions))]


def _finer(positions: list[int]) -> list[int]:
    repeats = positions.count(0) // 2
    return [index // repeats for index in range(len(positions))]


def _doubled(b: Builder, source: Strided) -> Strided:
    batches, height, width, depth = source.shape
    target = b.temporary((batches, 2 * height, 2 * width, depth), source.dtype)
    repeat, window = Filter(Operation.AVERAGE_POOL, scale=UNIT), Window(upscale=Upscale.NEAREST)
    for batch in range(batches):
        apply_filter(b, repeat, source.pick(0, batch), target.pick(0, batch), window)
    return target


def _blend(op: Op, axis: int) -> _Blend:
    inputs, outputs = resize_spans(op, axis)
    last = op.input(0).shape[axis] - 1
    step = (_WHOLE * inputs + outputs // 2) // outputs
    places = bilinear_positions(op, axis)
    SHAPES.require(places[-1] < (last + 1) * _WHOLE, "so large that TFLite reads past its input")
    positions, fractions = np.divmod(places.clip(0, last * _WHOLE), _WHOLE)
    common = math.gcd(_WHOLE, *fractions.tolist())
    if op.output.dtype is DType.UINT8 and last:
        exact = step * outputs == _WHOLE * inputs and _WHOLE // common <= _EXACT_IN_FLOAT
        FRACTIONS.require(exact and step % 2 == 0, f"{inputs}/{outputs}")
    return _Blend(positions.tolist(), (fractions // common).tolist(), _WHOLE // common)


def _bilinear(op: Op, b: Builder) -> None:
    source = _operands(op, b)
    down, across = _blend(op, 1), _blend(op, 2)
    whole = down.whole * across.whole
    if whole == 1:
        b.bind(op.output, gather(b, gather(b, source, 2, across.positions), 1, down.positions))
        return
    target = b.write(op.output).raw
    rows, columns = (runs(each.positions, each.fractions) for each in (down, across))
    if b.for_size and (weights := _doubling_filter(op)):
        extends = not op.attrs_as(attrs.ResizeOptions).align_corners
        _blend_upscaled(b, source, target, weights, extends=extends)
    elif target.dtype is DType.INT16:
        WIDE_FRACTIONS.require(whole <= 2**15, whole)
        if whole <= b.limits.max_weight:
            _filter(b, source, target, down, across, whole)
        else:
            _blend_in_32_bits(b, source, target, down, across)
    elif max(down.whole, across.whole) > b.limits.max_weight:
        _blend_in_32_bits(b, source, target, down, across)
    elif whole <= b.limits.max_weight and len(rows) * len(columns) <= _MAX_DIRECT_KERNELS:
        _filter(b, source, target, down, across, whole)
    else:
        wide = b.temporary((*source.shape[:2], *target.shape[2:]), DType.INT16)
        _filter(b, source, wide, _unchanged(source.shape[1]), across, 1)
        _filter(b, wide, target, down, _unchanged(target.shape[2]), whole)


def _doubling_filter(op: Op) -> tuple[int, ...]:
    """If both axes are doubled, the filter that blends pixels which have each been repeated."""
    doubles = all(
        2 * inputs == outputs for inputs, outputs in (resize_spans(op, 1), resize_spans(op, 2))
    )
    options = op.attrs_as(attrs.ResizeOptions)
    if not doubles or (options.align_corners and options.half_pixel_centers):
        return ()
    return (0, 1, 2, 1) if options.half_pixel_centers else (1, 1)


def _blend_upscaled(
    b: Builder, source: Strided, target: Strided, weights: tuple[int, ...], *, extends: bool
) -> None:
    """One kernel that writes whole rows, and so can run in stripes, over repeated edges."""
    for axis in (2, 1) if extends else ():
        positions = np.pad(range(source.shape[axis]), (len(weights) // 2 - 1, 1), "edge")
        source = gather(b, source, axis, positions.tolist())
    action = _blending(np.outer(weights, weights), source.shape[3], sum(weights) ** 2)
    window = Window(len(weights), len(weights), upscale=Upscale.NEAREST)
    for batch in range(target.shape[0]):
        apply_filter(b, action, source.pick(0, batch), target.pick(0, batch), window)


def _blending(weights: Array, depth: int, divisor: int) -> Filter:
    """The divisor is a power of two, and double rounding takes halves away from zero."""
    scale = Scale(2**31 - 1, 30 + divisor.bit_length()) if divisor > 1 else UNIT
    values = np.broadcast_to(weights[..., None], (depth, *weights.shape, 1))
    return Filter(Operation.DEPTHWISE, weights=uniform_weights(values, scale))


def _unchanged(length: int) -> _Blend:
    return _Blend(list(range(length)), [0] * length, 1)


def _filter(
    b: Builder, source: Strided, target: Strided, down: _Blend, across: _Blend, divisor: int
) -> None:
    """A depthwise convolution for each set of outputs that have the same weights."""
    covers = (_window_runs(each) for each in (down, across))
    for y, x in itertools.product(*covers):
        weights = np.outer(down.weights(y), across.weights(x))
        action = _blending(weights, source.shape[3], divisor)
        ifm, windows = source, []
        for axis, run, count in zip((1, 2), (y, x), weights.shape, strict=True):
            windows.append(Window1D(count, run.step))
            ifm = ifm.cut(axis, run.first_input, windows[-1].reach(run.length))
        slide(b, action, ifm, x.outputs(y.outputs(target, 1), 2), windows)


def _window_runs(blend: _Blend) -> list[Run]:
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


def _blend_in_32_bits(
    b: Builder, source: Strided, target: Strided, down: _Blend, across: _Blend
) -> None:
    """For fractions that weights cannot hold: products with constants, across and then down."""
    halfwords = source
    if source.dtype is not DType.INT16:
        halfwords = b.temporary(source.shape, DType.INT16)
        b.unary(source, halfwords)
    wide = b.temporary((*source.shape[:2], *target.shape[2:]), DType.INT32)
    _blend_axis(b, halfwords, wide, 2, across, UNIT)
    # A multiplier a shade too large rounds halves away from zero, as TFLite does.
    outwards = Scale(2**30 + 1, 29 + (down.whole * across.whole).bit_length())
    _blend_axis(b, wide, target, 1, down, outwards)


def _blend_axis(
    b: Builder, source: Strided, target: Strided, axis: int, blend: _Blend, scale: Scale
) -> None:
    last = source.shape[axis] - 1
    for run in runs(blend.positions, [position == last for position in blend.positions]):
        result = run.outputs(target, axis)
        fractions = np.array(blend.fractions[run.first_output :: run.period][: run.length])
        fractions = fractions.reshape(-1, *[1] * (3 - axis))
        calculate = b.calculator(result.shape)
        terms = [
            calculate(Operation.MUL, run.inputs(source, axis, shift), b.constant(w, source.dtype))
            for shift, w in ((0, blend.whole - fractions), (int(run.first_input < last), fractions))
        ]
        if scale == UNIT:
            b.binary(Operation.ADD, terms[0], terms[1], result)
        else:
            total, shift_only = calculate(Operation.ADD, *terms), Scale(1, scale.shift)
            b.binary(
                Operation.MUL, total, scale.multiplier, result, shift_only, None, Rounding.NATURAL
            )


LOWERINGS = (
    Lowering(
        ("RESIZE_NEAREST_NEIGHBOR",),
        _nearest,
        "Any factor: one operation for each doubling, and strided copies for the rest.",
        (EXTENT,),
        quantized=False,
    ),
    Lowering(
        ("RESIZE_BILINEAR",),
        _bilinear,
        "Depthwise convolutions if the factor is a power of two, and otherwise 32-bit products.",
        (FRACTIONS, WIDE_FRACTIONS, EXTENT),
        quantized=False,
    ),
)
