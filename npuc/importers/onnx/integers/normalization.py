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
_KNEE = 64  # in units of the largest mean square


class Normalization(NamedTuple):
    """x / sqrt(mean(x * x) + epsilon) over `axes`, after subtracting the mean if `centred`."""

    axes: tuple[int, ...]
    epsilon: float
    centred: bool


class MeanSquare(NamedTuple):
    """Of `squared`, which is `source` itself, or that less its own mean over the same axes."""

    source: Value
    squared: Value
    axes: tuple[int, ...]


def _mean_of(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    op = value.producer
    if op is None or op.kind != "MEAN" or (axes := op.input(1).data) is None:
        return None
    return op.input(0), tuple(sorted(axes.tolist()))


def mean_square(value: Value) -> MeanSquare | None:
    """What `value` is the mean square of, if it is one."""
    mean = _mean_of(value)
    square = mean and mean[0].producer
    if not mean or not square or square.kind != "MUL" or square.input(0) is not square.input(1):
        return None
    x, axes = square.input(0), mean[1]
    sub = x.producer
    if sub and sub.kind == "SUB" and _mean_of(sub.input(1)) == (sub.input(0), axes):
        return MeanSquare(sub.input(0), x, axes)
    return MeanSquare(x, x, axes)


def variance_in_integers(c: Conversion, op: Op) -> Held | None:
    """A mean square from 8 bits to 8, as quantizers leave in a normalization that is spelt out.

    The squares span more than 16 bits, so those up to a knee are held finely and the excess of the
    others coarsely. Few can have an excess, or the mean would be out of its range.
    """
    found, wanted = mean_square(op.output), c.wanted.get(op.output)
    held = c.held.get(found.source) if found else None
    if not found or not wanted or not held or not held.value.dtype is wanted.dtype is DType.INT8:
        return None
    axes, most = c.constant(found.axes), Held(Value("", wanted)).bound
    count = math.prod(found.source.shape[axis] for axis in found.axes)
    sums, products = attrs.AddOptions(), attrs.ActivationOptions()
    x, error = c.widened(held).value, 0.0
    if found.source is not found.squared:
        # The difference is exact, and an error in the mean adds only its own square.
        x, error = c.add("SUB", (x, c.add("MEAN", (x, axes), _KEEP)), sums), x.scale**2
    top = min((32767 * x.scale) ** 2, 1.01 * count * most)
    knee = min(top, _KNEE * most)
    if knee == top:
        squares = c.add("MUL", (x, x), products, wide(top))
        y = c.add("MEAN", (squares, axes), _KEEP, wide(most))
        return Held(y, error + 0.75 * squares.scale + y.scale)
    size, edge = c.add("ABS", (x,)), c.rounded(np.array(math.sqrt(knee)), x.type)
    low = c.add("MINIMUM", (size, edge))
    fine = c.add("MUL", (low, low), products, wide((math.sqrt(knee) + x.scale) ** 2))
    excess = c.add("SUB", (size, low), sums)
    twice = c.add("ADD", (size, low), sums, wide(65534 * x.scale))
    coarse = c.add("MUL", (excess, twice), products, wide(top))
    means = [c.add("MEAN", (each, axes), _KEEP, wide(most)) for each in (fine, coarse)]
    y = c.add("ADD", means, sums)
    error += 0.75 * (fine.scale + coarse.scale / _KNEE) + twice.scale * math.sqrt(most / _KNEE)
    return Held(y, error + 3 * y.scale)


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
