"""Random models for the operations that only the U85 has. Each takes a `Draft`."""

import numpy as np

from npuc.ir import DType

COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
MODELS = {}


def model(*dtypes):
    def register(build):
        MODELS[build.__name__] = build, dtypes or ("int8", "uint8", "int16")
        return build

    return register


def _shape(d):
    return d.shape(d.choice(4, 1, 2, 3))


def _bool(d, shape):
    return d.net.tensor(shape, "bool")


def _indices(d, shape, bounds, dtype="int32"):
    """An input whose noise stays below `bounds`, and the model's own way of keeping it there."""
    words = d.net.op("CAST", [d.net.input(shape, "uint8")], d.net.tensor(shape, "int32"))
    scaled = d.net.op("DIV", [d.net.op("MUL", [words, np.reshape(bounds, -1)]), 256])
    return d.net.op("CAST", [scaled], d.net.tensor(shape, dtype))


@model("int8", "int16")
def matrix_product(d):
    batches = d.choice((), (2,), (2, 3))
    rows, depth, channels = (d.choice(1, 3, 16, 17, 49, 70, 130) for _ in range(3))
    adj_x, adj_y = d.flag(), d.flag()
    left = d.input((*batches, *(rows, depth)[:: -1 if adj_x else 1]))
    right = d.input((*d.choice(batches, batches[1:]), *(depth, channels)[:: -1 if adj_y else 1]))
    gain = right.scale * depth**0.5 * (60 if left.dtype is DType.INT8 else 15000)
    y = d.net.like(left, (*batches, rows, channels), **d.near(left, gain))
    y = d.net.op("BATCH_MATMUL", [left, right], y, adj_x=adj_x, adj_y=adj_y)
    return d.net.op("ADD", [y, d.partner(y, y.shape)]) if d.flag() else y


@model("int8", "int16")
def transposition(d):
    x = d.input(d.shape(d.choice(2, 3, 4, 5)))
    return d.net.transpose(x, tuple(d.net.rng.permutation(len(x.shape)).tolist()))


@model()
def reversal(d):
    x = d.input(d.choice(_shape(d), (3, 700), (2, 40, 24)))
    return d.net.op("REVERSE_V2", [x, [d.number(0, len(x.shape) - 1)]])


@model("int8", "int16")
def enlargement(d):
    x = d.input((d.choice(1, 1, 2), d.number(1, 12), d.number(1, 40), d.depth()))
    size = [d.choice(2 * n, 3 * n, 2 * n - 1, n + d.number(0, 30)) for n in x.shape[1:3]]
    option = d.choice({}, {"align_corners": True}, {"half_pixel_centers": True})
    kind = d.choice("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    if kind == "RESIZE_BILINEAR" and x.dtype is DType.INT16:  # whose blend must fit 32 bits
        factor, corner = d.choice(2, 4, 8), "align_corners" in option
        size = [factor * (n - corner) + corner for n in x.shape[1:3]]
    return d.net.op(kind, [x, size], (x.shape[0], *size, x.shape[3]), **option)


@model("int8", "uint8")
def position(d):
    x = d.input(d.choice(_shape(d), (300, 21), (9, 70)))
    axis = d.choice(len(x.shape) - 1, d.axis(x))
    result = d.net.tensor(np.delete(x.shape, axis), d.choice("int32", "int64"))
    kind = d.choice("ARG_MAX", "ARG_MIN")
    return d.net.op(kind, [x, axis], result, output_type=result.dtype.name)


@model()
def extreme(d):
    x = d.input(d.choice(_shape(d), (300, 21), (9, 70)))
    axes = [1, 2] if len(x.shape) == 4 and d.flag() else [d.number(0, len(x.shape) - 1)]
    kind = d.choice("REDUCE_MIN", "REDUCE_MAX")
    return d.net.op(kind, [x, axes], tuple(np.delete(x.shape, axes)))


def _comparison(d, x):
    other = d.partner(x, d.broadcast(x.shape), same_scale=d.flag())
    return d.net.op(d.choice(*COMPARISONS), [x, other][:: d.choice(1, -1)], _bool(d, x.shape))


@model()
def comparison(d):
    return _comparison(d, d.input(_shape(d)))


@model("int8")
def logic(d):
    x = d.input(_shape(d))
    y = d.net.input(x.shape, "bool") if d.flag() else _comparison(d, x)
    for _ in range(d.number(1, 3)):
        kind = d.choice("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT")
        y = d.net.op(kind, [y] if kind == "LOGICAL_NOT" else [y, _comparison(d, x)])
    if d.flag():
        y = d.net.transpose(y, tuple(reversed(range(len(y.shape)))))
    if d.flag():
        axis = d.number(0, len(y.shape) - 1)
        y = d.net.op(d.choice("REDUCE_ALL", "REDUCE_ANY"), [y, [axis]], np.delete(y.shape, axis))
    return y, d.net.op("RELU", [x])


@model()
def selection(d):
    x = d.input(_shape(d))
    mask = _comparison(d, x) if d.flag() else d.partner(_bool(d, ()), d.broadcast(x.shape), True)
    operands = [x, d.partner(x, d.broadcast(x.shape), same_scale=True)][:: d.choice(1, -1)]
    return d.net.op("SELECT_V2", [mask, *operands], d.net.like(x))


@model("int8")
def cast(d):
    types = "int8", "uint8", "int16", "int32", "int64", "bool"
    x = d.net.input(_shape(d), d.choice(*types))
    return d.net.op("CAST", [x], d.net.tensor(x.shape, d.choice(*types)))


@model("int8")
def words(d):
    x = d.net.input((d.number(1, 5), d.depth()), "int32")
    kind = d.choice("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "LESS")
    other = d.choice(d.net.input, d.net.random)(d.broadcast(x.shape), "int32")
    if "DIV" in kind or "MOD" in kind:  # odd, so never 0, and of any size
        small = d.net.op("CAST", [d.net.input(x.shape, "int16")], d.net.like(x))
        other = d.net.op("ADD", [d.net.op("MUL", [small, d.choice(2, 2000)]), 1])
    return d.net.op(kind, [x, other], _bool(d, x.shape) if kind == "LESS" else None)


@model()
def gather(d):
    shape = _shape(d)
    x = d.choice(d.net.input, d.net.random)(shape)
    axis = d.number(0, len(shape) - 1)
    shared = d.number(0, min(axis, 1))
    listed = (*shape[:shared], *d.choice((1,), (7,), (2, 20)))
    indices = _indices(d, listed, shape[axis], d.choice("int32", "int64"))
    result = (*shape[:axis], *listed[shared:], *shape[axis + 1 :])
    return d.net.op("GATHER", [x, indices], result, axis=axis, batch_dims=shared)


@model("int8")
def gather_nd(d):
    x = d.input(d.shape(3))
    rank = d.number(1, 3)
    indices = _indices(d, (d.number(1, 20), rank), x.shape[:rank])
    return d.net.op("GATHER_ND", [x, indices], (indices.shape[0], *x.shape[rank:]))


@model("int8")
def scatter(d):
    rows, depth = d.number(1, 400), d.depth()
    places = d.net.rng.permutation(rows)[: d.number(1, rows), None]
    x = d.input((len(places), depth))
    return d.net.op("SCATTER_ND", [places, x, [rows, depth]], d.net.like(x, (rows, depth)))
