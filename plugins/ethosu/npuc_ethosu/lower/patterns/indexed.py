"""Picks along an axis by a list of positions in memory, on an NPU that can gather."""

from __future__ import annotations

import math

from npuc_ethosu.ir.program import Operation
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.strided import Strided


def gather_indexed(
    b: Builder, source: Strided, axis: int, positions: Strided, target: Strided
) -> None:
    """`positions` is a dense int32 vector, as long as the `axis` of `target`.

    The hardware picks whole rows, so any axes before this one are first moved behind it.
    """
    order = (axis, *(other for other in range(len(source.shape)) if other != axis))
    source, target = source.transposed(order).raw, target.transposed(order).raw
    count, depth = target.shape[0], math.prod(target.shape[1:])
    table = b.reshape_for_kernel(source, 1, source.shape[0], depth)
    direct = target.try_reshape((1, count, depth))
    if direct is not None and direct.has_dense_depth:
        rows = direct
    else:
        rows = b.temporary((1, count, depth), target.dtype)
    for first in range(0, count, b.limits.max_extent - 1):
        length = min(b.limits.max_extent - 1, count - first)
        indices = positions.cut(0, first, length).reshaped(1, 1, length).view()
        ofm = rows.cut(1, first, length).view()
        b.emit(Operation.GATHER, table.view(), ofm, None, ifm2=indices)
    if rows is not direct:
        b.copy(rows.reshaped(*target.shape), target)
