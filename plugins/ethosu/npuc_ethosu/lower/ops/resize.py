"""Nearest-neighbour and bilinear resizing, by any factor."""

from __future__ import annotations

import itertools
import math

import numpy as np

from npuc.ir import DType, Op, attrs
from npuc.ir.windows import bilinear_positions, nearest_positions, resize_spans
from npuc_ethosu.arch import BRICK_DEPTH
from npuc_ethosu.ir.program import Operation, Upscale, Window
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.blends import Blend, blend_directly, blend_in_two_passes, blending
from npuc_ethosu.lower.patterns.gather import gather, runs
from npuc_ethosu.lower.patterns.sampling import WHOLE, try_resize
from npuc_ethosu.lower.patterns.windows import EXTENT, Filter, apply_filter
from npuc_ethosu.lower.rules import SHAPES, Lowering, Rule, require_one_type, require_rank
from npuc_ethosu.lower.strided import Strided, batch_and_depth, height_and_width

_MAX_DIRECT_KERNELS = 16
_MAX_COPIES = 64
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
    upscales = b.limits.max_upscaled_window and height_and_width(source.shape) != (1, 1)
    while upscales and _doubles(down) and _doubles(across):
        source, down, across = _doubled(b, source), _finer(down), _finer(across)
    rows, columns = runs(down), runs(across)
    is_view = len(rows) == len(columns) == 1
    # To double, the producer writes a quarter of the result itself, and two copies do the rest.
    is_shared = max(len(rows), len(columns)) <= 2 and source.tensor.value is None
    prefers_copies = is_view or b.for_size or (is_shared and source.shape[3] >= BRICK_DEPTH)
    if not prefers_copies and try_resize(op, b, source):
        return
    # Runs of rows that are out of step cannot cascade, so the widened rows would be kept whole.
    is_uneven = len({run.length for run in rows}) > 1
    if b.for_size and is_uneven and len(columns) > 1 and len(rows) * len(columns) <= _MAX_COPIES:
        target = b.write(op.output)
        for y, x in itertools.product(rows, columns):
            b.copy(x.inputs(y.inputs(source, 1), 2), x.outputs(y.outputs(target, 1), 2))
    else:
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


def _blend(op: Op, axis: int) -> Blend:
    inputs, outputs = resize_spans(op, axis)
    last = op.input(0).shape[axis] - 1
    step = (WHOLE * inputs + outputs // 2) // outputs
    places = bilinear_positions(op, axis)
    SHAPES.require(places[-1] < (last + 1) * WHOLE, "so large that TFLite reads past its input")
    positions, fractions = np.divmod(places.clip(0, last * WHOLE), WHOLE)
    common = math.gcd(WHOLE, *fractions.tolist())
    if op.output.dtype is DType.UINT8 and last:
        exact = step * outputs == WHOLE * inputs and WHOLE // common <= _EXACT_IN_FLOAT
        FRACTIONS.require(exact and step % 2 == 0, f"{inputs}/{outputs}")
    return Blend(positions.tolist(), (fractions // common).tolist(), WHOLE // common)


def _bilinear(op: Op, b: Builder) -> None:
    source = _operands(op, b)
    down, across = _blend(op, 1), _blend(op, 2)
    whole = down.whole * across.whole
    if whole == 1:
        b.bind(op.output, gather(b, gather(b, source, 2, across.positions), 1, down.positions))
        return
    rows, columns = (runs(each.positions, each.fractions) for each in (down, across))
    is_wide, is_few = source.dtype is DType.INT16, len(rows) * len(columns) <= _MAX_DIRECT_KERNELS
    may_cascade = b.for_size and is_few and not is_wide
    if not may_cascade and try_resize(op, b, source):
        return
    target = b.write(op.output).raw
    if b.for_size and b.limits.max_upscaled_window and (weights := _doubling_filter(op)):
        extends = not op.attrs_as(attrs.ResizeOptions).align_corners
        action = blending(np.outer(weights, weights), source.shape[3], sum(weights) ** 2)
        blend_upscaled(b, action, source, target, len(weights), extends=extends)
        return
    WIDE_FRACTIONS.require(not is_wide or whole <= 2**15, whole)
    if whole <= b.limits.max_weight and (is_wide or is_few):
        blend_directly(b, source, target, down, across, whole)
    else:
        needs_words = is_wide or max(down.whole, across.whole) > b.limits.max_weight
        blend_in_two_passes(b, source, target, down, across, in_32_bits=needs_words)


def _doubling_filter(op: Op) -> tuple[int, ...]:
    """If both axes are doubled, the filter that blends pixels which have each been repeated."""
    doubles = all(
        2 * inputs == outputs for inputs, outputs in (resize_spans(op, 1), resize_spans(op, 2))
    )
    options = op.attrs_as(attrs.ResizeOptions)
    if not doubles or (options.align_corners and options.half_pixel_centers):
        return ()
    return (0, 1, 2, 1) if options.half_pixel_centers else (1, 1)


def blend_upscaled(
    b: Builder, action: Filter, source: Strided, target: Strided, taps: int, *, extends: bool
) -> None:
    """One kernel that writes whole rows, and so can run in stripes, over repeated edges."""
    for axis in (2, 1) if extends else ():
        positions = np.pad(range(source.shape[axis]), (taps // 2 - 1, 1), "edge")
        source = gather(b, source, axis, positions.tolist())
    window = Window(taps, taps, upscale=Upscale.NEAREST)
    for batch in range(target.shape[0]):
        apply_filter(b, action, source.pick(0, batch), target.pick(0, batch), window)


LOWERINGS = (
    Lowering(
        ("RESIZE_NEAREST_NEIGHBOR",),
        _nearest,
        "Any factor: one operation for each doubling, and strided copies for the rest. The U85"
        " enlarges with one operation.",
        (EXTENT,),
        quantized=False,
    ),
    Lowering(
        ("RESIZE_BILINEAR",),
        _bilinear,
        "Depthwise convolutions if the factor is a power of two, and otherwise 32-bit products."
        " The U85 enlarges with one operation.",
        (FRACTIONS, WIDE_FRACTIONS, EXTENT),
        quantized=False,
    ),
)
