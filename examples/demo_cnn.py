"""Writes a small int8 CNN as a .tflite file: python demo_cnn.py OUT.tflite

It has the shape of a typical 64x64 image classifier, with a residual block. Its weights are seeded
noise, so it recognises nothing: it is here to be compiled and verified.
"""

import math
import sys
from pathlib import Path

import numpy as np

from npuc.ir import (
    DType,
    Function,
    Module,
    Op,
    Quantization,
    Rewriter,
    TensorType,
    Value,
    attrs,
    constant,
)
from npuc.tflite import write_model

SIGNED = Quantization(scales=(1 / 32,), zero_points=(0,))  # -4 to 4
RECTIFIED = Quantization(scales=(1 / 64,), zero_points=(-128,))  # 0 to 4
PROBABILITY = Quantization(scales=(1 / 256,), zero_points=(-128,))


class Network:
    def __init__(self, input_shape):
        self.random = np.random.default_rng(1)
        self.input = Value("image", TensorType(input_shape, DType.INT8, SIGNED))
        self.ops = []

    def layer(self, name, kind, inputs, options, shape, quantization):
        output = Value(name, TensorType(shape, DType.INT8, quantization))
        self.ops.append(Op(kind, tuple(inputs), (output,), options))
        return output

    def parameters(self, name, x, shape, axis):
        """Weights and biases, scaled so that a layer's output is about as large as its input."""
        channels = shape[axis]
        scale = 1 / 64 / math.sqrt(math.prod(shape) / channels / 8)
        weights = self.random.normal(0, 32, shape).round().clip(-127, 127)
        biases = self.random.integers(-500, 500, channels)
        return (
            constant(f"{name}/weights", weights, DType.INT8, Quantization((scale,), (0,))),
            constant(f"{name}/biases", biases, DType.INT32, Quantization((scale * x.scale,), (0,))),
        )

    def conv(self, name, x, channels, kernel=1, stride=1, relu=True):
        _, height, width, depth = x.shape
        parameters = self.parameters(name, x, (channels, kernel, kernel, depth), axis=0)
        options = attrs.Conv2DOptions(
            stride_h=stride, stride_w=stride, fused_activation_function="RELU" if relu else "NONE"
        )
        shape = (1, height // stride, width // stride, channels)
        quantization = RECTIFIED if relu else SIGNED
        return self.layer(name, "CONV_2D", (x, *parameters), options, shape, quantization)

    def depthwise(self, name, x, stride=1):
        _, height, width, depth = x.shape
        parameters = self.parameters(name, x, (1, 3, 3, depth), axis=3)
        options = attrs.DepthwiseConv2DOptions(
            stride_h=stride, stride_w=stride, fused_activation_function="RELU"
        )
        shape = (1, height // stride, width // stride, depth)
        return self.layer(name, "DEPTHWISE_CONV_2D", (x, *parameters), options, shape, RECTIFIED)

    def bottleneck(self, name, x, wide, narrow, stride=1):
        y = self.conv(f"{name}/expand", x, wide)
        y = self.depthwise(f"{name}/depthwise", y, stride)
        y = self.conv(f"{name}/project", y, narrow, relu=False)
        if y.shape != x.shape:
            return y
        return self.layer(f"{name}/add", "ADD", (x, y), attrs.AddOptions(), y.shape, SIGNED)

    def classifier(self, x, classes):
        _, height, width, depth = x.shape
        window = attrs.Pool2DOptions(filter_height=height, filter_width=width)
        x = self.layer(
            "pool", "AVERAGE_POOL_2D", [x], window, (1, 1, 1, depth), x.type.quantization
        )
        inputs = (x, *self.parameters("logits", x, (classes, depth), axis=0))
        dense = attrs.FullyConnectedOptions()
        x = self.layer("logits", "FULLY_CONNECTED", inputs, dense, (1, classes), SIGNED)
        return self.layer("scores", "SOFTMAX", [x], attrs.SoftmaxOptions(1.0), x.shape, PROBABILITY)


def demo_cnn():
    net = Network((1, 64, 64, 3))
    x = net.conv("stem", net.input, 16, kernel=3, stride=2)
    x = net.bottleneck("block1", x, 48, 16, stride=2)
    x = net.bottleneck("block2", x, 64, 16)
    x = net.bottleneck("block3", x, 64, 32, stride=2)
    x = net.bottleneck("block4", x, 128, 32)
    scores = net.classifier(net.conv("head", x, 128), classes=10)
    main = Function("main", [net.input], [scores], [])
    with Rewriter(main) as rewriter:
        for op in net.ops:
            rewriter.insert(op)
    return Module("demo_cnn", [main])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_model(demo_cnn()))
