"""Lookup tables that TFLite fills from a real function, in float32."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from npuc.ir import Array, DType, Value
from npuc_reference_cpu.fixed import round_away

RealFunction: TypeAlias = Callable[[Array], Array]

_INT16 = DType.INT16.limits
_EXP2_CUBIC = 0.05550361559341535, 0.2402284522445722, 0.6931471806916203  # from the highest power
# Where TFLite's table of the logistic function is one above the nearest integer.
_RAISED = (
    4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41,
    43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255,
)  # fmt: skip


def in_double(function: RealFunction) -> RealFunction:
    """`function` rounded once to float32. Numpy's own float32 results depend on the processor."""
    return lambda x: np.asarray(function(x.astype(np.float64))).astype(np.float32)


@in_double
def exp(x: Array) -> Array:
    """As `expf` of glibc and newlib, whose cubic leaves 1 result in 1,800 off the nearest."""
    power = np.clip(x, -200, 200) / np.log(2)
    coarse = np.rint(32 * power) / 32
    rest = power - coarse
    return np.asarray(np.exp2(coarse) * (1 + rest * np.polyval(_EXP2_CUBIC, rest)))


def every_value(dtype: DType) -> Array:
    """All values of an integer type, least first."""
    low, high = dtype.limits
    return np.arange(low, high + 1)


def quantized_function(function: RealFunction, source: Value, result: Value, x: Array) -> Array:
    """`function` between two 8-bit tensors, as TFLite's tables hold it."""
    real = function(np.float32(source.scale) * (x - source.zero_point).astype(np.float32))
    stored = round_away(real * (1 / np.float32(result.scale))) + result.zero_point
    low, high = result.dtype.limits
    return np.asarray(np.clip(np.nan_to_num(stored, nan=low), low, high), np.int64)


@np.errstate(all="ignore")  # the function may be undefined for some inputs, as LOG is
def interpolation_table(
    function: RealFunction, input_scale: float, input_zero_point: int, output_scale: float
) -> Array:
    """513 samples over all int16 inputs, each moved to halve the error midway to the next."""
    low, high = (np.float32(input_scale) * np.float32(end - input_zero_point) for end in _INT16)
    bottom, top = (np.float32(output_scale) * np.float32(end) for end in _INT16)
    gain = np.float32(1 << 16) / (top - bottom)
    step = (high - low) / 512
    starts = low + np.arange(513, dtype=np.float32) * step
    values = function(starts) * gain
    samples = round_away(values[:-1])
    midpoints = round_away(function(starts[:-1] + step / 2) * gain)
    errors = round_away((values[1:] + samples) / 2) - midpoints
    last = round_away(function(np.array([high])) * gain)
    table = np.append(samples - round_away(errors / 2), last)
    return np.asarray(np.clip(np.nan_to_num(table), *_INT16), np.int64)


def interpolate(table: Array, x: Array) -> Array:
    """Look int16 values up in an `interpolation_table`."""
    index = 256 + (x >> 7)
    slope = (table[index + 1] - table[index]).astype(np.int16)
    return np.asarray(table[index] + ((slope * (x & 127) + 64) >> 7))


def softmax_tables() -> tuple[Array, Array]:
    """For int16 softmax: exp(x) over [-10, 0], and 1 / (1 + x) over [0, 1]."""
    step = 1 / 65535
    return (
        interpolation_table(exp, 10 * step, 32767, 2 * step),
        interpolation_table(lambda x: 1 / (1 + x), step, -32768, 2 * step),
    )


@cache
def sigmoid_table() -> Array:
    """The logistic function at steps of 1/24, in 16 bits, for int16 LOGISTIC, TANH and LSTM."""
    table: Array = np.rint(65536 / (1 + np.exp(-np.arange(256) / 24))).astype(np.int64)
    table[list(_RAISED)] += 1
    table.flags.writeable = False
    return table
