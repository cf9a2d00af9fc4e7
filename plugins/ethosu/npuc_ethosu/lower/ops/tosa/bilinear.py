"""TOSA's bilinear resize, with its RESCALE. The importer gives the nearest one as TFLite's."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array, DType, Op, tosa
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import resize
from npuc_ethosu.lower.ops.tosa import stages
from npuc_ethosu.lower.ops.tosa.layers import weighted
from npuc_ethosu.lower.ops.tosa.stages import STORED, lowering
from npuc_ethosu.lower.patterns import blends
from npuc_ethosu.lower.patterns.gather import gather
from npuc_ethosu.lower.patterns.windows import Filter
from npuc_ethosu.lower.strided import Strided

_MOST_DIRECT_KERNELS = 256
_DOUBLING = (0, 1, 2, 1)  # blends pixels that have each been repeated


def _blend(slide: tosa.Slide, inputs: int) -> blends.Blend:
    near, far, parts = slide.neighbours(inputs)
    return blends.Blend(near.tolist(), (parts * (near != far)).tolist(), slide.size)


def _doubles(slide: tosa.Slide, inputs: int) -> bool:
    """Whether it doubles an axis, with samples at the centres of pixels."""
    is_centred = slide.size == 2 * slide.stride == 4 * slide.before
    return is_centred and slide.outputs == 2 * inputs > 2


def _resize(op: Op, b: Builder) -> None:
    """Depthwise convolutions if the weights fit, and otherwise products in int32."""
    options, source, target = tosa.options(op), b.read(op.input(0)), stages.output_of(op, b)
    axes = (options.rows, source.shape[1]), (options.columns, source.shape[2])
    down, across = (_blend(*axis) for axis in axes)
    whole = down.whole * across.whole
    # A power of two that all weights share can come off the shift instead.
    common = math.gcd(down.whole, *down.fractions) * math.gcd(across.whole, *across.fractions)
    common = 1 if options.output.rounds_twice else min(common & -common, 1 << options.output.shift)

    def action(shares: Array) -> Filter:
        values = np.broadcast_to(shares[..., None] // common, (source.shape[3], *shares.shape, 1))
        each = weighted(op, b, values, 0, Operation.DEPTHWISE)
        assert each.weights
        each.weights.shifts[:] -= common.bit_length() - 1
        return each

    kernels = len(blends.window_runs(down)) * len(blends.window_runs(across))
    if whole > common * b.limits.max_weight or kernels > _MOST_DIRECT_KERNELS:
        largest = whole * stages.magnitude(source)
        STORED.require(largest <= 2**31, "int48")
        values = _blend_words(b, _blend_words(b, stages.widened(b, source), 1, down), 2, across)
        stages.rescale(b, values, target, stages.output_stage(op), largest)
    elif b.for_size and b.limits.max_upscaled_window and all(_doubles(*axis) for axis in axes):
        shares = np.outer(_DOUBLING, _DOUBLING) * (whole // 16)
        resize.blend_upscaled(b, action(shares), source, target, len(_DOUBLING), extends=True)
    else:
        blends.blend_by(b, source, target, down, across, action)


def _blend_words(b: Builder, values: Strided, axis: int, blend: blends.Blend) -> Strided:
    fractions = np.reshape(blend.fractions, (-1, *[1] * (3 - axis)))
    further = np.add(blend.positions, fractions.ravel() > 0).tolist()
    near, far = (gather(b, values, axis, picks) for picks in (blend.positions, further))
    calculate = b.calculator(near.shape)
    near = calculate(Operation.MUL, near, b.constant(blend.whole - fractions, DType.INT32))
    far = calculate(Operation.MUL, far, b.constant(fractions, DType.INT32))
    return calculate(Operation.ADD, near, far)


LOWERINGS = (
    lowering(
        "RESIZE", _resize, "Depthwise convolutions, or else 32-bit products.", STORED
    )._replace(types=stages.SIGNED[:2]),
)
