"""Small models that between them have most kinds of operator and most features of the format."""

import functools

from support.builder import Net
from support.recurrent import lstm, svdf
from support.stateful import accumulator, counted_loop


def _classifier(dtype):
    net = Net(dtype=dtype)
    x = net.conv(net.input((1, 9, 8, 3)), 6, stride=2, activation="RELU6")
    y = net.add(x, net.conv(net.depthwise(x), 6, 1))
    y = net.average_pool(net.max_pool(y, 2, stride=1), 3, padding="SAME")
    net.returns(net.softmax(net.dense(net.reshape(y, (1, -1)), 5)))
    net.signature("classify")
    return net


def open_batch():
    """What Keras makes of a Flatten when the batch size is left open."""
    net = Net()
    x = net.input((1, 4, 4, 3), open_axes=(0,), name="image")
    x = net.conv(x, 4, open_axes=(0,))
    shape = net.op("SHAPE", [x], net.tensor((4,), "int32"))
    batch = net.op("STRIDED_SLICE", [shape, [0], [1], [1]], (), shrink_axis_mask=1)
    target = net.op("PACK", [batch, 64], (2,), values_count=2)
    flat = net.op("RESHAPE", [x, target], net.like(x, (1, 64), open_axes=(0,)))
    return net.returns(net.dense(flat, 3, open_axes=(0,)))


def _decoder():
    net = Net()
    x = net.input((1, 4, 5, 2))
    a = net.transpose_conv(x, 3)
    b = net.op("RESIZE_BILINEAR", [x, [8, 10]], (1, 8, 10, 2), half_pixel_centers=True)
    c = net.op("RESIZE_NEAREST_NEIGHBOR", [x, [8, 10]], (1, 8, 10, 2))
    y = net.conv(net.pad(net.concat([b, c]), [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, padding="VALID")
    y = net.op("PRELU", [net.mul(a, net.logistic(y)), net.random((1, 1, 3))])
    classes = net.op("ARG_MAX", [y, 3], net.tensor((1, 8, 10), "int32"))
    return net.returns(classes, net.mean(net.op("HARD_SWISH", [y])))


def _shuffles():
    net = Net()
    x = net.input((1, 4, 6, 4))
    halves = [net.like(x, (1, 4, 3, 4)) for _ in range(2)]
    a, b = net.op("SPLIT", [2, x], halves, num_splits=2)
    a = net.op("MIRROR_PAD", [a, [[0, 0], [0, 0], [1, 0], [0, 0]]], (1, 4, 4, 4))
    a = net.op("DEPTH_TO_SPACE", [net.op("SPACE_TO_DEPTH", [a], (1, 2, 2, 16))], (1, 4, 4, 4))
    a = net.op("SLICE", [a, [0, 1, 0, 0], [1, 2, -1, 4]], (1, 2, 4, 4))
    b = net.op("STRIDED_SLICE", [b, [0] * 4, [1, 4, 3, 4], [1, 2, 1, 1]], (1, 2, 3, 4))
    b = net.op("GATHER", [net.transpose(b, (0, 1, 3, 2)), [2, 0]], (1, 2, 4, 2), axis=3)
    product = net.op("BATCH_MATMUL", [a, b], net.tensor((1, 2, 4, 2), scale=0.2))
    rows = [net.like(product, (1, 4, 2)) for _ in range(2)]
    rows = net.op("UNPACK", [product], rows, num=2, axis=1)
    largest = net.op("SQUEEZE", [net.binary("MAXIMUM", *rows)], (4, 2))
    return net.returns(net.op("SUM", [largest, [1]], (4,)), net.binary("SUB", *rows))


def _island():
    net = Net()
    x = net.quantize(net.input((1, 3, 3, 4), "float32"))
    y = net.quantize(net.op("SIN", [net.dequantize(net.op("LEAKY_RELU", [x]))]))
    y = net.op("CUSTOM:mine", [net.l2_normalize(y)], options=b"\x01\x02")
    return net.returns(net.dequantize(net.tanh(net.quantize(y, "int16"))))


def _stateful():
    net = Net()
    x = accumulator(net, counted_loop(net, net.input((1, 6)), 3))
    flag = net.input((), "bool")
    (y,) = net.branch(flag, [x], lambda n, v: n.add(v, v), lambda n, v: n.dense(v, 6))
    return net.returns(y)


def _recurrent():
    net = Net()
    y = lstm(net, net.input((1, 3, 4)), 5)
    return net.returns(svdf(net, net.reshape(y, (1, 15)), 4, rank=2))


_BUILDERS = {
    "int8": functools.partial(_classifier, "int8"),
    "uint8": functools.partial(_classifier, "uint8"),
    "int16": functools.partial(_classifier, "int16"),
    "open_batch": open_batch,
    "decoder": _decoder,
    "shuffles": _shuffles,
    "island": _island,
    "stateful": _stateful,
    "recurrent": _recurrent,
}
ZOO = tuple(_BUILDERS)


@functools.cache
def zoo(name):
    """The bytes of one of `ZOO`."""
    return _BUILDERS[name]().tflite()
