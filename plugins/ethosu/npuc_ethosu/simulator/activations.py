"""The clamp, and interpolation in a table of 16-bit bases and slopes."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import INT16
from npuc_ethosu.simulator.memory import Bytes
from npuc_ethosu.simulator.scaling import Integers


def check_limits(low: int, high: int) -> None:
    if low > high:
        raise CommandError(f"the activation's minimum {low} is above its maximum {high}")


def clamp(values: Integers, limits: tuple[int, int]) -> None:
    np.minimum(np.maximum(values, limits[0], out=values), limits[1], out=values)


def interpolate(table: Bytes, indices: Integers, fraction_bits: int) -> Integers:
    """The low bits of an index are a fraction of the slope, and the result has as many more."""
    entries = table.view("<i2").reshape(-1, 2).astype(np.int64)[indices >> fraction_bits]
    bases, slopes = entries[..., 0], entries[..., 1]
    values: Integers = (bases << fraction_bits) + slopes * (indices & (1 << fraction_bits) - 1)
    return values


def look_up_int16(table: Bytes, indices: Integers) -> Integers:
    values = interpolate(table, indices, 7) + 64 >> 7
    clamp(values, INT16.limits)
    return values
