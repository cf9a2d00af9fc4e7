"""Where each row or column of a bilinear resize comes from. `axis` is 1 for rows, 2 for columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array, Op
from npuc.ir.attrs import ResizeOptions
from npuc.ir.windows import bilinear_positions, resize_spans


class Neighbours(NamedTuple):
    """The two positions that each result blends, and the weight of the second."""

    before: Array
    after: Array
    weight: Array


def _inside(op: Op, axis: int, positions: Array) -> Array:
    return np.clip(positions, 0, op.input(0).shape[axis] - 1).astype(np.int64)


def float_neighbours(op: Op, axis: int) -> Neighbours:
    inputs, outputs = np.array(resize_spans(op, axis), np.float32)
    half = 0.5 * op.attrs_as(ResizeOptions).half_pixel_centers
    where = (np.arange(op.output.shape[axis], dtype=np.float32) + half) * (inputs / outputs) - half
    before, after = _inside(op, axis, np.floor(where)), _inside(op, axis, np.ceil(where))
    return Neighbours(before, after, where - before.astype(np.float32))


def integer_neighbours(op: Op, axis: int) -> Neighbours:
    """Weights are in 1024ths. A position past the edge is clamped; TFLite Micro reads on."""
    where = bilinear_positions(op, axis)
    before, after = _inside(op, axis, where >> 10), _inside(op, axis, (where + 1023) >> 10)
    return Neighbours(before, after, where - (before << 10))
