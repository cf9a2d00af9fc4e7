"""Division by the root of a mean square, as in layer, instance and group normalization."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from npuc.importers.onnx.integers.conversion import Conversion, Held, wide
from npuc.ir import DType, Op, TensorType, Value, attrs

# This kind lasts only from the translation to here.
NORMALIZE = "CUSTOM:normalize"
_KEEP = attrs.ReducerOptions(keep_dims=True)


class Normalization(NamedTuple):
    """x / sqrt(mean(x * x) + epsilon) over `axes`, after subtracting the mean if `centred`."""

    axes: tuple[int, ...]
    epsilon: float
    centred: bool


def in_floats(c: Conversion, op: Op) -> Value:
    axes, epsilon, centred = op.attrs_as(Normalization)
    x, sums, products = c.plain(op.input(0)), attrs.AddOptions(), attrs.ActivationOptions()
    if centred:
        x = c.add("SUB", (x, c.add("MEAN", (x, c.constant(axes)), _KEEP)), sums)
    variance = c.add("MEAN", (c.add("MUL", (x, x), products), c.constant(axes)), _KEEP)
    variance = c.add("ADD", (variance, c.constant(epsilon, DType.FLOAT32)), sums)
    return c.add("MUL", (x, c.add("RSQRT", (variance,))), products)


def in_integers(c: Conversion, op: Op) -> Held | None:
    """16 bits cannot hold the variances of both quiet rows and loud ones.

    So each row is first multiplied by about one over its largest magnitude. That factor need not
    be accurate, since normalizing cancels it, if only epsilon is multiplied by its square too.
    """
    axes, epsilon, centred = op.attrs_as(Normalization)
    held = c.operand(op.input(0))
    if held.error:
        return None
    count = math.prod(op.output.shape[axis] for axis in axes)

    def product(a: Value, b: Value, type: TensorType) -> Value:
        return c.add("MUL", (a, b), attrs.ActivationOptions(), type)

    def mean(value: Value, type: TensorType) -> Value:
        return c.add("MEAN", (value, c.constant(axes)), _KEEP, type)

    x = c.widened(held).value
    if centred:
        spread = x.type if held.value.dtype is DType.INT8 else wide(65535 * held.value.scale)
        x = c.add("SUB", (x, mean(x, x.type)), attrs.AddOptions(), spread)
    top = 32767 * x.scale
    floor = min(max(math.sqrt(epsilon), 32 * x.scale), top)
    least = c.rounded(np.array(floor), x.type)
    largest = c.add("REDUCE_MAX", (c.add("ABS", (x,)), c.constant(axes)), _KEEP)
    root = c.add("RSQRT", (c.add("MAXIMUM", (largest, least)),), like=wide(1.02 / math.sqrt(floor)))
    factor = product(root, root, wide(1.05 / floor))
    x = product(x, factor, wide(1.05))
    most = 1.05 * math.sqrt(epsilon) / floor
    share = product(factor, c.rounded(np.array(epsilon**0.5), wide(epsilon**0.5)), wide(most))
    variance = mean(product(x, x, wide(1.11)), wide(1.11))
    total = wide(1.11 + most**2)
    variance = c.add("ADD", (variance, product(share, share, total)), attrs.AddOptions(), total)
    # The largest element alone makes the mean square 1 / count. In a quieter row epsilon does.
    reach = math.sqrt(count)
    y = product(x, c.add("RSQRT", (variance,), like=wide(4.2 * reach)), wide(reach))
    return Held(y, 4 * y.scale)
