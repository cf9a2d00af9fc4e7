"""Float islands: elementwise work on one 8-bit tensor, between DEQUANTIZE and QUANTIZE.

Such an island has only 256 different inputs, so it is one table, and no float is ever stored.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from npuc.ir import DType, Function, Op, Value
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import divide, index_arithmetic
from npuc_ethosu.lower.patterns.tables import try_tabulate
from npuc_ethosu.lower.rules import BYTES

_ENTRIES = ("DEQUANTIZE", "CAST")
_EXITS = ("QUANTIZE",)
ELEMENTWISE = frozenset(
    """ABS ADD CEIL COS DIV ELU EXP FLOOR FLOOR_DIV FLOOR_MOD GELU HARD_SWISH LEAKY_RELU LOG
    LOGISTIC MAXIMUM MINIMUM MUL NEG POW PRELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN
    SIN SQRT SQUARE SQUARED_DIFFERENCE SUB TANH""".split()  # noqa: SIM905
)


def try_lower(op: Op, b: Builder) -> bool:
    """Extends an island's table by one operator, if it can be part of one."""
    if not _is_member(op):
        return False
    if op.kind == "CAST" and op.input(0).dtype not in BYTES:
        return index_arithmetic.as_float(op, b)
    if try_tabulate(op, b):
        return True
    producer = op.input(0).producer
    if op.kind in _EXITS and producer and divide.is_quotient(producer, b):
        divide.quantize_quotient(op, producer, b)
        return True
    return divide.is_quotient(op, b)


def find(function: Function) -> Iterator[Sequence[Op]]:
    """Sets of operators joined by floats that nothing outside the set needs, in their order."""
    position = {op: index for index, op in enumerate(function.ops)}
    results = set(function.results)
    seen: set[Op] = set()
    for start in function.ops:
        if start.kind not in _ENTRIES or start in seen:
            continue
        seen.add(start)
        island, closed = [start], True
        for op in island:
            for value in _floats(op):
                closed = closed and value.producer is not None and value not in results
                joined = [
                    each for each in (value.producer, *value.users) if each and each not in seen
                ]
                seen.update(joined)
                island += dict.fromkeys(joined)
        if closed and all(map(_is_member, island)):
            yield sorted(island, key=position.__getitem__)


def _floats(op: Op) -> list[Value]:
    values = (*op.operands, *op.outputs)
    return [value for value in values if value.dtype is DType.FLOAT32 and value.data is None]


def _is_member(op: Op) -> bool:
    if op.kind in _ENTRIES:
        source = op.input(0)
        whole = not (source.type.quantization and source.type.quantization.per_channel)
        types = BYTES if op.kind == "DEQUANTIZE" else (*BYTES, DType.INT32, DType.INT64)
        return source.dtype in types and whole and op.output.dtype is DType.FLOAT32
    if op.kind in _EXITS:
        quantization = op.output.type.quantization
        whole = quantization is not None and not quantization.per_channel and quantization.scale > 0
        return op.input(0).dtype is DType.FLOAT32 and whole and op.output.dtype in BYTES
    values = (*op.operands, *op.outputs)
    return op.kind in ELEMENTWISE and all(value.dtype is DType.FLOAT32 for value in values)
