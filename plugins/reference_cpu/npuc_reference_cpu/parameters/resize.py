"""Where each row or column of a resized image comes from. `axis` is 1 for rows, 2 for columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array, Op
from npuc_reference_cpu.fixed import round_away


class Neighbours(NamedTuple):
    """The two positions that each result blends, and the weight of the second."""

    before: Array
    after: Array
    weight: Array


def _ratio(op: Op, axis: int) -> tuple[int, int]:
    source, result = op.input(0).shape[axis], op.output.shape[axis]
    return (source - 1, result - 1) if op.attrs.align_corners and result > 1 else (source, result)


def _centres(op: Op, axis: int) -> Array:
    source, result = np.array(_ratio(op, axis), np.float32)
    positions = np.arange(op.output.shape[axis], dtype=np.float32)
    return np.asarray((positions + 0.5 * op.attrs.half_pixel_centers) * (source / result))


def _inside(op: Op, axis: int, positions: Array) -> Array:
    return np.clip(positions, 0, op.input(0).shape[axis] - 1).astype(np.int64)


def nearest(op: Op, axis: int) -> Array:
    centres = _centres(op, axis)
    return _inside(op, axis, round_away(centres) if op.attrs.align_corners else np.floor(centres))


def float_neighbours(op: Op, axis: int) -> Neighbours:
    where = _centres(op, axis) - 0.5 * op.attrs.half_pixel_centers
    before, after = _inside(op, axis, np.floor(where)), _inside(op, axis, np.ceil(where))
    return Neighbours(before, after, where - before.astype(np.float32))


def integer_neighbours(op: Op, axis: int) -> Neighbours:
    """Weights are in 1024ths. A position past the edge is clamped; TFLite Micro reads on."""
    source, result = _ratio(op, axis)
    step = (1024 * source + result // 2) // max(result, 1)
    where = np.arange(op.output.shape[axis]) * step
    if op.attrs.half_pixel_centers:
        where += step // 2 - 512
    before, after = _inside(op, axis, where >> 10), _inside(op, axis, (where + 1023) >> 10)
    return Neighbours(before, after, where - (before << 10))
