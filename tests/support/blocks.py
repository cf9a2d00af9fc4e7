"""Random blocks of a CNN. Each takes a `Draft` and an image, and returns an image of its type."""

from support.layers import LAYERS
from support.recurrent import lstm, svdf

_MOST_PIXELS_TO_ENLARGE = 600
_ACTIVATIONS = ("logistic", "tanh", "leaky_relu", "hard_swish", "relu", "prelu")


def _channels(d, x):
    deep = (130, 256) if x.shape[1] * x.shape[2] < 100 else ()
    return d.choice(4, 8, 8, 12, 16, 16, 19, 24, 32, 40, 48, 72, *deep)


def _conv(d, x, channels=None, kernel=None, **options):
    kernel = kernel or d.choice(1, 3, 3, (3, 1), (1, 3), 5, 2)
    options = {"activation": d.activation(), **d.near(x)} | options
    return d.net.conv(x, channels or _channels(d, x), kernel, **options)


def _depthwise(d, x, kernel=None, **options):
    kernel = kernel or d.choice(3, 3, 5)
    return d.net.depthwise(x, kernel, activation=d.activation(), **d.near(x), **options)


def _add(d, x, y):
    operands = (x, y) if d.flag() else (y, x)
    return d.net.add(*operands, activation=d.activation(), **d.scaling(x.scale + y.scale))


def _like(x):
    return {"scale": x.scale, "zero_point": x.zero_point}


def _stride(d, x):
    return d.choice(1, 2, 2, (2, 1), 3) if max(x.shape[1:3]) > 5 else 1


def _resize(d, x, size):
    kind = d.choice("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
    shape = (1, *size, x.shape[3])
    return d.net.op(kind, [x, size], shape, half_pixel_centers=d.flag())


def convolution(d, x):
    valid = min(x.shape[1:3]) > 12 and d.flag()
    stride = _stride(d, x)
    dilation = d.choice(1, 1, 2) if stride == 1 else 1
    return _conv(d, x, stride=stride, dilation=dilation, padding="VALID" if valid else "SAME")


def padded_convolution(d, x):
    margins = [[0, 0], *([d.number(0, 2), d.number(1, 2)] for _ in "hw"), [0, 0]]
    options = {"kernel": min(3, 1 + min(x.shape[1:3])), "stride": _stride(d, x), "padding": "VALID"}
    return d.choice(_conv, _depthwise)(d, d.net.pad(x, margins), **options)


def separable(d, x):
    return _conv(d, _depthwise(d, x, stride=_stride(d, x)), kernel=1)


def residual(d, x):
    stride = _stride(d, x) if d.flag() else 1
    shortcut = x if stride == 1 else _conv(d, x, kernel=1, stride=stride)
    return _add(d, shortcut, _conv(d, _conv(d, x, stride=stride), shortcut.shape[3]))


def inverted_residual(d, x):
    wide = _conv(d, x, min(x.shape[3] * d.choice(2, 3, 6), 144), 1)
    return _add(d, x, _conv(d, _depthwise(d, wide), x.shape[3], 1))


def pooled_shortcut(d, x):
    """As in BlazeFace: the shortcut is pooled, and padded with channels."""
    more = d.choice(4, 8, 16)
    shortcut = d.net.pad(d.net.max_pool(x, padding="SAME"), [[0, 0]] * 3 + [[0, more]])
    return _add(d, shortcut, _conv(d, _depthwise(d, x, stride=2), x.shape[3] + more, 1))


def squeeze_and_excite(d, x):
    pooled = d.net.mean(x, keep_dims=True) if d.flag() else d.net.average_pool(x, x.shape[1:3])
    gate = d.net.logistic(_conv(d, _conv(d, pooled, kernel=1), x.shape[3], 1))
    return d.net.mul(x, gate, **d.near(x))


def branches(d, x):
    def part():
        way = d.choice("input", "pool", "conv", "conv", "chain")
        if way == "input":
            return x
        if way == "pool":
            return d.choice(d.net.max_pool, d.net.average_pool)(x, 3, stride=1, padding="SAME")
        return _conv(d, x if way == "conv" else _conv(d, x, kernel=1), **_like(x))

    return _conv(d, d.net.concat([part() for _ in range(d.number(2, 3))]), kernel=1)


def halves(d, x):
    """As in ShuffleNet: half of the channels go round a convolution."""
    half = d.choice(4, 8, 12, 16)
    x = _conv(d, x, 2 * half, 1)
    parts = [d.net.like(x, (*x.shape[:3], half)) for _ in "ab"]
    kept, changed = d.net.op("SPLIT", [3, x], parts, num_splits=2)
    return d.net.concat([kept, _conv(d, changed, **_like(x))])


def skip_connection(d, x):
    """As in a U-Net: down, up again, and joined with what it started from."""
    small = _conv(d, d.net.max_pool(x, padding="SAME"), x.shape[3], **_like(x))
    large = _resize(d, small, x.shape[1:3])
    return _add(d, x, large) if d.flag() else _conv(d, d.net.concat([large, x]))


def enlargement(d, x):
    if x.shape[1] * x.shape[2] > _MOST_PIXELS_TO_ENLARGE:
        return pool(d, x)
    if d.flag():
        return d.net.transpose_conv(x, _channels(d, x), d.number(2, 4), **d.near(x))
    return _conv(d, _resize(d, x, [2 * size for size in x.shape[1:3]]))


def pool(d, x):
    layer = d.choice(d.net.max_pool, d.net.average_pool)
    return layer(x, d.number(2, 3), stride=d.number(1, 2), padding="SAME")


def activation(d, x):
    names = [name for name in _ACTIVATIONS if str(x.dtype) in LAYERS[name].dtypes]
    y = LAYERS[d.choice(*names)].build(d, x)
    return d.net.mul(x, y, **d.near(x, y.scale * 2 ** (8 * x.dtype.size_bytes))) if d.flag() else y


def any_layer(d, x):
    """Whatever it makes of the image, the network goes on only if that is an image too."""
    names = [n for n, each in LAYERS.items() if str(x.dtype) in each.dtypes and 4 in each.ranks]
    made = LAYERS[d.choice(*names)].build(d, x)
    y = made[0] if isinstance(made, list) else made
    is_image = y.dtype is x.dtype and len(y.shape) == 4 and y.shape[0] == 1
    return y if is_image and y.type.elements < 4 * x.type.elements else x


def _inside(d, build):
    """The body of a subgraph: `build`, then a layer that gives back the type that it took."""

    def body(net, x):
        outer, d.net = d.net, net
        y = _conv(d, build(d, x), x.shape[3], 1, **_like(x))
        d.net = outer
        return y

    return body


def loop(d, x):
    rounds, step = d.number(0, 3), _inside(d, d.choice(*_KEEP_THE_SIZE))

    def condition(net, count, _):
        return net.op("LESS", [count, rounds], net.tensor((), "bool"))

    def body(net, count, value):
        return net.op("ADD", [count, 1]), step(net, value)

    return d.net.while_loop([d.net.constant(0), x], condition, body)[1]


def choice(d, x):
    ways = [_inside(d, d.choice(*_KEEP_THE_SIZE)) for _ in "ab"]
    return d.net.branch(d.net.input((1,), "bool"), [x], *ways)[0]


def recurrence(d, x):
    """An LSTM down the rows, or an SVDF on them, whose result gates the image."""
    _, height, _, depth = x.shape
    rows = d.net.mean(x, (2,))
    if height < 20 and d.flag():
        gate = lstm(d.net, rows, depth)
    else:
        gate = svdf(d.net, d.net.reshape(rows, (height, depth)), depth, rank=d.number(1, 2))
    return d.net.mul(x, d.net.reshape(gate, (1, height, 1, depth)), **d.near(x))


def classifier(d, x):
    """Not a block, but an end: its result is a vector."""
    way = d.choice("mean", "average", "max")
    pools = {"average": d.net.average_pool, "max": d.net.max_pool}
    pooled = d.net.mean(x) if way == "mean" else pools[way](x, x.shape[1:3])
    scores = d.net.dense(pooled, d.depth(), **d.near(x))
    return d.net.softmax(scores) if d.flag() else scores


_KEEP_THE_SIZE = (inverted_residual, squeeze_and_excite, branches, halves, skip_connection)
# TFLite Micro, the only oracle for state and control flow, runs all of these in int8.
PROGRAM_BLOCKS = (loop, choice, recurrence, separable, residual, *_KEEP_THE_SIZE)
BLOCKS = (
    convolution,
    separable,
    residual,
    inverted_residual,
    padded_convolution,
    pooled_shortcut,
    squeeze_and_excite,
    branches,
    halves,
    skip_connection,
    enlargement,
    pool,
    activation,
    any_layer,
)
