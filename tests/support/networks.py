"""Seeded CNNs, for properties of the scheduler that must hold on models that nobody tuned it on."""

import random

from support.builder import Net

_DEPTHS = 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96
_MOST_ELEMENTS = 150_000  # of an expanded tensor


def _plain(net, x, chance):
    kernel = chance.choice([1, 3, 3, 5])
    return net.conv(x, chance.choice(_DEPTHS), kernel, stride=_stride(x, chance), activation="RELU")


def _separable(net, x, chance):
    x = net.depthwise(x, chance.choice([3, 3, 5]), stride=_stride(x, chance))
    return net.conv(x, chance.choice(_DEPTHS), 1)


def _inverted(net, x, chance):
    _, height, width, depth = x.shape
    wide = min(depth * chance.choice([2, 4, 6]), max(_MOST_ELEMENTS // (height * width), depth))
    y = net.depthwise(net.conv(x, wide, 1, activation="RELU6"), stride=_stride(x, chance))
    y = net.conv(y, depth, 1)
    return net.add(x, y) if y.shape == x.shape else y


def _residual(net, x, chance):
    return net.add(x, net.conv(net.conv(x, chance.choice(_DEPTHS[:7])), x.shape[3]))


def _excited(net, x, chance):
    squeezed = net.conv(net.mean(x, keep_dims=True), chance.choice(_DEPTHS[:4]), 1)
    return net.mul(x, net.logistic(net.conv(squeezed, x.shape[3], 1)))


def _branches(net, x, chance):
    first = net.conv(x, chance.choice(_DEPTHS[:7]), 1)
    same = {"scale": first.scale, "zero_point": first.zero_point}
    return net.concat([first, net.conv(x, chance.choice(_DEPTHS[:7]), **same)])


def _pooled(net, x, chance):
    pool = chance.choice([net.max_pool, net.average_pool])
    return pool(x, 2) if min(x.shape[1:3]) >= 4 else net.op("HARD_SWISH", [x])


def _hourglass(net, x, chance):
    _, height, width, depth = x.shape
    if height % 2 or width % 2:
        return _residual(net, x, chance)
    inner = net.conv(x, chance.choice(_DEPTHS), stride=2)
    if chance.random() < 0.5:
        return net.add(x, net.transpose_conv(inner, depth, 2))
    inner = net.conv(inner, depth, 1)
    return net.add(x, net.op("RESIZE_NEAREST_NEIGHBOR", [inner, [height, width]], x.shape))


def _stride(x, chance):
    return 2 if min(x.shape[1:3]) >= 8 and chance.random() < 0.35 else 1


_BLOCKS = (
    _plain,
    _separable,
    _inverted,
    _inverted,
    _residual,
    _excited,
    _branches,
    _pooled,
    _hourglass,
)


def network(seed, most_blocks=9):
    """A finished `Net`: a stem, some blocks, and most often a classifier."""
    chance = random.Random(seed)
    net = Net(seed, "int16" if chance.random() < 0.15 else "int8")
    height, width = (chance.choice([24, 32, 40, 49, 64, 80, 96]) for _ in range(2))
    x = net.input((1, height, width, chance.choice([1, 3, 3, 8])))
    x = net.conv(x, chance.choice(_DEPTHS[1:7]), stride=chance.choice([1, 2, 2]))
    for _ in range(chance.randint(min(3, most_blocks), most_blocks)):
        x = chance.choice(_BLOCKS)(net, x, chance)
    if chance.random() < 0.7:
        x = net.mean(net.conv(x, chance.choice([32, 64, 128]), 1) if x.shape[1] < 16 else x)
        x = net.dense(x, chance.choice([2, 10, 100]))
    return net.returns(x)
