"""Seeded uses of every operator of TOSA's integer profile, alone and as exporters chain them."""

import math

import numpy as np

from npuc.importers.tosa import schema
from support.tosa_files import BITS, TosaNet, limits

CASES = {}
NUMBERS = ("int8", "int16", "int32")
_SUMS = {"int8": "int32", "int16": "int48"}


def case(*kinds):
    def register(build):
        CASES.update({f"{build.__name__}-{kind}": (build, kind) for kind in kinds})
        return build

    return register


def build_case(name, seed):
    """The net, and its file."""
    build, kind = CASES[name]
    net = TosaNet([seed, *name.encode()])
    result = build(net, kind)
    return net, net.file(result)


def _shape(n, rank=None):
    return [n.pick(1, 2, 3, 5, 9) for _ in range((rank or n.number(1, 4)) - 1)] + [n.number(1, 20)]


def _pair(n, type, left=None, right=None):
    """Two operands, either of which may be broadcast and the second constant; and their shape."""
    shape = _shape(n)
    shapes = [shape, [n.pick(size, size, 1) for size in shape]][:: n.pick(1, -1)]
    second = n.pick(n.input, n.input, n.random)
    return [n.input(shapes[0], type, left), second(shapes[1], type, right)], shape


def _narrowed(n, x, gain, type, by_channel=False):
    y = n.rescale(
        x, gain * n.rng.uniform(0.5, 1), type, twice=n.pick(True, False), by_channel=by_channel
    )
    return clamp(n, "CLAMP", y) if type != "int32" and n.pick(True, False) else y


def _after_sums(n, sums, terms, by_channel=False):
    if sums.type == "int32" and not n.number(0, 5):
        return sums
    return _narrowed(n, sums, 0.01 / math.sqrt(terms), n.pick(*NUMBERS, "int8"), by_channel)


@case("ADD", "SUB", "MAXIMUM", "MINIMUM", "INTDIV")
def words(n, kind):
    within = (-(2**30), 2**30 - 1) if kind in ("ADD", "SUB") else None
    divisors = n.pick((1, 99), (1, 2**31 - 1), (-(2**31), -2)) if kind == "INTDIV" else within
    return n.op(kind, *_pair(n, "int32", within, divisors))


@case("ADD", "SUB", "MUL", "MAXIMUM", "GREATER")
def quantized(n, kind):
    """As ExecuTorch spells it, or with two steps to each operand as TFLite's converter does."""
    type, twice = n.pick("int8", "int8", "int16"), n.pick(False, False, True)
    operands, shape = _pair(n, type)
    unit = 1 if kind == "MUL" else 2**19 if type == "int8" else 2**13 if twice else 2**11
    ratios = [1, 1 if kind == "MUL" else n.pick(1, 0.5, *n.rng.uniform(0.01, 1, 4))]
    wide = []
    for x, ratio in zip(operands, ratios[:: n.pick(1, -1)], strict=True):
        if twice and ratio < 1:
            wide.append(n.rescale(n.rescale(x, 2 * unit, "int32"), ratio / 2, "int32", twice=True))
        else:
            wide.append(n.rescale(x, unit * ratio, "int32", twice=twice))
    if kind == "GREATER":
        return n.op(kind, wide, shape, "bool")
    result = n.op(kind, wide + [n.constant([0], "int8")] * (kind == "MUL"), shape)
    gain = 2.0 ** -BITS[type] if kind == "MUL" else 1 / unit
    return n.rescale(result, gain * n.pick(0.5, *n.rng.uniform(0.3, 2, 4)), type, twice=twice)


@case("MUL")
def product(n, kind):
    type = n.pick(*NUMBERS, "int32")
    shift = n.pick(0, n.number(1, 30), n.number(31, 40)) if type == "int32" else 0
    within = (-(2 ** (15 + shift // 2)), 2 ** (15 + shift // 2) - 1) if 0 < shift < 31 else None
    operands, shape = _pair(n, type, within, (1 - 2**31, 2**31 - 1) if shift > 30 else within)
    return n.op(kind, [*operands, n.constant([shift], "int8")], shape, "int32")


@case("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR")
def bits(n, kind):
    return n.op(kind, *_pair(n, "bool" if "LOGICAL" in kind else n.pick(*NUMBERS)))


@case("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")
def shift(n, kind):
    type = n.pick(*NUMBERS)
    amounts = n.pick((0, BITS[type] - 1), (0, BITS[type] - 1), (n.number(0, BITS[type] - 1),) * 2)
    options = {"round": n.pick(True, False)} if "ARITHMETIC" in kind else {}
    return n.op(kind, *_pair(n, type, None, amounts), **options)


@case("EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(n, kind):
    return n.op(kind, *_pair(n, "int32"), "bool")


@case("ABS", "BITWISE_NOT", "CLZ", "IDENTITY", "LOGICAL_NOT", "NEGATE")
def unary(n, kind):
    type = {"ABS": "int32", "CLZ": "int32", "LOGICAL_NOT": "bool"}.get(kind) or n.pick(*NUMBERS)
    negates = kind in ("ABS", "NEGATE") and type == "int32"
    x = n.input(_shape(n), type, (1 - 2**31, 2**31 - 1) if negates else None)
    return n.op(kind, [x, n.zero_point(type), n.zero_point(type)] if kind == "NEGATE" else [x])


@case("SELECT")
def select(n, kind):
    operands, shape = _pair(n, n.pick("bool", *NUMBERS))
    condition = n.input([n.pick(size, 1) for size in shape], "bool")
    return n.op(kind, [condition, *operands], shape, operands[0].type)


@case("CLAMP")
def clamp(n, kind, x=None):
    x = x or n.input(_shape(n), n.pick("int8", "int16"))
    low, high = (
        np.array([n.number(*sorted((0, end)))], x.type).tobytes() for end in limits(x.type)
    )
    return n.op(kind, [x], min_val=low, max_val=high)


@case("CAST")
def cast(n, kind):
    source, result = map(str, n.rng.choice(["bool", *NUMBERS], 2, replace=False))
    return n.op(kind, [n.input(_shape(n), source)], type=result)


@case("RESCALE")
def rescale(n, kind):
    source, result = n.pick(*NUMBERS), n.pick(*NUMBERS)
    gain = 2.0 ** (min(BITS[result], 28) - BITS[source]) * n.pick(1, *n.rng.uniform(0.1, 2, 3))
    options = {name: n.pick(True, False) for name in ("twice", "by_channel")}
    options["scale32"] = gain > 2**10 or n.pick(True, True, False)
    return n.rescale(n.input(_shape(n), source), gain, result, **options)


@case("RESCALE")
def unsigned(n, kind):
    types, side = [n.pick("int8", "int16"), n.pick("int8", "int16")], n.number(0, 1)
    zero_points = [n.number(-128, 127) if type == "int8" else 0 for type in types]
    if types[side] == "int16":
        zero_points[side] = n.pick(0, -(2**15))
    gain = 2.0 ** (BITS[types[1]] - BITS[types[0]]) * n.pick(1, 0.7)
    flag = {("input_unsigned", "output_unsigned")[side]: True}
    return n.rescale(n.input(_shape(n), types[0]), gain, types[1], zero_points=zero_points, **flag)


@case("TABLE")
def table(n, kind):
    x = n.input(_shape(n), n.pick("int8", "int16", "int16"))
    if x.type == "int8":
        return n.op(kind, [x, n.random([256])])
    y = n.op(kind, [x, n.random([513], "int16", (-16000, 16000))], type="int32")
    return n.pick(y, None) or n.rescale(y, 1 / 128, "int16")


def _windows(n, count, dilates):
    """An input's and an output's lengths, a kernel, and the attributes that join them."""
    axes = []
    for _ in range(count):
        taps, stride, dilation = n.pick(1, 2, 3, 3, 9), n.pick(1, 1, 2, 4), n.pick(1, 1, 2, 3)
        span = (taps - 1) * (dilation if dilates else 1) + 1
        pads, outputs = (
            [n.number(0, span - 1 + dilates) * n.number(0, 1) for _ in "ab"],
            n.number(1, 5),
        )
        while (size := (outputs - 1) * stride + span - sum(pads)) < 1:
            outputs += 1
        axes.append((size, outputs, taps, stride, dilation, pads))
    sizes, outputs, kernel, strides, dilations, pads = zip(*axes, strict=True)
    options = {"stride": strides, "pad": np.ravel(pads).tolist()}
    return (
        sizes,
        outputs,
        kernel,
        options | ({"dilation": dilations} if dilates else {"kernel": kernel}),
    )


def _weighted(n, kind, x, filter, shape, **options):
    sums = _SUMS[x.type]
    weights = n.random(filter, n.pick("int8", "int8", "int4") if x.type == "int8" else "int8")
    bias = n.random([n.pick(shape[-1], shape[-1], 1)], sums, (-9999, 9999))
    inputs = [x, weights, bias, n.zero_point(x.type), n.zero_point(weights.type)]
    y = n.op(kind, inputs, shape, sums, acc_type=schema.TYPES.index(sums), **options)
    return _after_sums(n, y, math.prod(filter) // shape[-1], n.pick(True, False))


@case("CONV2D", "CONV3D", "DEPTHWISE_CONV2D")
def convolution(n, kind):
    sizes, outputs, kernel, options = _windows(n, 3 if kind == "CONV3D" else 2, dilates=True)
    batch, depth, channels = n.pick(1, 1, 2), n.number(1, 9), n.number(1, 12)
    x, filter = (
        n.input([batch, *sizes, depth], n.pick("int8", "int8", "int16")),
        [channels, *kernel, depth],
    )
    if kind == "DEPTHWISE_CONV2D":
        filter = [*kernel, depth, n.pick(1, 1, 3)]
        channels = depth * filter[-1]
    return _weighted(n, kind, x, filter, [batch, *outputs, channels], **options)


@case("TRANSPOSE_CONV2D")
def transposed(n, kind):
    x = n.input([n.pick(1, 2), n.number(2, 6), n.number(2, 6), n.number(1, 9)], n.pick(*_SUMS))
    kernel, strides = ([n.number(1, most) for _ in "yx"] for most in (4, 3))
    pads = np.array(
        [[n.number(-(taps // 2), 2), n.number(-((taps - 1) // 2), 2)] for taps in kernel]
    )
    outputs = (np.array(x.shape[1:3]) - 1) * strides + kernel + pads.sum(axis=1)
    shape, options = (
        [x.shape[0], *outputs, 5],
        {"stride": strides, "out_pad": pads.ravel().tolist()},
    )
    return _weighted(n, kind, x, [5, *kernel, x.shape[3]], shape, **options)


@case("AVG_POOL2D", "MAX_POOL2D")
def pool(n, kind):
    sizes, outputs, _, options = _windows(n, 2, dilates=False)
    x = n.input([n.pick(1, 2), *sizes, n.number(1, 20)], n.pick("int8", "int8", "int16"))
    shape = [x.shape[0], *outputs, x.shape[3]]
    if kind == "MAX_POOL2D":
        return n.op(kind, [x], shape, **options)
    inputs = [x, n.zero_point(x.type), n.zero_point(x.type)]
    return n.op(kind, inputs, shape, acc_type=schema.TYPES.index("int32"), **options)


@case("MATMUL")
def matmul(n, kind):
    type, (batches, rows, depth, columns) = n.pick("int8", "int8", "int16"), _shape(n, 4)
    a, b = (
        n.input([batches, rows, depth], type),
        n.pick(n.input, n.random)([batches, depth, columns], type),
    )
    y = n.op(
        kind, [a, b, n.zero_point(type), n.zero_point(type)], [batches, rows, columns], _SUMS[type]
    )
    return _after_sums(n, y, depth) if type == "int8" else _narrowed(n, y, 2**-15, type)


@case("ARGMAX", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_SUM")
def reduction(n, kind):
    types = {"ARGMAX": ("int8", "int16"), "REDUCE_SUM": ("int32",)}.get(kind, NUMBERS)
    type = "bool" if kind in ("REDUCE_ALL", "REDUCE_ANY") else n.pick(*types)
    x = n.input(_shape(n), type, (-(2**26), 2**26) if kind == "REDUCE_SUM" else None)
    axis = n.number(0, len(x.shape) - 1)
    shape = [*x.shape[:axis], *[1] * (kind != "ARGMAX"), *x.shape[axis + 1 :]]
    return n.op(kind, [x], shape, "int32" if kind == "ARGMAX" else type, axis=axis)


@case("REDUCE_SUM")
def mean(n, kind):
    x = n.input(_shape(n, 4), n.pick("int8", "int8", "int16"))
    y = n.rescale(x, 1, "int32")
    for axis in n.pick([1, 2], [3], [2], [0, 3]):
        y = n.op(kind, [y], [*y.shape[:axis], 1, *y.shape[axis + 1 :]], axis=axis)
    return _narrowed(n, y, math.prod(y.shape) / math.prod(x.shape), n.pick(x.type, *NUMBERS))


@case("NEAREST", "BILINEAR")
def resize(n, mode):
    x = n.input(
        [n.pick(1, 2), n.number(2, 6), n.number(2, 6), n.number(1, 9)], n.pick("int8", "int16")
    )
    scales = [n.pick((4, 2), (4, 2), (2, 1), (16, 2), (3, 2), (2, 3), (53, 17)) for _ in "yx"]
    offsets = [n.pick(0, (step - whole) // 2) for whole, step in scales]
    if not n.number(0, 2):  # as PyTorch doubles an image
        scales, offsets = [(4, 2)] * 2, [-1, -1]
    axes = list(zip(x.shape[1:3], scales, offsets, strict=True))
    outputs = [size * whole // step for size, (whole, step), _ in axes]
    borders = [
        (m - 1) * d + at - (size - 1) * w
        for m, (size, (w, d), at) in zip(outputs, axes, strict=True)
    ]
    inputs, type = (
        [x, *map(n.sizes, (scales, offsets, borders))],
        _SUMS[x.type] if mode == "BILINEAR" else None,
    )
    y = n.op("RESIZE", inputs, [x.shape[0], *outputs, x.shape[3]], type, mode=getattr(schema, mode))
    is_whole = mode == "NEAREST" or (x.type == "int8" and not n.number(0, 3))
    return y if is_whole else n.rescale(y, 1 / scales[0][0] / scales[1][0], x.type)


@case("CONCAT", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE")
def movement(n, kind):
    x = n.input(_shape(n), n.pick("bool", *NUMBERS))
    shape, axis = np.array(x.shape), n.number(0, len(x.shape) - 1)
    small, order = n.rng.integers(0, 3, (len(shape), 2)), n.rng.permutation(len(shape))
    begin = np.minimum(small[:, 0], shape - 1)
    match kind:
        case "CONCAT":
            shape[axis] *= 2
            return n.op(kind, [x, n.pick(n.input, n.random)(x.shape, x.type)], shape, axis=axis)
        case "PAD":
            return n.op(kind, [x, n.sizes(small), n.random([1], x.type)], shape + small.sum(axis=1))
        case "RESHAPE":
            return n.op(kind, [x, n.sizes(shape[order])], shape[order])
        case "REVERSE":
            return n.op(kind, [x], axis=axis)
        case "SLICE":
            return n.op(kind, [x, n.sizes(begin), n.sizes(shape - begin)], shape - begin)
        case "TILE":
            return n.op(kind, [x, n.sizes(begin + 1)], shape * (begin + 1))
    return n.op(kind, [x], shape[order], perms=order.tolist())


def _indexed(n, kind, computed):
    x = (n.pick(n.input, n.random) if computed else n.input)(_shape(n, 3), n.pick(*NUMBERS))
    batches, rows, depth = x.shape
    count = 1 if computed and kind == "SCATTER" else n.number(1, rows)
    picks = [n.rng.permutation(rows)[:count] for _ in range(batches)]
    indices = n.input([batches, count], "int32", (0, rows - 1)) if computed else n.constant(picks)
    if kind == "GATHER":
        return n.op(kind, [x, indices], [batches, count, depth])
    return n.op(kind, [x, indices, n.input([batches, count, depth], x.type)])


@case("GATHER", "SCATTER")
def fixed_indices(n, kind):
    return _indexed(n, kind, computed=False)


@case("GATHER", "SCATTER")
def computed_indices(n, kind):
    return _indexed(n, kind, computed=True)
