"""The operations that slide a window: convolutions and pools. Results lack the OFM zero point."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Upscale
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import UNIT, Kernel
from npuc_ethosu.simulator.u55.scaling import Integers, rescale
from npuc_ethosu.simulator.u55.weights import read_scales, read_weights, weight_order

_EXACT_IN_FLOAT32 = 1 << 24
_BELOW_ANY_INPUT = -(1 << 20)


def convolve(op: Kernel, npu: Npu, memory: Memory) -> Integers:
    weight_streams = tuple(memory.view(stream).tobytes() for stream in op.weights)
    scale_streams = tuple(memory.view(stream).tobytes() for stream in op.scales)
    weights = read_weights(weight_streams, weight_order(op, npu))
    biases, multipliers, shifts = read_scales(scale_streams, op.ofm.size.depth)
    # Floats reach BLAS, and add integers exactly while no partial sum outgrows the mantissa.
    largest_sum = weights.gain * max(abs(end - op.ifm.zero_point) for end in op.ifm.element.limits)
    dtype: Any = np.float32 if largest_sum <= _EXACT_IN_FLOAT32 else np.float64
    windows, filters = _windows(op, memory.load(op.ifm, dtype), 0), weights.values.astype(dtype)
    if op.name == "DEPTHWISE":
        sums = np.einsum("ijyxc,ijc->yxc", windows, filters[:, :, 0])
    else:
        sums = np.zeros((op.ofm.size.height * op.ofm.size.width, op.ofm.size.depth), dtype)
        for position in np.ndindex(filters.shape[:2]):
            sums += windows[position].reshape(len(sums), -1) @ filters[position]
    totals = sums.astype(np.int64).reshape(op.ofm.size)
    if largest_sum >> op.shram.accumulator_bits - 1:
        _check_accumulators(op, totals)
    totals += biases
    return rescale(totals, multipliers, shifts, op.rounding)


def pool(op: Kernel, memory: Memory) -> Integers:
    values = memory.load(op.ifm)
    if op.name == "MAX_POOL":
        maxima: Integers = _windows(op, values, _BELOW_ANY_INPUT).max(axis=(0, 1))
        return maxima
    if op.name == "REDUCE_SUM":
        values = values.sum(axis=2, keepdims=True)
    sums: Integers = _windows(op, values, 0).sum(axis=(0, 1))
    _check_accumulators(op, sums)
    if not op.is_padded_average:
        return rescale(sums, *(op.scale or UNIT), op.rounding)
    real = np.ones((*op.ifm.size[:2], 1), np.int64)
    counts: Integers = _windows(op, real, 0, between=1).sum(axis=(0, 1))
    magnitudes = (np.abs(sums) + counts // 2) // counts
    return np.where(sums < 0, -magnitudes, magnitudes)


def _check_accumulators(op: Kernel, sums: Integers) -> None:
    limit = 1 << op.shram.accumulator_bits - 1
    if sums.max() >= limit or sums.min() < -limit:
        raise unconfirmed(f"a sum overflows the {op.shram.accumulator_bits}-bit accumulators")


def _windows(op: Kernel, values: NDArray[Any], outside: int, between: int = 0) -> NDArray[Any]:
    """A view of the upscaled, padded IFM, by kernel row and column, then OFM row and column."""
    rows, columns, upscale = op.window
    height, width, _ = op.ofm.size
    if upscale:
        values = values.repeat(2, axis=0).repeat(2, axis=1)
        if upscale is Upscale.ZEROS:
            values[1::2] = values[:, 1::2] = between
    top, left, bottom, right = op.window.padding
    if top or left or bottom or right:
        inner = values[: rows.reach(height), : columns.reach(width)]
        inner_height, inner_width, depth = inner.shape
        shape = top + inner_height + bottom, left + inner_width + right, depth
        values = np.full(shape, outside, inner.dtype)
        values[top : top + inner_height, left : left + inner_width] = inner
    row, column, channel = values.strides
    tap_strides = row * rows.dilation, column * columns.dilation
    return np.ndarray(
        (rows.size, columns.size, height, width, values.shape[2]),
        values.dtype,
        values,
        strides=(*tap_strides, row * rows.stride, column * columns.stride, channel),
    )
