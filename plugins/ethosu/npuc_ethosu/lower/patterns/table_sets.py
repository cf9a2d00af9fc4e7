"""Computes a `Lookup`, whose table may change with the position, though a kernel has only one."""

from __future__ import annotations

import itertools

import numpy as np

from npuc.ir import Array, DType, TensorType, Value
from npuc_ethosu.ir.program import Activation, Operation, Scale, Weights
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.lower.builder import Builder, Lookup
from npuc_ethosu.lower.patterns.lines import finest_shift, fit_lines, fit_multipliers
from npuc_ethosu.lower.patterns.masks import choose
from npuc_ethosu.lower.patterns.tables import (
    SEGMENT,
    domain,
    interpolated_table,
    record,
    table_activation,
    widen_by_table,
)
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import Filter, slide
from npuc_ethosu.lower.rules import BYTES
from npuc_ethosu.lower.strided import Strided, size_of

_FEW_TABLES = 4
_MOST_SLICES = 512
_WEIGHT = 127  # lets a bias move a line by a fraction of an input's step
_INT16_GAIN = 2**14  # lengthens the shift, so that the first of two roundings hardly matters
_LINE_SHIFT = 31  # the longest with which both roundings agree


def try_store(b: Builder, lookup: Lookup, result: Value) -> bool:
    """Writes the 8- or 16-bit `result`, unless no form is exact."""
    root, choices = lookup.root, lookup.choices
    numbers = Value(result.name, TensorType(choices.shape, DType.INT32), choices.astype(np.int32))
    (source, spread), target = b.aligned([root, numbers], result)
    # The choices, with their axes in the order that `aligned` gave to the others.
    strides = [stride * choices.itemsize for stride in spread.strides]
    choice = np.lib.stride_tricks.as_strided(choices.ravel(), spread.shape, strides)
    choice = choice.reshape((1,) * (len(target.shape) - choice.ndim) + choice.shape)
    source, tables = source.broadcast(target.shape), lookup.tables.astype(np.int64)
    if len(tables) == 1 and _by_one_table(b, source, tables[0], target):
        if root.dtype in BYTES and result.dtype in BYTES:
            record(b, result, root, lookup.entries)
        return True
    forms = (_by_slices, _by_masks) if source.dtype in BYTES else ()
    return any(form(b, source, tables, choice, target) for form in (*forms, _by_products))


def _by_one_table(b: Builder, source: Strided, entries: Array, target: Strided) -> bool:
    source, target = source.raw, target.raw
    if source.dtype in BYTES and target.dtype in BYTES:
        table = table_activation(entries, source.dtype)
        b.unary(source, target._replace(dtype=source.dtype), clamp=table)
    elif source.dtype in BYTES:
        b.rescale(widen_by_table(b, source, entries), target, UNIT)
    elif np.array_equal(entries, domain(source.dtype).clip(entries[0], entries[-1])):
        b.unary(source, target, clamp=Activation(int(entries[0]), int(entries[-1])))
    elif not np.ptp(segments := entries.reshape(-1, SEGMENT), axis=1).any():
        steps = interpolated_table(segments[:, 0], np.zeros(len(segments)))
        wide = target if target.dtype is DType.INT16 else b.temporary(target.shape, DType.INT16)
        b.unary(source, wide, clamp=full_range(DType.INT16)._replace(table=steps))
        if wide is not target:
            b.unary(wide, target)
    else:
        return False
    return True


def _by_slices(b: Builder, source: Strided, tables: Array, choice: Array, target: Strided) -> bool:
    """Where one axis decides: a table for each slice, or a line for each of many channels."""
    axes = [axis for axis, length in enumerate(choice.shape) if length > 1]
    if len(axes) > 1:
        return False
    axis, numbers = axes[0], choice.ravel()
    labels: Array = numbers
    lines = None
    is_depth = axis == choice.ndim - 1 and min(source.strides) > 0
    if is_depth and target.dtype in BYTES and np.count_nonzero(np.diff(numbers)) >= 2:
        lines, fits = _lines(source, tables, target)
        labels = np.where(fits[numbers], -1, numbers)
    ends = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    if len(ends) > _MOST_SLICES + 1:
        return False
    for first, end in itertools.pairwise(ends):
        ifm, ofm = (each.cut(axis, first, end - first) for each in (source, target))
        if lines and labels[first] < 0:
            clamp = Activation(int(tables.min()), int(tables.max()))
            _apply_lines(b, lines, numbers[first:end], ifm, ofm, clamp)
        else:
            _by_one_table(b, ifm, tables[labels[first]], ofm)
    return True


def _lines(source: Strided, tables: Array, target: Strided) -> tuple[Weights, Array]:
    """A channel of a 1x1 depthwise convolution for each table, and whether it equals the table."""
    inputs = domain(source.dtype).astype(np.int64) - source.zero_point
    expected = tables - target.zero_point
    low, high = int(expected.min()), int(expected.max())
    slopes, intercepts = fit_lines(inputs, expected, low, high)
    values = _WEIGHT * np.sign(slopes).astype(np.int64)
    units = np.where(slopes == 0, 1 / _WEIGHT, np.abs(slopes) / _WEIGHT)
    biases = np.round(intercepts / units).clip(-(2**30), 2**30).astype(np.int64)
    shift = min(_LINE_SHIFT, finest_shift(units.max()))
    sums = values[:, None] * inputs + biases[:, None]
    multipliers, misses = fit_multipliers(sums, expected, shift, low, high)
    shifts = np.full(len(tables), shift)
    weights = Weights(values.astype(np.int16).reshape(-1, 1, 1, 1), biases, multipliers, shifts)
    return weights, (misses == 0) & (multipliers >= 0)


def _apply_lines(
    b: Builder, lines: Weights, numbers: Array, source: Strided, target: Strided, clamp: Activation
) -> None:
    fields = lines.values, lines.biases, lines.multipliers, lines.shifts
    action = Filter(Operation.DEPTHWISE, clamp, Weights(*(each[numbers] for each in fields)))
    shape = (1, *size_of(target.shape))
    ifm = b.reshape_for_kernel(source, *shape)
    slide(b, action, ifm, target.reshaped(*shape), (Window1D(), Window1D()))


def _by_masks(b: Builder, source: Strided, tables: Array, choice: Array, target: Strided) -> bool:
    """Each of a few tables is applied everywhere, and kept where it is wanted."""
    if len(tables) > _FEW_TABLES:
        return False

    def looked_up(entries: Array) -> Array | Strided:
        if not np.ptp(entries):
            return entries[:1]
        everywhere = b.temporary(target.shape, target.dtype)
        _by_one_table(b, source, entries, everywhere)
        return everywhere

    so_far = looked_up(tables[0])
    for number in range(1, len(tables)):
        joined = target if number == len(tables) - 1 else b.temporary(target.shape, target.dtype)
        choose(b, choice == number, looked_up(tables[number]), so_far, joined)
        so_far = joined
    return True


def _by_products(
    b: Builder, source: Strided, tables: Array, choice: Array, target: Strided
) -> bool:
    """Lines through zero are a 32-bit product with constants, in any arrangement."""
    gain = 1 if source.dtype in BYTES else _INT16_GAIN
    factors = gain * (domain(source.dtype).astype(np.int64) - source.zero_point)
    expected = tables - target.zero_point
    low, high = int(expected.min()), int(expected.max())
    shift = finest_shift((np.abs(expected) / np.maximum(np.abs(factors), 1)).max())
    shift = min(shift, _LINE_SHIFT) if source.dtype in BYTES else shift
    multipliers, misses = fit_multipliers(factors, expected, shift, low, high)
    if misses.any():
        return False
    wide = b.binary(Operation.MUL, source, gain, b.temporary(target.shape, DType.INT32))
    clamp = Activation(int(tables.min()), int(tables.max()))
    constants = b.constant(multipliers[choice], DType.INT32)
    b.binary(Operation.MUL, wide, constants, target, Scale(1, shift), clamp)
    return True
