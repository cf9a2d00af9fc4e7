"""Resizes with the NPU's own operation, where its samples are exactly TFLite's."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Op, attrs
from npuc.ir.windows import bilinear_positions, nearest_positions, resize_spans
from npuc_ethosu.ir.program import Operation, Sampling
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.strided import Strided

WHOLE = 1024  # TFLite's integer kernel holds positions in units of 1/1024
_LARGEST_UNIT = 2048
_SUM_BITS = 32  # of a blend, before it is divided by its units


def try_resize(op: Op, b: Builder, source: Strided) -> bool:
    """Only to enlarge: no stream of Vela's has a step above a pixel."""
    is_nearest = op.kind == "RESIZE_NEAREST_NEIGHBOR"
    operation = Operation.NEAREST if is_nearest else Operation.BILINEAR
    if not b.can(operation) or max(source.shape) > b.limits.max_extent:
        return False
    down, across = ((_nearest if is_nearest else _bilinear)(op, axis) for axis in (1, 2))
    if not (down and across and _is_legal(down) and _is_legal(across)):
        return False
    if not is_nearest and down.unit * across.unit << 8 * source.dtype.size_bytes > 1 << _SUM_BITS:
        return False
    target = b.write(op.output).raw
    for batch in range(source.shape[0]):
        ifm, ofm = source.pick(0, batch).view(), target.pick(0, batch).view()
        b.emit(operation, ifm, ofm, None, sampling=(down, across))
    return True


def _is_legal(sampling: Sampling) -> bool:
    step, offset, unit = sampling
    return 0 < step <= unit <= _LARGEST_UNIT and -unit <= offset < unit


def _reduced(step: int, offset: int, unit: int) -> Sampling:
    common = math.gcd(step, offset, unit)
    return Sampling(step // common, offset // common, unit // common)


def _nearest(op: Op, axis: int) -> Sampling | None:
    """TFLite finds the positions in floating point, so each one is checked."""
    wanted, (inputs, outputs) = nearest_positions(op, axis), resize_spans(op, axis)
    options = op.attrs_as(attrs.ResizeOptions)
    own = options.half_pixel_centers * inputs - (not options.align_corners) * outputs
    for offset in inputs - outputs, own:  # the first, from centre to centre, is Vela's
        places = 2 * inputs * np.arange(len(wanted)) + offset + outputs
        found = (places // max(2 * outputs, 1)).clip(0, op.input(0).shape[axis] - 1)
        if outputs and np.array_equal(found, wanted):
            return _reduced(2 * inputs, offset, 2 * outputs)
    return None


def _bilinear(op: Op, axis: int) -> Sampling | None:
    first, *others = bilinear_positions(op, axis)[:2].tolist()
    if op.input(0).shape[axis] == op.output.shape[axis] == 1:
        return Sampling(1, 0, 1)
    return _reduced(others[0] - first, first, WHOLE) if others else None
