"""Small uses of the operators that real exports contain and TFLite Micro lacks.

Each entry takes a `Net`, and returns a list of results.
"""

from dataclasses import replace

import numpy as np

from npuc.ir import DType
from npuc.ir.windows import output_size
from support.builder import quantized
from support.recurrent import lstm, svdf

_STORED = ("float32", "int8", "uint8", "int32", "int64")


def _floats(net, data):
    return net.constant(data, "float32")


def _bounded(net, shape, low, high, dtype="int32"):
    """Computed integers from `low` to `high`, so that no pass can fold their user."""
    wide = net.op("CAST", [net.input(shape, "uint8")], net.tensor(shape, "int32"))
    numbers = net.op("ADD", [net.op("FLOOR_MOD", [wide, high - low + 1]), low])
    return numbers if dtype == "int32" else net.op("CAST", [numbers], net.tensor(shape, dtype))


def top_k(net):
    results = []
    for dtype in (*_STORED, "int16"):
        for shape, k in ((2, 3, 70), 9), ((5,), 5), ((2, 4), 1):
            x, kept = net.input(shape, dtype), (*shape[:-1], k)
            results += net.op("TOPK_V2", [x, k], [net.like(x, kept), net.tensor(kept, "int32")])
    return results


def suppression(net):
    """Boxes and scores come from int8, so some boxes are empty and many scores are equal."""
    results = []
    for most, overlap, sigma in (10, 0.3, None), (70, 0.05, None), (9, 0.5, 0), (40, 0.7, 0.4):
        boxes = net.dequantize(net.input((60, 4), "int8"))
        scores = net.op("FLOOR", [net.dequantize(net.input((60,), "int8"))])
        inputs = [boxes, scores, most, _floats(net, overlap), _floats(net, 0.5)]
        outputs = [net.tensor((most,), "int32"), net.tensor((), "int32")]
        if sigma is not None:
            inputs.append(_floats(net, sigma))
            outputs.insert(1, net.tensor((most,), "float32"))
        results += net.op(f"NON_MAX_SUPPRESSION_V{len(inputs) - 1}", inputs, outputs)
    return results


def convolution_3d(net):
    results, shape, kernel = [], (2, 5, 6, 7, 3), (2, 3, 3)
    for padding in "SAME", "VALID":
        for strides, dilations in ((1, 1, 1), (2, 1, 2)), ((2, 3, 1), (1, 1, 1)):
            attrs = {"padding": padding, "fused_activation_function": "RELU"}
            for axis, stride, dilation in zip("dhw", strides, dilations, strict=True):
                attrs |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": dilation}
            axes = zip(shape[1:4], kernel, strides, dilations, strict=True)
            small = (2, *(output_size(padding, *axis) for axis in axes), 4)
            weights = net.random((*kernel, 3, 4), "float32")
            biases = [[net.random((n,), "float32")] if padding == "SAME" else [] for n in (4, 3)]
            x, y = net.input(shape, "float32"), net.input(small, "float32")
            results += [
                net.op("CONV_3D", [x, weights, *biases[0]], small, **attrs),
                net.op("CONV_3D_TRANSPOSE", [shape, weights, y, *biases[1]], net.like(x), **attrs),
            ]
    return results


def scattering(net):
    results = []
    for dtype in _STORED:
        x, one = net.input((6, 3), dtype), net.input((6,), dtype)
        places = _bounded(net, (6, 2), 0, 2)
        fill = net.constant(3, dtype, one.scale or None, one.zero_point)
        results += [
            net.op("SCATTER_ND", [places, x, [3, 4, 3]], net.like(x, (3, 4, 3))),
            net.op("SPARSE_TO_DENSE", [places, [3, 4], one, fill], net.like(one, (3, 4))),
            net.op("SPARSE_TO_DENSE", [[4, 1], [5], net.input((), dtype), fill], net.like(x, (5,))),
            net.op("MATRIX_DIAG", [x], (6, 3, 3)),
            net.op("MATRIX_SET_DIAG", [x, net.input((3,), dtype)]),
        ]
        for axis, shape in (-1, (2, 3, 4)), (1, (2, 4, 3)):
            inputs = [_bounded(net, (2, 3), -1, 4), 4, net.input((), dtype), fill]
            results.append(net.op("ONE_HOT", inputs, net.like(fill, shape), axis=axis))
    for dtype in "float32", "int32":
        x = net.input((6, 3), dtype)
        results.append(net.op("SEGMENT_SUM", [x, [0, 0, 1, 2, 2, 2]], (3, 3)))
        for fold in "MAX", "MIN", "PROD", "SUM":
            inputs = [x, _bounded(net, (6,), -1, 3), 5]
            results.append(net.op(f"UNSORTED_SEGMENT_{fold}", inputs, (5, 3)))
    return results


def sequences(net):
    results = []
    for dtype, time, batch in ("float32", 1, 0), ("int16", 0, 2), ("int64", 3, 1):
        x = net.input((4, 5, 4, 6), dtype)
        lengths = _bounded(net, (x.shape[batch],), 0, 4, "int64" if time else "int32")
        results.append(net.op("REVERSE_SEQUENCE", [x, lengths], seq_dim=time, batch_dim=batch))
    return [
        *results,
        net.op("RANGE", [9, -3, -5], (3,)),
        net.op("RANGE", [_floats(net, x) for x in (0.1, 2.05, 0.1)], (20,)),
    ]


def spectra(net):
    results = []
    for shape, lengths in ((3, 1, 50), (1, 64)), ((2, 5, 9), (4, 8)), ((3, 2), (8, 2)):
        bins = (*shape[:-2], lengths[0], lengths[1] // 2 + 1)
        z = net.op("RFFT2D", [net.input(shape, "float32"), lengths], net.tensor(bins, "complex64"))
        for kind in "COMPLEX_ABS", "IMAG", "REAL", "CAST":
            results.append(net.op(kind, [z], net.tensor(bins, "float32")))
    return results


def elementwise(net):
    x, shape = net.input((1, 3, 4, 7), "float32"), (3, 8)
    results = [
        net.op("ATAN2", [x, net.input(x.shape, "float32")]),
        net.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=2, bias=2, alpha=0.3, beta=0.75),
        net.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=9),
        net.op("BITCAST", [x], net.tensor((*x.shape, 2), "int16")),
        net.op("BITCAST", [net.input((3, 4), "uint8")], net.tensor((3,), "uint32")),
        net.op("POW", [_bounded(net, shape, -9, 9), _bounded(net, (8,), 1, 7)]),
    ]
    for dtype in "int8", "uint8", "int16", "uint16", "int32", "uint32":
        a = net.input(shape, dtype)
        results += [
            net.op("BITWISE_XOR", [a, net.input((8,), dtype)]),
            net.op("RIGHT_SHIFT", [a, net.constant([0, 1, 3, 7, 8, 15, 31, 40], dtype)]),
            net.op("CAST", [a], net.tensor(shape, "float32")),
            net.op("CAST", [a], net.tensor(shape, "uint16")),
        ]
    return results


def quantized_products(net):
    results = []
    for dtype, scale in ("int8", 1.3), ("int16", 0.005):
        x = net.input((4, 3, 5), dtype)
        results.append(net.op("REDUCE_PROD", [x, [1]], net.tensor((4, 5), dtype, scale)))
    return results


def four_bit_weights(net):
    x, results = net.input((2, 4, 4, 7), "int16"), []
    for options in {}, {"per_channel": True, "activation": "RELU"}, {"bias": False}:
        results.append(net.dense(x, 9, keep_dims=True, scale=x.scale / 11, **options))
    results.append(net.conv(x, 3))
    narrow = net.input((40, 7), "int8")
    results.append(net.dense(narrow, 9, per_channel=True, scale=narrow.scale / 9))
    for result in results:
        weights = result.producer.input(1)
        weights.type, weights.data = replace(weights.type, dtype=DType.INT4), weights.data >> 4
    return results


def sixteen_bit_weights(net):
    x, results = net.input((5, 19), "int16"), []
    for per_channel in False, True:
        results.append(net.dense(x, 9, per_channel=per_channel, scale=x.scale * 300))
        weights = results[-1].producer.input(1)
        weights.type = replace(weights.type, dtype=DType.INT16)
        weights.data = net.noise(weights.type)
    return results


def half_floats(net):
    halves = net.constant([0, -6e-8, 5e-5, 0.1, -3, 65504, np.inf], "float16")
    x = net.op("MUL", [net.input((7,), "float32"), _floats(net, [1e-7, 1e-5, 0.1, 1, 9, 1e4, 1e5])])
    narrowed = net.op("CAST", [x], net.tensor((7,), "float16"))
    return [net.dequantize(halves), net.op("CAST", [narrowed], net.like(x))]


def _narrow(weights, axis=None, dtype="int8"):
    """Quantize a float constant in place, as dynamic-range quantization does."""
    others = tuple(other for other in range(weights.data.ndim) if other != axis)
    scales = np.abs(weights.data).max(others, keepdims=True) / (127 if dtype == "int8" else 7)
    weights.data = (weights.data / scales).round().astype(np.int8)
    quantization = quantized(scales.ravel(), 0, axis)
    weights.type = replace(weights.type, dtype=DType(dtype), quantization=quantization)


def _hybrid(result, axis=None, dtype="int8", positions=(1,), **attrs):
    op = result.producer
    op.attrs = op.attrs._replace(**attrs)
    for position in positions:
        _narrow(op.input(position), axis, dtype)
    return result


def hybrid_convolutions(net):
    net.dtype = DType.FLOAT32
    x = net.input((2, 7, 6, 6))
    return [
        _hybrid(net.conv(x, 5, stride=2, activation="RELU")),
        _hybrid(net.conv(x, 5, (2, 3), dilation=2, activation="RELU6"), 0),
        _hybrid(net.conv(x, 4, 1, groups=2), 0),
        _hybrid(net.conv(x, 4, 3, padding="VALID"), 0, "int4"),
        _hybrid(net.depthwise(x, stride=(1, 2)), 3),
        _hybrid(net.depthwise(x, multiplier=2, activation="RELU"), 3),
    ]


def hybrid_transposed_convolution(net):
    return [_hybrid(net.transpose_conv(net.input((2, 7, 6, 6), "float32"), 3), 0)]


def hybrid_products(net):
    net.dtype, results = DType.FLOAT32, []
    x = net.input((2, 3, 38))
    for asymmetric in False, True:
        attrs = {"asymmetric_quantize_inputs": asymmetric}
        left = net.op("BATCH_MATMUL", [x, net.random((38, 5))], (2, 3, 5))
        right = net.op("BATCH_MATMUL", [x, net.random((4, 3))], (2, 38, 4), adj_x=True, adj_y=True)
        results += [
            _hybrid(net.dense(x, 5, activation="RELU"), **attrs),
            _hybrid(net.dense(x, 5, keep_dims=True, bias=False), 0, **attrs),
            _hybrid(net.dense(x, 6, keep_dims=True), 0, "int4", **attrs),
            _hybrid(left, **attrs),
            _hybrid(right, **attrs),
        ]
    for axis, dtype in (None, "int8"), (0, "int8"), (0, "int4"):
        table = net.random((9, 4))
        _narrow(table, axis, dtype)
        rows = _bounded(net, (5,), 0, 8)
        results.append(net.op("EMBEDDING_LOOKUP", [rows, table], net.tensor((5, 4))))
    return results


def hybrid_recurrence(net):
    net.dtype, results = DType.FLOAT32, []
    for flag in False, True:
        attrs = {"asymmetric_quantize_inputs": flag}
        memory = lstm(net, net.input((2, 3, 7)), 5, time_major=flag, cell_clip=0.7 * flag)
        filtered = svdf(net, net.input((2, 9)), 3, rank=2, state="float32")
        results += [
            _hybrid(memory, positions=range(1, 9), **attrs),
            _hybrid(filtered, positions=(1, 2), **attrs),
        ]
    return results


# These equal LiteRT bit for bit.
EXACT = (top_k, convolution_3d, scattering, sequences, half_floats)
EXACT += (quantized_products, four_bit_weights, sixteen_bit_weights)
EXACT += (hybrid_convolutions, hybrid_products)
# The last bits of these depend on the maths library, or on the order of a float sum.
CLOSE = (suppression, spectra, elementwise, hybrid_transposed_convolution, hybrid_recurrence)
