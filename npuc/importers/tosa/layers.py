"""TOSA's convolutions, pools, matrix products, reductions and resize."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from npuc.importers.tosa import schema
from npuc.importers.tosa.nodes import NUMBERS, Call, NotImportedError, Translation
from npuc.ir import DType, Op, TensorType, Value, attrs
from npuc.ir.shapes import ranked, require
from npuc.ir.tosa import Input, Output, Slide
from npuc.ir.windows import dilated, nearest_positions

_SUMS = "int8>int32 int16>int48"
_MOST_DEPTH_TAPS = 64


def _slides(
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int],
) -> list[Slide]:
    """`pads` has what comes before and after each axis."""
    require(min(*strides, *dilations) > 0 <= min(pads), "has a stride or padding out of range")
    slides = []
    for axis, (size, taps) in enumerate(zip(sizes, kernel, strict=True)):
        room = size + sum(pads[2 * axis : 2 * axis + 2]) - dilated(taps, dilations[axis])
        outputs = room // strides[axis] + 1
        slides.append(Slide(outputs, taps, strides[axis], dilations[axis], pads[2 * axis]))
    return slides


def _convolution_slides(c: Call, kernel: Sequence[int]) -> list[Slide]:
    count = len(kernel)
    strides, dilations = (c.vector(field, count) for field in ("stride", "dilation"))
    sizes = ranked(c.x, count + 2)[1:-1]
    return _slides(sizes, kernel, strides, c.vector("pad", 2 * count), dilations)


def _convolve(c: Call, name: str, x: Value, weights: Value, slides: Sequence[Slide]) -> Value:
    require(c.inputs[2].dtype is c.result.dtype, f"has a bias of {c.inputs[2].dtype}")
    rows, columns = slides
    stages = {"a": Input(c.number(3)), "b": Input(c.number(4)), "rows": rows, "columns": columns}
    return c.add(name, x, weights, c.inputs[2], dtype=c.result.dtype, **stages)


def _convolution(c: Call) -> Value:
    filter = ranked(c.inputs[1], 4)
    require(filter[3:] == c.x.shape[3:], f"has a filter of {list(filter)}")
    return _convolve(c, "CONV", c.x, c.inputs[1], _convolution_slides(c, filter[1:3]))


def _depthwise(c: Call) -> Value:
    """A convolution in which each input channel is a group."""
    *kernel, depth, multiplier = filter = ranked(c.inputs[1], 4)
    require((depth,) == c.x.shape[3:], f"has a filter of {list(filter)}")
    weights = c.g.reshape(c.inputs[1], (*kernel, depth * multiplier, 1))
    weights = c.g.transpose(weights, (2, 0, 1, 3))
    return _convolve(c, "CONV", c.x, weights, _convolution_slides(c, kernel))


def _convolution_3d(c: Call) -> Value:
    """The planes under each window become channels, and the windows along depth become batches."""
    g, x, (filters, *kernel, depth) = c.g, c.x, ranked(c.inputs[1], 5)
    planes, *slides = _convolution_slides(c, kernel)
    require(planes.outputs > 0 and depth == x.shape[4], "has a filter that does not fit its input")
    if planes.size > _MOST_DEPTH_TAPS:
        raise NotImportedError(f"with a window over {_MOST_DEPTH_TAPS} planes")
    if any(margins := c.vector("pad", 6)[:2]):
        x = g.pad(x, [(0, 0), margins, (0, 0), (0, 0), (0, 0)], c.number(3))
    starts = range(0, planes.size * planes.dilation, planes.dilation)
    x = g.concatenate([g.slice(x, 1, at, planes.outputs, planes.stride) for at in starts], 4)
    batches = x.shape[:2]
    x = g.reshape(x, (batches[0] * batches[1], *x.shape[2:]))
    weights = g.transpose(c.inputs[1], (0, 2, 3, 1, 4))
    weights = g.reshape(weights, (filters, *kernel[1:], x.shape[3]))
    result = _convolve(c, "CONV", x, weights, slides)
    return g.reshape(result, (*batches, *result.shape[1:]))


def _transposed_convolution(c: Call) -> Value:
    pads, sizes, kernel = c.vector("out_pad", 4), ranked(c.x, 4)[1:3], ranked(c.inputs[1], 4)[1:3]
    axes = zip(sizes, kernel, c.vector("stride", 2), pads[::2], pads[1::2], strict=True)
    slides = [
        Slide((size - 1) * stride + taps + before + after, taps, stride, 1, -before)
        for size, taps, stride, before, after in axes
    ]
    return _convolve(c, "TRANSPOSE_CONV", c.x, c.inputs[1], slides)


def _pool(c: Call) -> Value:
    """The adaptive pools of TOSA 1.1 have their window in their last three inputs."""
    fields = list(enumerate((("kernel", 2), ("stride", 2), ("pad", 4)), -3))
    if c.node.kind.endswith("ADAPTIVE"):
        kernel, strides, pads = (tuple(c.integers(at, count)) for at, (_, count) in fields)
    else:
        kernel, strides, pads = (c.vector(*field) for _, field in fields)
    rows, columns = _slides(ranked(c.x, 4)[1:3], kernel, strides, pads, (1, 1))
    if c.node.kind.startswith("MAX"):
        return c.add("MAX_POOL", c.x, rows=rows, columns=columns)
    before, after = Input(c.number(1)), Output(zero_point=c.number(2))
    return c.add("AVERAGE_POOL", c.x, a=before, output=after, rows=rows, columns=columns)


def _matmul(c: Call) -> Value:
    if any(len(value.shape) != 3 for value in c.inputs[:2]):
        raise NotImportedError("of a rank other than 3")
    right = c.g.transpose(c.inputs[1], (0, 2, 1)) if c.node.kind == "MATMUL_T" else c.inputs[1]
    if right.shape[0] == 1 < c.x.shape[0]:  # as TOSA 1.1 allows
        right = c.g.add("TILE", (right, c.g.constant([c.x.shape[0], 1, 1])))
    a, b = Input(c.number(2)), Input(c.number(3))
    return c.add("MATMUL", c.x, right, dtype=c.result.dtype, a=a, b=b)


def _position(c: Call) -> Value:
    kind = "ARG_MAX" if c.node.kind == "ARGMAX" else "ARG_MIN"
    return c.g.add(kind, (c.x, c.g.constant([c.axis])), attrs.ArgMaxOptions(), c.result)


def _extreme(c: Call) -> Value:
    """A runtime pools at most 16 bits, so int32 is halved until one element is left."""
    x, axis, is_max = c.x, c.axis, c.node.kind in ("REDUCE_MAX", "REDUCE_ANY")
    if x.dtype is not DType.INT32:
        kind = "REDUCE_MAX" if is_max else "REDUCE_MIN"
        return c.g.add(kind, (x, c.g.constant([axis])), attrs.ReducerOptions(keep_dims=True))
    while (size := x.shape[axis]) > 1:
        halves = (c.g.slice(x, axis, start, (size + 1) // 2) for start in (0, size // 2))
        x = c.add("MAXIMUM" if is_max else "MINIMUM", *halves)
    return x


def _resize(c: Call) -> Value:
    sizes, scales, mode = ranked(c.x, 4)[1:3], c.integers(1, 4), c.attributes.scalar("mode")
    require(mode in (schema.NEAREST, schema.BILINEAR), f"has the mode {mode}")
    require(0 < min(scales) <= max(scales) < 2**15, f"has the scales {scales}")
    axes = zip(sizes, scales[::2], scales[1::2], c.integers(2, 2), c.integers(3, 2), strict=True)
    rows, columns = (
        Slide(((size - 1) * whole - offset + border) // step + 1, whole, step, 1, -offset)
        for size, whole, step, offset, border in axes
    )
    fits = (rows.outputs, columns.outputs) == c.result.shape[1:3]
    require(fits and max(abs(rows.before), abs(columns.before)) < 2**31, "has the wrong size")
    if mode == schema.NEAREST:
        return _nearest(c, rows, columns)
    require(c.result.dtype is not c.x.dtype, "needs a wider output")
    return c.add("RESIZE", c.x, dtype=c.result.dtype, rows=rows, columns=columns)


def _nearest(c: Call, *slides: Slide) -> Value:
    """TFLite's operator if it picks the same pixels, as backends know it best."""
    x, picks = c.x, []
    for size, slide in zip(x.shape[1:3], slides, strict=True):
        near, far, parts = slide.neighbours(size)
        picks.append(np.where(2 * parts >= slide.size, far, near))
    kind, lengths = "RESIZE_NEAREST_NEIGHBOR", [slide.outputs for slide in slides]
    result = Value("", TensorType((1, *lengths, 1), x.dtype))
    for options in map(attrs.ResizeOptions._make, product((False, True), repeat=2)):
        trial = Op(kind, (x,), (result,), options)
        if all(np.array_equal(nearest_positions(trial, a + 1), picks[a]) for a in range(2)):
            return c.g.add(kind, (x, c.g.constant(lengths)), options)
    for axis in 2, 1:
        x = c.g.add("GATHER", (x, c.g.constant(picks[axis - 1])), attrs.GatherOptions(axis))
    return x


TRANSLATIONS = (
    Translation("ARGMAX ARGMIN", "x", "int8>int32 int16>int32", _position),
    Translation("AVG_POOL2D", "xxx", "int8 int16", _pool),
    Translation("AVG_POOL2D_ADAPTIVE", "xxx---", "int8 int16", _pool),
    Translation("CONV2D", "x--x-", _SUMS, _convolution),
    Translation("CONV3D", "x--x-", _SUMS, _convolution_3d),
    Translation("DEPTHWISE_CONV2D", "x--x-", _SUMS, _depthwise),
    Translation("MATMUL MATMUL_T", "xxxx", _SUMS, _matmul),
    Translation("MAX_POOL2D", "x", "int8 int16", _pool),
    Translation("MAX_POOL2D_ADAPTIVE", "x---", "int8 int16", _pool),
    Translation("REDUCE_ALL REDUCE_ANY", "x", "bool", _extreme),
    Translation("REDUCE_MAX REDUCE_MIN", "x", NUMBERS, _extreme),
    Translation("REDUCE_SUM", "x", "int32", lambda c: c.add("SUM", c.x, c.g.constant([c.axis]))),
    Translation("RESIZE", "x---", f"int8 int16 {_SUMS}", _resize),
    Translation("TRANSPOSE_CONV2D", "x--x-", _SUMS, _transposed_convolution),
)
