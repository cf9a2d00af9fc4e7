"""Islands: operators joined by floats or bools that are functions of 8- or 16-bit tensors.

Such a value has few different results, so it is a table over integers, and is never stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from npuc.ir import DType, Function, Op, Value
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import divide, float_moves, index_arithmetic
from npuc_ethosu.lower.ops.select import COMPARISONS, CONNECTIVES, SELECTIONS
from npuc_ethosu.lower.patterns.lookups import UNSTORED, compose
from npuc_ethosu.lower.patterns.table_sets import try_store
from npuc_ethosu.lower.rules import QUANTIZED

_ENTRIES = ("DEQUANTIZE", "CAST", *COMPARISONS)
_ARITHMETIC = """ABS ADD CEIL COS DIV ELU EXP FLOOR FLOOR_DIV FLOOR_MOD GELU HARD_SWISH LEAKY_RELU
    LOG LOGISTIC MAXIMUM MINIMUM MUL NEG POW PRELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT
    SIGN SIN SQRT SQUARE SQUARED_DIFFERENCE SUB TANH"""
ELEMENTWISE = frozenset((*_ARITHMETIC.split(), *COMPARISONS, *CONNECTIVES, *SELECTIONS))


def try_lower(op: Op, b: Builder, lower_integers: Callable[[Op, Builder], None]) -> bool:
    """Extends an island by one operator on floats, if it can be part of one."""
    if not _is_member(op):
        return False
    if op.kind == "CAST" and op.input(0).dtype in (DType.INT32, DType.INT64):
        return index_arithmetic.as_float(op, b)
    is_elementwise = op.kind in (*ELEMENTWISE, *_ENTRIES, "QUANTIZE")
    if is_elementwise and (result := compose(op, b)):
        if op.output.dtype not in UNSTORED:
            return try_store(b, result, op.output)
        b.lookups[op.output] = result
        return True
    if op.kind in float_moves.KINDS:
        return float_moves.try_lower(op, b, lower_integers)
    producer = op.input(0).producer
    if op.kind == "QUANTIZE" and producer and divide.is_quotient(producer, b):
        divide.quantize_quotient(op, producer, b)
        return True
    return divide.is_quotient(op, b)


def find(function: Function) -> Iterator[Sequence[Op]]:
    """Sets of operators joined by floats and bools that nothing else needs, in their order."""
    position = {op: index for index, op in enumerate(function.ops)}
    results = set(function.results)
    seen: set[Op] = set()
    for start in function.ops:
        if start.kind not in _ENTRIES or start in seen:
            continue
        seen.add(start)
        island, closed = [start], True
        for op in island:
            for value in _unstored(op):
                closed = closed and value.producer is not None and value not in results
                joined = [
                    each for each in (value.producer, *value.users) if each and each not in seen
                ]
                seen.update(joined)
                island += dict.fromkeys(joined)
        if closed and len(island) > 1 and all(map(_is_member, island)):
            yield sorted(island, key=position.__getitem__)


def _unstored(op: Op) -> list[Value]:
    values = (*op.operands, *op.outputs)
    return [value for value in values if value.dtype in UNSTORED and value.data is None]


def _is_member(op: Op) -> bool:
    values = (*op.operands, *op.outputs)
    if any(each.type.quantization and each.type.quantization.per_channel for each in values):
        return False
    if op.kind == "DEQUANTIZE":
        return op.input(0).dtype in QUANTIZED and op.output.dtype is DType.FLOAT32
    if op.kind == "CAST":
        sources = (*QUANTIZED, DType.BOOL, DType.INT32, DType.INT64)
        return op.input(0).dtype in sources and op.output.dtype is DType.FLOAT32
    if op.kind == "QUANTIZE":
        is_scaled = op.output.dtype in QUANTIZED and op.output.scale > 0
        return op.input(0).dtype is DType.FLOAT32 and is_scaled
    if op.kind in float_moves.KINDS and op.kind not in ELEMENTWISE:
        return all(value.dtype is not DType.BOOL for value in values)
    is_logic = op.kind in (*COMPARISONS, *CONNECTIVES, *SELECTIONS)
    types = (*UNSTORED, *QUANTIZED) if is_logic else (DType.FLOAT32,)
    return op.kind in ELEMENTWISE and all(value.dtype in types for value in values)
