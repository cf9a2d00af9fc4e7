"""Operators that only move elements.

Their semantics are not written again here. The numpy kernel runs on tensors that hold their own
elements' numbers, and the result shows where each element goes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import Array, DType, Op, Shape, TensorType, Value
from npuc.ir.attrs import ConcatenationOptions, GatherOptions
from npuc.runtime import evaluate
from npuc_reference_cpu.c.common import (
    Bindings,
    c_type,
    constant,
    merged,
    require,
    results,
    strides,
    use,
    walk,
)
from npuc_reference_cpu.checks import QUANTIZED

_REARRANGING = """BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE MATRIX_DIAG
    MATRIX_SET_DIAG MIRROR_PAD PACK REVERSE_V2 SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V
    STRIDED_SLICE TILE TRANSPOSE UNPACK"""
_PADS = ("PAD", "PADV2")

# Length, step in the source and step in the destination, innermost first.
_Axes = list[tuple[int, int, int]]


def _plan_copy(
    code: Code, size: int, start: Sequence[int], axes: _Axes, table: Array | None = None
) -> str:
    """An `npuc_copy_params`, for elements of `size` bytes."""
    run, axes = size, merged(reversed(axes))
    if axes and axes[0][1:] == (1, 1) and table is None:
        run, axes = size * axes[0][0], axes[1:]
    use(code, "copy")
    return code.record(
        "npuc_copy_params",
        walk=walk((length, a * size, b * size) for length, a, b in reversed(axes)),
        start=(start[0] * size, start[1] * size),
        run=run,
        table=table,
    )


def fill(code: Code, target: Value, filler: Value | float) -> None:
    element = filler.data if isinstance(filler, Value) else np.array(filler, target.dtype.numpy)
    if element is not None and len(set(element.tobytes())) == 1:
        use(code, "base")
        code.call("npuc_memset", target, element.tobytes()[0], target.type.size_bytes)
    else:
        record = _plan_copy(code, target.dtype.size_bytes, (0, 0), [(target.type.elements, 0, 1)])
        code.call("npuc_copy", record, filler if element is None else element, target)


def _boxes(pairs: Array) -> Iterator[tuple[list[int], _Axes]]:
    """Cover rows of (source, destination) with strided boxes: each one's start, and its axes.

    The step between the first two pairs gives an axis. Runs of each length then form boxes
    among themselves, in the same way.
    """
    pending: list[tuple[Array, _Axes]] = [(pairs, [])] if len(pairs) else []
    while pending:
        starts, axes = pending.pop()
        if len(starts) == 1:
            yield starts[0].tolist(), axes
            continue
        step = starts[1] - starts[0]
        follows = np.append(False, (np.diff(starts, axis=0) == step).all(axis=1))
        firsts = np.flatnonzero(~follows)
        lengths = np.diff(firsts, append=len(starts))
        for length in np.unique(lengths).tolist():
            axis = [(length, *step.tolist())] if length > 1 else []
            pending.append((starts[firsts[lengths == length]], axes + axis))


def _source_positions(op: Op) -> range:
    if op.kind in ("CONCATENATION", "MATRIX_SET_DIAG", "PACK"):
        return range(len(op.inputs))
    return range(1, 2) if op.kind == "SPLIT" else range(1)


def _numbered(op: Op) -> list[Array]:
    """For each output element, its number among all the sources' from 1, or 0 if it is padding."""
    inputs = list(op.operands[:2] if op.kind in _PADS else op.operands)
    arrays = []
    first = 1
    for position, value in enumerate(inputs):
        if position in _source_positions(op):
            inputs[position] = _of_numbers(value)
            end = first + value.type.elements
            arrays.append(np.arange(first, end, dtype=np.int32).reshape(value.shape))
            first = end
        else:
            arrays.append(constant(value, "shapes, bounds or axes"))
    outputs = tuple(map(_of_numbers, op.outputs))
    return evaluate(replace(op, inputs=tuple(inputs), outputs=outputs), arrays)


def _of_numbers(value: Value) -> Value:
    return Value(value.name, TensorType(value.shape, DType.INT32))


def _rescaling(op: Op, source: Value) -> Array | None:
    """A CONCATENATION of uint8 brings each part to the output's scale."""
    if op.kind != "CONCATENATION" or source.dtype is not DType.UINT8:
        return None
    stored = np.arange(256, dtype=np.uint8)
    options = op.attrs_as(ConcatenationOptions)._replace(axis=0)
    table = results(replace(op, inputs=(source,), attrs=options), stored)
    return None if np.array_equal(table, stored) else table


def rearrange(op: Op, code: Code) -> None:
    sources = [op.input(position) for position in _source_positions(op)]
    firsts = list(accumulate((value.type.elements for value in sources), initial=1))
    for target, array in zip(op.outputs, _numbered(op), strict=True):
        numbers, size = array.ravel(), target.dtype.size_bytes
        if not numbers.all():
            filler = op.optional(2) if op.kind in _PADS else None
            is_real_zero = target.dtype in QUANTIZED and op.kind != "MATRIX_DIAG"
            fill(code, target, filler or (target.zero_point if is_real_zero else 0))
        owners = np.searchsorted(firsts, numbers, side="right")
        order = np.argsort(owners, kind="stable")
        _, *shares = np.split(order, np.searchsorted(owners[order], range(1, len(firsts))))
        for source, first, places in zip(sources, firsts[:-1], shares, strict=True):
            for start, axes in _boxes(np.stack([numbers[places] - first, places], axis=1)):
                record = _plan_copy(code, size, start, axes, _rescaling(op, source))
                code.call("npuc_copy", record, source, target)


def _move(code: Code, source: Argument, target: Value) -> None:
    use(code, "base")
    code.call("npuc_memmove", target, source, target.type.size_bytes)


def reshape(op: Op, code: Code) -> None:
    if code.offset(op.input(0)) != code.offset(op.output):
        _move(code, op.input(0), op.output)


def _dynamic_slice(op: Op, code: Code, starts: Value, source: Value, window: Shape) -> None:
    whole, updates = op.input(0).shape, op.kind != "SLICE"
    size = source.dtype.size_bytes
    axes = list(zip(window, strides(source.shape), strides(op.output.shape), strict=True))
    places = np.stack([np.subtract(whole, window), np.multiply(strides(whole), size)], axis=1)
    use(code, "dynamic_slice")
    record = code.record(
        "npuc_dynamic_slice_params",
        copy=_plan_copy(code, size, (0, 0), axes[::-1]),
        rank=len(whole),
        axes=places.astype(np.int32),
        index_type=c_type(starts),
        updates=updates,
    )
    code.call("npuc_dynamic_slice", record, starts, source, op.output, failure="DATA")


def slice_(op: Op, code: Code) -> None:
    source, starts, sizes = op.operands
    if starts.data is None:
        constant(sizes, "sizes")
        _dynamic_slice(op, code, starts, source, op.output.shape)
    else:
        rearrange(op, code)


def dynamic_update_slice(op: Op, code: Code) -> None:
    _, update, starts = op.operands
    reshape(op, code)
    _dynamic_slice(op, code, starts, update, update.shape)


def describe_shape(op: Op, code: Code) -> None:
    source = op.input(0)
    _move(code, evaluate(op, [np.empty(source.shape, source.dtype.numpy)])[0], op.output)


def range_(op: Op, code: Code) -> None:
    bounds = [constant(value, "bounds or steps") for value in op.operands]
    _move(code, evaluate(op, bounds)[0], op.output)


def gather(op: Op, code: Code) -> None:
    source, indices = op.operands[:: -1 if op.kind == "EMBEDDING_LOOKUP" else 1]
    require(source.dtype is op.output.dtype, "a table of another type than the output")
    shared, axis, rank = 0, 0, indices.shape[-1] if op.kind == "GATHER_ND" else 1
    if op.kind == "GATHER":
        options = op.attrs_as(GatherOptions)
        axis = options.axis % len(source.shape)
        shared = options.batch_dims + (len(indices.shape) if options.batch_dims < 0 else 0)
    require(rank, "indices of no length")
    batches = prod(source.shape[:shared])
    use(code, "gather")
    record = code.record(
        "npuc_gather_params",
        batches=batches,
        outer=prod(source.shape[shared:axis]),
        picks=indices.type.elements // (batches * rank),
        rank=rank,
        sizes=np.array(source.shape[axis : axis + rank], np.int32),
        slice_bytes=prod(source.shape[axis + rank :]) * source.dtype.size_bytes,
        index_type=c_type(indices),
    )
    code.call("npuc_gather", record, source, indices, op.output, failure="DATA")


BINDINGS: Bindings = {
    **dict.fromkeys((*_REARRANGING.split(), *_PADS), rearrange),
    **dict.fromkeys(("BITCAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE"), reshape),
    **dict.fromkeys(("EMBEDDING_LOOKUP", "GATHER", "GATHER_ND"), gather),
    **dict.fromkeys(("RANK", "SHAPE"), describe_shape),
    "DYNAMIC_UPDATE_SLICE": dynamic_update_slice,
    "RANGE": range_,
    "SLICE": slice_,
    "FILL": lambda op, code: fill(code, op.output, op.input(1)),
    "ZEROS_LIKE": lambda op, code: fill(code, op.output, 0),
}
