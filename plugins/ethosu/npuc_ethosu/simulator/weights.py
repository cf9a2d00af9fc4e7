"""Weights and scales once they are read, and the steps of reading that generations share."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.arch import codec
from npuc_ethosu.arch.words import StreamError
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.scaling import Integers

SCALE_BYTES = 10
_LARGEST_SHIFT = 63


class Weights(NamedTuple):
    """`values` are by row, column, input channel and output channel.

    `gain` is the largest sum of magnitudes in one output channel.
    """

    values: NDArray[np.int16]
    gain: int


class Scales(NamedTuple):
    biases: Integers
    multipliers: Integers
    shifts: Integers


def with_gain(values: NDArray[np.int16]) -> Weights:
    return Weights(values, int(np.abs(values).sum(axis=(0, 1, 2), dtype=np.int64).max()))


def decompress(stream: bytes) -> NDArray[np.int16]:
    try:
        return codec.decode(stream)
    except StreamError as error:
        raise CommandError(str(error)) from None


def check_enough(count: int, shape: tuple[int, int, int, int]) -> None:
    """Comes before any work that grows with the kernel, whose registers may be damaged."""
    if count < prod(shape):
        raise CommandError(f"the weight stream is too short for a kernel of shape {shape}")


def check_padding(stream: NDArray[np.int16], weights: NDArray[np.int16]) -> None:
    if np.count_nonzero(stream) != np.count_nonzero(weights):
        raise CommandError("the weight stream has a weight where its padding should be 0")


def slices(total: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def scale_records(stream: bytes, channels: int) -> Integers:
    """The bytes of each channel's record."""
    size_bytes = channels * SCALE_BYTES
    if len(stream) < size_bytes:
        raise CommandError(f"a scale stream of {len(stream)} bytes is short of {size_bytes}")
    return np.frombuffer(stream, np.uint8, size_bytes).reshape(-1, SCALE_BYTES).astype(np.int64)


def unpack_scales(records: Integers, bias_bytes: int, multiplier_bytes: int) -> Scales:
    """A record is a signed bias, a multiplier, and in the rest a shift, each little-endian."""
    fields = np.split(records, [bias_bytes, bias_bytes + multiplier_bytes], axis=1)
    biases, multipliers, shifts = (part @ (1 << 8 * np.arange(part.shape[1])) for part in fields)
    if shifts.max() > _LARGEST_SHIFT:
        raise CommandError(
            f"the scale stream has a shift of {shifts.max()}, above {_LARGEST_SHIFT}"
        )
    bits = 8 * bias_bytes
    return Scales(biases - (biases >> bits - 1 << bits), multipliers, shifts)
