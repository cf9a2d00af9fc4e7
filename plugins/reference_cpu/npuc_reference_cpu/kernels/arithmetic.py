"""Elementwise arithmetic on two or more operands, with broadcasting."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.fixedpoint import high_product
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import (
    FLOAT,
    INDICES,
    INTEGERS,
    QUANTIZED,
    is_float,
    require,
    require_broadcast,
    require_scales,
    require_type,
)
from npuc_reference_cpu.kernels.common import (
    Kernels,
    aligned,
    centred,
    ordered_sum,
    quantized_result,
    unquantized_result,
)
from npuc_reference_cpu.parameters import scaling

_NUMBERS = FLOAT | INTEGERS


def _common_type(op: Op) -> DType:
    require_broadcast(op)
    return require_type(op, _NUMBERS, *op.operands, op.output)


def _is_quantized(op: Op) -> bool:
    if _common_type(op) not in QUANTIZED:
        return False
    require_scales(op, *op.operands, op.output)
    return True


def add_or_sub(op: Op, a: Array, b: Array) -> Array:
    combine = np.add if op.kind == "ADD" else np.subtract
    if not _is_quantized(op):
        return unquantized_result(op, combine(a, b))
    alignment = scaling.sum_alignment(op)
    total = combine(*aligned(op, alignment, a, b))
    return quantized_result(op, fixed.multiply(total, *alignment.result))


def add_n(op: Op, *terms: Array) -> Array:
    stack = np.stack(terms, axis=-1)
    if not _is_quantized(op):
        return ordered_sum(stack)
    alignment = scaling.sum_alignment(op)
    # TFLite Micro starts the sum from a stored 0, not from a real one.
    total = centred(op.input(0), stack).sum(axis=-1) - op.input(0).zero_point
    return quantized_result(op, fixed.multiply(total << alignment.headroom - 1, *alignment.result))


def squared_difference(op: Op, a: Array, b: Array) -> Array:
    if not _is_quantized(op):
        return np.asarray(np.square(a - b))
    alignment = scaling.squared_difference_alignment(op)
    square = np.square(np.subtract(*aligned(op, alignment, a, b)))
    return quantized_result(op, fixed.multiply(square, *alignment.result))


def mul(op: Op, a: Array, b: Array) -> Array:
    if not _is_quantized(op):
        return unquantized_result(op, a * b)
    product = centred(op.input(0), a) * centred(op.input(1), b)
    return quantized_result(op, fixed.multiply(product, *scaling.mul_scale(op)))


def div(op: Op, a: Array, b: Array) -> Array:
    if _is_quantized(op):
        return _quantized_div(op, centred(op.input(0), a), centred(op.input(1), b))
    if op.output.dtype in FLOAT:
        return unquantized_result(op, a / b)
    require(op, b.all(), "a divisor of zero")
    return unquantized_result(op, (a - np.fmod(a, b)) // b)


def _quantized_div(op: Op, a: Array, b: Array) -> Array:
    require(op, b.all(), "a divisor of zero")
    a = a * np.sign(b)
    inverse, inverse_shift = fixed.reciprocal(np.abs(b))
    headroom = 31 - fixed.bit_length(np.where(a < 0, ~a, a))
    multiplier, shift = scaling.div_scale(op)
    quotient = high_product(a << headroom, inverse)
    return quantized_result(
        op, fixed.multiply(quotient, multiplier, shift - inverse_shift - headroom)
    )


def floor_div(op: Op, a: Array, b: Array) -> Array:
    _common_type(op)
    require(op, b.all(), "a divisor of zero")
    return np.asarray(np.floor(a.astype(np.float64) / b)).astype(a.dtype)


def floor_mod(op: Op, a: Array, b: Array) -> Array:
    require(op, _common_type(op) in FLOAT or b.all(), "a divisor of zero")
    remainder = np.fmod(a, b)
    return np.where((remainder != 0) & ((remainder < 0) != (b < 0)), remainder + b, remainder)


def power(op: Op, a: Array, b: Array) -> Array:
    require_broadcast(op)
    if require_type(op, FLOAT | INDICES, *op.operands, op.output) in FLOAT:
        return np.asarray(a.astype(np.float64) ** b).astype(np.float32)
    require(op, b.min(initial=0) >= 0, "a negative exponent")
    return np.asarray(a**b)


def atan2(op: Op, y: Array, x: Array) -> Array:
    require_broadcast(op)
    require_type(op, FLOAT, *op.operands, op.output)
    return np.asarray(np.arctan2(y, x, dtype=np.float64)).astype(np.float32)


def bitwise(op: Op, a: Array, b: Array) -> Array:
    require_broadcast(op)
    require_type(op, INTEGERS, *op.operands, op.output)
    return np.asarray(a ^ b if op.kind == "BITWISE_XOR" else a >> np.clip(b, 0, 8 * a.itemsize - 1))


def maximum_or_minimum(op: Op, a: Array, b: Array) -> Array:
    """Stored values are compared and copied, whatever their scales."""
    _common_type(op)
    return np.where(a > b if op.kind == "MAXIMUM" else a < b, a, b)


def prelu(op: Op, x: Array, alpha: Array) -> Array:
    require_broadcast(op)
    if is_float(op, op.input(0), op.output):
        require_type(op, FLOAT, op.input(1))
        return np.where(x >= 0, x, x * alpha)
    require_type(op, QUANTIZED, op.input(1))
    x = centred(op.input(0), x)
    negative = fixed.multiply(x * centred(op.input(1), alpha), *scaling.mul_scale(op))
    return quantized_result(op, np.where(x >= 0, fixed.multiply(x, *scaling.rescale(op)), negative))


KERNELS: Kernels = {
    "ADD": add_or_sub,
    "ADD_N": add_n,
    "ATAN2": atan2,
    "BITWISE_XOR": bitwise,
    "DIV": div,
    "FLOOR_DIV": floor_div,
    "FLOOR_MOD": floor_mod,
    "MAXIMUM": maximum_or_minimum,
    "MINIMUM": maximum_or_minimum,
    "MUL": mul,
    "POW": power,
    "PRELU": prelu,
    "RIGHT_SHIFT": bitwise,
    "SQUARED_DIFFERENCE": squared_difference,
    "SUB": add_or_sub,
}
