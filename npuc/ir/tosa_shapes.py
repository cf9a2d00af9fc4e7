"""Shape rules, as in `npuc.ir.shapes`, for the operators of `npuc.ir.tosa`."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from npuc import limits
from npuc.ir import shapes, tosa
from npuc.ir.graph import Op
from npuc.ir.shapes import Shapes, axis_of, integers, ranked, require, sized
from npuc.ir.types import DType, Shape
from npuc.ir.windows import dilated

_TYPES = (DType.BOOL, DType.INT8, DType.INT16, DType.INT32, DType.INT64)


def _checked(rule: Callable[[Op], Shape]) -> Callable[[Op], Shapes]:
    """Adds the checks of the input and output stages, which all the operators have."""

    @wraps(rule)
    def checked(op: Op) -> Shapes:
        for value in *op.operands, op.output:
            require(value.dtype in _TYPES, f"cannot take {value.dtype} in {value.name!r}")
        shape, (a, b, output, _, _) = rule(op), tosa.options(op)
        multipliers, shifts = tosa.output_scales(op)
        for multiplier in a.multiplier, b.multiplier, multipliers.min(), multipliers.max():
            require(0 <= multiplier < 2**31, f"has the multiplier {multiplier}")
        for shift in a.shift, b.shift, shifts.min(), shifts.max(), a.headroom, b.headroom:
            require(0 <= shift <= 62, f"has the shift {shift}")
        inputs = zip((a.zero_point, b.zero_point), op.operands, strict=False)
        for zero_point, value in *inputs, (output.zero_point, op.output):
            low, high = value.dtype.limits if value.dtype in _TYPES[1:3] else (0, 0)
            require(low <= zero_point <= high, f"has the zero point {zero_point}")
        low, high = tosa.output_bounds(op)
        require(low <= high, f"has the bounds {low} and {high}")
        return [shape]

    return checked


def _channel_scales(op: Op, first: int, shape: Shape) -> None:
    scales = op.inputs[first:]
    fits = all(value and value.is_constant and value.shape == shape for value in scales)
    require(
        fits and len(scales) in (0, 2), "needs a constant multiplier and shift for each channel"
    )


@_checked
def elementwise(op: Op) -> Shape:
    shape = shapes.broadcast_shapes(*(value.shape for value in op.operands))
    if tosa.name_of(op) == "RESCALE" and len(op.inputs) > 1:
        channels = op.operands[-1].type
        along_one_axis = 0 < channels.elements == max(channels.shape, default=1)
        require(along_one_axis and shape == op.input(0).shape, "has scales that fit no axis")
        _channel_scales(op, 1, channels.shape)
    return shape


def _slides(op: Op, channels: int) -> Shape:
    batches, *sizes, _ = ranked(op.input(0), 4)
    _, _, _, rows, columns = tosa.options(op)
    for slide, size in zip((rows, columns), sizes, strict=True):
        is_sound = min(slide[:4]) > 0 and max(map(abs, slide[1:])) <= limits.WINDOW
        require(is_sound and size > 0, f"has the window {slide}")
        if tosa.name_of(op).endswith("POOL"):
            last = (slide.outputs - 1) * slide.stride - slide.before
            meets = 0 <= slide.before < slide.size and last < size and slide.dilation == 1
            require(meets, "has a window that covers only padding")
        reach = max(slide.outputs, size) * slide.stride + dilated(slide.size, slide.dilation)
        require(reach < 2**30, f"has the window {slide}")
    return batches, rows.outputs, columns.outputs, channels


@_checked
def convolution(op: Op) -> Shape:
    """Its filter is [output, y, x, input]. With fewer inputs than there are, it has groups."""
    depth, filter = ranked(op.input(0), 4)[3], ranked(op.input(1), 4)
    _, _, _, rows, columns = tosa.options(op)
    require(all(filter), "has an empty filter")
    groups, left_over = divmod(depth, filter[3])
    fits = groups > 0 and not left_over and filter[0] % groups == 0
    if tosa.name_of(op) == "TRANSPOSE_CONV":
        fits &= groups == rows.dilation == columns.dilation == 1
    require(fits, f"has a filter of {list(filter)} for {depth} channels")
    require(filter[1:3] == (rows.size, columns.size), f"has a filter of {list(filter)}")
    require(op.input(2).shape in ((1,), filter[:1]), f"has a bias of {list(op.input(2).shape)}")
    _channel_scales(op, 3, filter[:1])
    return _slides(op, filter[0])


@_checked
def resampling(op: Op) -> Shape:
    return _slides(op, ranked(op.input(0), 4)[3])


@_checked
def matmul(op: Op) -> Shape:
    left, right = (ranked(value, 3) for value in op.operands)
    require(left[::2] == right[:2], f"cannot multiply {list(left)} by {list(right)}")
    return *left[:2], right[2]


@_checked
def reduction(op: Op) -> Shape:
    shape, axes = op.input(0).shape, integers(op.input(1))
    require(axes, "needs constant axes")
    reduced = {axis_of(axis, len(shape)) for axis in axes or ()}
    return tuple(1 if axis in reduced else size for axis, size in enumerate(shape))


@_checked
def table(op: Op) -> Shape:
    """An int16 interpolates between two of 513 entries, and gives seven more bits."""
    dtype = op.input(0).dtype
    require(dtype in (DType.INT8, DType.INT16), f"cannot look up {dtype}")
    require(op.input(1).dtype is dtype, f"has a table of {op.input(1).dtype}")
    ranked(op.input(1), 1)
    sized(op.input(1), 256 if dtype is DType.INT8 else 513)
    return op.input(0).shape


def _chosen(op: Op) -> Shape:
    """The shape of the rows that the indices choose, in each batch."""
    (batches, _, depth), indices = ranked(op.input(0), 3), ranked(op.input(1), 2)
    require(indices[0] == batches, f"has indices of {list(indices)} for {batches} batches")
    require(
        op.input(0).dtype is op.output.dtype and op.input(1).dtype is DType.INT32, "mixes types"
    )
    return *indices, depth


@_checked
def gather(op: Op) -> Shape:
    return _chosen(op)


@_checked
def scatter(op: Op) -> Shape:
    updates = op.input(2)
    fits = updates.shape == _chosen(op) and updates.dtype is op.output.dtype
    require(fits, f"has updates of {updates.dtype}{list(updates.shape)}")
    return op.input(0).shape
