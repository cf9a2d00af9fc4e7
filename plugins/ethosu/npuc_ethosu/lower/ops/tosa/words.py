"""TOSA's int32 and bitwise operations, from the few that every Ethos-U has.

No step overflows 32 bits, whatever the operands, since it is not known what the NPU does then.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc.ir import Array, DType, Shape
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.tosa.stages import widened
from npuc_ethosu.lower.patterns.tables import table_activation
from npuc_ethosu.lower.strided import Strided

ADD, SUB, MUL, SHL, SHR = (Operation[name] for name in ("ADD", "SUB", "MUL", "SHL", "SHR"))
_BYTES = np.arange(256)


def compare(b: Builder, name: str, x: Strided | int, y: Strided | int, target: Strided) -> None:
    """Writes 0 or 1 as int8. The difference saturates, and so keeps its sign."""
    if name == "EQUAL":
        b.binary(SUB, x, y, target, clamp=table_activation(_BYTES == 128, DType.INT8))
    else:
        origin = target.centered(int(name == "GREATER_EQUAL"))
        b.binary(SUB, x, y, origin, clamp=Activation(0, 1))


def bitwise(
    b: Builder, function: Callable[[Array, Array], Array], x: Strided, y: Strided, target: Strided
) -> None:
    """Byte by byte: a half of each operand makes the index of a table."""
    x, y, target = (each.broadcast(target.shape).parts(DType.UINT8) for each in (x, y, target))
    halves = []
    for shift in 0, 4:
        high, low, half = (b.temporary(target.shape, DType.UINT8) for _ in range(3))
        nibbles = _BYTES >> shift & 15
        b.unary(x, high, clamp=table_activation(nibbles << 4, DType.UINT8))
        b.unary(y, low, clamp=table_activation(nibbles, DType.UINT8))
        results = table_activation(function(_BYTES >> 4, _BYTES & 15) << shift, DType.UINT8)
        halves.append(b.binary(ADD, high, low, half, clamp=results))
    b.binary(ADD, halves[0], halves[1], target)


class Words:
    """Formulas over int32 tensors that broadcast to `shape`."""

    def __init__(self, b: Builder, shape: Shape) -> None:
        self._b = b
        self._shape = shape
        self._do = b.calculator(shape)

    def flag(self, name: str, x: Strided | int, y: Strided | int) -> Strided:
        flags = self._b.temporary(self._shape, DType.INT8)
        compare(self._b, name, x, y, flags)
        return widened(self._b, flags)

    def floor(self, x: Strided, bits: int) -> Strided:
        """x >> bits. The hardware's shifts round, so a half is taken off first."""
        return self._do(SUB, x, 1 << bits >> 1, bits)

    def sign(self, x: Strided) -> Strided:
        """-1 for a negative value, and otherwise 1."""
        return self._do(ADD, self._do(MUL, self.floor(x, 31), 2), 1)

    def absolute(self, x: Strided) -> Strided:
        return self._do(MUL, x, self.sign(x))

    def maximum(self, x: Strided, y: Strided) -> Strided:
        return self._choose(self.flag("GREATER", x, y), x, y)

    def minimum(self, x: Strided, y: Strided) -> Strided:
        return self._choose(self.flag("GREATER", x, y), y, x)

    def _choose(self, flag: Strided, x: Strided, y: Strided) -> Strided:
        do = self._do
        return do(ADD, do(MUL, x, flag), do(MUL, y, do(SUB, 1, flag)))

    def leading_zeros(self, x: Strided) -> Strided:
        result = self._b.temporary(self._shape, DType.INT32)
        self._b.unary(x, result, None, operation=Operation.CLZ)
        return result

    def rounded_right_shift(self, x: Strided, amounts: Strided) -> Strided:
        return self._do(SHR, x, amounts)

    def right_shift(self, x: Strided, amounts: Strided) -> Strided:
        """The rounded shift, less 1 where it went up. It is scaled back in two halves."""
        do, data = self._do, amounts.tensor.data
        if data is not None and data.min() == data.max():
            return self.floor(x, int(data.min()))
        rounded, half = do(SHR, x, amounts), do(SHR, 2**30, do(SUB, 31, amounts))
        other_half = do(SUB, half, self.flag("EQUAL", amounts, 0))
        rest = do(SUB, do(SUB, x, do(MUL, rounded, half)), do(MUL, rounded, other_half))
        return do(ADD, rounded, self.floor(rest, 31))

    def logical_right_shift(self, x: Strided, amounts: Strided, bits: int) -> Strided:
        """The arithmetic shift, plus 2^(bits - amount) where it brought ones in."""
        do, shifts = self._do, self.flag("GREATER", amounts, 0)
        half = do(SHR, 1 << bits - 2, do(SUB, amounts, shifts))
        ones = do(MUL, do(MUL, half, shifts), self.floor(x, 31))
        return do(SUB, do(SUB, self.right_shift(x, amounts), ones), ones)

    def left_shift(self, x: Strided, amounts: Strided, bits: int) -> Strided:
        """Only the low `bits` of the result count. 2^31 does not fit, but its negative does."""
        if bits < 32:
            return self._do(SHL, x, amounts)
        negative = self.wrapping_product(x, self._do(SHL, -1, amounts))
        return self.wrapping_product(negative, self._b.constant(-1, DType.INT32))

    def _halves(self, x: Strided) -> tuple[Strided, Strided]:
        """The high and low of x = high * 2^16 + low, each at most 2^15 in magnitude."""
        high = self._do(ADD, x, 0, 16)
        part = self._do(MUL, high, 2**15)
        return high, self._do(SUB, self._do(SUB, x, part), part)

    def wrapping_product(self, x: Strided, y: Strided) -> Strided:
        do, (x_high, x_low), (y_high, y_low) = self._do, self._halves(x), self._halves(y)
        low = do(MUL, x_low, y_low)
        carry = self.floor(low, 16)
        crossed = do(ADD, self._halves(do(MUL, x_low, y_high))[1], do(MUL, x_high, y_low))
        high = self._halves(do(ADD, crossed, carry))[1]
        return do(ADD, do(MUL, high, 2**16), do(SUB, low, do(MUL, carry, 2**16)))

    def quotient(self, x: Strided, y: Strided) -> Strided:
        """Long division, towards zero. Magnitudes are kept negative, where 2^31 fits."""
        do = self._do
        x_turn, y_turn = (do(SUB, 0, self.sign(each)) for each in (x, y))
        rest, divisor, total = do(MUL, x, x_turn), do(MUL, y, y_turn), do(MUL, x, 0)
        for bit in reversed(range(32)):
            shifted = do(ADD, rest, (1 << bit - 1) - 1, bit) if bit else rest
            step = do(MUL, self.flag("GREATER_EQUAL", divisor, shifted), -(1 << bit))
            taken = step if bit == 31 else do(MUL, do(SUB, 0, step), divisor)
            rest, total = do(SUB, rest, taken), do(ADD, total, step)
        return do(MUL, total, do(SUB, 0, do(MUL, x_turn, y_turn)))
