"""Expands a sparse tensor, which is stored as a tree with one level for each axis or block axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from npuc import limits
from npuc.ir.shapes import require
from npuc.ir.types import Array, Shape
from npuc.tflite.flatbuffer import Table

_DENSE = 0
_INDEX_VECTORS = {1: ("Int32Vector", "i"), 2: ("Uint16Vector", "H"), 3: ("Uint8Vector", "B")}
_FAULT = "is sparse, with indices that do not suit its shape"


def stored_positions(sparsity: Table, shape: Shape) -> Array:
    """Where in the flattened tensor each stored value belongs. The rest is 0."""
    levels = sparsity.tables("dim_metadata", "DimensionMetadata", 2 * limits.RANK)
    positions = np.zeros(1, np.int64)
    for level, (size, stride) in zip(levels, _axes(sparsity, levels, shape), strict=True):
        if level.scalar("format") == _DENSE:
            positions = np.add.outer(positions, stride * np.arange(size)).ravel()
            continue
        segments = _vector(level, "array_segments")[: len(positions) + 1]
        indices, counts = _vector(level, "array_indices"), np.diff(segments)
        require(len(segments) > len(positions) and segments[0] == 0, _FAULT)
        require(np.all((counts >= 0) & (counts <= size)) and segments[-1] <= len(indices), _FAULT)
        indices = indices[: segments[-1]]
        require(np.all((indices >= 0) & (indices < size)), _FAULT)
        positions = np.repeat(positions, counts) + stride * indices
    return positions


def _axes(sparsity: Table, levels: Sequence[Table], shape: Shape) -> list[tuple[int, int]]:
    """The size of each level, and the elements of the dense tensor between two of its steps."""
    order, blocked = sparsity.numbers("traversal_order"), sparsity.numbers("block_map")
    rank = len(shape)
    require(sorted(order) == list(range(rank + len(blocked))) and len(levels) == len(order), _FAULT)
    axes = [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]
    for number, axis in enumerate(blocked):
        block = levels[order.index(rank + number)].scalar("dense_size")
        require(0 <= axis < rank and block > 0 and axes[axis][0] % block == 0, _FAULT)
        size, stride = axes[axis]
        axes[axis] = size // block, stride * block
        axes.append((block, stride))
    return [axes[axis] for axis in order]


def _vector(level: Table, field: str) -> Array:
    name, code = _INDEX_VECTORS.get(level.scalar(f"{field}_type"), (None, ""))
    table = level.table(field, name) if name else None
    return np.array(table.numbers("values", code) if table else (), np.int64)
