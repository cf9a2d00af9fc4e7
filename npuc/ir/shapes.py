"""Shape rules: each checks an operator's operands and attributes, and gives its outputs' shapes.

The operator table says which rule serves which kind. A rule gives None if the shapes depend on the
contents of an operand that is not constant.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from npuc.ir import attrs
from npuc.ir.graph import Op, Value
from npuc.ir.types import Shape
from npuc.ir.windows import output_size, sliding, sliding_3d

Shapes: TypeAlias = list[Shape] | None

# The runtimes hold window sizes, strides and dilations in 16 bits.
_GREATEST_WINDOW = 2**15 - 1


class MalformedError(Exception):
    """An operator makes no sense. The message is a clause about it, such as "has a stride of 0"."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise MalformedError(fault)


def ranked(value: Value, *ranks: int) -> Shape:
    """The shape of a value that must have one of these ranks."""
    if len(value.shape) not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise MalformedError(
            f"needs {wanted} dimensions in {value.name!r}, whose shape is {list(value.shape)}"
        )
    return value.shape


def sized(value: Value | None, elements: int) -> None:
    if value is not None and value.type.elements != elements:
        raise MalformedError(
            f"needs {elements} elements in {value.name!r}, whose shape is {list(value.shape)}"
        )


def integers(value: Value, count: int | None = None) -> list[int] | None:
    """The contents of an index operand, if it is constant."""
    if count is not None:
        sized(value, count)
    return None if value.data is None else [int(item) for item in value.data.flat]


def axis_of(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    require(-rank <= axis < rank, f"has the axis {axis} for {rank} dimensions")
    return axis % rank


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise MalformedError(f"cannot broadcast {' with '.join(str(list(s)) for s in shapes)}")
        result.append(max(stretched, default=1))
    return tuple(reversed(result))


def unknown(op: Op) -> Shapes:
    return None


def same(op: Op) -> Shapes:
    return [op.input(0).shape]


def along_last_axis(op: Op) -> Shapes:
    require(op.input(0).shape, "needs at least one dimension")
    return same(op)


def broadcast(op: Op) -> Shapes:
    return [broadcast_shapes(*(value.shape for value in op.operands))]


def all_alike(op: Op) -> Shapes:
    require(len({value.shape for value in op.operands}) == 1, "needs inputs of one shape")
    return same(op)


def select(op: Op) -> Shapes:
    condition, left, right = (value.shape for value in op.operands)
    require(left == right, "needs alternatives of one shape")
    require(condition in ((), left[:1], left), f"has a condition of shape {list(condition)}")
    return [left]


def _positive(what: str, sizes: Sequence[int]) -> None:
    if not all(0 < size <= _GREATEST_WINDOW for size in sizes):
        raise MalformedError(f"has a {what} of {list(sizes)}")


def _windows(op: Op, image: Shape, kernel: Shape) -> Shape:
    """The batch size, and the size along each axis of `kernel`, of the windows over `image`."""
    window = sliding_3d(op) if len(kernel) == 3 else sliding(op)
    _positive("window", kernel)
    _positive("stride", window.strides)
    _positive("dilation", window.dilations)
    axes = zip(image[1:-1], kernel, window.strides, window.dilations, strict=True)
    sizes = [output_size(window.padding, *axis) for axis in axes]
    require(all(sizes), f"has no room for its window in an input of shape {list(image)}")
    return image[0], *sizes


def _channels(op: Op, axis: int, bias: Value | None) -> int:
    """How many output channels the filter, which is input 1, has along `axis`."""
    weights = op.input(1)
    require(weights.type.elements, "has an empty filter")
    quantization = weights.type.quantization
    if quantization and quantization.per_channel:
        require(quantization.axis == axis, f"has filter scales along axis {quantization.axis}")
    sized(bias, weights.shape[axis])
    return weights.shape[axis]


def convolution(op: Op) -> Shapes:
    image, weights = ranked(op.input(0), 4), ranked(op.input(1), 4)
    if op.kind == "DEPTHWISE_CONV_2D":
        channels = _channels(op, 3, op.optional(2))
        multiplier = op.attrs_as(attrs.DepthwiseConv2DOptions).depth_multiplier
        fits = weights[0] == 1 and channels == image[3] * multiplier
        require(fits, f"has a filter of {list(weights)} for {image[3]} channels times {multiplier}")
    else:
        channels = _channels(op, 0, op.optional(2))
        groups, left_over = divmod(image[3], weights[3])
        fits = groups > 0 and not left_over and channels % groups == 0
        require(fits, f"has a filter of {list(weights)} for {image[3]} channels")
    return [(*_windows(op, image, weights[1:3]), channels)]


def transpose_convolution(op: Op) -> Shapes:
    weights, image = ranked(op.input(1), 4), ranked(op.input(2), 4)
    channels = _channels(op, 0, op.optional(3))
    require(weights[3] == image[3], f"has a filter of {list(weights)} for {image[3]} channels")
    _positive("stride", sliding(op).strides)
    shape = integers(op.input(0), 4)
    result = shape or ranked(op.output, 4)
    fits = min(result) > 0 and result[3] == channels and (not shape or shape[0] == image[0])
    require(fits, f"cannot make {list(result)} from {list(image)} with {channels} filters")
    return None if shape is None else [tuple(shape)]


def convolution_3d(op: Op) -> Shapes:
    volume, weights = ranked(op.input(0), 5), ranked(op.input(1), 5)
    require(weights[3] == volume[4], f"has a filter of {list(weights)} for {volume[4]} channels")
    return [(*_windows(op, volume, weights[:3]), _channels(op, 4, op.optional(2)))]


def transpose_convolution_3d(op: Op) -> Shapes:
    weights, volume = ranked(op.input(1), 5), ranked(op.input(2), 5)
    channels = _channels(op, 3, op.optional(3))
    require(weights[4] == volume[4], f"has a filter of {list(weights)} for {volume[4]} channels")
    shape = integers(op.input(0), 5)
    if shape is None:
        return None
    fits = min(shape) > 0 and _windows(op, tuple(shape), weights[:3]) == volume[:4]
    require(fits and shape[4] == channels, f"cannot make {shape} from {list(volume)}")
    return [tuple(shape)]


def real_fft(op: Op) -> Shapes:
    shape, lengths = op.input(0).shape, integers(op.input(1), 2)
    require(len(shape) >= 2, "needs at least two dimensions")
    if lengths is None:
        return None
    require(min(lengths) > 0, f"has the lengths {lengths}")
    return [(*shape[:-2], lengths[0], lengths[1] // 2 + 1)]


def pool(op: Op) -> Shapes:
    options = op.attrs_as(attrs.Pool2DOptions)
    image = ranked(op.input(0), 4)
    return [(*_windows(op, image, (options.filter_height, options.filter_width)), image[3])]


def fully_connected(op: Op) -> Shapes:
    options = op.attrs_as(attrs.FullyConnectedOptions)
    shape, (_, depth) = op.input(0).shape, ranked(op.input(1), 2)
    units = _channels(op, 0, op.optional(2))
    rows, left_over = divmod(math.prod(shape), depth)
    fits = shape[-1:] == (depth,) if options.keep_num_dims else not left_over
    require(fits, f"has a filter of depth {depth} for an input of shape {list(shape)}")
    return [(*shape[:-1], units) if options.keep_num_dims else (rows, units)]


def batch_matmul(op: Op) -> Shapes:
    options = op.attrs_as(attrs.BatchMatMulOptions)
    left, right = (ranked(value, 2, 3, 4, 5) for value in op.operands)
    rows, left_depth = left[:-3:-1] if options.adj_x else left[-2:]
    right_depth, columns = right[:-3:-1] if options.adj_y else right[-2:]
    require(left_depth == right_depth, f"cannot multiply {list(left)} by {list(right)}")
    quantization = op.input(1).type.quantization
    if quantization and quantization.per_channel:
        by_column = quantization.axis == len(right) - 1 - options.adj_y
        require(by_column, f"has scales along axis {quantization.axis}, not one for each column")
    return [(*broadcast_shapes(left[:-2], right[:-2]), rows, columns)]


def svdf(op: Op) -> Shapes:
    batch, depth = ranked(op.input(0), 2)
    filters, _ = ranked(op.input(1), 2)
    _, memory = ranked(op.input(2), 2)
    rank = op.attrs_as(attrs.SVDFOptions).rank
    require(rank > 0 and filters % rank == 0, f"has the rank {rank} for {filters} filters")
    require(filters and memory and depth, "has an empty filter")
    sized(op.input(1), filters * depth)
    sized(op.input(2), filters * memory)
    sized(op.optional(3), filters // rank)
    sized(op.input(4), batch * filters * memory)
    require(op.input(4).is_variable, "needs its state in a variable")
    return [(batch, filters // rank)]


def lstm(op: Op) -> Shapes:
    *steps, depth = ranked(op.input(0), 3)
    batch = steps[1 if op.attrs_as(attrs.UnidirectionalSequenceLSTMOptions).time_major else 0]
    cells, width = ranked(op.input(8), 2)
    require(cells and width and depth, "has an empty filter")
    require(op.optional(16) or cells == width, f"has no projection from {cells} to {width}")
    expected: list[Shape] = [(cells, depth)] * 4 + [(cells, width)] * 4 + [(cells,)] * 7
    expected += [(width, cells), (width,), (batch, width), (batch, cells)] + [(cells,)] * 4
    for value, shape in zip(op.inputs[1:], expected, strict=False):
        sized(value, math.prod(shape))
    for value in filter(None, op.inputs[1:9]):
        require(ranked(value, 2)[0] == cells, f"needs {cells} rows in {value.name!r}")
    require(op.input(18).is_variable and op.input(19).is_variable, "needs its state in variables")
    return [(*steps, width)]


def reduction(op: Op) -> Shapes:
    shape, axes = op.input(0).shape, integers(op.input(1))
    if axes is None:
        return None
    reduced = {axis_of(axis, len(shape)) for axis in axes} if shape else set()
    if op.attrs_as(attrs.ReducerOptions).keep_dims:
        return [tuple(1 if axis in reduced else size for axis, size in enumerate(shape))]
    return [tuple(size for axis, size in enumerate(shape) if axis not in reduced)]


def arg_extreme(op: Op) -> Shapes:
    shape, axes = op.input(0).shape, integers(op.input(1), 1)
    if axes is None:
        return None
    axis = axis_of(axes[0], len(shape))
    require(shape[axis], "has nothing to choose from")
    return [shape[:axis] + shape[axis + 1 :]]


def along_axes(op: Op) -> Shapes:
    for axis in integers(op.input(1), 1 if op.kind == "CUMSUM" else None) or ():
        axis_of(axis, len(op.input(0).shape))
    return same(op)


def resize(op: Op) -> Shapes:
    options = op.attrs_as(attrs.ResizeOptions)
    image, size = ranked(op.input(0), 4), integers(op.input(1), 2)
    require(all(image[1:3]), "has an empty image")
    if op.kind == "RESIZE_BILINEAR":
        both = options.align_corners and options.half_pixel_centers
        require(not both, "has both align_corners and half_pixel_centers")
    if size is None:
        return None
    require(min(size) > 0, f"has the size {size}")
    return [(image[0], *size, image[3])]


def shape_of(op: Op) -> Shapes:
    return [(len(op.input(0).shape),) if op.kind == "SHAPE" else ()]


def broadcast_args(op: Op) -> Shapes:
    return [max(ranked(value, 1) for value in op.operands)]


def fill(op: Op) -> Shapes:
    sized(op.input(1), 1)
    shape = integers(op.input(0))
    return None if shape is None else [tuple(shape)]
