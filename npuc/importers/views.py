"""Chains of transposes and reshapes, as strides over the tensor that they start from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from npuc.ir import DType, Function, Op, Rewriter, Shape, Value, attrs, constant, has_effect
from npuc.ir.analyses import RESHAPES, is_dynamic

Order: TypeAlias = tuple[int, ...]


class View(NamedTuple):
    """Every element of a dense tensor, once. The stride of an axis of length 1 means nothing."""

    shape: Shape
    strides: tuple[int, ...]

    @classmethod
    def dense(cls, shape: Sequence[int]) -> View:
        return cls(tuple(shape), tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @property
    def order(self) -> Order:
        """The axes as they lie in memory, outermost first. Those of length 1 keep their places."""
        long = [axis for axis, size in enumerate(self.shape) if size > 1]
        ranked = iter(sorted(long, key=lambda axis: -self.strides[axis]))
        return tuple(next(ranked) if axis in long else axis for axis in range(len(self.shape)))

    @property
    def is_dense(self) -> bool:
        return self.order == tuple(range(len(self.shape)))

    def transposed(self, order: Sequence[int]) -> View:
        return View(permuted(self.shape, order), permuted(self.strides, order))

    @property
    def runs(self) -> tuple[tuple[int, int], ...]:
        """The fewest lengths and strides that visit the elements in the same order."""
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if runs and size > 1 and runs[-1][1] == size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size > 1:
                runs.append((size, stride))
        return tuple(runs)

    def reshaped(self, shape: Shape) -> View | None:
        """None if that would join axes which do not lie together."""
        runs = list(self.runs)
        strides, left, stride = [], 1, 1
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return View(shape, tuple(reversed(strides)))

    def after(self, op: Op) -> View | None:
        """The view of the output of `op`, given that of its input."""
        if op.kind == "TRANSPOSE":
            return self.transposed(order_of(op))
        return self.reshaped(op.output.shape)

    def before(self, op: Op) -> View | None:
        if op.kind == "TRANSPOSE":
            return self.transposed(inverse(order_of(op)))
        return self.reshaped(op.input(0).shape)


def permuted(items: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    return tuple(items[axis] for axis in order)


def inverse(order: Order) -> Order:
    return tuple(map(order.index, range(len(order))))


def order_of(transpose: Op) -> Order:
    data = transpose.input(1).data
    assert data is not None
    return tuple(int(axis) % data.size for axis in data.flat)


def is_view(op: Op) -> bool:
    """Whether `op` only rearranges a computed tensor, in a way that is known now."""
    if op.kind != "TRANSPOSE" and op.kind not in RESHAPES:
        return False
    source, quantization = op.input(0), op.output.type.quantization
    is_plain = source.type.quantization == quantization and not (
        quantization and quantization.per_channel
    )
    is_fixed = all(value.is_constant for value in op.operands[1:]) and not is_dynamic(op)
    is_computed = source.data is None and not source.is_variable
    return is_plain and is_fixed and is_computed and source.type.elements > 0


def transpose_op(source: Value, order: Order, result: Value) -> Op:
    return Op(
        "TRANSPOSE", (source, constant(f"{result.name}/order", order, DType.INT32)), (result,)
    )


def reshape_op(source: Value, result: Value) -> Op:
    shape = constant(f"{result.name}/shape", result.shape, DType.INT32)
    return Op("RESHAPE", (source, shape), (result,), attrs.ReshapeOptions())


def in_shape(value: Value, shape: Shape, suffix: str = "") -> Value:
    return Value(value.name + suffix, replace(value.type, shape=shape))


def shorten_chains(function: Function) -> None:
    """Leaves at most one transpose in each chain, which chains that need the same one share."""
    origins: dict[Value, tuple[Value, View]] = {}
    made: dict[tuple[Value, object], Value] = {}
    with Rewriter(function) as rw:
        for op in filter(is_view, function.ops):
            source, result = op.input(0), op.output
            root, view = origins.get(source) or (source, View.dense(source.shape))
            if (moved := view.after(op)) is None:
                root, moved = source, View.dense(result.shape)
            origins[result] = root, moved
            same = root if moved.is_dense else made.setdefault((root, moved.runs), result)
            can_be_result = same.producer is not None and not rw.is_result(same)
            if same is result:
                rw.replace([op], _shortest(root, moved, result))
            elif same.shape == result.shape and (can_be_result or not rw.is_result(result)):
                rw.erase(op)
                rw.replace_uses(result, same)
            else:
                rw.replace([op], [reshape_op(same, result)])
    remove_unused(function)


def _shortest(root: Value, view: View, result: Value) -> list[Op]:
    shape = permuted(view.shape, view.order)
    if sorted(shape) == sorted(root.shape):  # then axes of length 1 can move too
        long, short = ([a for a in view.order if (view.shape[a] > 1) is x] for x in (True, False))
        order = tuple((long if size > 1 else short).pop(0) for size in root.shape)
        if permuted(view.shape, order) == root.shape:
            return [transpose_op(root, inverse(order), result)]
    split = in_shape(result, shape, "/split")
    return [reshape_op(root, split), transpose_op(split, inverse(view.order), result)]


def remove_unused(function: Function) -> None:
    with Rewriter(function) as rw:
        for op in reversed(function.ops):
            if not any(map(rw.is_used, op.outputs)) and not has_effect(op):
                rw.erase(op)
