"""The reciprocal square root of int16, which is too curved for a table to be exact."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, apply_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.scaling import scale_of
from npuc_ethosu.lower.strided import Strided

ADD, SUB, MUL = Operation.ADD, Operation.SUB, Operation.MUL
_ITERATIONS = 5
_ONE = 2**28
_HIGHEST = DType.INT16.limits[1]
_ROOT_BITS = 20  # after the point


def reciprocal_root(b: Builder, source: Strided, target: Strided, real: float) -> None:
    """TFLite Micro's steps: Newton's method in Q3.28, on the input times a power of four."""
    calculate = b.calculator(source.shape)
    zero = source.zero_point if source.zero_point + 2 <= _HIGHEST else 0  # else no input is above 1
    raised, above_one = (b.temporary(source.shape, each) for each in (DType.INT16, DType.INT32))
    b.unary(source.raw, raised, clamp=Activation(zero + 2, _HIGHEST))
    b.rescale(raised.centered(zero), above_one, UNIT)
    zeros = b.temporary(source.shape, DType.INT32)
    b.unary(above_one, zeros, None, operation=Operation.CLZ)
    pairs = calculate(SUB, zeros, 4, 1)
    half = calculate(Operation.SHL, above_one, calculate(MUL, calculate(SUB, pairs, 1), 2))

    # Each guess is a multiple of 8, so it is kept as an eighth and its products shift 3 bits less.
    guess = calculate(SUB, 3 << 24, calculate(MUL, half, _ONE, 31))
    for _ in range(_ITERATIONS - 1):
        cube = calculate(MUL, calculate(MUL, guess, guess, 25), guess, 28)
        guess = calculate(SUB, calculate(MUL, guess, 3, 1), calculate(MUL, half, cube, 25))
    normalised = calculate(MUL, guess, round(math.sqrt(0.5) * 2**31), 28)
    root = calculate(MUL, normalised, calculate(Operation.SHL, 1, pairs), 42 - _ROOT_BITS)
    scale = scale_of(real / 2**_ROOT_BITS, 2 << _ROOT_BITS)
    scaled = b.temporary(source.shape, target.dtype, target.zero_point)
    b.rescale(root, scaled, scale)
    one = int(apply_scale(np.array(2**_ROOT_BITS), scale, Rounding.DOUBLE)) + target.zero_point
    _raise_small_inputs(b, source, scaled, target, min(one, _HIGHEST))


def _raise_small_inputs(
    b: Builder, source: Strided, scaled: Strided, target: Strided, one: int
) -> None:
    """An input of 1 gives `one` exactly, and anything less saturates the output."""
    shortfall, floor, ceiling = (b.temporary(source.shape, DType.INT16) for _ in range(3))
    zero = target.zero_point
    b.binary(SUB, 2, source, shortfall, clamp=Activation(0, 2))
    for met, result, value in (0, floor, one), (1, ceiling, _HIGHEST):
        clamp = Activation(zero, value)
        b.binary(SUB, shortfall, met, result.centered(zero), Scale(_HIGHEST - zero), clamp)
    least = b.binary(Operation.MAX, floor, ceiling, b.temporary(source.shape, DType.INT16))
    b.binary(Operation.MAX, scaled.raw, least, target.raw)
