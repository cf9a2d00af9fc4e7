"""Random layers. Each takes a `Draft` and a value, adds an operator, and returns its results."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from npuc.ir import DType

INT8, UINT8, INT16, FLOAT = "int8", "uint8", "int16", "float32"
QUANTIZED = (INT8, UINT8, INT16)
EVERY = (*QUANTIZED, FLOAT)
SIGNED = (INT8, INT16, FLOAT)
IMAGES = (4,)
ANY_RANK = (4, 1, 2, 3, 4, 5)


class Layer(NamedTuple):
    build: Callable
    dtypes: tuple[str, ...]
    ranks: tuple[int, ...]


LAYERS: dict[str, Layer] = {}


def layer(*kinds, dtypes=EVERY, ranks=(4, 1, 2, 3, 4)):
    """Register a layer under its own name, or for each of `kinds`, which it is then given."""

    def register(build):
        for kind in kinds:
            LAYERS[kind.lower()] = Layer(lambda d, x, kind=kind: build(d, x, kind), dtypes, ranks)
        if not kinds:
            LAYERS[build.__name__] = Layer(build, dtypes, ranks)
        return build

    return register


@layer(ranks=IMAGES)
def conv(d, x):
    groups = d.choice(1, 1, 1, *(n for n in (2, 3, 4) if x.shape[3] % n == 0))
    channels = d.depth() if groups == 1 else groups * d.number(1, 9)
    options = d.window(x, 7, (1, 1, 1, 1, 2, 3)) | d.weighted(x)
    return d.net.conv(x, channels, groups=groups, activation=d.activation(), **options)


@layer(ranks=IMAGES)
def depthwise(d, x):
    options = d.window(x, 7, (1, 1, 1, 1, 2, 3)) | d.weighted(x)
    options["bias"] = True  # neither oracle runs one whose bias is left out
    multiplier = d.choice(1, 1, 1, 2, 3)
    return d.net.depthwise(x, multiplier=multiplier, activation=d.activation(), **options)


@layer(ranks=IMAGES)
def transpose_conv(d, x):
    stride = d.choice((2, 2), (1, 1), (1, 2), (2, 1), (3, 3))
    kernel = [d.number(step, 5) for step in stride]
    padding = d.choice("SAME", "VALID")
    return d.net.transpose_conv(
        x, d.depth(), kernel, stride=stride, padding=padding, **d.weighted(x)
    )


@layer(ranks=(2, 3, 4))
def dense(d, x):
    options = {"keep_dims": d.flag(), "activation": d.activation()}
    return d.net.dense(x, d.depth(), **options, **d.weighted(x))


@layer(dtypes=SIGNED, ranks=(2, 3, 4))
def batch_matmul(d, x):
    adj_x, adj_y = d.flag(), d.flag()
    rows, depth = x.shape[:-3:-1] if adj_x else x.shape[-2:]
    columns = d.depth()
    other = d.partner(x, (*x.shape[:-2], *((columns, depth) if adj_y else (depth, columns))))
    gain = other.scale * math.sqrt(depth) * (15_000 if x.dtype is DType.INT16 else 100)
    y = d.net.like(x, (*x.shape[:-2], rows, columns), **d.near(x, gain))
    return d.net.op("BATCH_MATMUL", [x, other], y, adj_x=adj_x, adj_y=adj_y)


@layer(ranks=IMAGES)
def max_pool(d, x):
    return d.net.max_pool(x, activation=d.activation(), **d.window(x, 10))


@layer(ranks=IMAGES)
def average_pool(d, x):
    window = d.window(x, 10) if d.number(0, 3) < 3 else {"kernel": x.shape[1:3]}
    return d.net.average_pool(x, activation=d.activation(), **window)


def _operands(d, x, same_scale=False):
    other = d.partner(x, d.broadcast(x.shape), same_scale)
    return (other, x) if d.flag() else (x, other)


@layer("ADD", "SUB", ranks=ANY_RANK)
def _sum(d, x, kind):
    return d.net.binary(kind, *_operands(d, x), d.activation(), **d.near(x, 2))


@layer("MUL", ranks=ANY_RANK)
@layer("SQUARED_DIFFERENCE", dtypes=SIGNED)
def _product(d, x, kind):
    gain = x.scale * (40_000 if x.dtype is DType.INT16 else 150)
    activation = d.activation() if kind == "MUL" else None
    return d.net.binary(kind, *_operands(d, x), activation, **d.near(x, gain))


@layer("MAXIMUM", "MINIMUM", ranks=ANY_RANK)
def _extreme(d, x, kind):
    return d.net.binary(kind, *_operands(d, x, same_scale=True))


@layer(ranks=(2, 3, 4))
def prelu(d, x):
    dtype = DType.INT8 if x.dtype is DType.INT16 else x.dtype
    alpha = d.net.random(
        d.choice(x.shape[-1:], (1,), x.shape[1:]), dtype, **d.scaling(0.005, dtype)
    )
    return d.net.op("PRELU", [x, alpha], d.net.like(x, **d.near(x)))


@layer("RELU", "RELU6")
@layer("ABS", "EXP", "NEG", dtypes=SIGNED)
@layer("ELU", dtypes=(INT8, FLOAT))
@layer("HARD_SWISH", "RELU_N1_TO_1", "RELU_0_TO_1", dtypes=(INT8, UINT8, FLOAT))
@layer("CEIL", "COS", "FLOOR", "ROUND", "SIN", "SQUARE", dtypes=(FLOAT,))
def _unary(d, x, kind):
    return d.net.op(kind, [x], d.net.like(x, **(d.near(x) if d.flag() else {})))


@layer("LOG", "RSQRT", "SQRT", dtypes=SIGNED)
def _of_positive(d, x, kind):
    # One step above zero, and no less.
    floor = min(x.zero_point + 1, x.dtype.limits[1]) if x.scale else 0.01
    least = d.net.constant([floor], x.dtype, x.scale or None, x.zero_point)
    positive = d.net.binary("MAXIMUM", x, least)
    return d.net.op(kind, [positive], d.net.like(x, **d.near(x)))


@layer()
def leaky_relu(d, x):
    alpha = d.choice(0.2, 0.01, 0.125, 0.7, 1.5, 0.0, -0.3)
    return d.net.op(
        "LEAKY_RELU", [x], d.net.like(x, **(d.near(x) if d.flag() else {})), alpha=alpha
    )


@layer()
def gelu(d, x):
    if x.dtype is DType.INT16:
        # At some scales an entry of LiteRT's table depends on the C library. At this one none does.
        x = d.net.quantize(x, scale=2**-12)
        return d.net.op("GELU", [x], approximate=d.flag())
    return d.net.op("GELU", [x], d.net.like(x, **d.near(x)), approximate=d.flag())


@layer(ranks=ANY_RANK)
def logistic(d, x):
    return d.net.logistic(x)


@layer()
def tanh(d, x):
    return d.net.tanh(x)


@layer(ranks=ANY_RANK)
def softmax(d, x):
    # TFLite Micro stops on a row whose exponentials sum to 512.
    return d.net.softmax(x, d.choice(1.0, 1.0, 0.5, 2.0)) if x.shape[-1] < 512 else tanh(d, x)


@layer(dtypes=(INT8, UINT8, FLOAT))
def log_softmax(d, x):
    scaling = {"scale": 1 / 16, "zero_point": x.dtype.limits[1]} if x.scale else {}
    return d.net.op("LOG_SOFTMAX", [x], d.net.like(x, **scaling))


@layer(dtypes=(INT8, UINT8, FLOAT))
def l2_normalization(d, x):
    return d.net.l2_normalize(x)


@layer(dtypes=QUANTIZED)
def requantize(d, x):
    others = {DType.INT8: QUANTIZED, DType.UINT8: (INT8, UINT8), DType.INT16: (INT8, INT16)}
    dtype = DType(d.choice(*others[x.dtype]))
    gain = 256.0 ** (x.dtype.size_bytes - dtype.size_bytes)
    return d.net.quantize(x, dtype, **d.scaling(x.scale * gain, dtype))


@layer(dtypes=QUANTIZED)
def float_island(d, x):
    real = d.net.op(d.choice("NEG", "SQUARE", "FLOOR", "ABS"), [d.net.dequantize(x)])
    return d.net.quantize(real, x.dtype, **d.near(x))


@layer(dtypes=QUANTIZED, ranks=IMAGES)
def moved_floats(d, x):
    real = d.net.dequantize(x)
    if d.flag() and x.dtype is not DType.INT16:
        real = d.net.binary(d.choice("MUL", "SUB"), real, d.net.random(x.shape[-1:], FLOAT))
    if d.flag():
        other = d.net.dequantize(d.net.input(x.shape, x.dtype, **d.near(x)))
        real = d.net.concat([real, other], d.axis(x))
    real = d.choice(transpose, max_pool, reshape, reverse, strided_slice, gather)(d, real)
    same = {"scale": x.scale, "zero_point": x.zero_point}
    return d.net.quantize(real, x.dtype, **(d.near(x) if d.flag() else same))


@layer(dtypes=(INT8,))
def divide(d, x):
    shape = d.choice((), x.shape[-1:], d.broadcast(x.shape))
    stored = d.net.rng.integers(1, 128, shape) * d.net.rng.choice([1, 1, -1], shape)
    divisor = d.net.constant(stored, INT8, d.choice(1 / 64, 0.0123))
    # With a smaller multiplier, TFLite Micro shifts small quotients by more than 31 bits.
    scale = x.scale / (divisor.scale * d.choice(65, 96, 128, 211.7))
    return d.net.op("DIV", [x, divisor], d.net.like(x, **d.near(x) | {"scale": scale}))


@layer(dtypes=(INT8, INT16))
def select(d, x):
    same = {"scale": x.scale, "zero_point": x.zero_point}
    mask = d.net.random(d.broadcast(x.shape), "bool")
    if x.dtype is DType.INT8 and d.flag():  # TFLite Micro compares int16 with unset scales
        bound = d.net.random(d.choice((1,), x.shape[-1:]), x.dtype, **same)
        kind = d.choice("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
        mask = d.net.op(kind, [x, bound], d.net.tensor(x.shape, "bool"))
    return d.net.op("SELECT_V2", [mask, *_operands(d, x, same_scale=True)], d.net.like(x))


@layer(dtypes=(INT8, INT16))
def int32_arithmetic(d, x):
    y = d.net.op("CAST", [x], d.net.tensor(x.shape, "int32"))
    for _ in range(d.number(1, 3)):
        kind = d.choice("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM")
        y = d.net.op(kind, [y, d.number(1 if kind == "DIV" else -30, 30)])
    return y


@layer("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", ranks=ANY_RANK)
def _reduce(d, x, kind):
    axes = [1, 2] if len(x.shape) == 4 and d.flag() else [d.axis(x) for _ in range(d.number(1, 2))]
    keep_dims = d.flag()
    unique = tuple({axis % len(x.shape) for axis in axes})
    shape = np.zeros(x.shape, bool).any(unique, keepdims=keep_dims).shape
    gain = math.sqrt(x.type.elements / math.prod(shape)) if kind == "SUM" else 0.7
    scaling = d.near(x, gain) if kind in ("MEAN", "SUM") and d.flag() else {}
    return d.net.op(kind, [x, axes], d.net.like(x, shape, **scaling), keep_dims=keep_dims)


@layer("ARG_MAX", "ARG_MIN", dtypes=(INT8, UINT8, FLOAT))
def _position(d, x, kind):
    axis = d.choice(len(x.shape) - 1, d.axis(x))
    return d.net.op(kind, [x, axis], d.net.tensor(np.delete(x.shape, axis), "int32"))


@layer("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", ranks=IMAGES)
def _resize(d, x, kind):
    mode = d.choice("plain", "align_corners", "half_pixel_centers")
    factor = d.choice(2, 2, 4, 3, 1, None) if x.type.elements < 4000 else None
    ends = mode == "align_corners"
    size = [(n - ends) * factor + ends if factor else d.number(1, 20) for n in x.shape[1:3]]
    attrs = {} if mode == "plain" else {mode: True}
    return d.net.op(kind, [x, size], (x.shape[0], *size, x.shape[3]), **attrs)


@layer(ranks=ANY_RANK)
def reshape(d, x):
    shape = d.draw(st.permutations(x.shape))
    return d.net.reshape(x, d.choice(shape, [1, -1], [1, 1, -1, shape[0]], [shape[0], 1, -1]))


@layer(ranks=(4, 2, 3, 4, 5))
def transpose(d, x):
    return d.net.transpose(x, d.draw(st.permutations(range(len(x.shape)))))


@layer("PAD", "PADV2", ranks=ANY_RANK)
def _pad(d, x, kind):
    spatial = len(x.shape) == 4 and d.flag()
    margins = [
        [0 if spatial and axis in (0, 3) else d.choice(0, 1, 2, 5) for _ in "ab"]
        for axis in range(len(x.shape))
    ]
    filler = [d.net.random((), x.dtype, scale=x.scale or None, zero_point=x.zero_point)]
    inputs = [x, margins, *filler[: kind == "PADV2"]]
    return d.net.op(kind, inputs, tuple(np.sum(margins, axis=1) + x.shape))


@layer(dtypes=(INT8, FLOAT))
def mirror_pad(d, x):
    mode = d.choice("REFLECT", "SYMMETRIC")
    widest = [min(size - (mode == "REFLECT"), 2 if size < 65 else 300) for size in x.shape]
    margins = [[d.number(0, most) for _ in "ab"] for most in widest]
    return d.net.op("MIRROR_PAD", [x, margins], tuple(np.sum(margins, axis=1) + x.shape), mode=mode)


@layer(ranks=ANY_RANK)
def concatenation(d, x):
    axis, parts = d.axis(x), [x]
    for _ in range(d.number(1, 2)):
        shape = list(x.shape)
        shape[axis] = d.choice(1, 3, 8, 16)
        other = d.partner(x, shape, same_scale=x.dtype is not DType.UINT8 or d.flag())
        parts.insert(d.number(0, len(parts)), d.choice(other, other, x))
    return d.net.concat(parts, axis, scale=x.scale or None, zero_point=x.zero_point)


@layer(ranks=(1, 2, 3))
def pack(d, x):
    axis = d.number(0, len(x.shape))
    parts = [x, d.partner(x, x.shape, same_scale=True)]
    return d.net.op("PACK", parts, tuple(np.insert(x.shape, axis, 2)), values_count=2, axis=axis)


@layer(ranks=(2, 3, 4))
def unpack(d, x):
    axis = int(np.argmin(x.shape[::-1]))
    axis = len(x.shape) - 1 - axis if x.shape[0] > 8 or d.flag() else 0
    parts = [d.net.like(x, np.delete(x.shape, axis)) for _ in range(x.shape[axis])]
    return d.net.op("UNPACK", [x], parts, num=len(parts), axis=axis)


@layer(ranks=ANY_RANK)
def split(d, x):
    axis = d.axis(x)
    size = x.shape[axis]
    even = size % 2 == 0 and d.flag()
    first = size // 2 if even else d.number(1, size)
    sizes = [part for part in (first, size - first) if part]
    parts = [d.net.like(x, np.take(np.zeros(x.shape, bool), range(n), axis).shape) for n in sizes]
    kind, inputs = ("SPLIT", [axis, x]) if even else ("SPLIT_V", [x, sizes, axis])
    return d.net.op(kind, inputs, parts, num_splits=len(parts))


@layer("SLICE", ranks=ANY_RANK)
def _slice(d, x, kind):
    begin = [d.choice(0, d.number(0, size - 1)) for size in x.shape]
    sizes = [d.number(1, size - start) for size, start in zip(x.shape, begin, strict=True)]
    return d.net.op(kind, [x, begin, sizes], tuple(sizes))


@layer(ranks=ANY_RANK)
def strided_slice(d, x):
    index, bounds, masks = [], [], dict.fromkeys(("begin_mask", "end_mask", "shrink_axis_mask"), 0)
    for axis, size in enumerate(x.shape):
        step = d.choice(1, 1, 1, 1, 2, 3, -1, -2)
        low = d.choice(0, d.number(0, size - 1))
        high = d.choice(size - 1, d.number(low, size - 1))
        start, stop = (low, high + 1) if step > 0 else (high, low - 1 - size)
        start -= d.choice(0, size)
        mask = (
            d.choice(None, None, *masks) if step == 1 else d.choice(None, "begin_mask", "end_mask")
        )
        if mask:
            masks[mask] |= 1 << axis
        part = slice(
            *((None if mask == m else v) for m, v in zip(masks, (start, stop), strict=False)), step
        )
        index.append(start if mask == "shrink_axis_mask" else part)
        bounds.append((start, stop, step))
    shape = np.zeros(x.shape, bool)[tuple(index)].shape
    return d.net.op("STRIDED_SLICE", [x, *np.transpose(bounds)], shape, **masks)


@layer(ranks=ANY_RANK)
def gather(d, x):
    axis = d.axis(x)
    indices = d.net.rng.integers(x.shape[axis], size=d.number(1, 4))
    shape = np.zeros(x.shape, bool).take(indices, axis).shape
    return d.net.op("GATHER", [x, indices], shape, axis=axis)


@layer(ranks=ANY_RANK)
def tile(d, x):
    counts = [d.choice(1, 1, 2, 3) if x.type.elements < 3000 else 1 for _ in x.shape]
    return d.net.op("TILE", [x, counts], tuple(np.multiply(x.shape, counts)))


@layer()
def reverse(d, x):
    return d.net.op("REVERSE_V2", [x, [d.axis(x)]])


@layer(dtypes=(INT8, UINT8, FLOAT), ranks=IMAGES)
def blocks(d, x):
    """DEPTH_TO_SPACE or SPACE_TO_DEPTH, with the largest block that fits."""
    batch, height, width, depth = x.shape
    if d.flag():
        n = max(n for n in (1, 2, 4) if depth % (n * n) == 0)
        shape = batch, height * n, width * n, depth // (n * n)
        return d.net.op("DEPTH_TO_SPACE", [x], shape, block_size=n)
    n = max(n for n in (1, 2, 3) if height % n == width % n == 0)
    shape = batch, height // n, width // n, depth * n * n
    return d.net.op("SPACE_TO_DEPTH", [x], shape, block_size=n)
