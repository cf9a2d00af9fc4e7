"""TOSA's elementwise arithmetic: one operation on narrow operands where that is exact."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc.ir import DType, Op, tosa
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Activation, Operation, Rounding
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.tosa import stages, words
from npuc_ethosu.lower.ops.tosa.stages import Stage, lowering
from npuc_ethosu.lower.ops.tosa.sums import Sum, as_one_operation
from npuc_ethosu.lower.ops.tosa.words import Words
from npuc_ethosu.lower.patterns.tables import try_tabulate
from npuc_ethosu.lower.strided import Strided

_BITWISE = {"AND": np.bitwise_and, "OR": np.bitwise_or, "XOR": np.bitwise_xor}
_FORMULAS: dict[str, Callable[..., Strided]] = {
    "ABS": Words.absolute,
    "CLZ": Words.leading_zeros,
    "DIV": Words.quotient,
    "MAXIMUM": Words.maximum,
    "MINIMUM": Words.minimum,
    "RIGHT_SHIFT": Words.right_shift,
    "ROUNDED_RIGHT_SHIFT": Words.rounded_right_shift,
    "WRAPPING_MUL": Words.wrapping_product,
}


def _tabulating(
    run: Callable[[Op, Builder, list[Strided], Strided], None],
) -> Callable[[Op, Builder], None]:
    """A function of one int8 tensor is a table, however it is computed."""

    def lower(op: Op, b: Builder) -> None:
        is_bytes = all(value.dtype is DType.INT8 for value in (*op.operands, op.output))
        if not (is_bytes and try_tabulate(op, b)):
            run(op, b, *stages.aligned(op, b, op.operands))

    return lower


def _are_narrow(sources: list[Strided]) -> bool:
    return sources[0].dtype is sources[-1].dtype is not DType.INT32


def _are_plain(op: Op, sources: list[Strided]) -> bool:
    """Whether one kernel can read the operands as they are."""
    options = tosa.options(op)
    return _are_narrow(sources) and not (options.a.is_scaled or options.b.is_scaled)


def _widened(op: Op, b: Builder, sources: list[Strided]) -> list[Strided]:
    if tosa.name_of(op).endswith("SHIFT"):
        return [stages.widened(b, sources[0]), _amounts(b, sources[1])]
    inputs = tosa.options(op).a, tosa.options(op).b
    return [stages.widened(b, *pair) for pair in zip(sources, inputs, strict=False)]


def _amounts(b: Builder, amounts: Strided) -> Strided:
    """Brought within the range for which both TOSA and the hardware define a shift."""
    most, data = 8 * amounts.dtype.size_bytes - 1, amounts.tensor.data
    if data is not None and 0 <= data.min() <= data.max() <= most:
        words = b.constant(data, DType.INT32).tensor
        return amounts._replace(tensor=words, dtype=DType.INT32)
    clamped = b.temporary(amounts.shape, DType.INT8)
    return stages.widened(
        b, b.binary(Operation.ADD, amounts, 0, clamped, clamp=Activation(0, most))
    )


def _combine(
    b: Builder, operation: Operation, operands: list[Strided], target: Strided, stage: Stage
) -> None:
    """An operation that has int32 at either end can only shift its result."""
    left, right = operands
    is_narrow = DType.INT32 not in (left.dtype, target.dtype)
    largest = 2**31
    if left.dtype is not DType.INT32:
        ends = stages.magnitude(left), stages.magnitude(right)
        largest = ends[0] * ends[1] if operation is Operation.MUL else sum(ends)
    if is_narrow:
        stage = stage.plain(target, largest)
    # A product of int32 may not fit 32 bits, and so has no other way to be rounded.
    may_round = b.npu.permits.allows(Setting.NATURAL_MUL) or left.dtype is DType.INT32
    rounds = stage.rounding is Rounding.DOUBLE or (operation is Operation.MUL and may_round)
    if rounds and (is_narrow or stage.scale.multiplier == 1):
        b.binary(operation, left, right, target, stage.scale, stage.clamp, stage.rounding)
    else:
        whole = b.binary(operation, left, right, b.temporary(target.shape, DType.INT32))
        stages.rescale(b, whole, target, stage, largest)


def _arithmetic(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    operation, stage = Operation[tosa.name_of(op)], stages.output_stage(op)
    if _are_plain(op, sources):
        _combine(b, operation, sources, target, stage)
        return
    if operation is not Operation.MUL and _are_narrow(sources) and stage.clamp:
        options, sign = tosa.options(op), 1 if operation is Operation.ADD else -1
        wanted = Sum(sources[0].dtype, options.a, options.b, sign, stage, target.zero_point)
        if found := as_one_operation(wanted, natural=b.npu.permits.allows(Setting.NATURAL_ADD)):
            scales, (scale, rounding, clamp) = found
            b.binary(operation, sources[0], sources[1], target, scale, clamp, rounding, scales)
            return
    _combine(b, operation, _widened(op, b, sources), target, stage)


def _comparison(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    left, right = sources if _are_plain(op, sources) else _widened(op, b, sources)
    words.compare(b, tosa.name_of(op), left, right, target)


def _bitwise(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    words.bitwise(b, _BITWISE[tosa.name_of(op)], sources[0], sources[1], target)


def _extreme(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    """The stages never reverse an order, so if they are alike they can come afterwards."""
    options, stage = tosa.options(op), stages.output_stage(op)
    if not (_are_narrow(sources) and options.a == options.b):
        _formula(op, b, sources, target)
        return
    left, right = (source.raw for source in sources)
    is_all = options.a == tosa.Input() and stages.is_unscaled(stage, target)
    is_all &= target.dtype is left.dtype
    result = target if is_all else b.temporary(target.shape, left.dtype)
    b.binary(Operation[tosa.name_of(op)[:3]], left, right, result)
    if not is_all:
        result = result.centered(options.a.zero_point)
        scaled = stages.widened(b, result, options.a) if options.a.is_scaled else result
        stages.rescale(b, scaled, target, stage)


def _formula(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    result = _FORMULAS[tosa.name_of(op)](Words(b, target.shape), *_widened(op, b, sources))
    stages.rescale(b, result, target, stages.output_stage(op))


def _logical_shift(op: Op, b: Builder, sources: list[Strided], target: Strided) -> None:
    formula = Words.left_shift if tosa.name_of(op) == "LEFT_SHIFT" else Words.logical_right_shift
    values, amounts = _widened(op, b, sources)
    result = formula(Words(b, target.shape), values, amounts, 8 * target.dtype.size_bytes)
    b.copy(result.parts(target.dtype).pick(-1, 0), target)


LOWERINGS = (
    lowering(
        "ADD SUB MUL",
        _tabulating(_arithmetic),
        "With its RESCALEs, one operation where that is exact, and otherwise up to six in int32."
        " A function of one int8 tensor is a table.",
    ),
    lowering("MAXIMUM MINIMUM", _tabulating(_extreme), "One operation, or seven in int32."),
    lowering("EQUAL GREATER GREATER_EQUAL", _tabulating(_comparison), "One operation."),
    lowering("AND OR XOR", _tabulating(_bitwise), "Seven operations, on halves of bytes."),
    lowering(
        "ABS CLZ RIGHT_SHIFT ROUNDED_RIGHT_SHIFT WRAPPING_MUL",
        _tabulating(_formula),
        "Up to 25 operations in int32.",
    ),
    lowering(
        "LEFT_SHIFT LOGICAL_RIGHT_SHIFT",
        _tabulating(_logical_shift),
        "Up to 50 operations in int32.",
    ),
    lowering("DIV", _tabulating(_formula), "Long division: about 300 operations."),
)
