"""A fused ADD or SUB as one operation, whose operand scales round otherwise than TOSA's do."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, tosa
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.ir.program import OperandScales, Rounding, Scale
from npuc_ethosu.ir.scales import HALF, apply_scale
from npuc_ethosu.lower.ops.tosa.stages import Stage, stage_of
from npuc_ethosu.lower.patterns.tables import domain

_LARGEST_FACTOR = 2**14


class Sum(NamedTuple):
    """Of two narrow operands of one type, into a narrow result. `sign` is -1 for a difference."""

    dtype: DType
    left: tosa.Input
    right: tosa.Input
    sign: int
    stage: Stage
    zero_point: int


@lru_cache(maxsize=1024)
def as_one_operation(wanted: Sum, *, natural: bool) -> tuple[OperandScales, Stage] | None:
    """Scales that give every result exactly. With `natural`, they may need that rounding.

    For 8 bits, every pair of operands is tried. For 16, each scaled operand must be the same as
    TOSA's, but for a power of two.
    """
    stages, stored = (wanted.left, wanted.right), domain(wanted.dtype).astype(np.int64)
    exact = [stage.apply(stored) for stage in stages]
    fallback = None
    for scales, stage, bits in _forms(wanted):
        left, right = (
            _scaled(stored - each.zero_point, scale, scales.headroom)
            for each, scale in zip(stages, scales[:2], strict=True)
        )
        if wanted.dtype is DType.INT8:
            sums = left[:, None] + wanted.sign * right
            expected = wanted.stage.apply(
                exact[0][:, None] + wanted.sign * exact[1], wanted.zero_point
            )
            for each in *stage.without_natural_rounding(), stage:
                if np.array_equal(each.apply(sums, wanted.zero_point), expected):
                    if each.rounding is Rounding.DOUBLE:
                        return scales, each
                    fallback = fallback or (scales, each)
        elif bits is not None and np.array_equal(np.ldexp([left, right], bits), exact):
            if stage.rounding is Rounding.DOUBLE:
                return scales, stage
            fallback = fallback or (scales, stage)
    return fallback if natural else None


def _scaled(values: Array, scale: Scale, headroom: int) -> Array:
    return apply_scale(values << headroom, scale, Rounding.DOUBLE)


def _forms(wanted: Sum) -> Iterator[tuple[OperandScales, Stage, int | None]]:
    """The hardware's two ways to scale operands, each with the output stage that goes with it.

    If that stage differs from TOSA's by just a shift, the third item is that many bits.
    """
    gains = [x.multiplier * 2.0 ** (x.headroom - x.shift) for x in (wanted.left, wanted.right)]
    if not min(gains):
        return
    units: list[tuple[OperandScales, float]] = []
    if all(gain.is_integer() for gain in gains):
        both = int(gains[0]) | int(gains[1])
        unit = 1 if max(gains) <= _LARGEST_FACTOR else both & -both
        if max(gains) <= unit * _LARGEST_FACTOR:
            left, right = (Scale(int(gain) // unit) for gain in gains)
            units.append((OperandScales(left, right), unit))
    headroom = 20 if wanted.dtype is DType.INT8 else 15
    multiplier, exponent = quantize_multiplier(min(gains) / max(gains) / 2)
    smaller = Scale(multiplier, 31 - exponent)
    pair = (smaller, HALF) if gains[0] <= gains[1] else (HALF, smaller)
    units.append((OperandScales(*pair, headroom), max(gains) / 2 ** (headroom - 1)))
    (multiplier, shift), rounding, clamp = wanted.stage
    rounds_twice = rounding is Rounding.DOUBLE and shift > 31
    for scales, worth in units:
        bits = round(np.log2(worth))
        if worth == 2.0**bits and 0 <= shift - bits <= 62:
            stage = stage_of(multiplier, shift - bits, rounds_twice, clamp)
            yield scales, stage, None if bits and rounds_twice else bits
        elif (scale := quantize_multiplier(multiplier * worth / 2**shift))[1] <= 31:
            yield scales, stage_of(scale[0], 31 - scale[1], rounds_twice, clamp), None
