"""Each C kernel equals the numpy one: on the host under sanitizers, and on a Cortex-M55.

Building is what takes time, so many small models are joined into one.
"""

from importlib.resources import files

import numpy as np
import pytest
from hypothesis import Phase, given, settings

import npuc
from npuc.ir import Function, Module
from support.builder import Net
from support.compare import FLOAT_TOLERANCE, run_calls, sampled_calls
from support.detection import detector
from support.firmware import HELIUM, HOST, NO_HELIUM, STRICT, Board, run
from support.layers import EVERY, LAYERS
from support.recurrent import lstm, svdf
from support.strategies import single_operators

SHAPE = 2, 3, 4, 5
ON_EACH_PLATFORM = pytest.mark.parametrize(
    "platform",
    [
        pytest.param(HOST, id="host"),
        pytest.param(HELIUM, id="helium", marks=pytest.mark.firmware),
        pytest.param(NO_HELIUM, id="no-helium", marks=pytest.mark.firmware),
    ],
)


def joined(modules):
    whole = Function("main")
    for module in modules:
        whole.params += module.main.params
        whole.results += module.main.results
        whole.ops += module.main.ops
    return Module("joined", [whole])


def generated(name, dtype, count):
    modules = []

    @settings(max_examples=count + 1, phases=[Phase.generate])
    @given(single_operators(name, dtype))
    def collect(case):
        modules.append(case.module)

    collect()
    return modules[1:]  # The first is always the simplest there is.


def assert_c_equals_numpy(folder, platform, module, calls=None):
    calls = calls or sampled_calls(module)
    with Board(folder, [npuc.compile(module, "reference-cpu")], platform) as board:
        found = [board.invoke(inputs) for inputs in calls]
    for ours, theirs in zip(found, run_calls(module, calls), strict=True):
        for value, array, expected in zip(module.main.results, ours, theirs, strict=True):
            op = value.producer
            where = f"{op.kind} of {op.inputs} with {op.attrs}"
            if array.dtype.kind == "f":
                np.testing.assert_allclose(array, expected, **FLOAT_TOLERANCE, err_msg=where)
            else:
                np.testing.assert_array_equal(array, expected, err_msg=where)


@ON_EACH_PLATFORM
@pytest.mark.parametrize("count", [1, pytest.param(12, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", EVERY)
def test_generated_operators(tmp_path, platform, dtype, count):
    names = [name for name, layer in LAYERS.items() if dtype in layer.dtypes]
    modules = [module for name in names for module in generated(name, dtype, count)]
    assert_c_equals_numpy(tmp_path, platform, joined(modules))


@ON_EACH_PLATFORM
def test_vector_loops_at_every_length(tmp_path, platform):
    """Depths on both sides of 4, 8 and 16 lanes, with windows that hang over each edge."""
    net, results = Net(), []
    for dtype in ("int8", "uint8", "int16"):
        for depth in (1, 3, 4, 7, 8, 9, 15, 16, 17, 33):
            x = net.input((2, 5, 4, depth), dtype)
            results += [
                net.conv(x, depth % 5 + 1, 3, stride=(2, 1), dilation=(1, depth % 2 + 1)),
                net.conv(x, depth, 1, stride=depth % 2 + 1, activation="RELU6"),
                net.depthwise(x, (3, 5), stride=(1, 2), dilation=(depth % 3 + 1, 1)),
                net.dense(x, depth % 7 + 1, keep_dims=True),
                net.add(x, net.random(x.shape, dtype, scale=x.scale * 0.7)),
                net.mul(net.random((5, 1, 1), dtype), x),
                net.op("MAXIMUM", [x, net.random((), dtype, scale=x.scale)]),
                net.max_pool(x, 3),
                net.average_pool(x, 2),
                net.logistic(x),
            ]
        # More channels than a run of sums, and more terms than 32 bits hold for int16.
        x = net.input((1, 2, 4, 75), dtype)
        results += [net.depthwise(x, activation="RELU"), net.conv(x, 70, 1), net.conv(x, 6, 4)]
        x = net.input((1, 3, 3, 6), dtype)
        results += [net.conv(x, 10, groups=2), net.depthwise(x, multiplier=3)]
        # An output finer than the products, so that the multiplier is above 1.
        faint = {"weights": np.eye(6) + 128 * (dtype == "uint8"), "bias": np.zeros(6)}
        results.append(net.conv(x, 6, 1, scale=x.scale / 400, **faint))
    assert_c_equals_numpy(tmp_path, platform, net.module(*results))


@ON_EACH_PLATFORM
def test_sums_of_int16_that_pass_32_bits(tmp_path, platform):
    net, results = Net(0, "int16"), []
    for terms in (496, 511, 512, 1100):
        x = net.input((1, 1, terms, 1))
        for layer, size in ((net.conv, (5, (1, terms))), (net.depthwise, ((1, terms),))):
            weights = np.full(terms * (5 if layer == net.conv else 1), -128)
            y = layer(x, *size, padding="VALID", weights=weights, scale=x.scale * 4000)
            results.append(y)
    module = net.module(*results)
    calls = [[np.full(x.shape, -32768, np.int16) for x in module.main.params]]
    assert all(np.abs(y).max() < 32767 and y.all() for y in run_calls(module, calls)[0])
    assert_c_equals_numpy(tmp_path, platform, module, calls)


def recurrent_layers(net):
    for dtype in ("int8", "int16", "float32"):
        inner = Net(1, dtype)
        inner.function, x = net.function, net.input((2, 5, 7), dtype)
        for options in ({"time_major": True}, {"cell_clip": 0.4, "cell_power": -15}, {"gain": 40}):
            yield lstm(inner, x, 6, **options)
        for state in {"int8": ("int8", "int16"), "float32": ("float32",)}.get(dtype, ()):
            yield svdf(inner, net.input((2, 9), dtype), 5, rank=2, memory=3, state=state)


def plain_arithmetic(net):
    for dtype in ("int32", "int64", "float32"):
        x = net.op("CAST", [net.input((41, 1))], net.tensor((41, 1), dtype))
        divisors = net.constant([-7, -2, -1, 1, 3, 8], dtype)
        for kind in ("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MINIMUM"):
            yield net.op(kind, [x, divisors], (41, 6))
        for kind in ("MEAN", "SUM", "REDUCE_MAX"):
            yield net.op(kind, [x, [0]], (1,))
        for kind in ("ABS", "NEG", "SIGN"):
            yield net.op(kind, [x])
        for result in ("int8", "float32", "bool"):
            yield net.op("CAST", [x], net.tensor(x.shape, result))
    for dtype in ("int8", "int32", "float32"):
        terms = [net.input(SHAPE, dtype) for _ in range(3)]
        yield net.op("ADD_N", terms)
        for axis, flag in ((1, False), (-1, True)):
            yield net.op("CUMSUM", [terms[0], axis], exclusive=flag, reverse=not flag)
    yield from (net.op(kind, [net.input((300,), "int16")]) for kind in ("NEG", "SQRT"))
    pooling = {"filter_height": 2, "filter_width": 3, "stride_h": 1, "stride_w": 1}
    yield net.op("L2_POOL_2D", [net.input(SHAPE, "float32")], padding="SAME", **pooling)
    for dtype in ("int8", "uint8"):
        divisors = net.constant(np.arange(10, 127), dtype, scale=0.031, zero_point=9)
        yield net.op("DIV", [net.input((50, 1), dtype), divisors], (50, 117))


def logic(net):
    for dtype in ("int8", "int32", "float32"):
        a = net.input(SHAPE, dtype)
        b = net.input(SHAPE[1:], dtype, scale=0.025 if dtype == "int8" else None)
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            yield net.op(kind, [a, b], net.tensor(SHAPE, "bool"))
    p, q = net.input(SHAPE, "bool"), net.input(SHAPE[2:], "bool")
    yield net.op("LOGICAL_OR", [net.op("LOGICAL_NOT", [p]), q])
    yield net.op("LOGICAL_AND", [p, q])
    yield from (net.op(kind, [p, [1]], (2, 4, 5)) for kind in ("REDUCE_ALL", "REDUCE_ANY"))
    yield net.op("SELECT_V2", [q, a, net.random((5,), "float32")], net.like(a))
    yield net.op("SELECT", [net.input((2,), "bool"), a, net.op("NEG", [a])], net.like(a))


def movement(net):
    x = net.input((6, 5, 4), "int16")
    yield net.op("GATHER_ND", [x, net.input((3, 2), "int32")], (3, 4))
    yield net.op("GATHER", [x, net.input((6, 2), "int64")], (6, 5, 2), axis=2, batch_dims=1)
    yield net.op("EMBEDDING_LOOKUP", [net.input((9,), "int32"), x], net.like(x, (9, 5, 4)))
    yield net.op("SLICE", [x, net.input((3,), "int32"), [2, 2, 4]], (2, 2, 4))
    yield net.op(
        "DYNAMIC_UPDATE_SLICE", [x, net.random((2, 2, 3), "int16"), net.input((3,), "int32")]
    )
    yield net.op("BROADCAST_TO", [x, [2, 6, 5, 4]], (2, 6, 5, 4))
    yield net.op("TILE", [x, [1, 2, 3]], (6, 10, 12))
    yield net.op("FILL", [[2, 3], net.input((), "float32")], net.tensor((2, 3), "float32"))
    image = net.input((2, 5, 7, 3))
    tiles = net.op("SPACE_TO_BATCH_ND", [image, [2, 3], [[0, 1], [1, 1]]], (12, 3, 3, 3))
    yield tiles
    yield net.op("BATCH_TO_SPACE_ND", [tiles, [2, 3], [[1, 0], [0, 2]]], (2, 5, 7, 3))
    parts = [net.input((2, 3), "uint8", scale=scale) for scale in (0.03, 0.05, 0.11)]
    yield net.concat(parts, scale=0.05)


def unusual_layers(net):
    x = net.input((9, 40))
    yield net.softmax(x, dtype="int16", scale=2**-16, zero_point=-32768)
    yield net.softmax(net.input((1, 9000), scale=0.001))
    yield net.quantize(net.quantize(net.input((99,), "int16"), "int32", scale=1e-5), "int16")
    yield net.op("FULLY_CONNECTED", [x, net.input((5, 40), scale=0.002), None], (9, 5))
    for dtype in ("int8", "int16"):
        weights = net.random((5, 40), scale=0.002, zero_point=11)
        yield net.op("FULLY_CONNECTED", [net.input((9, 40), dtype), weights, None], (9, 5))
    y = net.conv(net.input((1, 4, 4, 6), "int16"), 5)
    source, weights, bias = y.producer.inputs
    y.producer.inputs = source, weights, net.constant(bias.data, "int32", weights.scale)
    yield y


@ON_EACH_PLATFORM
def test_other_operators(tmp_path, platform):
    net = Net()
    families = recurrent_layers, plain_arithmetic, logic, movement, unusual_layers
    results = [value for family in families for value in family(net)]
    assert_c_equals_numpy(tmp_path, platform, net.module(*results))


@ON_EACH_PLATFORM
def test_detection(tmp_path, platform):
    settings = [
        {},
        {"max_detections": 2, "max_classes_per_detection": 3},
        {"nms_score_threshold": 0.99},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 1, "nms_score_threshold": 0.8},
    ]
    built = [detector(dtype, **changes) for dtype in ("uint8", "float32") for changes in settings]
    assert_c_equals_numpy(tmp_path, platform, joined(net.module(*ends) for net, *ends in built))


@ON_EACH_PLATFORM
def test_real_functions_over_their_range(tmp_path, platform):
    """They stand in for a maths library, so they meet huge, tiny and undefined values too."""
    sizes = np.concatenate([np.geomspace(1e-38, 1e9, 900), np.arange(0, 30, 0.25)])
    samples = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    net = Net(0, "float32")
    x = net.input(samples.shape)
    kinds = "CEIL COS ELU EXP FLOOR GELU LOG LOGISTIC ROUND RSQRT SIGN SIN SQRT TANH"
    results = [net.op(kind, [x]) for kind in kinds.split()]
    results += [
        net.op("POW", [x, net.constant(exponent, "float32")]) for exponent in (0, 0.5, -1, 2, 3)
    ]
    module = net.module(*results, net.quantize(x, "int8", scale=0.5))
    assert_c_equals_numpy(tmp_path, platform, module, [[samples]])


@pytest.mark.filterwarnings("error")
def test_a_table_with_undefined_entries_is_written_without_a_warning():
    net = Net(0, "int16")
    module = net.module(net.op("LOG", [net.input((4,))]))
    assert npuc.compile(module, "reference-cpu").files(["c"])


def build(compiler, *flags):
    marks = [pytest.mark.firmware] if compiler != "gcc" else []
    return pytest.param([compiler, *flags], id=" ".join(flags), marks=marks)


@pytest.mark.parametrize(
    "command",
    [
        build("gcc", "-O2"),
        build("arm-none-eabi-gcc", "-mcpu=cortex-m55", "-mfloat-abi=hard", "-O0"),
        build("arm-none-eabi-gcc", "-mcpu=cortex-m55", "-mfloat-abi=hard", "-O3"),
        build("arm-none-eabi-gcc", "-mcpu=cortex-m55", "-mfloat-abi=softfp", "-Os"),
        build("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-O3"),
        build("arm-none-eabi-gcc", "-mcpu=cortex-m0plus", "-Os"),
    ],
)
def test_all_kernels_build_together_with_no_warning(tmp_path, command):
    """Whether or not a model of these tests uses them."""
    kernels = sorted((files("npuc_reference_cpu.c") / "kernels").iterdir(), key=str)
    (tmp_path / "all.c").write_text("".join(f'#include "{path}"\n' for path in kernels))
    run(*command, *STRICT, "-fkeep-static-functions", "-c", "all.c", cwd=tmp_path)
    assert " npuc_depthwise_int16\n" in run("nm", tmp_path / "all.o")
