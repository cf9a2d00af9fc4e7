"""The arithmetic of sliding a window. Inputs and results lack their zero points."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.maps import FeatureMap
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Upscale, Window
from npuc_ethosu.simulator.scaling import Integers
from npuc_ethosu.simulator.sizes import Size
from npuc_ethosu.simulator.weights import Weights

_EXACT_IN_FLOAT32 = 1 << 24


def largest_sum(ifm: FeatureMap, weights: Weights) -> int:
    return weights.gain * max(abs(end - ifm.zero_point) for end in ifm.element.limits)


def weighted_sums(
    ifm: FeatureMap, window: Window, size: Size, weights: Weights, depthwise: bool, memory: Memory
) -> Integers:
    # Floats reach BLAS, and add integers exactly while no partial sum outgrows the mantissa.
    dtype: Any = np.float32 if largest_sum(ifm, weights) <= _EXACT_IN_FLOAT32 else np.float64
    inputs = windows(window, size, memory.load(ifm, dtype), 0)
    filters = weights.values.astype(dtype)
    if depthwise:
        sums = np.einsum("ijyxc,ijc->yxc", inputs, filters[:, :, 0])
    else:
        sums = np.zeros((size.height * size.width, size.depth), dtype)
        for position in np.ndindex(filters.shape[:2]):
            sums += inputs[position].reshape(len(sums), -1) @ filters[position]
    totals: Integers = sums.astype(np.int64).reshape(size)
    return totals


def averages(sums: Integers, window: Window, ifm: Size) -> Integers:
    """Each sum over the count of real inputs in its window, half away from zero."""
    real = np.ones((ifm.height, ifm.width, 1), np.int64)
    counts: Integers = windows(window, Size(*sums.shape), real, 0, between=1).sum(axis=(0, 1))
    magnitudes = (np.abs(sums) + counts // 2) // counts
    return np.where(sums < 0, -magnitudes, magnitudes)


def check_accumulators(sums: Integers, bits: int) -> None:
    limit = 1 << bits - 1
    if sums.max() >= limit or sums.min() < -limit:
        raise unconfirmed(f"a sum overflows the {bits}-bit accumulators")


def windows(
    window: Window, ofm: Size, values: NDArray[Any], outside: int, between: int = 0
) -> NDArray[Any]:
    """A view of the upscaled, padded IFM, by kernel row and column, then OFM row and column."""
    rows, columns, upscale = window
    height, width, _ = ofm
    if upscale:
        values = values.repeat(2, axis=0).repeat(2, axis=1)
        if upscale is Upscale.ZEROS:
            values[1::2] = values[:, 1::2] = between
    top, left, bottom, right = window.padding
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
