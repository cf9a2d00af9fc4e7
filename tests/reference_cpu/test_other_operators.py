"""Operators and types that the generated layers leave out."""

from importlib import import_module

import numpy as np
import pytest

import npuc
from npuc.runtime import evaluate
from npuc_reference_cpu.kernels import FAMILY_OF
from support.builder import Net
from support.compare import assert_equals
from support.oracles import litert, tflm

SHAPE = (2, 3, 4, 5)
COMPARISONS = ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]


def test_each_family_has_the_kernels_listed_for_it():
    found = {
        kind: family
        for family in set(FAMILY_OF.values())
        for kind in import_module(f"npuc_reference_cpu.kernels.{family}").KERNELS
    }
    assert found == FAMILY_OF


@pytest.mark.parametrize("kind", COMPARISONS)
@pytest.mark.parametrize("dtype", ["int8", "int32", "float32"])
def test_comparison(kind, dtype):
    net = Net(0, dtype)
    other = net.input(SHAPE[1:], scale=0.025 if dtype == "int8" else None)
    assert_equals(tflm, net, net.op(kind, [net.input(SHAPE), other], net.tensor(SHAPE, "bool")))


@pytest.mark.parametrize("kind", COMPARISONS)
def test_comparison_of_neighbouring_int16_values(kind):
    net = Net(0, "int16")
    y = net.op(kind, [net.input((60, 1)), net.input((60,))], net.tensor((60, 60), "bool"))
    near = np.arange(-30, 30, dtype=np.int16)
    assert_equals(litert, net, y, calls=[[near[:, None], near]])


def test_logic():
    net = Net(0, "bool")
    a, b = net.input(SHAPE), net.input(SHAPE[2:])
    either = net.op("LOGICAL_OR", [net.op("LOGICAL_NOT", [a]), b])
    both = net.op("LOGICAL_AND", [a, b])
    x = net.input(SHAPE, "int8")
    chosen = net.op("SELECT_V2", [both, x, net.random((5,), "int8")], net.like(x))
    assert_equals(tflm, net, either, chosen, net.op("REDUCE_ALL", [either, [1]], (2, 4, 5)))


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_unquantized_arithmetic(kind, dtype):
    net = Net(0, dtype)
    y = net.op(kind, [net.input((41, 1)), net.constant([-7, -2, -1, 1, 3, 8], dtype)], (41, 6))
    interpreter = litert if kind.startswith("FLOOR") and dtype == "int32" else tflm
    assert_equals(interpreter, net, y, calls=[[np.arange(-20, 21, dtype=dtype)[:, None]]])


@pytest.mark.parametrize(("interpreter", "dtype"), [(tflm, "int8"), (litert, "uint8")])
def test_quantized_division(interpreter, dtype):
    net = Net(0, dtype)
    x = net.input((256, 1), scale=0.07)
    every = np.arange(x.dtype.limits[0], x.dtype.limits[1] + 1).astype(dtype)
    divisors = net.constant(every[every != 9], dtype, scale=0.031, zero_point=9)
    y = net.op("DIV", [x, divisors], net.tensor((256, 255), scale=0.11))
    # For the smallest dividends both oracles shift by 32 bits or more, which C leaves undefined.
    dividends = np.where(abs(every.astype(int) - x.zero_point) < 8, every[0], every)
    assert_equals(interpreter, net, y, calls=[[dividends[:, None]]])


def test_quantized_division_of_a_small_dividend():
    net = Net()
    x = net.input((3, 1), scale=0.07, zero_point=0)
    y = net.tensor((3, 2), scale=0.11, zero_point=0)
    net.op("DIV", [x, net.constant([5, 120], "int8", scale=0.031)], y)
    (found,) = npuc.run(net.module(y), np.array([[-1], [0], [1]], np.int8))
    assert found.tolist() == [[-4, 0], [0, 0], [4, 0]]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_add_n(dtype):
    net = Net(0, dtype)
    scaling = {"scale": 0.03, "zero_point": 5} if dtype == "int8" else {}
    terms = [net.input(SHAPE, **scaling) for _ in range(3)]
    assert_equals(tflm, net, net.op("ADD_N", terms, net.tensor(SHAPE)))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(dtype, exclusive, reverse):
    net = Net(0, dtype)
    y = net.tensor(SHAPE, scale=0.13 if dtype == "int8" else None)
    net.op("CUMSUM", [net.input(SHAPE), -2], y, exclusive=exclusive, reverse=reverse)
    assert_equals(tflm, net, y)


@pytest.mark.parametrize(
    ("interpreter", "source", "result"),
    [
        (tflm, "int8", "float32"),
        (tflm, "float32", "int32"),
        (tflm, "int32", "int8"),
        (tflm, "bool", "int32"),
        (litert, "uint8", "float32"),
        (litert, "int64", "bool"),
    ],
)
def test_cast(interpreter, source, result):
    net = Net(0, source)
    x = net.input(SHAPE)
    x = net.op("MUL", [x, net.constant(99, source)]) if source == "float32" else x
    assert_equals(interpreter, net, net.op("CAST", [x], net.tensor(SHAPE, result)))


def test_quantize_rounds_halves_away_from_zero():
    net = Net(0, "float32")
    y = net.quantize(net.input((601,)), "int8", scale=0.5, zero_point=3)
    assert_equals(tflm, net, y, calls=[[np.arange(-300, 301, dtype=np.float32) / 4]])


def test_dequantize_by_channel_and_from_half_precision():
    net = Net(0, "float32")
    x = net.input((3, 4))
    stored = net.constant(np.arange(12).reshape(3, 4), "int8", [0.1, 0.2, 0.3], [0, 1, -2])
    halves = net.constant(np.arange(4) / 3, "float16")
    assert_equals(litert, net, *(net.add(x, net.dequantize(each)) for each in (stored, halves)))


def test_softmax_from_int8_to_int16():
    net = Net()
    y = net.softmax(net.input((9, 40)), dtype="int16", scale=2**-16, zero_point=-32768)
    assert_equals(tflm, net, y)


def test_softmax_of_a_long_flat_row_is_the_least_value():
    net = Net()
    y = net.softmax(net.input((1, 1000)))
    assert (evaluate(y.producer, [np.zeros((1, 1000), np.int8)])[0] == -128).all()


@pytest.mark.parametrize("layer", ["logistic", "tanh"])
@pytest.mark.parametrize("scale", [2**-13, 2**-12, 2**-11, 3.1e-4, 0.02])
def test_every_int16_input_of_a_sigmoid(layer, scale):
    net = Net(0, "int16")
    y = getattr(net, layer)(net.input((65536,), scale=scale))
    assert_equals(tflm, net, y, calls=[[np.arange(-32768, 32768, dtype=np.int16)]])


@pytest.mark.parametrize("approximate", [False, True])
def test_int16_gelu_is_litert_s_but_for_the_c_library_s_rounding(approximate):
    net = Net(0, "int16")
    inputs = [net.input((512,), scale=scale) for scale in np.geomspace(2e-5, 6e-4, 40)]
    data = net.tflite(*(net.op("GELU", [x], approximate=approximate) for x in inputs))
    call = [np.arange(-32768, 32768, 128, np.int16)] * len(inputs)
    gaps = np.subtract(npuc.run(net.module(), call), litert(data, [call])[0], dtype=int)
    assert np.abs(gaps).max() <= 1
    assert np.count_nonzero(gaps) < gaps.size / 1000


def test_int16_tanh_saturates_where_tflite_micro_overflows():
    net = Net(0, "int16")
    y = net.tanh(net.input((3,), scale=8.0))
    (found,) = evaluate(y.producer, [np.array([-30_000, 0, 30_000], np.int16)])
    assert found.tolist() == [-32767, 0, 32767]


@pytest.mark.parametrize("layer", ["conv", "dense"])
def test_int16_with_a_32_bit_bias(layer):
    net = Net(0, "int16")
    y = getattr(net, layer)(net.input((1, 9, 9, 6)), 24)
    x, weights, bias = y.producer.inputs
    y.producer.inputs = x, weights, net.constant(bias.data, "int32", bias.type.quantization.scales)
    assert_equals(tflm, net, y, calls=16)


def test_sums_too_large_for_float32_are_exact():
    net = Net()
    x = net.input((1, 3001), zero_point=-128)
    y = net.dense(x, 1, weights=np.full(3001, 127), bias=[-3001 * 127 * 255 + 1], zero_point=0)
    weights = y.producer.input(1)
    y.type = net.tensor((1, 1), scale=x.scale * weights.scale, zero_point=0).type
    assert npuc.run(net.module(y), np.full((1, 3001), 127, np.int8))[0].item() == 1


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_batch_rearrangements(dtype):
    """TFLite Micro pads either type with a value that it never sets."""
    net = Net(0, dtype)
    x = net.input((2, 5, 7, 3))
    tiles = net.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[0, 1], [1, 1]]], (12, 3, 3, 3))
    image = net.op("BATCH_TO_SPACE_ND", [tiles, [2, 3], [[1, 0], [0, 2]]], (2, 5, 7, 3))
    row = net.op("SPACE_TO_BATCH_ND", [net.input((1, 7, 3)), [4], [[1, 0]]], (4, 2, 3))
    assert_equals(
        litert, net, tiles, image, net.op("BATCH_TO_SPACE_ND", [row, [2], [[0, 1]]], (2, 3, 3))
    )


def test_indices_that_are_inputs():
    net = Net()
    x = net.input((6, 5, 4), zero_point=0)
    results = [
        net.op("GATHER_ND", [x, net.input((3, 2), "int32")], (3, 4)),
        net.op("GATHER", [x, net.input((6, 2), "int32")], (6, 5, 2), axis=2, batch_dims=1),
        net.op("SLICE", [x, net.input((3,), "int32"), [2, 2, 4]], (2, 2, 4)),
        net.op("DYNAMIC_UPDATE_SLICE", [x, net.random((2, 2, 3)), net.input((3,), "int32")]),
        *(
            net.op("EMBEDDING_LOOKUP", [net.input((9,), "int32"), x], net.tensor((9, 5, 4), dtype))
            for dtype in ("int8", "float32")
        ),
    ]
    assert_equals(tflm, net, *results)


def test_shapes_and_fills():
    net = Net(0, "float32")
    x = net.input((3, 1, 4))
    shape = net.op("SHAPE", [x], net.tensor((3,), "int32"))
    results = [
        net.op("BROADCAST_ARGS", [shape, [2, 1]], (3,)),
        net.op("BROADCAST_TO", [x, [2, 3, 5, 4]], (2, 3, 5, 4)),
        net.op("FILL", [[2, 3], net.input(())], net.tensor((2, 3))),
        net.op("ZEROS_LIKE", [x]),
        net.op("SQUEEZE", [x], (3, 4)),
        net.op("EXPAND_DIMS", [x, 0], (1, 3, 1, 4)),
    ]
    assert_equals(tflm, net, *results)


def test_l2_pool():
    net = Net(0, "float32")
    window = {"filter_height": 3, "filter_width": 2, "stride_h": 2, "padding": "SAME"}
    assert_equals(tflm, net, net.op("L2_POOL_2D", [net.input(SHAPE)], (2, 2, 4, 5), **window))


def test_builtins_that_only_litert_has():
    net = Net(0, "float32")
    x = net.input(SHAPE)
    positive = net.op("GREATER", [x, net.constant(0, "float32")], net.tensor(SHAPE, "bool"))
    results = [
        net.op("TILE", [x, [1, 2, 1, 3]], (2, 6, 4, 15)),
        net.op("POW", [net.op("ABS", [x]), x]),
        net.op("SIGN", [x]),
        net.op("RANK", [x], net.tensor((), "int32")),
        net.op("REDUCE_PROD", [x, [1]], (2, 4, 5)),
        net.op("REDUCE_ANY", [positive, [0]], (3, 4, 5)),
        net.op("SELECT", [net.input((2,), "bool"), x, net.op("NEG", [x])], net.like(x)),
        net.op(
            "STRIDED_SLICE",
            [x, [0, 0, 1], [0, 0, 3], [1, 1, 1]],
            (2, 3, 4, 1, 2),
            ellipsis_mask=1,
            new_axis_mask=2,
        ),
    ]
    assert_equals(litert, net, *results)


@pytest.mark.parametrize(("begin", "mask", "step"), [(-2, 0, 1), (3, 1, 1), (1, 1, -1)])
def test_a_slice_counts_its_offset_from_the_start_that_is_used(begin, mask, step):
    net = Net()
    operands = [net.input((5,)), [begin], [2 * step], [step]]
    y = net.op("STRIDED_SLICE", operands, (2,), begin_mask=mask, offset=True)
    # TFLite Micro refuses two of these when it allocates tensors.
    assert_equals(litert, net, y)


def test_a_type_without_a_kernel_is_named():
    net = Net(0, "int16")
    y = net.op("HARD_SWISH", [net.input(SHAPE)], net.tensor(SHAPE, name="gate"))
    with pytest.raises(npuc.InputError, match="HARD_SWISH 'gate' with tensors of type int16"):
        npuc.run(net.module(y))


def test_an_index_out_of_range_is_refused():
    net = Net()
    y = net.op("GATHER", [net.random((4, 2)), net.input((1,), "int32")], (1, 2))
    for index in (-1, 4):
        with pytest.raises(npuc.InputError, match="out of range"):
            npuc.run(net.module(y), np.array([index], np.int32))
