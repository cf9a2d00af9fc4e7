"""TOSA's operators that only move elements. Nearly all are TFLite's under another name."""

from __future__ import annotations

import numpy as np

from npuc.importers.tosa.nodes import ANY, NUMBERS, Call, Translation
from npuc.ir import DType, Value, attrs
from npuc.ir.shapes import ranked, require


def _per_axis(c: Call, index: int, count: int = 1) -> list[int]:
    numbers = c.integers(index, count * len(c.x.shape))
    require(all(0 <= number < 2**31 for number in numbers), f"has the sizes {numbers}")
    return numbers


def _pad(c: Call) -> Value:
    return c.g.pad(c.x, np.reshape(_per_axis(c, 1, 2), (-1, 2)), c.number(2))


def _sized(c: Call) -> Value:
    sizes = (c.g.constant(_per_axis(c, index)) for index in range(1, len(c.inputs)))
    return c.g.add(c.node.kind, (c.x, *sizes))


def _indices(c: Call) -> Value:
    """They pick among the rows of each batch."""
    (batches, rows, _), indices = ranked(c.x, 3), c.inputs[1]
    require(indices.dtype is DType.INT32, f"has indices of {indices.dtype}")
    require(ranked(indices, 2)[0] == batches, f"has indices of {list(indices.shape)}")
    if indices.data is not None:
        require(0 <= indices.data.min() <= indices.data.max() < rows, "has an index out of range")
    return indices


def _gather(c: Call) -> Value:
    """With constant indices the batches are one, which is what backends take best."""
    indices = _indices(c)
    if indices.data is None:
        return c.add("GATHER", c.x, indices)
    batches, rows, depth = c.x.shape
    picks = c.g.constant(np.ravel(indices.data + rows * np.arange(batches)[:, None]))
    inputs = c.g.reshape(c.x, (batches * rows, depth)), picks
    return c.g.reshape(c.g.add("GATHER", inputs, attrs.GatherOptions()), (*indices.shape, depth))


def _scatter(c: Call) -> Value:
    """With constant indices, it gathers from the old rows and the new ones together."""
    indices, updates = _indices(c), c.inputs[2]
    if indices.data is None:
        return c.add("SCATTER", *c.inputs)
    require(updates.shape[:2] == indices.shape, f"has updates of {list(updates.shape)}")
    batches, rows, _ = c.x.shape
    picks = np.tile(np.arange(rows), (batches, 1))
    picks[np.arange(batches)[:, None], indices.data] = rows + np.arange(indices.shape[1])
    return _gather(c._replace(inputs=(c.g.concatenate((c.x, updates), 1), c.g.constant(picks))))


_ALL = f"{ANY} int4 int48"

TRANSLATIONS = (
    Translation("CONCAT", "x*", ANY, lambda c: c.g.concatenate(c.inputs, c.axis)),
    Translation("GATHER", "x-", NUMBERS, _gather),
    Translation("IDENTITY", "x", _ALL, lambda c: c.x),
    Translation("PAD", "x-x", ANY, _pad),
    Translation("RESHAPE", "x-", _ALL, lambda c: c.g.reshape(c.x, c.result.shape)),
    Translation(
        "REVERSE", "x", ANY, lambda c: c.g.add("REVERSE_V2", (c.x, c.g.constant([c.axis])))
    ),
    Translation("SCATTER", "x-x", NUMBERS, _scatter),
    Translation("SLICE", "x--", ANY, _sized),
    Translation("TILE", "x-", ANY, _sized),
    Translation(
        "TRANSPOSE", "x", _ALL, lambda c: c.g.transpose(c.x, c.vector("perms", len(c.x.shape)))
    ),
)
