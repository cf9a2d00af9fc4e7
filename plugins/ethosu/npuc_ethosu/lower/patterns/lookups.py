"""Elementwise operators on constants and functions of one tensor, as tables of their results.

Nothing is computed on the NPU here, so a result may be a float or a bool.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.lower.builder import Builder, Lookup
from npuc_ethosu.lower.patterns.tables import domain, evaluate_on
from npuc_ethosu.lower.rules import QUANTIZED

UNSTORED = (DType.FLOAT32, DType.BOOL)
_MOST_ENTRIES = 2**22  # in all the tables of one value


def compose(op: Op, b: Builder) -> Lookup | None:
    """The operator's result as a function of one tensor, if it is one."""
    computed = [value for value in op.operands if value.data is None]
    known = [b.lookups[v] for v in computed if v.dtype in UNSTORED and v in b.lookups]
    if not computed or selects_rows(op):
        return None
    root = known[0].root if known else computed[0]
    if root.dtype not in QUANTIZED:
        return None
    operands = [each for value in op.operands if (each := _as_function(b, value, root))]
    if len(operands) < len(op.operands):
        return None
    length = len(domain(root.dtype))
    choices = np.broadcast_arrays(*(each.choices for each in operands))
    counts = [len(each.tables) for each in operands]
    cases, choice = np.unique(np.ravel_multi_index(choices, counts), return_inverse=True)
    if len(cases) * length > _MOST_ENTRIES:
        return None
    inputs = [
        np.broadcast_to(each.tables[rows], (len(cases), length)).ravel()
        for each, rows in zip(operands, np.unravel_index(cases, counts), strict=True)
    ]
    tables = evaluate_on(op, inputs).reshape(len(cases), length)
    return lookup(root, tables, choice.reshape(choices[0].shape))


def selects_rows(op: Op) -> bool:
    """SELECT lets a vector choose along the first axis, where broadcasting would take the last."""
    return op.kind == "SELECT" and len(op.input(0).shape) == 1 < len(op.output.shape)


def lookup(root: Value, tables: Array, choice: Array) -> Lookup:
    """With each table once, and with `choice` as small as broadcasting allows."""
    used, choice = distinct(choice)
    numbers: dict[bytes, int] = {}
    renamed = np.array([numbers.setdefault(tables[n].tobytes(), len(numbers)) for n in used])
    tables = tables[used[np.unique(renamed, return_index=True)[1]]]
    if len(tables) == 1:
        return Lookup(root, tables[0])
    return Lookup(root, tables, collapsed(renamed[choice]))


def distinct(data: Array) -> tuple[Array, Array]:
    """The different values, told apart by their bits, and which of them each element is."""
    bits, which = np.unique(data.ravel().view(f"u{data.itemsize}"), return_inverse=True)
    return bits.view(data.dtype), which.reshape(data.shape)


def collapsed(data: Array) -> Array:
    """With a length of 1 along each axis along which nothing changes."""
    for axis in range(data.ndim):
        first = data.take([0], axis)
        if (data == first).all():
            data = first
    return data


def _as_function(b: Builder, value: Value, root: Value) -> Lookup | None:
    """A constant has a table of one entry for each of its values."""
    if value.data is not None:
        values, which = distinct(value.data)
        return Lookup(root, values[:, None], collapsed(which))
    if value is root:
        return Lookup(root, domain(root.dtype))
    known = b.lookups.get(value)
    return known if known and known.root is root else None
