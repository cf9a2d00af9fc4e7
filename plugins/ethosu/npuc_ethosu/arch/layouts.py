"""Which layouts the views of a tensor allow."""

from __future__ import annotations

from collections.abc import Sequence

from npuc_ethosu.arch.units import BRICK_DEPTH
from npuc_ethosu.ir.program import Tensor, View


def dense_row_bytes(tensor: Tensor) -> int:
    return tensor.row_elements * tensor.dtype.size_bytes


def row_extent_bytes(view: View) -> int:
    return ((view.shape.width - 1) * view.stride_x + view.shape.depth) * view.dtype.size_bytes


def keeps_to_rows(view: View) -> bool:
    """Whether each row of the view lies inside one row of its tensor, a later one each time."""
    pitch, element_bytes = dense_row_bytes(view.tensor), view.dtype.size_bytes
    steps = view.shape.height == 1 or (
        view.stride_y > 0 and view.stride_y * element_bytes % pitch == 0
    )
    return steps and view.offset * element_bytes % pitch + row_extent_bytes(view) <= pitch


def allows_bricks(tensor: Tensor, views: Sequence[View]) -> bool:
    """Bricks have a fixed stride along x, and can be entered only at a brick's first channel."""
    depth = tensor.shape.depth
    return all(
        keeps_to_rows(view)
        and view.dtype.size_bytes == tensor.dtype.size_bytes
        and (view.stride_x == depth or view.shape.width == 1)
        and view.offset % depth % BRICK_DEPTH == 0
        and view.offset % depth + view.shape.depth <= depth
        for view in views
    )
