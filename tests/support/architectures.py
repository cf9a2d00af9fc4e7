"""Small networks of kinds that the corpus lacks, in the operators that converters write."""

import numpy as np

from support.builder import Net


def _slice(net, x, begin, end, strides=None):
    strides = strides or [1] * len(begin)
    shape = tuple(len(range(*each)) for each in zip(begin, end, strides, strict=True))
    return net.op("STRIDED_SLICE", [x, begin, end, strides], shape)


def _split(net, x, count):
    parts = [net.like(x, (*x.shape[:-1], x.shape[-1] // count)) for _ in range(count)]
    return net.op("SPLIT", [len(x.shape) - 1, x], parts, num_splits=count)


def _joined(net, values, axis=-1):
    """The converter requantizes the inputs of a concatenation to one scale."""
    first, *rest = values
    same = {"scale": first.scale, "zero_point": first.zero_point}
    return net.concat([first, *(net.quantize(x, **same) for x in rest)], axis)


def _silu(net, x):
    return net.mul(x, net.logistic(x), scale=x.scale)


def _affine(net, x):
    """A batch normalization that could not be folded."""
    return net.add(
        net.mul(x, net.random(x.shape[-1:])), net.random(x.shape[-1:]), activation="RELU"
    )


def _normalized(net, x, axes):
    steps = 100 if x.dtype.size_bytes == 1 else 25000
    lowest = -128 if x.dtype.size_bytes == 1 else 0
    mean = net.mean(x, axes, keep_dims=True)
    squares = net.tensor(x.shape, scale=x.scale**2 * steps, zero_point=lowest)
    variance = net.mean(net.op("SQUARED_DIFFERENCE", [x, mean], squares), axes, keep_dims=True)
    epsilon = net.constant([3], str(x.dtype), variance.scale)
    variance = net.add(variance, epsilon, scale=variance.scale, zero_point=lowest)
    root = net.op("RSQRT", [variance], net.like(variance, scale=1 / steps))
    gain = net.mul(root, net.random(x.shape[-1:]))
    shift = net.binary("SUB", net.random(x.shape[-1:]), net.mul(mean, gain))
    return net.add(net.mul(x, gain), shift)


def _detector(net):
    """YOLO: a space-to-depth stem, pyramid pooling, and boxes decoded from distributions."""
    x = net.input((1, 32, 48, 3))
    corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
    x = net.concat([_slice(net, x, [0, *at, 0], x.shape, [1, 2, 2, 1]) for at in corners])
    a, b = _split(net, _silu(net, net.conv(x, 24)), 2)
    skip = _joined(net, [a, b, net.add(b, _silu(net, net.conv(b, 12)))])
    padded = net.pad(skip, [[0, 0], [1, 1], [1, 1], [0, 0]])
    pools = [_silu(net, net.conv(padded, 16, stride=2, padding="VALID"))]
    for _ in range(3):
        pools.append(net.max_pool(pools[-1], 5, stride=1, padding="SAME"))
    x = net.conv(net.concat(pools), 20, 1)
    x = net.op("RESIZE_NEAREST_NEIGHBOR", [x, [16, 24]], (1, 16, 24, 20), half_pixel_centers=True)
    x = net.reshape(
        net.transpose(net.conv(_joined(net, [x, skip]), 35, 1), (0, 3, 1, 2)), (1, 35, -1)
    )
    bins = net.reshape(_slice(net, x, [0, 0, 0], [1, 32, 384]), (1, 4, 8, 384))
    sides = net.conv(net.softmax(net.transpose(bins, (0, 1, 3, 2))), 1, 1, bias=False)
    boxes = net.mul(
        net.add(net.reshape(sides, (1, 4, 384)), net.random((1, 4, 384))), net.random((384,))
    )
    return [_joined(net, [boxes, net.logistic(_slice(net, x, [0, 32, 0], x.shape))], 1)]


def _vision_transformer(net):
    x = net.reshape(
        net.conv(net.input((1, 24, 32, 3)), 24, 8, stride=8, padding="VALID"), (1, 12, 24)
    )
    token = net.random((1, 1, 24), scale=x.scale, zero_point=x.zero_point)
    x = net.add(net.concat([token, x], 1), net.random((1, 13, 24)))
    projected = net.dense(_normalized(net, x, (2,)), 72, keep_dims=True)
    q, k, v = (
        net.transpose(net.reshape(each, (1, 13, 3, 8)), (0, 2, 1, 3))
        for each in _split(net, projected, 3)
    )
    scores = net.op(
        "BATCH_MATMUL", [q, k], net.tensor((1, 3, 13, 13), scale=q.scale * 4), adj_y=True
    )
    heads = net.op("BATCH_MATMUL", [net.softmax(scores), v], net.like(v))
    x = net.add(x, net.reshape(net.transpose(heads, (0, 2, 1, 3)), x.shape))
    return [x, net.dense(_slice(net, x, [0, 0, 0], [1, 1, 24]), 5)]


def _temporal(net):
    """Keras's causal Conv1D, whose dilation is a pair of batch shuffles."""
    x = net.input((1, 48, 6))
    for rate in 2, 4, 8:
        y = net.pad(x, [[0, 0], [2 * rate, 0], [0, 0]])
        shape = rate, y.shape[1] // rate, y.shape[2]
        y = net.op("SPACE_TO_BATCH_ND", [y, [rate], [[0, 0]]], shape)
        y = net.op("EXPAND_DIMS", [y, 1], (rate, 1, *shape[1:]))
        y = net.reshape(net.conv(y, 12, (1, 3), padding="VALID"), (rate, -1, 12))
        y = net.op("BATCH_TO_SPACE_ND", [y, [rate], [[0, 0]]], (1, 48, 12))
        signal, gate = _split(net, y, 2)
        x = net.add(x, net.mul(net.tanh(signal), net.logistic(gate)))
    return [x, net.op("REDUCE_MAX", [x, [1]], (1, 6))]


def _gru(net):
    x, state = net.input((1, 3, 7)), net.input((1, 10))
    states = []
    for step in net.op("UNPACK", [x], [net.like(x, (1, 7)) for _ in range(3)], num=3, axis=1):
        given, kept = _split(net, net.dense(step, 30), 3), _split(net, net.dense(state, 30), 3)
        update, reset = (net.logistic(net.add(given[n], kept[n])) for n in (0, 1))
        fresh = net.tanh(net.add(given[2], net.mul(reset, kept[2], scale=kept[2].scale)))
        one = net.constant(127, str(x.dtype), 1 / 127)
        rest = net.binary("SUB", one, update, scale=update.scale)
        parts = net.mul(update, state, scale=x.scale), net.mul(rest, fresh, scale=x.scale)
        states.append(state := net.add(*parts, scale=x.scale, zero_point=x.zero_point))
    return [net.op("PACK", states, (1, 3, 10), values_count=3, axis=1), state]


def _shuffle_and_attend(net):
    """ShuffleNet units, then attention over channels and over positions."""
    x = net.conv(net.input((1, 30, 26, 3)), 24, stride=2, activation="RELU")
    for _ in range(2):
        a, b = _split(net, x, 2)
        x = _joined(net, [a, net.conv(net.depthwise(net.conv(b, 12, 1)), 12, 1)])
        x = net.reshape(net.transpose(net.reshape(x, (1, 15, 13, 2, 12)), (0, 1, 2, 4, 3)), x.shape)
    x = net.mul(x, net.logistic(net.conv(net.mean(x, keep_dims=True), 24, 1)))
    greatest = net.op("REDUCE_MAX", [x, [3]], (1, 15, 13, 1), keep_dims=True)
    x = net.mul(x, net.logistic(net.conv(net.concat([net.mean(x, (3,), True), greatest]), 1, 7)))
    rows, columns = (net.logistic(net.mean(x, (axis,), True)) for axis in (2, 1))
    return [net.add(x, net.mul(rows, columns))]


def _restorer(net):
    """Reflected padding, instance normalization, and a sub-pixel convolution over a skip."""
    image = net.input((1, 18, 22, 3))
    x = net.op("MIRROR_PAD", [image, [[0, 0], [2, 2], [2, 2], [0, 0]]], (1, 22, 26, 3))
    x = _normalized(net, net.conv(x, 10, 5, padding="VALID"), (1, 2))
    x = net.conv(net.op("PRELU", [x, net.random((1, 1, 10))]), 27)
    x = net.op("DEPTH_TO_SPACE", [x], (1, 54, 66, 3), block_size=3)
    skip = net.op("RESIZE_NEAREST_NEIGHBOR", [image, [54, 66]], x.shape)
    return [net.add(x, skip)]


def _segmenter(net):
    """A dense block, then atrous and global branches, enlarged to a map of classes."""
    x = net.conv(net.input((1, 33, 33, 3)), 8, 7, stride=2)
    for _ in range(2):
        x = _joined(net, [x, net.conv(_affine(net, x), 6)])
    x = net.average_pool(x, 3, stride=2, padding="SAME")
    whole = net.conv(net.average_pool(x, 9), 8, 1, activation="RELU")
    branches = [net.op("RESIZE_BILINEAR", [whole, [9, 9]], (1, 9, 9, 8), align_corners=True)]
    branches += [net.conv(net.depthwise(x, dilation=rate), 8, 1) for rate in (3, 6, 12)]
    x = net.conv(_joined(net, branches), 5, 1)
    x = net.op("RESIZE_BILINEAR", [x, [33, 33]], (1, 33, 33, 5), align_corners=True)
    return [x, net.op("ARG_MAX", [x, 3], net.tensor((1, 33, 33), "int32"))]


def _waveform_codec(net):
    """Long, thin windows with large strides, down and up again."""
    x = net.input((1, 1, 960, 1))
    a = net.op("LEAKY_RELU", [net.conv(x, 8, (1, 40), stride=(1, 10))], alpha=0.2)
    b = net.op("ABS", [net.conv(a, 16, (1, 8), stride=(1, 4))])
    b = net.depthwise(b, (1, 5), dilation=(1, 3), stride=(1, 2))
    b = net.transpose_conv(b, 8, (1, 16), stride=(1, 8))
    y = net.transpose_conv(net.add(a, b), 1, (1, 20), stride=(1, 10))
    return [net.mul(net.tanh(y), net.constant(np.arange(960)[:, None] % 99, str(x.dtype), 0.01))]


_BUILDERS = {
    "detector": (_detector, "int8", "int16"),
    "vision_transformer": (_vision_transformer, "int8", "int16"),
    "temporal": (_temporal, "int8"),
    "gru": (_gru, "int8", "int16"),
    "shuffle_and_attend": (_shuffle_and_attend, "int8", "int16"),
    "restorer": (_restorer, "int8"),
    "segmenter": (_segmenter, "int8"),
    "waveform_codec": (_waveform_codec, "int8", "int16"),
}
ARCHITECTURES = [(name, dtype) for name, (_, *dtypes) in _BUILDERS.items() for dtype in dtypes]


def architecture(name, dtype, seed=0):
    """The bytes of one of `ARCHITECTURES`."""
    net = Net(seed, dtype)
    return net.tflite(*_BUILDERS[name][0](net))
