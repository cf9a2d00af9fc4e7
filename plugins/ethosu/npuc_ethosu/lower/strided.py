"""Views of any rank, which slice, transpose, reshape and broadcast without moving an element."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from npuc.ir import DType, Shape
from npuc_ethosu.ir.program import Size, Tensor, View
from npuc_ethosu.ir.views import make_view, merge_axes
from npuc_ethosu.lower.rules import SHAPES


class Strided(NamedTuple):
    """Elements of `tensor`. Offset and strides count elements of `dtype`; a stride of 0 repeats."""

    tensor: Tensor
    shape: Shape
    strides: tuple[int, ...]
    offset: int
    dtype: DType
    zero_point: int = 0

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def has_dense_depth(self) -> bool:
        """The hardware has no stride between channels."""
        return not self.shape or self.shape[-1] == 1 or self.strides[-1] == 1

    @property
    def raw(self) -> Strided:
        """The stored values, with no zero point to subtract or add."""
        return self.centered(0)

    def centered(self, zero_point: int) -> Strided:
        return self if zero_point == self.zero_point else self._replace(zero_point=zero_point)

    def cut(self, axis: int, start: int, count: int, step: int = 1) -> Strided:
        """`count` positions along `axis`, `step` apart."""
        length = self.shape[axis]
        inside = count > 0 and step >= 0 and 0 <= start < length - (count - 1) * step
        SHAPES.require(inside, list(self.shape))
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        offset = self.offset + start * self.strides[axis]
        return self._laid(shape, strides, offset)

    def pick(self, axis: int, index: int) -> Strided:
        """One position along `axis`, without that axis."""
        shape, strides = list(self.shape), list(self.strides)
        SHAPES.require(0 <= index < shape.pop(axis), list(self.shape))
        offset = self.offset + index * strides.pop(axis)
        return self._laid(shape, strides, offset)

    def transposed(self, order: Iterable[int]) -> Strided:
        axes = list(order)
        return self._replace(
            shape=tuple(self.shape[axis] for axis in axes),
            strides=tuple(self.strides[axis] for axis in axes),
        )

    def broadcast(self, shape: Shape) -> Strided:
        if shape == self.shape:
            return self
        extra = len(shape) - len(self.shape)
        axes = list(zip(self.shape, self.strides, shape[extra:], strict=False))
        SHAPES.require(extra >= 0 and all(old in (1, new) for old, _, new in axes), list(shape))
        strides = (0,) * extra + tuple(stride if old > 1 else 0 for old, stride, _ in axes)
        return self._laid(shape, strides, self.offset)

    def try_reshape(self, shape: Shape) -> Strided | None:
        """The same elements in the same order, unless no strides can describe that."""
        SHAPES.require(math.prod(shape) == self.elements, list(shape))
        runs = merge_axes(zip(self.shape, zip(self.strides), strict=True))
        strides, left, stride = [], 1, 1
        for length in reversed(shape):
            if left == 1 and length > 1:
                left, (stride,) = runs.pop()
            if left % length:
                return None
            strides.append(stride)
            left, stride = left // length, stride * length
        return self._laid(shape, reversed(strides), self.offset)

    def reshaped(self, *shape: int) -> Strided:
        """For a reshape that the caller knows to be possible, such as one that splits an axis."""
        result = self.try_reshape(shape)
        assert result is not None
        return result

    def _laid(self, shape: Iterable[int], strides: Iterable[int], offset: int) -> Strided:
        """The same tensor seen otherwise. Lowering makes many views, and `_replace` is slow."""
        return Strided(
            self.tensor, tuple(shape), tuple(strides), offset, self.dtype, self.zero_point
        )

    def parts(self, dtype: DType) -> Strided:
        """Each element's bits as a narrower type, lowest first, along a new last axis."""
        count = self.dtype.size_bytes // dtype.size_bytes
        strides = (*(stride * count for stride in self.strides), 1)
        return Strided(self.tensor, (*self.shape, count), strides, self.offset * count, dtype)

    def view(self) -> View:
        """A kernel's operand, from a view of rank 3."""
        assert self.has_dense_depth
        return make_view(self, Size(*self.shape), self.offset, self.strides[0], self.strides[1])


def size_of(shape: Sequence[int]) -> Size:
    """A shape as a feature map: the last two axes are width and depth, and the rest is height."""
    *outer, width, depth = 1, 1, *shape
    return Size(math.prod(outer), width, depth)


def height_and_width(nhwc: Shape) -> tuple[int, int]:
    _, height, width, _ = nhwc
    return height, width


def batch_and_depth(nhwc: Shape) -> tuple[int, int]:
    batch, _, _, depth = nhwc
    return batch, depth


def storage_type(dtype: DType) -> DType:
    """A bool is a byte that holds 1 or 0."""
    return DType.INT8 if dtype is DType.BOOL else dtype


def dense(tensor: Tensor, shape: Shape, zero_point: int = 0) -> Strided:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Strided(tensor, shape, strides, 0, tensor.dtype, zero_point)
