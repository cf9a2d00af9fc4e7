"""Fixed-point multipliers of the operators that rescale sums and products."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from npuc.ir import DType, Op, Value
from npuc.ir.attrs import Conv2DOptions, FullyConnectedOptions
from npuc.ir.fixedpoint import activation_range, quantize_multiplier
from npuc_reference_cpu.checks import require

_FLOAT_RANGES = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}


class Scale(NamedTuple):
    """multiplier * 2 ** (shift - 31)."""

    multiplier: int
    shift: int


def fixed(real: float | np.floating) -> Scale:
    return Scale(*quantize_multiplier(float(real)))


def single(value: Value) -> np.float32:
    """The scale of `value`, for arithmetic in float32."""
    return np.float32(value.scale)


def output_range(op: Op) -> tuple[int, int]:
    """The clamp of a quantized result, with the fused activation."""
    return activation_range(op.activation, op.output.type)


def unquantized_range(op: Op) -> tuple[float, float]:
    """The clamp of a float or plain integer result, with the fused activation."""
    low, high = _FLOAT_RANGES.get(op.activation, (-math.inf, math.inf))
    dtype = op.output.dtype
    if dtype is DType.FLOAT32:
        largest = float(np.finfo(np.float32).max)
        return max(low, -largest), min(high, largest)
    return int(max(low, dtype.limits[0])), int(min(high, dtype.limits[1]))


def product_scale(left: Value, right: Value, result_scale: float) -> Scale:
    """For a matrix product quantized as a whole."""
    return fixed(left.scale * right.scale / result_scale)


class Accumulation(NamedTuple):
    """How a convolution or a fully connected layer turns sums into results.

    `scales` has one entry, or one for each output channel. A `wide` sum has 64 bits, and is scaled
    by the top 16 bits of the multiplier with one rounding. Where `real_scales` is set, it replaces
    `scales`: the sum is multiplied in double and rounded. LiteRT's dense layers do so, and they are
    the specification for what TFLite Micro lacks: uint8, and int4 weights that meet int16 or have a
    scale for each channel.
    """

    input_zero_point: int
    weight_zero_point: int
    scales: tuple[Scale, ...]
    wide: bool
    real_scales: tuple[float, ...] | None


def accumulation(op: Op, source: Value, weights: Value, bias: Value | None) -> Accumulation:
    assert weights.type.quantization is not None
    weight_scales = weights.type.quantization.scales
    dense = op.kind == "FULLY_CONNECTED"
    # Only these kernels honour the weights' zero point; the others take it to be 0.
    asymmetric = source.dtype is DType.UINT8 or (dense and len(weight_scales) == 1)
    require(op, not asymmetric or len(weight_scales) == 1, "uint8 weights quantized by channel")
    reals = [source.scale * scale / op.output.scale for scale in weight_scales]
    sixteen = source.dtype is DType.INT16
    four_bits = weights.dtype is DType.INT4 and (sixteen or len(weight_scales) > 1)
    in_double = source.dtype is DType.UINT8 or four_bits
    return Accumulation(
        input_zero_point=0 if sixteen and not dense else source.zero_point,
        weight_zero_point=weights.zero_point if asymmetric else 0,
        scales=tuple(map(fixed, reals)),
        wide=sixteen and not _has_narrow_bias(op, bias),
        real_scales=tuple(reals) if dense and in_double else None,
    )


def matmul_accumulation(op: Op) -> Accumulation:
    """A right side with a scale for each column has no zero point, as in a dense layer."""
    left, right = op.operands
    assert right.type.quantization is not None
    scales = tuple(fixed(left.scale * s / op.output.scale) for s in right.type.quantization.scales)
    zero_point = right.zero_point if len(scales) == 1 else 0
    return Accumulation(left.zero_point, zero_point, scales, left.dtype is DType.INT16, None)


def _has_narrow_bias(op: Op, bias: Value | None) -> bool:
    if bias is not None:
        return bias.dtype is DType.INT32
    match op.attrs:
        case Conv2DOptions() | FullyConnectedOptions() as options:
            return options.quantized_bias_type == "INT32"
    return False


class Alignment(NamedTuple):
    """Brings two operands, each shifted left by `headroom`, to one scale, and their sum back."""

    headroom: int
    left: Scale
    right: Scale
    result: Scale


def sum_alignment(op: Op) -> Alignment:
    """For ADD and SUB, and for ADD_N and CUMSUM, whose operands all have the first one's scale."""
    left = op.input(0).scale
    right = op.input(1).scale if op.kind in ("ADD", "SUB") else left
    headroom = 15 if op.output.dtype is DType.INT16 else 20
    common = 2 * max(left, right)
    result = common / (op.output.scale * (1 << headroom))
    return Alignment(headroom, fixed(left / common), fixed(right / common), fixed(result))


def squared_difference_alignment(op: Op) -> Alignment:
    left, right = op.input(0).scale, op.input(1).scale
    headroom = 0 if op.output.dtype is DType.INT16 else 7
    common = 2 * max(left, right)
    result = common * common / (op.output.scale * (1 << 2 * headroom))
    return Alignment(headroom, fixed(left / common), fixed(right / common), fixed(result))


def comparison_alignment(op: Op) -> Alignment:
    """Quantized operands are compared as real values with 8 bits after the point.

    But LiteRT orders int16 by stored values, and TFLite Micro never sets its scales for that type.
    """
    if op.input(0).dtype is DType.INT16 and op.kind not in ("EQUAL", "NOT_EQUAL"):
        return Alignment(0, fixed(1), fixed(1), fixed(1))
    return Alignment(8, fixed(op.input(0).scale), fixed(op.input(1).scale), fixed(1))


def rescale(op: Op) -> Scale:
    """From the first input's scale to the output's."""
    return fixed(op.input(0).scale / op.output.scale)


def mul_scale(op: Op) -> Scale:
    """For MUL, and for the negative side of PRELU."""
    return fixed(op.input(0).scale * op.input(1).scale / op.output.scale)


def div_scale(op: Op) -> Scale:
    return fixed(op.input(0).scale / (op.input(1).scale * op.output.scale))


def mean_scale(op: Op, count: int) -> Scale:
    """The rescale of a MEAN, with the division by `count` folded in."""
    multiplier, shift = rescale(op)
    extra = min(count.bit_length() - 1, 32, 31 + shift)
    return Scale((multiplier << extra) // count, shift - extra)


def factor_scale(op: Op, count: int) -> Scale:
    """What each of the `count` factors of a REDUCE_PROD is scaled by."""
    scale = fixed(op.input(0).scale / op.output.scale ** (1 / count))
    require(op, scale.shift < 15, "an output scale this small")
    return scale
