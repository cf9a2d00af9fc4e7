"""GATHER and SCATTER with computed indices. An NPU with no indexed access uses masks."""

from __future__ import annotations

import numpy as np

from npuc.ir import DType, Op
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.argmax import reduce_max
from npuc_ethosu.lower.ops.tosa.stages import lowering
from npuc_ethosu.lower.ops.tosa.words import compare
from npuc_ethosu.lower.patterns.indexed import gather_indexed
from npuc_ethosu.lower.patterns.products import multiply_computed
from npuc_ethosu.lower.patterns.rows import multiply_rows
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.windows import Filter
from npuc_ethosu.lower.rules import Rule
from npuc_ethosu.lower.strided import Strided

_MOST_ROWS, _MOST_CONSTANT_ROWS = 256, 4096

CHOICES = Rule(
    "index-range",
    "the number of rows that an index chooses among",
    f"at most {_MOST_ROWS}, or {_MOST_CONSTANT_ROWS} of a constant, as each choice reads them all",
    "none is needed at the start or the end of a model; elsewhere, use constant indices",
)


def _as_bytes(b: Builder, place: Strided) -> Strided:
    return b.reshape_for_kernel(
        place.parts(DType.INT8), *place.shape[:2], place.shape[2] * place.dtype.size_bytes
    )


def _equal(b: Builder, column: Strided, row: Strided) -> Strided:
    """For each element of one vector, a row of flags: where the other vector has it."""
    flags = b.temporary((column.elements, row.elements), DType.INT8)
    compare(b, "EQUAL", column.reshaped(column.elements, 1), row, flags)
    return flags


def _choose(b: Builder, flags: Strided, rows: Strided, target: Strided) -> None:
    """Each row of `flags` marks at most one of `rows`, so their product is that row."""
    CHOICES.require(rows.shape[0] <= _MOST_ROWS, rows.shape[0])
    columns = b.reshape_for_kernel(rows.transposed((1, 0)), *rows.shape[::-1])
    multiply_computed(b, flags, columns, target, UNIT)


def _gather(op: Op, b: Builder) -> None:
    table, indices, target = op.input(0), b.read(op.input(1)), _as_bytes(b, b.write(op.output))
    batches, count, _ = table.shape
    CHOICES.require(count <= _MOST_CONSTANT_ROWS, count)
    positions, rows = b.constant(np.arange(count), DType.INT32), _as_bytes(b, b.place(table))
    for batch in range(batches):
        flags, result = _equal(b, indices.pick(0, batch), positions), target.pick(0, batch)
        if table.data is None:
            _choose(b, flags, rows.pick(0, batch), result)
        else:
            matrix = np.ascontiguousarray(table.data[batch]).view(np.int8).T[:, None, None]
            multiply_rows(b, Filter(Operation.CONV, weights=uniform_weights(matrix)), flags, result)


def _gather_natively(op: Op, b: Builder) -> None:
    table, indices, target = b.place(op.input(0)), b.read(op.input(1)), b.write(op.output)
    for batch in range(table.shape[0]):
        rows, positions, result = (each.pick(0, batch) for each in (table, indices, target))
        gather_indexed(b, rows, 0, positions, result)


def _scatter(op: Op, b: Builder) -> None:
    """TOSA allows no index twice. If one is, its last update counts, as on the CPU."""
    old, updates = (_as_bytes(b, b.place(op.input(index))) for index in (0, 2))
    indices, target = b.read(op.input(1)), _as_bytes(b, b.write(op.output))
    (batches, rows, _), count = old.shape, indices.shape[1]
    CHOICES.require(count <= _MOST_ROWS, count)
    positions = b.constant(np.arange(rows), DType.INT32)
    numbers = b.constant(np.arange(1, count + 1), DType.INT16)
    for batch in range(batches):
        marks, last = b.temporary((rows, count), DType.INT16), b.temporary((rows, 1), DType.INT16)
        b.unary(_equal(b, positions, indices.pick(0, batch)), marks)
        numbered = b.binary(Operation.MUL, marks, numbers, b.temporary(marks.shape, DType.INT16))
        reduce_max(b, numbered.reshaped(rows, count, 1), last)
        kept, new = (b.temporary(old.shape[1:], DType.INT8) for _ in range(2))
        _choose(b, _equal(b, last, numbers), updates.pick(0, batch), new)
        b.binary(
            Operation.MUL, old.pick(0, batch), _equal(b, last, b.constant(0, DType.INT16)), kept
        )
        b.binary(Operation.ADD, kept, new, target.pick(0, batch))


LOWERINGS = (
    lowering("GATHER", _gather, "A product with a mask of the indices.", CHOICES),
    lowering("GATHER", _gather_natively, "One transfer for each batch.")._replace(
        needs=(Operation.GATHER,)
    ),
    lowering("SCATTER", _scatter, "As TOSA's GATHER, in about ten operations.", CHOICES),
)
