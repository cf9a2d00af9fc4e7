"""One small use of each builtin operator that TFLite Micro has a kernel for, in any type.

Each entry takes a `Net` and an input of `SHAPE`, and returns its result or results.
"""

import numpy as np

SHAPE = (2, 4, 6, 4)

_UNARY = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGICAL_NOT NEG RELU RELU6 ROUND SIN SQUARE
    ZEROS_LIKE"""
_BINARY = "ADD ADD_N LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL PRELU SQUARED_DIFFERENCE SUB"
_COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
_REDUCTIONS = "MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM"
_WINDOW = {"filter_height": 3, "filter_width": 2, "stride_h": 2, "padding": "SAME"}
_MARGINS = [[0, 0], [1, 2], [0, 1], [0, 0]]


def _like(net, x, data):
    return net.constant(data, x.dtype, x.scale or None, x.zero_point)


def _positive(net, x, shape):
    """A constant whose real values are well above zero."""
    return _like(net, x, net.rng.integers(20, 100, shape) + x.zero_point)


def _other(net, x):
    return net.input(x.shape, scale=x.scale or None, zero_point=x.zero_point)


def _parts(net, x, *shapes):
    return [net.like(x, shape) for shape in shapes]


def _unary(kind):
    return lambda net, x: net.op(kind, [x])


def _binary(kind):
    return lambda net, x: net.op(kind, [x, _other(net, x)])


def _comparison(kind):
    return lambda net, x: net.op(kind, [x, net.input(SHAPE[1:])], net.tensor(SHAPE, "bool"))


def _reduction(kind):
    return lambda net, x: net.op(kind, [x, [1, 2]], (2, 4))


def _division(kind):
    return lambda net, x: net.op(kind, [_positive(net, x, SHAPE), _positive(net, x, (4,))])


def _of_positive(kind):
    return lambda net, x: net.op(kind, [_positive(net, x, SHAPE)])


def _position(kind):
    return lambda net, x: net.op(kind, [x, 2], net.tensor((2, 4, 4), "int32"))


def _pool(kind):
    return lambda net, x: net.op(kind, [x], (2, 2, 6, 4), **_WINDOW)


def _resize(kind):
    return lambda net, x: net.op(kind, [x, [7, 9]], (2, 7, 9, 4))


def _log_softmax(net, x):
    scaling = {"scale": 1 / 16, "zero_point": 127} if x.scale else {}
    return net.op("LOG_SOFTMAX", [x], net.like(x, **scaling))


def _quantize(net, x):
    wide = x.dtype.numpy.kind == "i" and not x.scale
    return net.quantize(net.input(SHAPE, scale=3e-9) if wide else x, "int8")


def _broadcast_args(net, x):
    return net.op("BROADCAST_ARGS", [_like(net, x, [3, 1, 4]), _like(net, x, [2, 1])], (3,))


def _each(make, kinds):
    return {kind: make(kind) for kind in kinds.split()}


BUILTINS = {
    **_each(_unary, _UNARY),
    **_each(_binary, _BINARY),
    **_each(_comparison, _COMPARISONS),
    **_each(_reduction, _REDUCTIONS),
    **_each(_division, "DIV FLOOR_DIV FLOOR_MOD"),
    **_each(_of_positive, "LOG RSQRT SQRT"),
    **_each(_position, "ARG_MAX ARG_MIN"),
    **_each(_pool, "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D"),
    **_each(_resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    "BATCH_MATMUL": lambda net, x: net.op(
        "BATCH_MATMUL", [x, net.random((4, 6, 3))], (2, 4, 4, 3), adj_x=True
    ),
    "BATCH_TO_SPACE_ND": lambda net, x: net.op(
        "BATCH_TO_SPACE_ND", [x, [2, 1], [[1, 0], [0, 2]]], (1, 7, 4, 4)
    ),
    "BROADCAST_ARGS": _broadcast_args,
    "BROADCAST_TO": lambda net, x: net.op("BROADCAST_TO", [x, (3, *SHAPE)], (3, *SHAPE)),
    "CAST": lambda net, x: net.op("CAST", [x], net.tensor(SHAPE, "float32")),
    "CONCATENATION": lambda net, x: net.concat([x, _other(net, x)], 2),
    "CONV_2D": lambda net, x: net.conv(x, 5),
    "CUMSUM": lambda net, x: net.op("CUMSUM", [x, 1]),
    "DEPTHWISE_CONV_2D": lambda net, x: net.depthwise(x),
    "DEPTH_TO_SPACE": lambda net, x: net.op("DEPTH_TO_SPACE", [x], (2, 8, 12, 1), block_size=2),
    "DEQUANTIZE": lambda net, x: net.dequantize(x),
    "DYNAMIC_UPDATE_SLICE": lambda net, x: net.op(
        "DYNAMIC_UPDATE_SLICE", [x, _positive(net, x, (1, 2, 3, 4)), [1, 3, -1, 0]]
    ),
    "EMBEDDING_LOOKUP": lambda net, x: net.op(
        "EMBEDDING_LOOKUP", [[1, 0, 1], x], net.like(x, (3, *SHAPE[1:]))
    ),
    "EXPAND_DIMS": lambda net, x: net.op("EXPAND_DIMS", [x, 1], (2, 1, *SHAPE[1:])),
    "FILL": lambda net, x: net.op("FILL", [[2, 3], net.input(())], net.like(x, (2, 3))),
    "FULLY_CONNECTED": lambda net, x: net.dense(x, 5),
    "GATHER": lambda net, x: net.op("GATHER", [x, [5, 0]], (2, 4, 2, 4), axis=2),
    "GATHER_ND": lambda net, x: net.op("GATHER_ND", [x, [[1, 3], [0, 2]]], (2, 6, 4)),
    "L2_NORMALIZATION": lambda net, x: net.l2_normalize(x),
    "LEAKY_RELU": lambda net, x: net.op("LEAKY_RELU", [x], alpha=0.3),
    "LOGISTIC": lambda net, x: net.logistic(x),
    "LOG_SOFTMAX": _log_softmax,
    "MIRROR_PAD": lambda net, x: net.op("MIRROR_PAD", [x, _MARGINS], (2, 7, 7, 4)),
    "PACK": lambda net, x: net.op("PACK", [x, _other(net, x)], (2, *SHAPE), values_count=2),
    "PAD": lambda net, x: net.pad(x, _MARGINS),
    "PADV2": lambda net, x: net.op("PADV2", [x, _MARGINS, _positive(net, x, ())], (2, 7, 7, 4)),
    "QUANTIZE": _quantize,
    "RESHAPE": lambda net, x: net.reshape(x, (8, -1)),
    "REVERSE_V2": lambda net, x: net.op("REVERSE_V2", [x, [1, 2]]),
    "SELECT_V2": lambda net, x: net.op(
        "SELECT_V2", [net.input(SHAPE[2:], "bool"), x, _other(net, x)], net.like(x)
    ),
    "SHAPE": lambda net, x: net.op("SHAPE", [x], net.tensor((4,), "int32")),
    "SLICE": lambda net, x: net.op("SLICE", [x, [0, 1, 2, 1], [2, 2, -1, 3]], (2, 2, 4, 3)),
    "SOFTMAX": lambda net, x: net.softmax(x),
    "SPACE_TO_BATCH_ND": lambda net, x: net.op(
        "SPACE_TO_BATCH_ND", [x, [2, 3], np.zeros((2, 2))], (12, 2, 2, 4)
    ),
    "SPACE_TO_DEPTH": lambda net, x: net.op("SPACE_TO_DEPTH", [x], (2, 2, 3, 16), block_size=2),
    "SPLIT": lambda net, x: net.op(
        "SPLIT", [2, x], _parts(net, x, *[(2, 4, 2, 4)] * 3), num_splits=3
    ),
    "SPLIT_V": lambda net, x: net.op(
        "SPLIT_V", [x, [1, 3], 3], _parts(net, x, (2, 4, 6, 1), (2, 4, 6, 3)), num_splits=2
    ),
    "SQUEEZE": lambda net, x: net.op("SQUEEZE", [net.input((3, 1, 4))], (3, 4)),
    "STRIDED_SLICE": lambda net, x: net.op(
        "STRIDED_SLICE", [x, [0, 3, 1, 0], [2, 0, 6, 4], [1, -1, 2, 1]], (2, 3, 3, 4)
    ),
    "TANH": lambda net, x: net.tanh(x),
    "TRANSPOSE": lambda net, x: net.transpose(x, (2, 0, 3, 1)),
    "TRANSPOSE_CONV": lambda net, x: net.transpose_conv(x, 5),
    "UNPACK": lambda net, x: net.op("UNPACK", [x], _parts(net, x, *[SHAPE[1:]] * 2), num=2),
}
