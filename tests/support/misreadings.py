"""Simulators that get one unconfirmed setting wrong, each in a way that hardware might.

`MISREADINGS` has, by setting and then by name, a function that gives a patch to enter.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from unittest import mock

import numpy as np

from npuc_ethosu.simulator import blockdep, driver, scaling
from npuc_ethosu.simulator.maps import INT8, INT16, INT32, INTERNAL, UINT8
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import Rounding
from npuc_ethosu.simulator.u55 import machine as u55
from npuc_ethosu.simulator.u85 import accumulators
from npuc_ethosu.simulator.u85 import machine as u85

_UNCACHED = driver._checked.__wrapped__


@contextmanager
def each_kernel(around):
    """`around(op, memory, run)` takes the place of running each kernel operation."""

    def wrapped(real, op, npu, memory):
        run = partial(real, op, npu, memory)
        return around(op, memory, run) if hasattr(op, "block") else run()

    with ExitStack() as stack:
        # The driver remembers a stream's steps, and they hold the function that runs them.
        stack.enter_context(mock.patch.object(driver, "_checked", _UNCACHED))
        for machine in u55, u85:
            stack.enter_context(mock.patch.object(machine, "_run", partial(wrapped, machine._run)))
        yield


def moved(change, names="", method="load"):
    """The operations of those names, or all, take `change(feature_map, op)` for a feature map."""
    real = getattr(Memory, method)

    def around(op, memory, run):
        if names and op.name not in names.split():
            return run()
        with mock.patch.object(Memory, method, lambda m, fm, *a: real(m, change(fm, op), *a)):
            return run()

    return each_kernel(around)


def _pixel(fm):
    return fm.size.depth * fm.element.size_bytes


def _row(fm):
    return (fm.size.width - 1) * fm.column_stride + _pixel(fm)


def _zero_x_is_dense(fm, op):
    return fm._replace(column_stride=fm.column_stride or _pixel(fm))


def _zero_y_is_dense(fm, op):
    return fm._replace(row_stride=fm.row_stride or _row(fm))


def _zero_is_one_element(fm, op):
    return fm._replace(column_stride=fm.column_stride or fm.element.size_bytes)


def _pixels_follow_on(fm, op):
    return fm._replace(column_stride=fm.column_stride and max(fm.column_stride, _pixel(fm)))


def _rows_follow_on(fm, op):
    return fm._replace(row_stride=fm.row_stride and max(fm.row_stride, _row(fm)))


def _by_unit(**changes):
    units = {"elementwise": "MAX MUL", "pool": "AVERAGE_POOL SUM_POOL", "convolution": "CONV"}
    return {
        f"{name}, in a {unit}": partial(moved, change, names)
        for name, change in changes.items()
        for unit, names in units.items()
    }


def _wrapping_at(row_of):
    """The first tile ends at `row_of` its true height."""

    def change(fm, op):
        first, *others = fm.tiles
        if not others:
            return fm
        row = min(row_of(len(first.rows)), fm.size.height)
        second = others[0]._replace(rows=range(row, fm.size.height))
        return fm._replace(tiles=(first._replace(rows=range(row)), second))

    return change


_NEVER_WRAPS = _wrapping_at(lambda rows: 1 << 16)


def rounded(instead, names):
    """Natural rounding in those operations is `instead(products, shift)`."""
    real = scaling._rescale

    def rescale(values, multiplier, shift, rounding, first_bit):
        if rounding is not Rounding.NATURAL:
            return real(values, multiplier, shift, rounding, first_bit)
        if isinstance(instead, Rounding):
            return real(values, multiplier, shift, instead, first_bit)
        return instead(values * multiplier, shift)

    def around(op, memory, run):
        with mock.patch.object(scaling, "_rescale", rescale if op.name == names else real):
            return run()

    return each_kernel(around)


def _to_even(products, shift):
    return (products + (1 << shift >> 1) - (shift > 0) * (1 - (products >> shift & 1))) >> shift


def _roundings(*names):
    modes = {m.name.lower(): m for m in Rounding if m is not Rounding.NATURAL}
    modes |= {"to even": _to_even, "a half added first": lambda p, s: (p + (1 << s)) >> s}
    return {f"{k} in {n}": partial(rounded, mode, n) for k, mode in modes.items() for n in names}


def _retyped(reads, writes, names):
    """Between those types, the input is read with the sign of the output."""

    def change(fm, op):
        is_hit = (op.ifm.element, op.ofm.element) == (reads, writes)
        return fm._replace(element=fm.element._replace(signed=not reads.signed)) if is_hit else fm

    return moved(change, names)


def _saturated_early(reads, writes, limits, names):
    """Between those types, the result is held within `limits`, as if it had another type."""

    def around(op, memory, run):
        ofm = run()
        if (op.ifm.element, op.ofm.element) == (reads, writes) and op.name in names.split():
            memory.store(
                getattr(op.ofm, "map", op.ofm), ofm.astype(np.int64).clip(*limits).astype(ofm.dtype)
            )
        return ofm

    return each_kernel(around)


def _type_pairs():
    cases = {}
    for name in "CONV", "DEPTHWISE", "MUL", "ADD", "SUB":
        pairs = [(INT8, UINT8), (UINT8, INT8), (INT8, INT16), (UINT8, INT16)]
        for reads, writes in pairs[:1] if name in ("CONV", "DEPTHWISE") else pairs:
            label = f"{name} from {reads} to {writes}"
            cases[f"{label} reads the other sign"] = partial(_retyped, reads, writes, name)
            cases[f"{label} saturates early"] = partial(
                _saturated_early, reads, writes, (0, 127), name
            )
    for writes in UINT8, INT16:
        cases[f"a sum to {writes} saturates as int8"] = partial(
            _saturated_early, INT32, writes, INT8.limits, "REDUCE_SUM"
        )
    return cases


def racing(unwritten):
    """A copy of a convolution's output misses the blocks `unwritten(newest first, BLOCKDEP)`."""
    last = []

    def around(op, memory, run):
        ofm = getattr(op.ofm, "map", op.ofm)
        previous, before = last.pop() if last else (None, None)
        if op.name == "CONV" and ofm:
            last.append((op, memory.load(ofm)))
        if not (previous and op.name == "MAX" and op.block_dependency):
            return run()
        written = getattr(previous.ofm, "map", previous.ofm)
        after = memory.load(written)
        stale = after.copy()
        newest_first = list(blockdep.blocks(written.size, previous.block, backwards=True))
        for box in unwritten(newest_first, op.block_dependency):
            stale[np.ix_(*box)] = before[np.ix_(*box)]
        memory.store(written, (stale + written.zero_point).astype(np.int8))
        result = run()
        memory.store(written, (after + written.zero_point).astype(np.int8))
        return result

    return each_kernel(around)


def _one_more_at(value):
    return lambda blocks, given: islice(blocks, given + (given == value))


@contextmanager
def late(in_flight, still_running):
    """Where that many DMAs are in flight, `still_running(them)` end after the next operation."""
    pending, real = [], Memory.copy

    def start(memory, source, destination):
        if destination.region == INTERNAL:
            return real(memory, source, destination)
        return pending.append((source, destination))

    def around(op, memory, run):
        slow = still_running(pending) if len(pending) == in_flight else []
        for transfer in (each for each in pending if each not in slow):
            real(memory, *transfer)
        result = run()
        for transfer in slow:
            real(memory, *transfer)
        pending.clear()
        return result

    with mock.patch.object(Memory, "copy", start), each_kernel(around):
        yield


def _waits(*values):
    ways = {
        "does not wait": list,
        "takes the short DMAs for the oldest": lambda running: running[:1],
    }
    return {f"{v} {k}": partial(late, v + 1, way) for k, way in ways.items() for v in values}


def _if_upscaled(change):
    return partial(moved, lambda fm, op: change(fm, op) if op.window.upscale else fm)


def _never_wraps(in_chains):
    """Only in the members of chains, or only in lone operations."""

    def change(fm, op):
        is_member = any(each.buffer is not None for each in (op.ofm, *op.inputs.values()))
        return _NEVER_WRAPS(fm, op) if is_member == in_chains else fm

    return change


def _without_zero_point(fm, op):
    return fm._replace(zero_point=0) if op.window.rows.span * op.window.columns.span > 1 else fm


@contextmanager
def _short_multipliers():
    real = accumulators.read_scales

    def read(*arguments):
        scales = real(*arguments)
        is_long = scales.multipliers >> 15 > 0
        return scales._replace(multipliers=scales.multipliers & ~(0xFFFF * is_long))

    with mock.patch.object(accumulators, "read_scales", read):
        yield


MISREADINGS = {
    "zero-stride": _by_unit(
        x_is_dense=_zero_x_is_dense, y_is_dense=_zero_y_is_dense, x_is_1=_zero_is_one_element
    ),
    "overlapping-pixels": _by_unit(dense_pixels=_pixels_follow_on, dense_rows=_rows_follow_on),
    "rolling-zero-insertion": {
        "never wraps": _if_upscaled(_NEVER_WRAPS),
        "counts upscaled rows": _if_upscaled(_wrapping_at(lambda rows: (rows + 1) // 2)),
        "doubles the tile": _if_upscaled(_wrapping_at(lambda rows: 2 * rows)),
        "wraps only at even rows": _if_upscaled(_wrapping_at(lambda rows: rows + rows % 2)),
    },
    "natural-mul": _roundings("MUL"),
    "natural-add": _roundings("ADD", "SUB"),
    "type-pairs": _type_pairs(),
    "reshaped-blockdep": {
        "does not wait": partial(racing, lambda blocks, given: blocks),
        "counts from the first block": partial(racing, lambda blocks, given: blocks[-given:]),
        **{f"{n} is {n + 1}": partial(racing, _one_more_at(n)) for n in (1, 2, 3)},
    },
    "dma-wait-1": _waits(1),
    "dma-wait-2": _waits(2, 3),
    "striped-chain": {
        "the first input never wraps": partial(moved, _never_wraps(True), "CONV"),
        "a later input never wraps": partial(moved, _never_wraps(True), "ADD"),
        "the output never wraps": partial(moved, _never_wraps(True), "ADD", "store"),
    },
    "nhwc-rolling-buffer": {
        "the first input never wraps": partial(moved, _never_wraps(False), "CONV"),
        "the second input never wraps": partial(moved, _never_wraps(False), "ADD"),
        "the output never wraps": partial(moved, _never_wraps(False), "CONV", "store"),
    },
    "pool-zero-point": {"is ignored": partial(moved, _without_zero_point, "SUM_POOL")},
    "narrow-int16-sums": {"keeps 15 bits of the multiplier": _short_multipliers},
}
