"""Follows a copy: where the elements that a view names on one side lie on the other."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.ir.program import Tensor, View
from npuc_ethosu.ir.views import Axis, make_view, merge_axes


class Relocation(NamedTuple):
    """All of one tensor lies in `tensor` from `offset_bytes`, with these old and new strides."""

    tensor: Tensor
    offset_bytes: int
    axes: list[Axis]

    def follow(self, view: View) -> View | None:
        """The same elements in the new tensor, if strides can describe them there."""
        size = view.dtype.size_bytes
        corner = self._position(view.offset * size)
        far = list(corner)
        strides = []
        for length, stride in _byte_axes(view):
            step = self._position(stride if length > 1 else 0)
            far = [end + (length - 1) * each for end, each in zip(far, step, strict=True)]
            strides.append(self._distance(step))
        if any(end >= length for end, (length, _) in zip(far, self.axes, strict=True)):
            return None  # the view runs off the end of one axis and into the next
        offset = self.offset_bytes + self._distance(corner)
        stride_y, stride_x, stride_c = strides
        is_dense = stride_c == 1 or view.shape.depth * size == 1
        if not is_dense or any(each % size for each in (offset, stride_y, stride_x)):
            return None
        moved = view._replace(tensor=self.tensor)
        return make_view(moved, view.shape, offset // size, stride_y // size, stride_x // size)

    def _position(self, old_bytes: int) -> list[int]:
        position = []
        for _, (old, _) in self.axes:
            index, old_bytes = divmod(old_bytes, old)
            position.append(index)
        return position

    def _distance(self, position: list[int]) -> int:
        return sum(index * new for index, (_, (_, new)) in zip(position, self.axes, strict=True))


def relocation(old: View, new: View) -> Relocation | None:
    """For two views with the same elements, provided that `old` names each of its tensor's once."""
    pairs = zip(_byte_axes(old), _byte_axes(new), strict=True)
    axes: list[Axis] = [(length, (stride, moved)) for (length, stride), (_, moved) in pairs]
    axes = merge_axes(sorted(axes, key=lambda axis: axis[1], reverse=True))
    covered = 1
    for length, (stride, _) in reversed(axes):
        if stride != covered:
            return None
        covered *= length
    if covered != old.tensor.size_bytes:
        return None
    return Relocation(new.tensor, new.offset * new.dtype.size_bytes, axes)


def _byte_axes(view: View) -> list[tuple[int, int]]:
    size = view.dtype.size_bytes
    height, width, depth = view.shape
    return [(height, view.stride_y * size), (width, view.stride_x * size), (depth * size, 1)]
