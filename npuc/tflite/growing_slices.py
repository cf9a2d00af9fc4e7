"""Turns the way in which a Keras loop stores each step's result into an update in place.

The converter writes `rows[i] = row` as `concat(rows[:i], row, rows[i + 1:])`. The two slices change
size each time round, which neither a static memory plan nor TFLite Micro allows.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npuc.ir import DType, Function, Op, Rewriter, Value, constant
from npuc.ir.analyses import RESHAPES
from npuc.ir.attrs import ActivationOptions, AddOptions, ConcatenationOptions

_MOST_DEPTH = 6
_MOST_INDICES = 8


class _Index(NamedTuple):
    """A computed scalar plus a constant, or the constant alone."""

    base: Value | None
    offset: int


_ZERO, _REST = _Index(None, 0), _Index(None, -1)


def update_in_place(function: Function) -> None:
    with Rewriter(function) as rw:
        for op in function.ops:
            if op.kind == "CONCATENATION" and len(op.inputs) == 3 and op.activation == "NONE":
                _rewrite(op, rw)


def _rewrite(join: Op, rw: Rewriter) -> None:
    row = join.input(1)
    head, tail = _slice_behind(join.input(0), rw), _slice_behind(join.input(2), rw)
    if not head or not tail or head[0].input(0) is not tail[0].input(0) or not row.shape:
        return
    rows, end = head[0].input(0), tail[0].input(1)
    axis = join.attrs_as(ConcatenationOptions).axis % len(row.shape)
    steps = [[(op.kind, op.output.type.quantization) for op in ops] for ops in (head, tail)]
    scales = {value.type.quantization for value in (*join.operands, join.output)}
    if steps[0] != steps[1] or len(scales) > 1 or not _leaves_gap(head[0], tail[0], row, axis):
        return
    new = []
    for op in head[1:]:
        type = replace(op.output.type, shape=rows.shape, open_axes=rows.type.open_axes)
        new.append(Op(op.kind, (rows,), (Value(op.output.name, type),), op.attrs, op.version))
        rows = new[-1].output
    name = join.output.name
    begin = Value(f"{name}/begin", end.type)
    along = np.arange(len(row.shape)) == axis
    step, offset = _indices(head[0].input(2))[axis]
    if step and not offset and len(step.shape) <= 1:
        # The vectors of both slices are then dead, and need no kernels in each round.
        unit = constant(f"{name}/axis", along, end.dtype)
        new.append(Op("MUL", (step, unit), (begin,), ActivationOptions()))
    else:
        back = constant(f"{name}/back", -row.shape[axis] * along, end.dtype)
        new.append(Op("ADD", (end, back), (begin,), AddOptions()))
    new.append(Op("DYNAMIC_UPDATE_SLICE", (rows, row, begin), join.outputs))
    rw.set_type(
        join.output, replace(join.output.type, shape=rows.shape, open_axes=rows.type.open_axes)
    )
    rw.replace([*head, *tail, join], new)


def _slice_behind(value: Value, rw: Rewriter) -> list[Op]:
    """The SLICE that gives `value` and any conversions after it, if nothing else reads them."""
    ops: list[Op] = []
    while (op := value.producer) and len(value.users) == 1 and not rw.is_result(value):
        ops.insert(0, op)
        if op.kind == "SLICE":
            return ops
        if op.kind not in ("QUANTIZE", "DEQUANTIZE"):
            break
        value = op.input(0)
    return []


def _leaves_gap(head: Op, tail: Op, row: Value, axis: int) -> bool:
    """Whether the slices take everything but as much as `row` has, at a computed place."""
    shape = head.input(0).shape
    bounds = [_indices(op.input(position)) for op in (head, tail) for position in (1, 2)]
    if axis in row.type.open_axes or any(len(each) != len(shape) for each in (row.shape, *bounds)):
        return False
    for each, (begin, size, tail_begin, tail_size) in enumerate(zip(*bounds, strict=True)):
        if each == axis:
            after = _Index(size.base, size.offset + row.shape[axis])
            fits = size.base is not None and (tail_begin, tail_size) == (after, _REST)
        else:
            fits = tail_begin == _ZERO and {size, tail_size} <= {_REST, _Index(None, shape[each])}
        if begin != _ZERO or not fits:
            return False
    return True


def _indices(value: Value, depth: int = 0) -> list[_Index]:
    """The elements of a short integer vector; none if they cannot be told."""
    op = value.producer if depth < _MOST_DEPTH else None
    if value.dtype not in (DType.INT32, DType.INT64) or value.type.elements > _MOST_INDICES:
        return []
    if value.is_constant and value.data is not None:
        return [_Index(None, int(item)) for item in value.data.flat]
    if op and op.kind in RESHAPES:
        return _indices(op.input(0), depth + 1)
    if op and op.kind in ("CONCATENATION", "PACK") and len(op.inputs) <= value.type.elements:
        parts = [_indices(part, depth + 1) for part in op.operands]
        if len(value.shape) == 1 and all(parts):
            return [index for part in parts for index in part]
    if value.type.elements != 1:
        return []
    if op and op.kind == "ADD" and op.activation == "NONE":
        terms = [index for term in op.operands for index in _indices(term, depth + 1)]
        if len(terms) == 2 and not (terms[0].base and terms[1].base):
            return [_Index(terms[0].base or terms[1].base, terms[0].offset + terms[1].offset)]
    return [_Index(value, 0)]
