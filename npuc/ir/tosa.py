"""The operators that compute as TOSA does: with explicit multipliers and zero points, not scales.

Each is `Output(f(Input(a), Input(b)))`, so that it can stand for a TOSA operator together with the
RESCALEs and the CLAMP around it. An int48 is held in int64. In a .tflite they are custom operators.
"""

from typing import NamedTuple

import numpy as np

from npuc.ir.graph import Op
from npuc.ir.types import Array

__all__ = [
    "BINARY",
    "ELEMENTWISE",
    "OTHERS",
    "PREFIX",
    "Input",
    "Output",
    "Slide",
    "TosaOptions",
    "finished",
    "kind",
    "name_of",
    "options",
    "output_bounds",
    "output_scales",
    "scaled",
]

PREFIX = "CUSTOM:TOSA_"
# MUL gives the whole product, and WRAPPING_MUL its low 32 bits. CAST and LEFT_SHIFT keep the low
# bits too. Comparisons give 0 or 1. A shift is by 0 to one less than the width, or else the nearest
# of those.
UNARY = ("ABS", "CAST", "CLZ")
BINARY = (
    *("ADD", "SUB", "MUL", "WRAPPING_MUL", "DIV", "MAXIMUM", "MINIMUM", "AND", "OR", "XOR"),
    *("LEFT_SHIFT", "RIGHT_SHIFT", "ROUNDED_RIGHT_SHIFT", "LOGICAL_RIGHT_SHIFT"),
    *("EQUAL", "GREATER", "GREATER_EQUAL"),
)
ELEMENTWISE = ("RESCALE", *UNARY, *BINARY)
OTHERS = (
    *("CONV", "TRANSPOSE_CONV", "AVERAGE_POOL", "MAX_POOL", "MATMUL", "SUM", "RESIZE"),
    *("TABLE", "GATHER", "SCATTER"),
)


class Input(NamedTuple):
    """Subtracts the zero point, shifts left by `headroom` bits, and scales."""

    zero_point: int = 0
    headroom: int = 0
    multiplier: int = 1
    shift: int = 0
    rounds_twice: bool = False

    @property
    def is_scaled(self) -> bool:
        return self.multiplier << self.headroom != 1 << self.shift

    def apply(self, stored: Array) -> Array:
        values = stored.astype(np.int64) - self.zero_point << self.headroom
        return scaled(values, self.multiplier, self.shift, rounds_twice=self.rounds_twice)


class Output(NamedTuple):
    """Scales, adds the zero point, and clamps to the bounds and to the type.

    A RESCALE or a convolution may end in two more inputs, with a multiplier and a shift for each
    channel. They then take the place of those here.
    """

    multiplier: int = 1
    shift: int = 0
    rounds_twice: bool = False
    zero_point: int = 0
    low: int = -(2**47)
    high: int = 2**47 - 1


class Slide(NamedTuple):
    """Along one axis, tap t of output i is at `i * stride + t * dilation - before`.

    In a transposed convolution, i counts inputs instead. A resize has one tap, and counts its
    position in parts of which `size` make a pixel.
    """

    outputs: int = 1
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

    def neighbours(self, inputs: int) -> tuple[Array, Array, Array]:
        """For each output of a resize: the inputs on both sides, and its parts past the first."""
        first, parts = np.divmod(np.arange(self.outputs) * self.stride - self.before, self.size)
        return first.clip(0, inputs - 1), (first + 1).clip(0, inputs - 1), parts


class TosaOptions(NamedTuple):
    """Of all these operators. Beyond the elementwise ones, inputs only have zero points."""

    a: Input = Input()
    b: Input = Input()
    output: Output = Output()
    rows: Slide = Slide()
    columns: Slide = Slide()


def kind(name: str) -> str:
    return PREFIX + name


def name_of(op: Op) -> str:
    """Such as "ADD". It is empty for an operator that is not one of these."""
    return op.kind.removeprefix(PREFIX) if isinstance(op.attrs, TosaOptions) else ""


def options(op: Op) -> TosaOptions:
    return op.attrs_as(TosaOptions)


def scaled(
    values: Array, multiplier: Array | int, shift: Array | int, *, rounds_twice: bool = False
) -> Array:
    """Rounds halves up. With `rounds_twice`, it rounds at bit 31 first, as TFLite does."""
    nudge = np.left_shift(1, shift, dtype=np.int64) >> 1
    if rounds_twice:
        nudge = nudge + np.where(values < 0, -(2**30), 2**30) * (np.asarray(shift) > 31)
    return np.asarray(values * multiplier + nudge >> shift)


def output_scales(op: Op) -> tuple[Array, Array]:
    """The multipliers and the shifts, which broadcast to the output."""
    first = {"RESCALE": 1, "CONV": 3, "TRANSPOSE_CONV": 3}.get(name_of(op), len(op.inputs))
    multipliers, shifts = [value.data for value in op.operands[first:]] or options(op).output[:2]
    return np.asarray(multipliers, np.int64), np.asarray(shifts, np.int64)


def output_bounds(op: Op) -> tuple[int, int]:
    dtype, output = op.output.dtype, options(op).output
    low, high = (0, 1) if dtype.numpy.kind == "b" else dtype.limits
    return max(low, output.low), min(high, output.high)


def finished(op: Op, values: Array) -> Array:
    """What the output stage makes of int64 `values`."""
    output = options(op).output
    results = scaled(values, *output_scales(op), rounds_twice=output.rounds_twice)
    clamped = np.clip(results + output.zero_point, *output_bounds(op))
    return np.asarray(clamped).astype(op.output.dtype.numpy)
