"""Vela's U85 streams pass every check, and give TFLite Micro's results.

Each test also names what the listing must hold, so that it shows the feature that it is for.
"""

import numpy as np
import pytest

from npuc.tflite import read_model
from npuc_ethosu.simulator.driver import listing
from support import calibration as common
from support.calibration import assert_equals_tflm, build
from support.oracles import litert, oracle
from support.vela import U85_ACCELERATORS, vela


def on(*quick):
    """All five sizes, of which the default suite runs those named."""
    marks = {
        macs: () if macs in quick else pytest.mark.corpus for macs in (128, 256, 512, 1024, 2048)
    }
    sizes = zip(U85_ACCELERATORS, marks.values(), strict=True)
    return pytest.mark.parametrize("accelerator", [pytest.param(a, marks=m) for a, m in sizes])


both_widths = pytest.mark.parametrize("dtype", ["int8", "int16"])


def check(model, accelerator, *shown, reference=oracle, **options):
    compiled = vela(model, accelerator, **options)
    assert_equals_tflm(model, compiled, reference)
    (op,) = read_model(compiled, "compiled").main.ops
    text = "\n".join(listing(op.inputs[0].data.tobytes()))
    assert [words for words in shown if words not in text] == []


def deep(net):
    """Several depth blocks and input slices at once, and kernels of several sub-kernels."""
    x = net.input((1, 16, 16, 150))
    narrow = net.conv(x, 20, kernel=1)
    return (
        net.conv(x, 200, kernel=1),
        net.conv(narrow, 136, kernel=(3, 4), stride=(2, 3)),
        net.conv(narrow, 8, kernel=(10, 9), stride=2),
        net.depthwise(x, kernel=(4, 5), stride=(3, 2)),
    )


def sparse(net):
    def pruned(x, channels, kernel):
        shape = channels, kernel, kernel, x.shape[3]
        kept = net.rng.permuted(np.resize([0, 0, 1, 1], (np.prod(shape) // 4, 4)), axis=1)
        weights = net.rng.integers(-100, 100, kept.shape) * kept
        return net.conv(x, channels, kernel, weights=weights)

    return pruned(net.input((1, 8, 8, 256)), 80, 1), pruned(net.input((1, 9, 9, 24)), 40, 3)


def few_values(net):
    """One pixel, so that decoding the weights is most of the time."""
    palettes = [-90, 0, 7, 60], range(-70, 80, 10), range(-127, 128)
    x, y = net.input((1, 1, 1, 128)), net.input((1, 3, 3, 24))
    return [
        net.conv(
            z, 96, z.shape[1], padding="VALID", weights=net.rng.choice(values, (96, *z.shape[1:]))
        )
        for values in palettes
        for z in (x, y)
    ]


def chains(net):
    x, bias = net.input((1, 9, 10, 24)), net.input((1, 1, 1, 24))
    y = net.add(net.conv(x, 24, activation="RELU"), x)
    y = net.binary("SUB", net.random(()), net.tanh(net.add(bias, y)))
    return (net.add(net.max_pool(y, 3, stride=1, padding="SAME"), y),)


def long_strides(net):
    x = net.input((1, 13, 14, 20))
    return (
        net.conv(x, 24, kernel=5, stride=4),
        net.max_pool(x, 5, stride=4, padding="SAME"),
        net.average_pool(x, 4),
        net.conv(x, 8, kernel=2, stride=(1, 5), padding="VALID"),
    )


def products(net):
    a, b = net.input((2, 11, 70)), net.input((2, 70, 37))
    return (net.op("BATCH_MATMUL", [a, b], net.like(a, (2, 11, 37), scale=20 * a.scale)),)


def rearrangements(net):
    x = net.input((1, 18, 21, 35))
    orders = (0, 2, 1, 3), (0, 1, 3, 2), (0, 2, 3, 1), (0, 3, 1, 2), (0, 3, 2, 1)
    return (
        *(net.max_pool(net.transpose(x, order), 2) for order in orders),
        net.transpose(net.conv(x, 20), (0, 3, 1, 2)),
        net.transpose(net.input((1, 5, 6, 7), "int32"), (0, 3, 1, 2)),
        *(net.op("REVERSE_V2", [x, [axis]]) for axis in (1, 2, 3)),
    )


def resizes(net):
    def resized(kind, height, width, **attrs):
        return net.op(f"RESIZE_{kind}", [x, [height, width]], (1, height, width, 20), **attrs)

    x = net.depthwise(net.input((1, 5, 6, 20)))
    return (
        resized("BILINEAR", 10, 12),
        resized("BILINEAR", 20, 24, half_pixel_centers=True),
        resized("BILINEAR", 9, 11, align_corners=True),
        resized("NEAREST_NEIGHBOR", 15, 12),
        resized("NEAREST_NEIGHBOR", 9, 11, align_corners=True),
    )


def reductions(net):
    x = net.input((1, 5, 6, 40))
    return (
        net.op("ARG_MAX", [x, 3], net.tensor((1, 5, 6), "int32")),
        net.op("ARG_MAX", [x, 1], net.tensor((1, 6, 40), "int32")),
        net.op("REDUCE_MAX", [x, [2]], (1, 5, 1, 40), keep_dims=True),
        net.op("REDUCE_MIN", [x, [1]], (1, 6, 40)),
    )


def logic(net):
    x = net.input((1, 4, 5, 20))
    y = net.input(x.shape, scale=x.scale, zero_point=x.zero_point)
    less, equal, different, at_least = (
        net.op(kind, [x, y], net.tensor(x.shape, "bool"))
        for kind in ("LESS", "EQUAL", "NOT_EQUAL", "GREATER_EQUAL")
    )
    return (
        net.op("SELECT_V2", [less, x, y], net.like(x)),
        net.op("LOGICAL_OR", [less, equal]),
        net.op("LOGICAL_AND", [different, net.op("LOGICAL_NOT", [at_least])]),
    )


def integers(net):
    x = net.input((1, 4, 5, 6), "int32")
    divisors = net.constant(net.rng.choice([-7, -2, 3, 1000], x.shape))
    narrow = net.op("CAST", [x], net.tensor(x.shape, "int8", scale=1.0, zero_point=0))
    return net.op("DIV", [x, divisors]), narrow


def indexing(net):
    x, rows = net.input((2, 9, 7)), net.input((3, 7))
    return (
        net.op("GATHER", [x, [[8, 0, 3], [3, 3, 1]]], (2, 3, 7), axis=1, batch_dims=1),
        net.op("GATHER", [rows, [1, 1, 0, 2]], (4, 7)),
        net.op("GATHER", [rows, net.constant([2, 0], "int64")], (2, 7)),
    )


@on(256, 512, 2048)
@both_widths
@pytest.mark.parametrize("layers", [common.convolutions, common.large_kernels, deep])
def test_weights_are_read_in_each_sizes_order(layers, dtype, accelerator):
    check(build(layers, dtype), accelerator, "CONV", "DEPTHWISE")


@on(512, 2048)
@both_widths
def test_sparse_weights(dtype, accelerator):
    check(build(sparse, dtype), accelerator, "sparse  ", "sparse part-kernel-first")


@on(256, 2048)
@both_widths
def test_the_fast_decoder(dtype, accelerator):
    check(build(few_values, dtype), accelerator, "fast", options=["--memory-mode=Sram_Only"])


@on(256)
@both_widths
@pytest.mark.parametrize(
    ("layers", "shown"),
    [
        (common.pools, ["MAX_POOL", "AVERAGE_POOL", "SUM_POOL"]),
        (common.elementwise, ["ADD", "SUB", "MUL", "MIN", "MAX"]),
        (common.activations, ["table=", "ABS"]),
        (common.movement, ["NEAREST"]),
        (common.mirror, ["reverse="]),
        (chains, ["chain0", "chain1"]),
        (long_strides, ["kept)", "from kept"]),
        (products, ["MATMUL"]),
        (rearrangements, ["=WHC", "=HCW", "=WCH", "=CHW", "=CWH", "=H ", "=W ", "=C ", "PASS"]),
        (resizes, ["BILINEAR", "NEAREST"]),
        (indexing, ["gather="]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_operations(layers, shown, dtype, accelerator):
    check(build(layers, dtype), accelerator, *shown)


@on(128)
@pytest.mark.parametrize(
    ("layers", "shown"),
    [
        (common.softmax, ["CLZ", "SHL", "SHR", "REDUCE_SUM", "int8>int32"]),
        (reductions, ["ARGMAX_X", "MIN_POOL"]),
        (logic, ["CMP_GT", "CMP_EQ", "CMP_NE", "CMP_GE", "AND_NOT", " NOT", " OR"]),
        (integers, ["DIV"]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_operations_of_one_width(layers, shown, accelerator):
    check(build(layers), accelerator, *shown)


@on(256)
def test_scattered_rows(accelerator):
    def scatter(net):
        rows = net.input((3, 7), zero_point=0)
        return (net.op("SCATTER_ND", [[[4], [0], [2]], rows, [6, 7]], net.like(rows, (6, 7))),)

    check(build(scatter), accelerator, "scatter=", reference=litert)


@on(128)
def test_rolling_buffers(accelerator):
    check(
        build(common.cascade),
        accelerator,
        ",0]=",
        optimise="Size",
        options=["--memory-mode=Shared_Sram"],
    )
