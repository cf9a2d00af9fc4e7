"""Moves the work of a kernel that maps each element on its own into a neighbour."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import Activation, Kernel, Operation, View, Window
from npuc_ethosu.ir.scales import UNIT, apply_scale, full_range
from npuc_ethosu.lower.patterns.tables import domain, table_activation

_ADDS_ZERO_POINT = (
    Operation.CONV,
    Operation.DEPTHWISE,
    Operation.ADD,
    Operation.SUB,
    Operation.MUL,
    Operation.MATMUL,
)
_UNFUSED = (Operation.MIN_POOL, Operation.DIV, Operation.AND, Operation.OR, Operation.AND_NOT)


def is_mapping(kernel: Kernel) -> bool:
    """Whether each output is a function of one input of the same width."""
    return (
        kernel.operation is Operation.AVERAGE_POOL
        and kernel.window == Window()
        and kernel.ifm.dtype.size_bytes == kernel.ofm.dtype.size_bytes
    )


def is_copy(mapping: Kernel) -> bool:
    return _is_unscaled(mapping) and mapping.activation == full_range(mapping.ofm.dtype)


def _is_unscaled(mapping: Kernel) -> bool:
    ifm, ofm = mapping.ifm, mapping.ofm
    return mapping.scale == UNIT and (ifm.dtype, ifm.zero_point) == (ofm.dtype, ofm.zero_point)


def followed_by(producer: Kernel, mapping: Kernel) -> Kernel | None:
    """`producer`, changed to write what `mapping` would make of its output."""
    operation = producer.operation
    if operation in _UNFUSED or operation.compares or producer.activation.wraps:
        return None
    if operation.is_whole and operation is not Operation.MATMUL:
        return None
    if mapping.ofm.dtype.size_bytes == 1:
        return _followed_by_bytes(producer, mapping)
    first, second = producer.activation, mapping.activation
    is_free = first.table is None and first.builtin is None and second.builtin is None
    if not (is_free and _is_unscaled(mapping) and producer.ofm.dtype is mapping.ifm.dtype):
        return None
    if second.table and first != full_range(producer.ofm.dtype):
        return None  # no stream of Vela's shows whether a clamp comes before a table or after it
    low, high = (min(max(end, second.low), second.high) for end in (first.low, first.high))
    return producer._replace(activation=second._replace(low=low, high=high))


def _followed_by_bytes(producer: Kernel, mapping: Kernel) -> Kernel:
    """Any two 8-bit functions make one table, though a clamp is cheaper where it will do."""
    first, ofm = producer.activation, producer.ofm
    results = _outputs(mapping, _stored(first, ofm.dtype, _indices(ofm.dtype)))
    dtype = mapping.ofm.tensor.dtype
    shift = _shift(_indices(ofm.dtype), results)
    if shift is not None:
        clamp = Activation(int(results[0]), int(results[-1]))
        moved = ofm._replace(dtype=dtype, zero_point=ofm.zero_point + shift)
        can_move = producer.operation in _ADDS_ZERO_POINT and _is_valid(moved)
        if can_move or moved == ofm:
            return producer._replace(ofm=moved, activation=clamp)
    return producer._replace(activation=table_activation(results, ofm.dtype))


def preceded_by(reader: View, mapping: Kernel) -> View | None:
    """`reader`, with the type and zero point that let it skip a mapping that only adds a number."""
    if mapping.ifm.dtype.size_bytes > 1 or reader.dtype is not mapping.ofm.tensor.dtype:
        return None
    inputs = _indices(mapping.ifm.dtype)
    shifts = _outputs(mapping, inputs) - inputs
    if shifts.min() != shifts.max():
        return None
    shift = int(shifts[0])
    moved = reader._replace(dtype=mapping.ifm.dtype, zero_point=reader.zero_point - shift)
    return moved if _is_valid(moved) else None


def _is_valid(view: View) -> bool:
    low, high = view.dtype.limits
    return low <= view.zero_point <= high


def _indices(dtype: DType) -> Array:
    return domain(dtype).astype(np.int64)


def _stored(activation: Activation, dtype: DType, values: Array) -> Array:
    """What the output stage writes, of which only the low byte counts."""
    clamped = values.clip(activation.low, activation.high)
    if activation.table is None:
        return clamped
    looked_up: Array = np.frombuffer(activation.table, np.uint8)[clamped - dtype.limits[0]]
    return looked_up


def _outputs(mapping: Kernel, stored: Array) -> Array:
    """What an 8-bit mapping makes of these bytes, as values of its output tensor's type."""
    ifm, ofm = mapping.ifm, mapping.ofm
    centered = stored.astype(ifm.dtype.numpy).astype(np.int64) - ifm.zero_point
    values = apply_scale(centered, mapping.scale or UNIT, mapping.rounding) + ofm.zero_point
    written = _stored(mapping.activation, ofm.dtype, values)
    return written.astype(ofm.tensor.dtype.numpy).astype(np.int64)


def _shift(inputs: Array, results: Array) -> int | None:
    """The number that, added to the rising `inputs` before a clamp, gives the results."""
    middle = int(np.argmax(results > results[0]))
    shift = int(results[middle] - inputs[middle])
    return (
        shift if np.array_equal(results, (inputs + shift).clip(results[0], results[-1])) else None
    )
