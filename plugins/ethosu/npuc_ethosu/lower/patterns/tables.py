"""Functions of one tensor as lookup tables, which the CPU's kernels fill and so are exact."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from npuc.errors import InputError
from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.ir.scales import full_range
from npuc_ethosu.lower.builder import Builder, Lookup
from npuc_ethosu.lower.rules import (
    BYTES,
    SHAPES,
    Rule,
    UnsupportedError,
    constant,
    require_one_type,
)
from npuc_ethosu.lower.strided import Strided

SEGMENT = 128  # the int16 inputs that share one entry of a table

REFERENCE = Rule(
    "reference-kernel",
    "the answer of the CPU's kernel, from which the table is made,",
    "a result for every input",
    "use a type and scales that TFLite Micro takes for this operator",
)
INTERPOLATION = Rule(
    "int16-table",
    "the error of an interpolated int16 table",
    "0",
    "use int8 activations for this operator",
)


def domain(dtype: DType) -> Array:
    """Every value of a type, the least first."""
    low, high = dtype.limits
    return np.arange(low, high + 1, dtype=dtype.numpy)


def evaluate_on(op: Op, inputs: Sequence[Array]) -> Array:
    """What an elementwise operator makes of vectors of one length, in place of its operands."""
    from npuc.runtime import evaluate

    def vector(value: Value) -> Value:
        return Value(value.name, dataclasses.replace(value.type, shape=inputs[0].shape))

    trial = Op(op.kind, tuple(map(vector, op.operands)), (vector(op.output),), op.attrs, op.version)
    try:
        with np.errstate(all="ignore"):
            return evaluate(trial, inputs)[0]
    except InputError as error:
        raise UnsupportedError(REFERENCE, f'"{error}"') from error


def lookup_of(b: Builder, value: Value) -> Lookup | None:
    """The value as a function of an 8-bit tensor, if it is one."""
    if value in b.lookups:
        return b.lookups[value]
    return Lookup(value, domain(value.dtype)) if value.dtype in BYTES else None


def try_tabulate(op: Op, b: Builder) -> bool:
    """Makes a table of an operator whose inputs are scalars and functions of one 8-bit tensor."""
    tensors = [value for value in op.operands if not is_scalar(value)] or op.operands[:1]
    lookups = [lookup for value in tensors if (lookup := lookup_of(b, value))]
    if len(lookups) < len(tensors) or any(each.root is not lookups[0].root for each in lookups):
        return False
    root = lookups[0].root
    if root.type.elements != op.output.type.elements:
        return False
    # Starting from the nearest tensor lets the table before this one merge into its producer.
    nearest = tensors[0]
    if nearest.dtype in BYTES and all(value is nearest for value in tensors):
        entries = _entries(op, {nearest: domain(nearest.dtype)})
        record(b, op.output, nearest, entries)
        root = nearest
    else:
        entries = _entries(op, {v: each.entries for v, each in zip(tensors, lookups, strict=True)})
        b.lookups[op.output] = Lookup(root, entries)
    (source,), target = b.aligned([root], op.output)
    table = table_activation(entries, source.dtype)
    b.unary(source.raw, target.raw._replace(dtype=source.dtype), clamp=table)
    return True


def record(b: Builder, result: Value, source: Value, entries: Array) -> None:
    """Notes that `result` is `entries` looked up by the 8-bit `source`."""
    inner = lookup_of(b, source)
    assert inner
    positions = inner.entries.astype(np.intp) - source.dtype.limits[0]
    b.lookups[result] = Lookup(inner.root, entries[positions])


def is_scalar(value: Value) -> bool:
    data = value.data
    return data is not None and bool((data == data.flat[0]).all())


def _entries(op: Op, known: dict[Value, Array]) -> Array:
    return evaluate_on(
        op,
        [
            known[value] if value in known else np.resize(constant(value).flat[0], 256)
            for value in op.operands
        ],
    )


def table_activation(entries: Array, dtype: DType) -> Activation:
    """Looks up an 8-bit result of type `dtype`. Only the low byte of each entry counts."""
    return full_range(dtype)._replace(table=entries.astype(np.uint8).tobytes())


def widen_by_table(b: Builder, source: Strided, entries: Array) -> Strided:
    """The int32 `entries` that the 8-bit `source` selects."""
    target = b.temporary(source.shape, DType.INT32)
    lowest = DType.INT8.limits[0] - source.dtype.limits[0]
    b.binary(Operation.SUB, source.raw, 0, target.centered(lowest), clamp=word_table(entries))
    return target


def word_table(entries: Array) -> Activation:
    """Looks up an int32 by a result in the range of int8."""
    return Activation(*DType.INT8.limits, entries.astype("<i4").tobytes(), DType.INT8)


def interpolated_table(bases: Array, slopes: Array) -> bytes:
    return np.stack([bases, slopes], axis=1).astype("<i2").tobytes()


def tabulate_int16(op: Op, b: Builder) -> None:
    """For operators that TFLite itself computes by interpolating between 513 samples."""
    source = op.input(0)
    require_one_type(source, op.output)
    SHAPES.require(source.shape == op.output.shape, list(op.output.shape))
    results = evaluate_on(op, [domain(DType.INT16)]).astype(np.int64).reshape(-1, SEGMENT)
    bases = results[:, :1]
    # A segment does not show its end, so its slope is one of a few that fit its last element.
    guesses = (results[:, -1:] - bases) * SEGMENT // (SEGMENT - 1) + np.arange(-1, 3)
    guesses = np.clip(guesses, *DType.INT16.limits)
    lines = (guesses[..., None] * np.arange(SEGMENT) + SEGMENT // 2) // SEGMENT
    errors = np.abs(lines - (results - bases)[:, None]).max(axis=2)
    worst = errors.min(axis=1).max()
    INTERPOLATION.require(worst == 0, f"up to {worst}")
    slopes = np.take_along_axis(guesses, errors.argmin(axis=1)[:, None], axis=1)
    lookup = full_range(DType.INT16)._replace(table=interpolated_table(bases[:, 0], slopes[:, 0]))
    (ifm,), ofm = b.aligned([source], op.output)
    b.unary(ifm.raw, ofm.raw, clamp=lookup)
