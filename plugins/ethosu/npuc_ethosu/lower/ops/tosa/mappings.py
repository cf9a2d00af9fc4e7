"""TOSA's functions of one tensor: RESCALE with CLAMP, CAST and TABLE."""

from __future__ import annotations

import itertools

import numpy as np

from npuc.ir import Array, DType, Op, tosa
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.ir.scales import full_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.tosa import stages
from npuc_ethosu.lower.ops.tosa.layers import weighted
from npuc_ethosu.lower.ops.tosa.stages import STORED, lowering
from npuc_ethosu.lower.patterns import tables
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import slide
from npuc_ethosu.lower.rules import constant
from npuc_ethosu.lower.strided import Strided, size_of


def _rescale(op: Op, b: Builder) -> None:
    value, first = op.input(0), tosa.options(op).a
    if len(op.inputs) > 1:
        _rescale_channels(op, b)
        return
    is_bytes = value.dtype is op.output.dtype is DType.INT8
    if is_bytes and first.is_scaled and tables.try_tabulate(op, b):
        return
    (source,), target = stages.aligned(op, b, [value])
    scaled = stages.widened(b, source, first) if first.is_scaled else source
    stages.rescale(b, scaled, target, stages.output_stage(op))
    if is_bytes:
        tables.record(b, op.output, value, tables.evaluate_on(op, [tables.domain(DType.INT8)]))


def _rescale_channels(op: Op, b: Builder) -> None:
    """A depthwise convolution has a scale for each channel, but cannot read int32."""
    options, (multipliers, shifts) = tosa.options(op), tosa.output_scales(op)
    STORED.require(op.input(0).dtype is not DType.INT64, "int48")
    source, target = b.read(op.input(0)).centered(options.a.zero_point), stages.output_of(op, b)
    axis = len(target.shape) - 1 - multipliers.shape[::-1].index(multipliers.size)
    is_last = axis == len(target.shape) - 1
    if is_last and source.dtype is not DType.INT32 and not options.a.is_scaled:
        shape = (1, *size_of(target.shape))
        action = weighted(op, b, np.ones((multipliers.size, 1, 1, 1)), 0, Operation.DEPTHWISE)
        source = b.reshape_for_kernel(source, *shape)
        slide(b, action, source, target.reshaped(*shape), (Window1D(), Window1D()))
        return
    source, start = stages.widened(b, source, options.a), 0
    ones = [1] * (len(target.shape) - 1 - axis)
    factors = b.constant(multipliers.reshape(-1, *ones), DType.INT32)
    for shift, run in itertools.groupby(shifts.ravel().tolist()):
        count = len(list(run))
        ifm, ofm = (each.cut(axis, start, count) for each in (source, target))
        stage = stages.stage_of(1, shift, options.output.rounds_twice, stages.output_clamp(op))
        operands = ifm, factors.cut(0, start, count), ofm
        b.binary(Operation.MUL, *operands, stage.scale, stage.clamp, stage.rounding)
        start += count


def _cast(op: Op, b: Builder) -> None:
    """Takes the low bytes of each element. A bool is a byte."""
    source, target = b.place(op.input(0)).parts(DType.INT8), b.write(op.output).parts(DType.INT8)
    size = op.output.dtype.size_bytes
    if op.input(0).dtype.size_bytes < size:
        stages.rescale(b, b.read(op.input(0)), b.place(op.output), stages.Stage())
    else:
        b.copy(source.cut(-1, 0, size), target)


def _table(op: Op, b: Builder) -> None:
    value, entries = op.input(0), constant(op.input(1)).astype(np.int64)
    (source,), target = stages.aligned(op, b, [value])
    if value.dtype is DType.INT8:
        results = tosa.finished(op, entries)
        b.unary(source, target.raw, clamp=tables.table_activation(results, DType.INT8))
        tables.record(b, op.output, value, results)
        return
    bases, slopes, stage = entries[:-1], np.diff(entries), stages.output_stage(op)
    steepest = int(np.abs(slopes).max())
    tables.INTERPOLATION.require(steepest < 2**15, f"that of a step of {steepest}")
    if target.dtype is DType.INT16 and stage.scale == Scale(1, 7) and not target.zero_point:
        b.unary(_look_up(b, source, bases, slopes), target, clamp=stage.clamp)
        return
    # The hardware rounds its seven bits of fraction away, so each part is looked up apart.
    flat, calculate = np.zeros_like(bases), b.calculator(target.shape)
    base, slope, fraction = (
        _look_up(b, source, *pair) for pair in ((bases, flat), (slopes, flat), (flat, flat + 128))
    )
    terms = calculate(Operation.MUL, base, 128), calculate(Operation.MUL, slope, fraction)
    stages.rescale(b, calculate(Operation.ADD, *terms), target, stage, 2**22)


def _look_up(b: Builder, source: Strided, bases: Array, slopes: Array) -> Strided:
    result = b.temporary(source.shape, DType.INT16)
    table = tables.interpolated_table(bases, slopes)
    b.unary(source, result, clamp=full_range(DType.INT16)._replace(table=table))
    return result


LOWERINGS = (
    lowering(
        "RESCALE",
        _rescale,
        "Also CLAMP. One operation, or two into int32. From int32 with a scale for each channel,"
        " one for each run of equal shifts.",
        STORED,
    ),
    lowering("CAST", _cast, "A strided copy.")._replace(types=(DType.BOOL, *stages.SIGNED)),
    lowering(
        "TABLE",
        _table,
        "A table. For int16 that is not rescaled by 1/128, three tables and four operations.",
        tables.INTERPOLATION,
    )._replace(types=stages.SIGNED[:2]),
)
