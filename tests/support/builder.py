"""Build small quantized models, with seeded weights and scales that keep values in range.

    net = Net()
    x = net.input((1, 8, 8, 3))
    y = net.conv(x, 16, kernel=3, stride=2, activation="RELU6")
    data = net.tflite(net.softmax(net.dense(y, 10)))

Every layer also takes `name`, `scale` and `zero_point` for its output.
"""

import math

import numpy as np

from npuc.ir import DType, Function, Module, Op, Quantization, Signature, TensorType, Value
from npuc.ir.operators import operator
from npuc.ir.rewriter import constant, link
from npuc.ir.windows import output_size
from npuc.tflite import read_model, write_model

_QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)
# The versions that LiteRT needs before it honours dilation, int16 and the like.
_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 5}


def _pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def _dtype(dtype):
    return DType(dtype) if isinstance(dtype, str) else dtype


def quantized(scales, zero_points=0, axis=0):
    """A Quantization whose scales are rounded to float32, as a file will hold them."""
    scales = np.atleast_1d(np.asarray(scales, np.float32))
    zero_points = np.broadcast_to(zero_points, scales.shape)
    return Quantization(
        tuple(scales.tolist()), tuple(zero_points.tolist()), axis if len(scales) > 1 else 0
    )


class Net:
    """One function under construction. `subgraph()` starts another in the same model."""

    def __init__(self, seed=0, dtype="int8", name="main", parent=None):
        self.rng = parent.rng if parent else np.random.default_rng(seed)
        self.dtype = _dtype(dtype)
        self.function = Function(name)
        self.model = parent.model if parent else Module("model")
        self.index = len(self.model.functions)
        self.model.functions.append(self.function)
        self._named = 0

    # Values

    def tensor(self, shape, dtype=None, scale=None, zero_point=None, name=None, open_axes=()):
        """A new value. 8- and 16-bit types are quantized, by default to about -6..6."""
        dtype = _dtype(dtype) or self.dtype
        quantization = None
        if dtype in _QUANTIZED or scale is not None:
            wide = dtype.size_bytes > 1
            if zero_point is None:
                centre = 128 if dtype is DType.UINT8 else 0
                zero_point = 0 if wide else centre + int(self.rng.integers(-8, 9))
            quantization = quantized(scale or (0.0002 if wide else 0.05), zero_point)
        type = TensorType(tuple(map(int, shape)), dtype, quantization, tuple(open_axes))
        return Value(name or self._name("t"), type)

    def like(self, x, shape=None, **output):
        """A new value with the type and quantization of `x`, unless told otherwise."""
        if x.type.quantization and output.get("dtype") is None:
            output = {"scale": x.scale, "zero_point": x.zero_point} | output
        return self.tensor(x.shape if shape is None else shape, **{"dtype": x.dtype} | output)

    def input(self, shape, dtype=None, **options):
        options.setdefault("name", f"input_{len(self.function.params)}")
        self.function.params.append(self.tensor(shape, dtype, **options))
        return self.function.params[-1]

    def variable(self, shape, dtype=None, **options):
        value = self.tensor(shape, dtype, **options)
        value.is_variable = True
        return value

    def constant(self, data, dtype="int32", scale=None, zero_point=0, axis=0, name=None):
        quantization = None if scale is None else quantized(scale, zero_point, axis)
        return constant(name or self._name("c"), data, _dtype(dtype), quantization)

    def random(self, shape, dtype=None, **options):
        """A constant of noise, quantized as an activation would be."""
        type = self.tensor(shape, dtype, **options).type
        return constant(self._name("c"), self.noise(type), type.dtype, type.quantization)

    def noise(self, type):
        """A seeded array for a TensorType."""
        if type.dtype.numpy.kind == "f":
            return self.rng.normal(size=type.shape).astype(type.dtype.numpy)
        low, high = (0, 1) if type.dtype is DType.BOOL else type.dtype.limits
        return self.rng.integers(low, high, type.shape, type.dtype.numpy, endpoint=True)

    # Operators

    def op(self, kind, inputs, output=None, *, version=None, intermediates=(), **attrs):
        """Any operator. Inputs that are plain numbers or lists become int32 constants.

        `output` is a Value, a list of Values (which is then returned), or a shape for a value like
        the first input; by default it has that input's shape too. Other keywords are attributes.
        """
        inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
        if not isinstance(output, Value | list):
            output = self.like(inputs[0], output)
        record = operator(kind).attrs
        outputs = tuple(output) if isinstance(output, list) else (output,)
        op = Op(kind, tuple(inputs), outputs, record(**attrs) if record else None)
        op.version = version or _VERSIONS.get(kind, 1)
        op.intermediates = tuple(intermediates)
        self.function.ops.append(link(op))
        return output

    def conv(self, x, channels, kernel=3, *, groups=1, **options):
        """Takes stride, dilation, padding, activation and the options of `dense`."""
        shape = (channels, *_pair(kernel), x.shape[3] // groups)
        return self._convolve("CONV_2D", x, shape, 0, **options)

    def depthwise(self, x, kernel=3, *, multiplier=1, **options):
        shape = (1, *_pair(kernel), x.shape[3] * multiplier)
        attrs = {"depth_multiplier": multiplier}
        return self._convolve("DEPTHWISE_CONV_2D", x, shape, 3, attrs=attrs, **options)

    def dense(self, x, units, *, keep_dims=False, activation="NONE", per_channel=False, **options):
        """FULLY_CONNECTED, over the last axis with `keep_dims` and over all but the first without.

        `weights` and `bias` may be arrays of stored values, and `bias` may be False.
        """
        depth = x.shape[-1] if keep_dims else math.prod(x.shape[1:])
        shape = (*(x.shape[:-1] if keep_dims else x.shape[:1]), units)
        *operands, y = self._weighted(x, (units, depth), 0, shape, per_channel, **options)
        attrs = {"fused_activation_function": activation, "keep_num_dims": keep_dims}
        return self.op("FULLY_CONNECTED", [x, *operands], y, **attrs)

    def transpose_conv(self, x, channels, kernel=3, *, stride=2, padding="SAME", **options):
        kernel, stride = _pair(kernel), _pair(stride)
        extra = [
            0 if padding == "SAME" else max(k - s, 0) for k, s in zip(kernel, stride, strict=True)
        ]
        shape = (x.shape[0], *(x.shape[1 + i] * stride[i] + extra[i] for i in (0, 1)), channels)
        weights, bias, y = self._weighted(x, (channels, *kernel, x.shape[3]), 0, shape, **options)
        inputs = [shape, weights, x] + ([bias] if bias else [])
        attrs = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
        return self.op("TRANSPOSE_CONV", inputs, y, version=3, **attrs)

    def max_pool(self, x, kernel=2, **options):
        """Takes stride (by default the kernel's size), padding and activation."""
        return self._pool("MAX_POOL_2D", x, kernel, **options)

    def average_pool(self, x, kernel=2, **options):
        return self._pool("AVERAGE_POOL_2D", x, kernel, **options)

    def binary(self, kind, a, b, activation=None, **output):
        """ADD, SUB, MUL, MAXIMUM... with broadcasting."""
        shape = np.broadcast_shapes(a.shape, b.shape)
        if kind in ("MAXIMUM", "MINIMUM"):
            y = self.like(a, shape, **output)
        else:
            steps = 100 if a.dtype.size_bytes == 1 else 25000
            scale = a.scale * b.scale * steps if kind == "MUL" else 0.7 * (a.scale + b.scale)
            y = self.tensor(shape, **{"dtype": a.dtype, "scale": scale or None} | output)
        attrs = {"fused_activation_function": activation} if activation else {}
        return self.op(kind, [a, b], y, **attrs)

    def add(self, a, b, **options):
        return self.binary("ADD", a, b, **options)

    def mul(self, a, b, **options):
        return self.binary("MUL", a, b, **options)

    def softmax(self, x, beta=1.0, **output):
        return self.op("SOFTMAX", [x], self._fraction(x, False, output), beta=beta)

    def logistic(self, x, **output):
        return self.op("LOGISTIC", [x], self._fraction(x, False, output))

    def tanh(self, x, **output):
        return self.op("TANH", [x], self._fraction(x, True, output))

    def l2_normalize(self, x, **output):
        return self.op("L2_NORMALIZATION", [x], self._fraction(x, True, output))

    def quantize(self, x, dtype=None, **output):
        return self.op("QUANTIZE", [x], self.tensor(x.shape, dtype, **output))

    def dequantize(self, x, **output):
        return self.op("DEQUANTIZE", [x], self.tensor(x.shape, "float32", **output))

    def reshape(self, x, shape, **output):
        y = self.like(x, np.empty(x.shape, "V0").reshape(shape).shape, **output)
        return self.op("RESHAPE", [x, shape], y)

    def transpose(self, x, permutation, **output):
        y = self.like(x, [x.shape[axis] for axis in permutation], **output)
        return self.op("TRANSPOSE", [x, permutation], y)

    def pad(self, x, paddings, **output):
        y = self.like(x, np.sum(paddings, axis=1) + x.shape, **output)
        return self.op("PAD", [x, paddings], y)

    def concat(self, values, axis=-1, **output):
        shape = list(values[0].shape)
        shape[axis] = sum(value.shape[axis] for value in values)
        return self.op("CONCATENATION", values, self.like(values[0], shape, **output), axis=axis)

    def mean(self, x, axes=(1, 2), keep_dims=False, **output):
        shape = np.zeros(x.shape, bool).any(tuple(axes), keepdims=keep_dims).shape
        return self.op("MEAN", [x, axes], self.like(x, shape, **output), keep_dims=keep_dims)

    # Control flow

    def subgraph(self, name, params=()):
        """Another function, with parameters like the values in `params`. End it with `returns`."""
        net = Net(dtype=self.dtype, name=name, parent=self)
        net.function.params += [net.like(value) for value in params]
        return net

    def returns(self, *results):
        self.function.results = list(results)
        return self

    def while_loop(self, values, condition, body):
        """`condition` and `body` are called with a Net and its parameters, and return results."""
        attrs = {
            "cond_subgraph_index": self._traced("condition", condition, values),
            "body_subgraph_index": self._traced("body", body, values),
        }
        return self.op("WHILE", values, [self.like(value) for value in values], **attrs)

    def branch(self, condition, values, then, otherwise):
        """IF. `then` and `otherwise` are as the functions of `while_loop`."""
        attrs = {
            "then_subgraph_index": self._traced("then", then, values),
            "else_subgraph_index": self._traced("else", otherwise, values),
        }
        results = self.model.functions[attrs["then_subgraph_index"]].results
        return self.op("IF", [condition, *values], list(map(self.like, results)), **attrs)

    def signature(self, key):
        """Make this function, once it has its results, an entry point."""
        inputs, outputs = (
            tuple((value.name, position) for position, value in enumerate(values))
            for values in (self.function.params, self.function.results)
        )
        self.model.signatures.append(Signature(key, self.index, inputs, outputs))

    # The finished model

    def tflite(self, *results):
        """The model as the bytes of a file."""
        if results:
            self.returns(*results)
        return write_model(self.model)

    def module(self, *results):
        """The model as the reader gives it: checked, with provenance, and with new values."""
        return read_model(self.tflite(*results), "model")

    def save(self, path, *results):
        path.write_bytes(self.tflite(*results))
        return path

    def _name(self, prefix):
        self._named += 1
        return f"{prefix}{self._named}"

    def _traced(self, name, build, values):
        net = self.subgraph(name, values)
        results = build(net, *net.function.params)
        return net.returns(*([results] if isinstance(results, Value) else results)).index

    def _fraction(self, x, signed, output):
        """An output in 0..1 or -1..1, quantized as TFLite prescribes."""
        fixed = {
            DType.INT8: (1 / 128, 0) if signed else (1 / 256, -128),
            DType.UINT8: (1 / 128, 128) if signed else (1 / 256, 0),
            DType.INT16: (1 / 32768, 0),
        }
        scale, zero_point = fixed.get(x.dtype, (None, None))
        defaults = {"dtype": x.dtype, "scale": scale, "zero_point": zero_point}
        return self.tensor(x.shape, **defaults | output)

    def _pool(self, kind, x, kernel, stride=None, padding="VALID", activation="NONE", **output):
        kernel, stride = _pair(kernel), _pair(stride or kernel)
        size = [output_size(padding, x.shape[1 + i], kernel[i], stride[i]) for i in (0, 1)]
        y = self.like(x, (x.shape[0], *size, x.shape[3]), **output)
        attrs = operator(kind).attrs(padding, *stride, *kernel, activation)
        return self.op(kind, [x], y, **attrs._asdict())

    def _convolve(
        self,
        kind,
        x,
        filter_shape,
        axis,
        stride=1,
        dilation=1,
        padding="SAME",
        activation="NONE",
        attrs=None,
        **options,
    ):
        stride, dilation = _pair(stride), _pair(dilation)
        size = [
            output_size(padding, x.shape[1 + i], filter_shape[1 + i], stride[i], dilation[i])
            for i in (0, 1)
        ]
        shape = (x.shape[0], *size, filter_shape[axis])
        *operands, y = self._weighted(x, filter_shape, axis, shape, **options)
        attrs = operator(kind).attrs(padding, *stride, *dilation, activation, **attrs or {})
        return self.op(kind, [x, *operands], y, **attrs._asdict())

    def _weighted(
        self, x, filter_shape, axis, shape, per_channel=True, weights=None, bias=True, **output
    ):
        """A filter, a bias and an output, scaled so that the output is about as large as `x`."""
        channels = filter_shape[axis]
        gain = math.sqrt(channels / math.prod(filter_shape))
        y = self.tensor(shape, **{"dtype": x.dtype, "scale": x.scale or None} | output)
        if x.dtype is DType.FLOAT32:
            weights = self.rng.normal(0, gain, filter_shape) if weights is None else weights
            bias = self.rng.normal(0, 0.3, channels) if bias is True else bias
            bias = None if bias is False else self.constant(bias, "float32")
            return self.constant(np.reshape(weights, filter_shape), "float32"), bias, y
        unsigned = x.dtype is DType.UINT8
        count = channels if per_channel and not unsigned else 1
        scales = (self.rng.uniform(0.7, 1.0, count) * gain / 60).astype(np.float32)
        zero_point = 128 if unsigned else 0
        if weights is None:
            weights = np.clip(self.rng.normal(0, 45, filter_shape).round(), -127, 127) + zero_point
        stored = np.reshape(weights, filter_shape)
        weights = self.constant(stored, "uint8" if unsigned else "int8", scales, zero_point, axis)
        wide = x.dtype is DType.INT16
        if bias is True:
            bias = self.rng.normal(0, (256 if wide else 1) * 600 / gain, channels).round()
        if bias is False:
            return weights, None, y
        return weights, self.constant(bias, "int64" if wide else "int32", scales * x.scale), y
