"""How a tensor is laid out in memory, and which layouts its views allow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.arch import BRICK_DEPTH
from npuc_ethosu.arch.jobs import FeatureMap
from npuc_ethosu.ir.program import Size, Tensor, View


class Storage(NamedTuple):
    """A tensor as `rows` rows of `row_bytes`, the unit in which it is filled and freed.

    If some view cuts across the tensor's own rows it is not `regular`, and each byte counts as a
    row. `rolling_rows`, if set, is how many rows a rolling buffer holds at once.
    """

    tensor: Tensor
    memory: str
    regular: bool
    bricks: bool = False
    rolling_rows: int = 0

    @property
    def rows(self) -> int:
        height = self.tensor.shape.height
        return height if self.regular else height * dense_row_bytes(self.tensor)

    @property
    def row_bytes(self) -> int:
        if not self.bricks:
            return dense_row_bytes(self.tensor) if self.regular else 1
        _, width, depth = self.tensor.shape
        return width * (depth + -depth % BRICK_DEPTH) * self.tensor.dtype.size_bytes

    @property
    def size_bytes(self) -> int:
        return (self.rolling_rows or self.rows) * self.row_bytes

    def rows_of(self, view: View) -> tuple[int, int, int]:
        """A view's first row, the step between its rows, and the rows that each one covers."""
        element_bytes = view.dtype.size_bytes
        offset, stride_y = view.offset * element_bytes, view.stride_y * element_bytes
        if not self.regular:
            return offset, stride_y, _row_extent_bytes(view)
        pitch = dense_row_bytes(self.tensor)
        return offset // pitch, stride_y // pitch if view.shape.height > 1 else 1, 1

    def feature_map(
        self, view: View, region: int, base: int, row: int, channel: int, shape: Size
    ) -> FeatureMap:
        """The part of `view` that has `shape` and starts at its given row and channel."""
        element_bytes, row_bytes = view.dtype.size_bytes, self.row_bytes
        first, step, _ = self.rows_of(view)
        stride_x, stride_c = view.stride_x * element_bytes, element_bytes
        if self.bricks:
            _, width, depth = self.tensor.shape
            x, c = divmod(view.offset % (width * depth), depth)
            stride_x = BRICK_DEPTH * element_bytes
            stride_c = width * stride_x
            base += (c + channel) // BRICK_DEPTH * stride_c + x * stride_x
        else:
            base += view.offset * element_bytes - first * row_bytes + channel * element_bytes
        first += row * step
        wrap_rows, wrap_address = shape.height, 0
        if self.rolling_rows:
            first %= self.rolling_rows
            rows_to_end = -((first - self.rolling_rows) // step)
            if rows_to_end < shape.height:
                wrap_rows = rows_to_end
                wrap_address = base + (first + wrap_rows * step - self.rolling_rows) * row_bytes
        address, stride_y = base + first * row_bytes, step * row_bytes
        return FeatureMap(
            region,
            address,
            shape,
            self.bricks,
            stride_y,
            stride_x,
            stride_c,
            wrap_rows,
            wrap_address,
        )


def dense_row_bytes(tensor: Tensor) -> int:
    return tensor.shape.width * tensor.shape.depth * tensor.dtype.size_bytes


def _row_extent_bytes(view: View) -> int:
    return ((view.shape.width - 1) * view.stride_x + view.shape.depth) * view.dtype.size_bytes


def keeps_to_rows(view: View) -> bool:
    """Whether each row of the view lies inside one row of its tensor, a later one each time."""
    pitch, element_bytes = dense_row_bytes(view.tensor), view.dtype.size_bytes
    steps = view.shape.height == 1 or (
        view.stride_y > 0 and view.stride_y * element_bytes % pitch == 0
    )
    return steps and view.offset * element_bytes % pitch + _row_extent_bytes(view) <= pitch


def wrap_period(storage: Storage, views: Sequence[View]) -> int:
    """The rows of which a rolling buffer must hold a multiple; 0 if there can be none.

    No row of a view may lie across the end of the buffer.
    """
    if storage.regular:
        return 1
    spans = [storage.rows_of(view) for view in views]
    period = max(step for _, step, _ in spans)
    fits = all(
        step > 0 and period % step == 0 and first % step + extent <= step
        for first, step, extent in spans
    )
    return period if fits else 0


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
