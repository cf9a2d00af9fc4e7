"""Makes views in their normal form, so that equal accesses compare equal."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from npuc.ir import DType
from npuc_ethosu.ir.program import Size, Tensor, View

Axis = tuple[int, tuple[int, ...]]  # a length, and each operand's stride along it


class _Typed(Protocol):
    """A view of any rank."""

    @property
    def tensor(self) -> Tensor: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def zero_point(self) -> int: ...


def merge_axes(axes: Iterable[Axis]) -> list[Axis]:
    """The fewest axes that walk the operands in the same order."""
    merged: list[Axis] = []
    for length, strides in axes:
        if length == 1:
            continue
        if merged and merged[-1][1] == tuple(stride * length for stride in strides):
            merged[-1] = (merged[-1][0] * length, strides)
        else:
            merged.append((length, strides))
    return merged


def make_view(like: _Typed, shape: Size, offset: int, stride_y: int, stride_x: int) -> View:
    """A view of the same tensor. Strides that are never stepped along are those of a plain box."""
    if shape.width == 1:
        stride_x = max(shape.depth, like.tensor.shape.depth)
    if shape.height == 1:
        stride_y = max(shape.width * stride_x, like.tensor.row_elements)
    return View(like.tensor, shape, offset, stride_y, stride_x, like.dtype, like.zero_point)


def whole_view(tensor: Tensor) -> View:
    _, width, depth = tensor.shape
    return View(tensor, tensor.shape, 0, width * depth, depth, tensor.dtype)


def transposed_strides(view: View) -> tuple[int, int, int]:
    """The offset and strides of the same box, if its tensor's height and width were swapped."""
    height, width, depth = view.tensor.shape
    y, x = divmod(view.offset // depth, width)
    rows, columns = view.stride_y // (width * depth), view.stride_x // depth
    return (x * height + y) * depth + view.offset % depth, rows * depth, columns * height * depth
