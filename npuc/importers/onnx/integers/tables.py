"""Floats that are elementwise functions of one 8-bit tensor.

They are left as they are, which is exact, since an accelerator can make a table of all 256 results.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npuc.importers.onnx.graph import PICKING, evaluated
from npuc.importers.onnx.integers.conversion import Conversion, Table
from npuc.ir import DType, Op, Value, shapes
from npuc.ir.operators import operator


def table_of(c: Conversion, value: Value) -> Table | None:
    held = c.held.get(value)
    if held is None or held.value.dtype is not DType.INT8:
        return c.tables.get(value)
    steps = np.arange(-128, 128) - held.value.zero_point
    return Table(held.value, (steps * held.value.scale).astype(np.float32))


def is_table(c: Conversion, op: Op) -> bool:
    is_elementwise = operator(op.kind).shapes in (shapes.same, shapes.broadcast)
    if op.kind in PICKING:
        return op.input(0) in c.tables and op.input(0) not in c.held
    if not is_elementwise or op.kind == "CAST":
        return False
    tables = [table_of(c, value) for value in op.operands if value.data is None]
    are_scalars = all(value.type.elements == 1 for value in op.operands if value.data is not None)
    return are_scalars and all(tables) and len({table and table.key for table in tables}) == 1


def extend(c: Conversion, op: Op) -> None:
    """Notes the values of the result of a float operator, if it is a table."""
    if op.output in c.wanted or not is_table(c, op):
        return
    tables = {value: table for value in op.operands if (table := table_of(c, value))}
    first = next(iter(tables.values()))
    if op.kind in PICKING:
        c.tables[op.output] = Table(op.output, first.reals)
        return
    arrays = [tables[v].reals if v.data is None else v.data.ravel() for v in op.operands]
    inputs = (
        Value("", replace(v.type, shape=a.shape)) for v, a in zip(op.operands, arrays, strict=True)
    )
    result = Value("", replace(op.output.type, shape=first.reals.shape))
    reals = evaluated(Op(op.kind, tuple(inputs), (result,), op.attrs), arrays)
    if np.isfinite(reals).all():
        c.tables[op.output] = Table(first.key, reals)
