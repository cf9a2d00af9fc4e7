"""Float operators that only move or select values, done to the integers that they came from."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from npuc.ir import Array, DType, Op, Quantization, TensorType, Value, attrs
from npuc_ethosu.lower.builder import Builder, Lookup
from npuc_ethosu.lower.ops.select import SELECTIONS
from npuc_ethosu.lower.patterns.lookups import distinct, lookup
from npuc_ethosu.lower.patterns.table_sets import try_store
from npuc_ethosu.lower.patterns.tables import SEGMENT, domain

_PADS = ("PAD", "SPACE_TO_BATCH_ND")
_POSITIONS = ("ARG_MAX", "ARG_MIN")
_ORDERING = (*_POSITIONS, "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN")
_MOVING = """BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE EXPAND_DIMS GATHER
    GATHER_ND MIRROR_PAD PACK PADV2 RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_DEPTH
    SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNPACK"""
KINDS = frozenset((*_MOVING.split(), *_PADS, *_ORDERING, *SELECTIONS))
_CLAMPS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def try_lower(op: Op, b: Builder, lower_integers: Callable[[Op, Builder], None]) -> bool:
    """Lowers the same operator on the roots. Its results keep their inputs' tables."""
    inputs = _input_lookups(op, b)
    if not inputs or op.activation not in _CLAMPS:
        return False
    if op.kind in _ORDERING and not _are_ordered(inputs, strictly=op.kind in _POSITIONS):
        inputs = _ranked(b, inputs)
        if not inputs:
            return False
    tables = np.concatenate([each.tables for each in inputs.values()])
    is_one_table = all(row.tobytes() == tables[0].tobytes() for row in tables)
    if not is_one_table and any(v.data is None and v not in inputs for v in op.operands):
        return False
    root = next(iter(inputs.values())).root
    zero_point = root.zero_point
    if op.kind in _PADS:
        zero = _codes(tables[0], np.zeros(1, np.float32), root.dtype)
        if zero is None:
            return False
        zero_point = int(zero[0])

    def stand_in(value: Value) -> Value:
        if value.dtype is not DType.FLOAT32:
            return value
        stored = TensorType(value.shape, root.dtype, Quantization((1.0,), (zero_point,)))
        if value not in inputs:
            return Value(value.name, stored)
        result = Value(value.name, stored, inputs[value].root.data)
        b.bind(result, b.place(inputs[value].root).broadcast(value.shape))
        return result

    plain = _unclamped(op)
    operands = tuple(value and stand_in(value) for value in op.inputs)
    twin = dataclasses.replace(plain, inputs=operands, outputs=tuple(map(stand_in, op.outputs)))
    lower_integers(twin, b)
    choices = [np.zeros((), np.intp)] * len(op.outputs) if is_one_table else _moved(plain, inputs)
    if op.activation != "NONE":
        tables = tables.clip(*_CLAMPS[op.activation])
    for value, new_root, choice in zip(op.outputs, twin.outputs, choices, strict=True):
        if new_root is not value:
            b.lookups[value] = lookup(new_root, tables, choice)
    return True


def _unclamped(op: Op) -> Op:
    """Without its fused activation, which goes into the tables."""
    if op.activation == "NONE":
        return op
    is_pool = op.kind == "MAX_POOL_2D"
    options = (
        op.attrs_as(attrs.Pool2DOptions) if is_pool else op.attrs_as(attrs.ConcatenationOptions)
    )
    return dataclasses.replace(op, attrs=options._replace(fused_activation_function="NONE"))


def _input_lookups(op: Op, b: Builder) -> dict[Value, Lookup]:
    """Each float input as a function of integers of one type, or nothing if one is not."""
    floats = [value for value in op.operands if value.dtype is DType.FLOAT32]
    computed = [value for value in floats if value.data is None]
    if not computed or not all(value in b.lookups for value in computed):
        return {}
    found = {value: b.lookups[value] for value in computed}
    first = found[computed[0]]
    if any(each.root.dtype is not first.root.dtype for each in found.values()):
        return {}
    for value in floats:
        if value.data is not None:
            dtype, entries = first.root.dtype, first.tables[0]
            if (codes := _codes(entries, value.data, dtype)) is None:
                entries = np.resize(distinct(value.data)[0], len(entries))
                if (codes := _codes(entries, value.data, dtype)) is None:
                    return {}
            stored = dataclasses.replace(value.type, dtype=dtype)
            found[value] = Lookup(Value(value.name, stored, codes), entries)
    return found


def _codes(entries: Array, reals: Array, dtype: DType) -> Array | None:
    """The stored values that look up `reals`, if all have one."""
    order = entries.argsort(kind="stable")
    places = order[np.searchsorted(entries[order], reals).clip(max=len(order) - 1)]
    is_found = entries[places].tobytes() == reals.tobytes()
    return np.asarray(domain(dtype)[places]) if is_found else None


def _are_ordered(inputs: dict[Value, Lookup], *, strictly: bool) -> bool:
    """Whether all the floats are in the order of their integers."""
    first, *others = (row for each in inputs.values() for row in each.tables)
    bits = first.view(np.uint32)
    is_level = (bits[1:] == bits[:-1]) & (not strictly)
    rises = np.isfinite(first).all() and ((first[1:] > first[:-1]) | is_level).all()
    return bool(rises) and all(row.tobytes() == first.tobytes() for row in others)


def _ranked(b: Builder, inputs: dict[Value, Lookup]) -> dict[Value, Lookup]:
    """The inputs as their ranks among all the floats that can occur, if a table has room."""
    occurring = distinct(np.concatenate([each.entries.ravel() for each in inputs.values()]))[0]
    reals = np.unique(occurring)
    dtype, step = (DType.INT8, 1) if len(reals) <= 256 else (DType.INT16, SEGMENT)
    size, lowest = len(domain(dtype)), dtype.limits[0]
    has_order = len(reals) == len(occurring) and np.isfinite(reals).all()  # 0 and -0 have none
    if not has_order or len(reals) * step > size:
        return {}
    entries = reals[np.minimum(np.arange(size) // step, len(reals) - 1)]
    ranked = {}
    for value, each in inputs.items():
        ranks = Value(value.name, TensorType(value.shape, dtype))
        stored = lowest + step * np.searchsorted(reals, each.entries)
        if not try_store(b, each._replace(entries=stored), ranks):
            return {}
        ranked[value] = Lookup(ranks, entries)
    return ranked


def _moved(op: Op, inputs: dict[Value, Lookup]) -> Sequence[Array]:
    """Each output element's table, found by giving the CPU's kernel the tables' numbers."""
    from npuc.runtime import evaluate

    numbers, first = {}, 0
    for value, each in inputs.items():
        numbers[value] = np.broadcast_to(first + each.choices, value.shape).astype(np.float32)
        first += len(each.tables)
    arrays = [numbers[v] if v in numbers else np.asarray(v.data) for v in op.operands]
    return [each.astype(np.intp) for each in evaluate(op, arrays)]
