"""Arithmetic on int32 of any range, on an NPU that divides and whose 16-bit results can wrap round.

What it does when 32 bits overflow is not known. So sums and products, which wrap round on the CPU,
are made from halves of 16 bits.
"""

from __future__ import annotations

from contextlib import suppress

from npuc.ir import DType, Op, Value
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.ir.scales import UNIT, wrapping
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import index_arithmetic
from npuc_ethosu.lower.rules import Lowering, Rule, UnsupportedError, require_one_type
from npuc_ethosu.lower.strided import Strided

ADD, SUB, MUL = Operation.ADD, Operation.SUB, Operation.MUL
_ONE_STEP = {"DIV": Operation.DIV, "MAXIMUM": Operation.MAX, "MINIMUM": Operation.MIN}
_HIGH_HALF = Scale(1, 16)

WORTH_STARTING = Rule(
    "int32-counter",
    "an int32 result of unknown range",
    "more than a scalar, with which the CPU is done before the NPU has started",
    "none is needed for a loop counter or an index",
)
NO_ACTIVATION = Rule(
    "int32-activation", "the activation of an int32 result", "NONE", "use MAXIMUM or MINIMUM"
)


def require_worth_starting(op: Op) -> None:
    WORTH_STARTING.require(op.output.shape, "a scalar")


def _arithmetic(op: Op, b: Builder) -> None:
    with suppress(UnsupportedError):  # it is quicker where the range is known
        index_arithmetic.arithmetic(op, b)
        return
    require_one_type(*op.operands, op.output)
    NO_ACTIVATION.require(op.activation == "NONE", op.activation)
    if op.kind != "DIV":
        require_worth_starting(op)
    left, right = (b.read(value).raw for value in op.operands)
    target = b.write(op.output).raw
    if op.kind in _ONE_STEP:
        b.binary(_ONE_STEP[op.kind], left, right, target)
    elif op.kind in ("FLOOR_DIV", "FLOOR_MOD"):
        _divide_downwards(b, left, right, target, op.kind == "FLOOR_MOD")
    else:
        _wrap_round(b, Operation[op.kind], op, target)


def _divide_downwards(
    b: Builder, dividend: Strided, divisor: Strided, target: Strided, wants_rest: bool
) -> None:
    """The hardware rounds towards zero: one too high if the rest and the divisor differ in sign."""
    calculate = b.calculator(target.shape)

    def sign(values: Strided) -> Strided:
        return calculate(Operation.MIN, calculate(Operation.MAX, values, -1), 1)

    quotient, product = (b.temporary(target.shape, DType.INT32) for _ in range(2))
    b.binary(MUL, b.binary(Operation.DIV, dividend, divisor, quotient), divisor, product)
    rest = b.binary(SUB, dividend, product, b.temporary(target.shape, DType.INT32))
    excess = calculate(Operation.MIN, calculate(MUL, sign(rest), sign(divisor)), 0)
    if wants_rest:
        b.binary(ADD, rest, calculate(Operation.AND, divisor, excess), target)
    else:
        b.binary(ADD, quotient, excess, target)


def _halves(b: Builder, value: Value) -> tuple[Strided, Strided]:
    """The low and the high half, both signed, so the high one is rounded to the nearest."""
    if value.data is not None:
        halves = value.data, (value.data.astype("int64") + 2**15) >> 16
        low, high = (b.constant(each.astype("int16"), DType.INT16) for each in halves)
        return low, high
    source = b.read(value).raw
    return _half(b, source), _half(b, source, _HIGH_HALF)


def _half(b: Builder, words: Strided, scale: Scale = UNIT) -> Strided:
    """The low 16 bits, after the scale."""
    result = b.temporary(words.shape, DType.INT16)
    return b.binary(ADD, words, 0, result, scale, wrapping(DType.INT16))


def _wrap_round(b: Builder, operation: Operation, op: Op, target: Strided) -> None:
    (left_low, left_high), (right_low, right_high) = (_halves(b, value) for value in op.operands)
    calculate = b.calculator(target.shape)
    low = calculate(operation, left_low, right_low)
    if operation is MUL:
        pairs = (left_low, right_high), (left_high, right_low)
        high = calculate(ADD, *(_half(b, calculate(MUL, *pair)) for pair in pairs))
    else:
        high = calculate(operation, left_high, right_high)
    low_bits = calculate(Operation.AND, low, 0xFFFF)
    half = _half(b, calculate(ADD, high, calculate(SUB, low, low_bits, 16)))
    b.binary(ADD, calculate(MUL, calculate(ADD, half, 0), 2**16), low_bits, target)


def _lowering(kinds: str, method: str) -> Lowering:
    needs, rules = (Operation.DIV, Operation.AND), (WORTH_STARTING, NO_ACTIVATION)
    return Lowering(
        tuple(kinds.split()), _arithmetic, method, rules, (DType.INT32,), 0, False, needs=needs
    )


LOWERINGS = (
    _lowering("ADD SUB MUL", "Any range: in halves of 16 bits, to wrap round as the CPU does."),
    _lowering("DIV", "Any range and any divisor: one operation."),
    _lowering("MAXIMUM MINIMUM", "Any range: one operation."),
    _lowering("FLOOR_DIV FLOOR_MOD", "Any range and any divisor: a division, then a correction."),
)
