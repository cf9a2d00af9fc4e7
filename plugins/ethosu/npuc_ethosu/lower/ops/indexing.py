"""Gathers by computed indices, and SCATTER_ND, on an NPU that can gather."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType, Op, Value, attrs
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import movement
from npuc_ethosu.lower.patterns.gather import gather
from npuc_ethosu.lower.patterns.indexed import gather_indexed
from npuc_ethosu.lower.rules import (
    INTEGERS,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    Rule,
    axis_of,
    integers,
    require_one_type,
)
from npuc_ethosu.lower.strided import Strided

DISTINCT = Rule(
    "scatter-indices",
    "the list of indices",
    "a constant that names no place twice, since the CPU adds what lands on one place",
    "scatter at the start or the end of the model, where it does not split the NPU's work",
)


def _positions(b: Builder, value: Value) -> Strided:
    """As int32. A valid int64 index is its low word."""
    is_index = value.dtype in (DType.INT16, DType.INT32, DType.INT64)
    MATCHING_TYPES.require(is_index, f"{value.dtype} for an index")
    if value.data is not None:
        return b.constant(value.data, DType.INT32)
    known = b.indices.get(value)
    place = known.place if known else b.place(value).raw
    if place.dtype is DType.INT64:
        return place.parts(DType.INT32).pick(-1, 0)
    if place.dtype is DType.INT32:
        return place
    words = b.temporary(place.shape, DType.INT32)
    b.rescale(place, words, UNIT)
    return words


def _pick(op: Op, b: Builder, source: Strided, axis: int, positions: Strided, shared: int) -> None:
    """The first `shared` axes of the source are batches, each with positions of its own."""
    batches, outer = math.prod(source.shape[:shared]), math.prod(source.shape[shared:axis])
    inner = math.prod(source.shape[axis + 1 :])
    SHAPES.require(positions.elements % batches == 0, list(positions.shape))
    count = positions.elements // batches
    source = b.reshape(source, batches, outer, source.shape[axis], inner)
    positions = b.reshape_for_kernel(positions, batches, count)
    target = b.write(op.output).reshaped(batches, outer, count, inner)
    for batch in range(batches):
        gather_indexed(b, source.pick(0, batch), 1, positions.pick(0, batch), target.pick(0, batch))


def _gather(op: Op, b: Builder) -> None:
    value, indices = op.operands
    options = op.attrs_as(attrs.GatherOptions)
    if indices.data is not None and not options.batch_dims:
        movement.gather_constants(op, b)
        return
    require_one_type(value, op.output)
    axis = axis_of(options.axis, len(value.shape))
    shared = options.batch_dims + len(indices.shape) * (options.batch_dims < 0)
    is_shared = 0 <= shared <= axis and value.shape[:shared] == indices.shape[:shared]
    SHAPES.require(is_shared, list(indices.shape))
    if indices.data is not None:
        is_inside = 0 <= indices.data.min() <= indices.data.max() < value.shape[axis]
        SHAPES.require(is_inside, "too small for the indices")
    _pick(op, b, b.place(value), axis, _positions(b, indices), shared)


def _embedding_lookup(op: Op, b: Builder) -> None:
    indices, table = op.operands
    require_one_type(table, op.output)
    SHAPES.require(table.shape, list(table.shape))
    _pick(op, b, b.place(table), 0, _positions(b, indices), 0)


def _gather_nd(op: Op, b: Builder) -> None:
    value, indices = op.operands
    if indices.data is not None:
        movement.gather_nd_constants(op, b)
        return
    require_one_type(value, op.output)
    SHAPES.require(indices.shape and indices.shape[-1] <= len(value.shape), list(indices.shape))
    indexed, rest = value.shape[: indices.shape[-1]], value.shape[indices.shape[-1] :]
    coordinates = _positions(b, indices)
    flat = coordinates.pick(-1, 0)
    calculate = b.calculator(flat.shape)
    for axis, length in enumerate(indexed[1:], 1):
        flat = calculate(
            Operation.ADD, calculate(Operation.MUL, flat, length), coordinates.pick(-1, axis)
        )
    _pick(op, b, b.reshape(b.place(value), math.prod(indexed), *rest), 0, flat, 0)


def _scatter(op: Op, b: Builder) -> None:
    """A gather from the updates, with a row of zeros after them."""
    indices, updates, _ = op.operands
    require_one_type(updates, op.output)
    DISTINCT.require(indices.data is not None, "computed at run time")
    shape = op.output.shape
    SHAPES.require(indices.shape and indices.shape[-1] <= len(shape), list(indices.shape))
    indexed, depth = shape[: indices.shape[-1]], math.prod(shape[indices.shape[-1] :])
    places = np.array(integers(indices)).reshape(-1, len(indexed))
    SHAPES.require(((places >= 0) & (places < indexed)).all(), "too small for the indices")
    places, count = np.ravel_multi_index(tuple(places.T), indexed), len(places)
    DISTINCT.require(len(np.unique(places)) == count, "one with repeats")
    source = b.reshape(b.place(updates), count, depth).raw
    rows = b.temporary((count + 1, depth), source.dtype)
    b.copy(source, rows.cut(0, 0, count))
    b.fill([rows.cut(0, count, 1)], 0)
    origins = np.full(math.prod(indexed), count)
    origins[places] = np.arange(count)
    b.bind(op.output, gather(b, rows, 0, origins.tolist()))


_TYPES = (*INTEGERS, DType.BOOL)
_BY_DMA = "Computed indices too, with a DMA. An index outside the tensor is a fault of the NPU."

LOWERINGS = tuple(
    Lowering((kind,), run, method, rules, _TYPES, operand, False, needs=(Operation.GATHER,))
    for kind, run, method, rules, operand in (
        ("GATHER", _gather, _BY_DMA, (), 0),
        ("GATHER_ND", _gather_nd, _BY_DMA, (), 0),
        ("EMBEDDING_LOOKUP", _embedding_lookup, "As GATHER.", (), 1),
        ("SCATTER_ND", _scatter, "As a GATHER with constant indices.", (DISTINCT,), 1),
    )
)
