"""The NPU's multiply, round and shift."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.u55.operations import Rounding

Integers = NDArray[np.int64]

_BEYOND_ANY_OFM = 1 << 62


def peak(values: Integers | int) -> int:
    """The largest magnitude."""
    if isinstance(values, int):
        return abs(values)
    return max(int(values.max()), -int(values.min()))


def rescale(
    values: Integers, multiplier: Integers | int, shift: Integers | int, rounding: Rounding
) -> Integers:
    """(values * multiplier) >> shift, rounded, in exact arithmetic."""
    if peak(values) * peak(multiplier) + (1 << peak(shift)) < 1 << 63:
        return _rescale(values, multiplier, shift, rounding)
    wide = _rescale(
        values.astype(object), np.asarray(multiplier, object), np.array(shift, object), rounding
    )
    return np.clip(wide, -_BEYOND_ANY_OFM, _BEYOND_ANY_OFM).astype(np.int64)


def _rescale(
    values: Integers, multiplier: Integers | int, shift: Integers | int, rounding: Rounding
) -> Integers:
    scaled = values * multiplier
    half = 1 << shift >> 1
    if rounding is Rounding.DOUBLE and np.any(shift > 31):
        # As if rounded at bit 31 first, and then half away from zero.
        nudge = (shift > 31) * (1 << 30)
        negative = values >> 127 if values.dtype == object else values >> 63
        negative &= -2 * nudge
        scaled += negative
        half = half + nudge
    scaled += half
    scaled >>= shift
    return scaled
