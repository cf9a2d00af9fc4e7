"""The greatest elements of each row, and non-maximum suppression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op
from npuc_reference_cpu.checks import (
    FLOAT,
    INDICES,
    INTEGERS,
    require,
    require_shape,
    require_type,
)
from npuc_reference_cpu.kernels.common import Kernels, integers
from npuc_reference_cpu.parameters import tables


def top_k(op: Op, x: Array, k: Array) -> list[Array]:
    """Of equal elements the earlier comes first. NaN counts as greater than any number."""
    require_type(op, FLOAT | INTEGERS, op.input(0), op.outputs[0])
    index_type = require_type(op, INDICES | {DType.INT16}, op.outputs[1])
    (count,) = integers(op, k)
    require_shape(op, (*x.shape[:-1], count))
    last = x.shape[-1] - 1
    require(op, count <= last + 1, f"{count} results from rows of {last + 1}")
    require(op, last <= index_type.limits[1], f"{index_type} indices for rows of {last + 1}")
    order = last - np.argsort(x[..., ::-1], kind="stable")[..., ::-1][..., :count]
    return [np.take_along_axis(x, order, -1), order.astype(index_type.numpy)]


class _Candidate(NamedTuple):
    """A box whose score allows for the first `compared` of the boxes that are kept."""

    score: np.float32
    box: int
    compared: int


# Dequantized scores are often equal, and LiteRT then takes whichever its C++ library's heap gives.
# These two functions move entries as that heap does, which those of `heapq` do not.
def _push(heap: list[_Candidate], entry: _Candidate, hole: int) -> None:
    while hole and heap[(hole - 1) // 2].score < entry.score:
        heap[hole], hole = heap[(hole - 1) // 2], (hole - 1) // 2
    heap[hole] = entry


def _pop(heap: list[_Candidate]) -> _Candidate:
    best, last, hole = heap[0], heap.pop(), 0
    while (child := 2 * hole + 1) < len(heap):
        if child + 1 < len(heap) and heap[child + 1].score >= heap[child].score:
            child += 1
        heap[hole], hole = heap[child], child
    if heap:
        _push(heap, last, hole)
    return best


def _overlaps(box: Array, others: Array) -> Array:
    """Intersection over union, of boxes that are [least corner, greatest corner]."""
    area, areas = np.prod(box[1] - box[0]), np.prod(others[:, 1] - others[:, 0], axis=1)
    sides = np.minimum(box[1], others[:, 1]) - np.maximum(box[0], others[:, 0])
    shared = np.prod(np.maximum(sides, 0), axis=1)
    return np.where((area > 0) & (areas > 0), shared / (area + areas - shared), 0)


def suppress(op: Op, boxes: Array, scores: Array, most: Array, *limits: Array) -> list[Array]:
    """With a positive sigma, an overlap below the limit lowers a box's score: soft suppression."""
    require_type(op, FLOAT, *op.operands[:2], *op.operands[3:], *op.outputs[1:-1])
    require_type(op, {DType.INT32}, op.outputs[0], op.outputs[-1])
    require_shape(op, integers(op, most))
    overlap_limit, threshold, sigma = (*(limit.flat[0] for limit in limits), 0)[:3]
    require(op, sigma >= 0, "a negative sigma")
    corners = np.sort(boxes.reshape(-1, 2, 2), axis=1)
    heap: list[_Candidate] = []

    def offer(entry: _Candidate) -> None:
        if entry.score > threshold:
            heap.append(entry)
            _push(heap, entry, len(heap) - 1)

    for box, score in enumerate(scores.flat):
        offer(_Candidate(score, box, 0))
    kept, kept_scores = np.zeros(most.item(), np.int32), np.zeros(most.item(), np.float32)
    count, wanted = 0, min(len(heap), len(kept))
    while heap and count < wanted:
        score, box, compared = best = _pop(heap)
        overlaps = _overlaps(corners[box], corners[kept[compared:count]])[::-1]
        if (overlaps >= overlap_limit).any():
            continue
        for decay in tables.exp(-0.5 / sigma * overlaps * overlaps) if sigma else ():
            score = score * decay if score > threshold else score
        # Even a box that is kept goes back, to be suppressed by itself.
        offer(_Candidate(score, box, count))
        if score == best.score:
            kept[count], kept_scores[count] = box, score
            count += 1
    return [*(kept, kept_scores)[: len(op.outputs) - 1], np.array(count, np.int32)]


KERNELS: Kernels = {
    "NON_MAX_SUPPRESSION_V4": suppress,
    "NON_MAX_SUPPRESSION_V5": suppress,
    "TOPK_V2": top_k,
}
