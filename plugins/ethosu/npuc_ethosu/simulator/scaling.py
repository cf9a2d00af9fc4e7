"""The NPU's multiply, round and shift."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_BEYOND_ANY_OFM = 1 << 62


class Rounding(Enum):
    """Each generation has its own numbers for these, and the U55 has only the first three."""

    DOUBLE = auto()  # as if rounded at bit 31 first, and then half away from zero
    NATURAL = auto()  # half up
    TRUNCATE = auto()  # down
    DOUBLE_ASYMMETRIC = auto()  # half up, twice
    SYMMETRIC = auto()  # half away from zero
    TOWARDS_ZERO = auto()


class Scale(NamedTuple):
    multiplier: int
    shift: int

    @property
    def is_one(self) -> bool:
        return self.multiplier == 1 << self.shift

    def __str__(self) -> str:
        return f"{self.multiplier}>>{self.shift}"


UNIT = Scale(1, 0)


def peak(values: Integers | int) -> int:
    """The largest magnitude."""
    if isinstance(values, int):
        return abs(values)
    return max(int(values.max()), -int(values.min()))


def leading_zeros(values: Integers) -> Integers:
    """Of 32 bits."""
    _, bit_lengths = np.frexp(values & 0xFFFFFFFF)
    counts: Integers = 32 - bit_lengths.astype(np.int64)
    return counts


def rescale(
    values: Integers,
    multiplier: Integers | int,
    shift: Integers | int,
    rounding: Rounding,
    first_bit: int = 31,
) -> Integers:
    """(values * multiplier) >> shift, exactly. Double rounding rounds at `first_bit` first."""
    if peak(values) * peak(multiplier) + (1 << peak(shift)) < 1 << 63:
        return _rescale(values, multiplier, shift, rounding, first_bit)
    exact = values.astype(object), np.asarray(multiplier, object), np.array(shift, object)
    wide = _rescale(*exact, rounding, first_bit)
    return np.clip(wide, -_BEYOND_ANY_OFM, _BEYOND_ANY_OFM).astype(np.int64)


def _rescale(
    values: Integers,
    multiplier: Integers | int,
    shift: Integers | int,
    rounding: Rounding,
    first_bit: int,
) -> Integers:
    scaled = values * multiplier
    offset, more_if_negative = _offsets(shift, rounding, first_bit)
    if np.any(more_if_negative):
        negative = values >> 127 if values.dtype == object else values >> 63
        negative &= more_if_negative
        scaled += negative
    scaled += offset
    scaled >>= shift
    return scaled


def _offsets(
    shift: Integers | int, rounding: Rounding, first_bit: int
) -> tuple[Integers | int, Integers | int]:
    """What is added before the shift: to every value, and to negative ones as well."""
    if rounding is Rounding.TRUNCATE:
        return 0, 0
    if rounding is Rounding.TOWARDS_ZERO:
        return 0, (1 << shift) - 1
    half = 1 << shift >> 1
    if rounding is Rounding.NATURAL:
        return half, 0
    if rounding is Rounding.SYMMETRIC:
        return half, (shift > 0) * -1
    nudge = (shift > first_bit) * (1 << first_bit >> 1)
    return half + nudge, -2 * nudge if rounding is Rounding.DOUBLE else 0
