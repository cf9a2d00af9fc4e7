"""Gives a model's open dimensions the sizes of the inputs at hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from npuc.errors import InputError
from npuc.ir import Array, Module, Op, Shape, Value, clone
from npuc.ir.analyses import Dimension, is_data_dependent
from npuc.ir.checks import computed_shape, infer_shapes
from npuc.ir.rewriter import twin
from npuc.ir.shapes import MalformedError
from npuc.passes.binding import bind_dimensions, has_unsettled_shapes, input_sizes


def reshaped_for(module: Module, shapes: Mapping[int, Sequence[Shape]]) -> Module:
    """A copy whose functions, by position, take those of their `shapes` that they can.

    The shapes that follow replace the declared ones. If none can change, it is `module` itself.
    """
    wanted = [
        (index, position, shape)
        for index, given in shapes.items()
        for position, (value, shape) in enumerate(
            zip(module.functions[index].params, given, strict=False)
        )
        if shape != value.shape and value.type.admits(shape)
    ]
    if not wanted and (module.offsets or not has_unsettled_shapes(module)):
        return module
    bound = clone(module)
    sizes: dict[Dimension, int] = {}
    for index, position, shape in wanted:
        sizes |= input_sizes(bound.functions[index].params[position], shape, f"input_{position}")
    bind_dimensions(bound, sizes)
    return bound


def may_change_shape(op: Op) -> bool:
    """Whether the outputs may differ from their declared shapes, though the inputs do not."""
    # A size of -1 takes the rest, so a slice's shape may depend on where it begins.
    is_moving_slice = op.kind == "SLICE" and op.input(1).data is None
    return is_moving_slice or is_data_dependent(op)


def as_it_runs(op: Op, arrays: Sequence[Array | None]) -> Op:
    """A stand-in for `op` that has the shapes of these inputs, and the shapes that they give."""
    inputs = tuple(
        None if value is None or array is None else _holding(value, array)
        for value, array in zip(op.inputs, arrays, strict=True)
    )
    trial = replace(op, inputs=inputs, outputs=tuple(map(twin, op.outputs)))
    try:
        for value, shape in zip(trial.outputs, infer_shapes(trial) or (), strict=False):
            value.type = replace(value.type, shape=computed_shape(trial, value, shape))
    except MalformedError as error:
        raise InputError(f"on this input, the model's {op.kind} {error}") from None
    return trial


def _holding(value: Value, array: Array) -> Value:
    type = replace(value.type, shape=array.shape, open_axes=())
    return Value(value.name, type, array, value.is_variable)
