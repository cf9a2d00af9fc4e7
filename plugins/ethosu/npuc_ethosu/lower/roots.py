"""The reciprocal square root of int16, which is too curved for a table to be exact."""

from __future__ import annotations

import math

from npuc.ir import DType
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.scaling import UNIT, scale_of
from npuc_ethosu.lower.strided import Strided
from npuc_ethosu.program import Operation

ADD, SUB, MUL = Operation.ADD, Operation.SUB, Operation.MUL
_ITERATIONS = 5
_ONE = 2**28
_ROOT_BITS = 20  # after the point


def reciprocal_root(b: Builder, source: Strided, target: Strided, real: float) -> None:
    """TFLite Micro's steps: Newton's method in Q3.28, on the input times a power of four."""
    calculate = b.calculator(source.shape)
    wide = b.temporary(source.shape, DType.INT32)
    b.rescale(source, wide, UNIT)
    above_one = calculate(Operation.MAX, wide, 2)
    zeros = b.temporary(source.shape, DType.INT32)
    b.unary(above_one, zeros, None, operation=Operation.CLZ)
    pairs = calculate(SUB, zeros, 4, 1)
    half = calculate(Operation.SHL, above_one, calculate(MUL, calculate(SUB, pairs, 1), 2))

    guess = calculate(MUL, calculate(SUB, 3 << 24, calculate(MUL, half, _ONE, 31)), 8)
    for _ in range(_ITERATIONS - 1):
        cube = calculate(MUL, calculate(MUL, guess, guess, 31), guess, 31)
        step = calculate(SUB, calculate(MUL, guess, 3 << 27, 31), calculate(MUL, half, cube, 25))
        guess = calculate(MUL, step, 8)
    normalised = calculate(MUL, guess, round(math.sqrt(0.5) * 2**31), 31)
    root = calculate(MUL, normalised, calculate(Operation.SHL, 1, pairs), 42 - _ROOT_BITS)

    # The root of 1 is exactly 1, and anything less saturates the output.
    shortfall = calculate(Operation.MIN, calculate(SUB, above_one, wide), 2)
    root = calculate(Operation.MAX, root, calculate(MUL, shortfall, 2**_ROOT_BITS))
    scaled, floor = (b.temporary(source.shape, target.dtype, target.zero_point) for _ in range(2))
    b.rescale(root, scaled, scale_of(real / 2**_ROOT_BITS, 2 << _ROOT_BITS))
    b.binary(SUB, calculate(MUL, shortfall, 2**16), 3 << 15, floor.raw)
    b.binary(Operation.MAX, scaled.raw, floor.raw, target.raw)
