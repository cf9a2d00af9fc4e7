"""Bounds on the values of int32 tensors, which show where nothing can overflow."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from npuc.ir import DType, Op, Value, tosa
from npuc.ir.analyses import RESHAPES

_MOVES = RESHAPES | {"GATHER", "REVERSE_V2", "SLICE", "STRIDED_SLICE", "TILE", "TRANSPOSE"}
# Their extremes are at the extremes of their operands.
_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "WRAPPING_MUL": operator.mul,
    "MAXIMUM": max,
    "MINIMUM": min,
}


class Ranges(dict[Value, tuple[int, int]]):
    """The least and greatest value of each tensor. `note` each operator in order."""

    def __missing__(self, value: Value) -> tuple[int, int]:
        if value.data is not None and value.data.size:
            return self.setdefault(value, (int(value.data.min()), int(value.data.max())))
        return (0, 1) if value.dtype is DType.BOOL else value.dtype.limits

    def note(self, op: Op) -> None:
        if op.output.dtype is not DType.INT32:
            return
        if op.kind in _MOVES:
            self[op.output] = self[op.input(0)]
        elif tosa.name_of(op) and (ends := self.scaled(op)) and fits_32_bits(ends):
            self[op.output] = ends

    def scaled(self, op: Op) -> tuple[int, int] | None:
        """The range of an operator's results before its zero point and its clamp, if known."""
        ends = self.unscaled(op)
        if ends is None:
            return None
        scales = set(zip(*(each.ravel().tolist() for each in tosa.output_scales(op)), strict=True))
        lows, highs = ([end * m >> shift for m, shift in scales] for end in ends)
        return min(lows), max(highs) + any(shift for _, shift in scales)

    def unscaled(self, op: Op) -> tuple[int, int] | None:
        """The range before the output stage."""
        name, (a, b, *_) = tosa.name_of(op), tosa.options(op)
        stages = zip((a, b), op.operands[: 1 + (name in tosa.BINARY)], strict=False)
        (low, high), *others = (stage.apply(np.array(self[x])).tolist() for stage, x in stages)
        if name in _MONOTONIC:
            corners = [_MONOTONIC[name](x, y) for x in (low, high) for y in others[0]]
            return min(corners), max(corners)
        if name == "LEFT_SHIFT":
            most = 1 << min(max(others[0][1], 0), 31)
            return min(low, low * most), max(high, high * most)
        if name == "SUM":
            count = op.input(0).type.elements // math.prod(op.output.shape)
            return count * low, count * high
        if name in ("RIGHT_SHIFT", "ROUNDED_RIGHT_SHIFT"):
            least = min(max(others[0][0], 0), 31)
            return min(low >> least, 0), max((high >> least) + 1, 0)
        known = {"ABS": (0, max(-low, high)), "CLZ": (0, 32), "RESCALE": (low, high)}
        return (-(2**22), 2**22) if name == "TABLE" else known.get(name)


def fits_32_bits(ends: tuple[int, int] | None) -> bool:
    return ends is not None and ends[0] >= -(2**31) and ends[1] < 2**31
