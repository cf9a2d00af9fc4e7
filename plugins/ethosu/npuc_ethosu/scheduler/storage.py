"""How a tensor is laid out in memory."""

from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.arch import BRICK_DEPTH
from npuc_ethosu.arch.jobs import FeatureMap
from npuc_ethosu.arch.layouts import dense_row_bytes, row_extent_bytes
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
            return offset, stride_y, row_extent_bytes(view)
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
