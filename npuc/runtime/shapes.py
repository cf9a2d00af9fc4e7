"""Gives a model's open dimensions the sizes of the inputs at hand."""

from __future__ import annotations

from collections.abc import Sequence

from npuc.ir import Module, Shape, Value
from npuc.ir.rewriter import clone


def with_input_shapes(module: Module, shapes: Sequence[Shape]) -> Module:
    """A copy whose first function takes those of `shapes` that it can; `module` if that is none."""
    wanted = {
        value.name: shape
        for value, shape in zip(module.main.params, shapes, strict=False)
        if shape != value.shape and _accepts(value, shape)
    }
    if not wanted:
        return module
    from npuc.passes import bind_shapes

    bound = clone(module)
    bind_shapes(bound, wanted)
    return bound


def _accepts(value: Value, shape: Shape) -> bool:
    return len(shape) == len(value.shape) and all(
        size == value.shape[axis] or (axis in value.type.open_axes and size > 0)
        for axis, size in enumerate(shape)
    )
