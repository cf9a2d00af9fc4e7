"""Gives a model's open dimensions the sizes of the inputs at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from npuc.ir import Module, Shape, clone
from npuc.ir.analyses import Dimension


def reshaped_for(module: Module, shapes: Mapping[int, Sequence[Shape]]) -> Module:
    """A copy whose functions, by position, take those of their `shapes` that they can.

    If there is nothing to change, it is `module` itself.
    """
    wanted = [
        (index, position, shape)
        for index, given in shapes.items()
        for position, (value, shape) in enumerate(
            zip(module.functions[index].params, given, strict=False)
        )
        if shape != value.shape and value.type.admits(shape)
    ]
    if not wanted:
        return module
    from npuc.passes.binding import bind_dimensions, input_sizes

    bound = clone(module)
    sizes: dict[Dimension, int] = {}
    for index, position, shape in wanted:
        sizes |= input_sizes(bound.functions[index].params[position], shape, f"input_{position}")
    bind_dimensions(bound, sizes)
    return bound
