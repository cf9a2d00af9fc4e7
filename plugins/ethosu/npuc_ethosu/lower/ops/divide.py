"""DIV by constants, and the float island that divides one 8-bit tensor by another.

In the island, a table gives a multiplier for each divisor, chosen so that the product rounds as the
CPU's float division does for every dividend.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import DType, Op
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.lines import fit_multipliers
from npuc_ethosu.lower.patterns.lookups import compose
from npuc_ethosu.lower.patterns.table_sets import try_store
from npuc_ethosu.lower.patterns.tables import REFERENCE, domain, evaluate_on, widen_by_table
from npuc_ethosu.lower.rules import BYTES, Lowering, Rule, require_one_type

_SCALE = Scale(1, 22)  # leaves room for a multiplier that saturates any dividend

DIVISOR = Rule(
    "divisor",
    "the divisor",
    "constants for which tables or products give the CPU's result for every dividend",
    "multiply by a reciprocal",
)
EXACT_QUOTIENT = Rule(
    "quotient",
    "the number of pairs of inputs for which a product differs from the float quotient",
    "0; mostly it is 0 / 0 that differs",
    "make the result non-negative, or multiply by a reciprocal",
)


def _divide(op: Op, b: Builder) -> None:
    require_one_type(*op.operands, op.output)
    DIVISOR.require(op.input(1).data is not None, "computed at run time")
    result = compose(op, b)
    DIVISOR.require(result and try_store(b, result, op.output), "constants with no such form")


def is_quotient(op: Op, b: Builder) -> bool:
    """Whether a DIV of a dequantized tensor by a function of another is quantized straight away."""
    if op.kind != "DIV" or not all(value in b.lookups for value in op.operands):
        return False
    entry = op.input(0).producer
    is_plain = entry is not None and entry.kind == "DEQUANTIZE"
    lookups = [b.lookups[value] for value in op.operands]
    are_bytes = all(each.root.dtype in BYTES and each.choice is None for each in lookups)
    exits = all(user.kind == "QUANTIZE" and user.output.dtype in BYTES for user in op.output.users)
    return is_plain and are_bytes and exits


def quantize_quotient(op: Op, division: Op, b: Builder) -> None:
    entry, divisor = division.input(0).producer, b.lookups[division.input(1)]
    assert entry
    dividend, result = entry.input(0), op.output
    stored = domain(dividend.dtype)
    reals = np.meshgrid(evaluate_on(entry, [stored]), divisor.entries)
    quotients = evaluate_on(division, [each.ravel() for each in reals])
    expected = evaluate_on(op, [quotients]).reshape(256, 256).astype(np.int64) - result.zero_point
    factors = stored.astype(np.int64) - dividend.zero_point
    low, high = (end - result.zero_point for end in result.dtype.limits)
    multipliers, misses = fit_multipliers(factors, expected, _SCALE.shift, low, high)
    EXACT_QUOTIENT.require(not misses.any(), misses.sum())

    wide = b.temporary(dividend.shape, DType.INT32)
    b.rescale(b.read(dividend), wide, UNIT)
    reciprocals = widen_by_table(b, b.read(divisor.root), multipliers)
    b.binary(Operation.MUL, wide, reciprocals, b.write(result), _SCALE)


LOWERINGS = (
    Lowering(
        ("DIV",),
        _divide,
        "By a scalar, a table. By other constants, a product that is checked for every dividend,"
        " or a table for each slice.",
        (DIVISOR, REFERENCE),
        other_operands=(1,),
    ),
)
