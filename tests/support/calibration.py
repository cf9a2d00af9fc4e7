"""Small models of each operator family, for comparing Vela's simulated output with TFLM."""

import numpy as np

from npuc.runtime import Session, sample_inputs
from npuc.tflite import read_model
from support.builder import Net
from support.oracles import tflm


def convolutions(net):
    x = net.conv(net.input((1, 19, 17, 3)), 24, stride=2, activation="RELU6")
    y = net.depthwise(net.conv(x, 72, kernel=1), dilation=(2, 1))
    y = net.add(x, net.conv(y, 24, kernel=(2, 3), dilation=(1, 2)))
    return y, net.conv(y, 1, stride=(3, 1)), net.dense(net.conv(y, 5, padding="VALID"), 37)


def large_kernels(net):
    x = net.input((1, 14, 13, 40))
    thin = net.conv(x, 6, kernel=(9, 2))
    return net.conv(thin, 20, kernel=(5, 6), dilation=2), net.depthwise(x, kernel=(3, 11))


def pools(net):
    x = net.input((1, 12, 11, 20))
    return (
        net.max_pool(x, 3, stride=2, padding="SAME"),
        net.average_pool(x, (4, 3), stride=1, padding="SAME"),
        net.average_pool(x, (10, 9), stride=1),
        net.average_pool(x, 2),
        net.mean(x),
    )


def elementwise(net):
    x, y = net.input((1, 5, 6, 20)), net.input((1, 1, 6, 1))
    wide = x.dtype.size_bytes > 1
    coarse = net.input(x.shape, scale=3 * x.scale)
    twin = net.input(x.shape, scale=x.scale, zero_point=x.zero_point)
    return (
        net.add(x, coarse),
        net.binary("SUB", y, coarse),
        net.binary("SUB", net.random(()), x),
        net.binary("SUB", coarse, y, activation="RELU"),
        # Vela divides the scales of an int16 product in float32, which only these survive.
        net.mul(x, y, scale=x.scale * 2 ** (3 if wide else 2)),
        net.binary("MAXIMUM", x, twin),
        net.binary("MINIMUM", x, twin),
        net.quantize(x, scale=0.6 * x.scale),
    )


def activations(net):
    x = net.input((1, 4, 7, 40))
    alpha = {"alpha": 0.25}
    return net.tanh(x), net.logistic(x), net.op("LEAKY_RELU", [x], **alpha), net.op("ABS", [x])


def softmax(net):
    """A coarse scale lets one class take all, which is where a reciprocal reaches its limit."""
    return [net.softmax(net.input((6, 10), scale=scale)) for scale in (0.01, 0.1, 2.0)]


def movement(net):
    x = net.input((1, 6, 5, 7))
    padded = net.pad(x, [[0, 0], [1, 2], [2, 0], [0, 3]])
    return (
        net.concat([padded, padded], axis=3),
        net.transpose(x, (0, 3, 1, 2)),
        net.op("RESIZE_NEAREST_NEIGHBOR", [x, [12, 10]], (1, 12, 10, 7)),
        net.transpose_conv(x, 9),
    )


def mirror(net):
    """Vela reverses rows and columns with negative strides."""
    paddings = [[0, 0], [2, 1], [1, 2], [0, 0]]
    return [net.op("MIRROR_PAD", [net.input((1, 6, 5, 7)), paddings], (1, 9, 8, 7), mode="REFLECT")]


def cascade(net):
    x = net.conv(net.input((1, 64, 32, 3)), 32)
    return (net.conv(net.depthwise(net.logistic(net.conv(x, 32, kernel=1))), 4, stride=2),)


def assert_equals_tflm(model, compiled, reference=tflm):
    function = read_model(model, "source").main
    calls = [sample_inputs(function, pattern) for pattern in ("noise", "smooth", "extremes")]
    module = read_model(compiled, "compiled")
    assert {op.kind for op in module.main.ops} == {"CUSTOM:ethos-u"}
    session = Session(module)
    for inputs, expected in zip(calls, reference(model, calls), strict=True):
        for index, (got, wanted) in enumerate(zip(session.invoke(inputs), expected, strict=True)):
            np.testing.assert_array_equal(got, wanted, f"output {index}")


def build(layers, dtype="int8"):
    net = Net(dtype=dtype)
    return net.tflite(*layers(net))
