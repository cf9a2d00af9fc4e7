"""The operations that only the U85 has: exact, wholly on the NPU, and used where they should be."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npuc
from npuc.tflite import read_model
from support.builder import Net
from support.compare import assert_same, run_calls
from support.drafts import Draft
from support.lowering import exact, on_cpu
from support.native_layers import MODELS
from support.oracles import oracle, tflm
from support.strategies import Case
from support.tflm_client import tflm_with_npu

U85 = "ethos-u85-256-shared-sram"
TARGETS = [U85, "ethos-u85-512", "ethos-u85-2048-sram-only", "ethos-u85-128", "ethos-u85-1024"]


@st.composite
def cases(draw, name):
    build, dtypes = MODELS[name]
    draft = Draft(draw, draw(st.sampled_from(dtypes)))
    results = build(draft)
    return Case(draft, list(results) if isinstance(results, tuple) else [results])


@pytest.mark.parametrize("examples", [6, pytest.param(40, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", MODELS)
def test_generated_models_agree_with_tflite(name, examples):
    @settings(max_examples=examples, phases=[Phase.generate])
    @given(cases(name), st.sampled_from(TARGETS), st.sampled_from(["speed", "size"]), st.booleans())
    def check(case, target, goal, conservative):
        inputs = case.module.main.params
        if name not in ("comparison", "selection") or str(inputs[0].dtype) != "int16":
            # TFLite Micro compares int16 with unset scales.
            assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))
        # Dumping the IR verifies it.
        options = {"optimize": goal, "conservative": conservative, "dump_ir": lambda *_: None}
        compilation = npuc.compile(case.module, target, **options)
        assert on_cpu(compilation) == []
        result = npuc.verify(case.module, read_model(compilation.tflite, "compiled"), samples=2)
        assert result.passed, str(result)

    check()


def operations(compilation):
    (region,) = compilation.regions
    return [command.fields["operation"] for command in region.artifact.commands()]


def attention(net):
    q, k, v = (net.input((2, 40, 32)) for _ in range(3))
    scores = net.op("BATCH_MATMUL", [q, k], net.tensor((2, 40, 40), scale=2.0), adj_y=True)
    return net.op("BATCH_MATMUL", [net.softmax(scores), v], net.tensor((2, 40, 32)))


def resized(kind):
    return lambda net: net.op(kind, [net.input((1, 9, 7, 20)), [25, 21]], (1, 25, 21, 20))


USES = {
    "matmul": attention,
    "transpose": lambda net: net.transpose(net.input((70, 90)), (1, 0)),
    "reverse_x": lambda net: net.op("REVERSE_V2", [net.input((3, 40, 16)), [1]]),
    "reverse_c": lambda net: net.op("REVERSE_V2", [net.input((3, 600)), [1]]),
    "nearest": resized("RESIZE_NEAREST_NEIGHBOR"),
    "bilinear": resized("RESIZE_BILINEAR"),
    "min_pool": lambda net: net.op("REDUCE_MIN", [net.input((4, 9, 16)), [1]], (4, 16)),
    "arg_max": lambda net: net.op("ARG_MAX", [net.input((90, 21)), 1], net.tensor((90,), "int32")),
    "gather": lambda net: net.op("GATHER", [net.input((50, 8)), net.rng.permutation(50)]),
}


@pytest.mark.parametrize("target", TARGETS[:3])
@pytest.mark.parametrize("operation", USES)
def test_the_operation_is_used(operation, target):
    net = Net()
    assert operation in operations(exact(net, USES[operation](net), target=target))


def test_a_product_is_not_overwritten_by_a_sum_with_its_own_operand():
    net = Net()
    x, y = (net.op("RELU", [net.input((64, 64))]) for _ in range(2))
    product = net.op("BATCH_MATMUL", [x, y], net.tensor((64, 64), scale=4.0), adj_y=True)
    exact(net, net.add(product, y), target=U85, optimize="size")


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL"])
def test_int32_wraps_round_at_the_edges_of_its_halves(kind):
    edges = np.add.outer([0, 2**15, 2**16, 2**31 - 2**15, 2**31], [-1, 0, 1]).ravel()
    edges = np.concatenate([edges, -edges]).astype(np.int32)
    net = Net()
    x, y = net.input((30, 1), "int32"), net.input((30,), "int32")
    result = net.op(kind, [x, y], (30, 30))
    assert on_cpu(exact(net, result, target=U85, inputs=[edges[:, None], edges])) == []


def test_an_embedding_feeds_a_layer_in_one_region():
    net = Net()
    tokens = net.input((12,), "int32")
    table = net.random((1000, 24))
    rows = net.op("EMBEDDING_LOOKUP", [tokens, table], net.like(table, (12, 24)))
    inputs = [np.arange(999, 0, -90, dtype=np.int32)]
    compilation = exact(net, net.dense(rows, 8), target=U85, inputs=inputs)
    assert on_cpu(compilation) == []


def delay_line(net, x, first):
    """Keeps the last rows of its input, the newest first, and gives them through a layer."""

    def handle(each):
        return each.op("VAR_HANDLE", [], each.tensor((), "resource"), shared_name="line")

    start = net.subgraph("start")
    rows = start.constant(first, x.dtype, x.scale, x.zero_point)
    start.op("ASSIGN_VARIABLE", [handle(start), rows], [])
    net.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    variable = handle(net)
    old = net.op("READ_VARIABLE", [variable], net.like(rows))
    joined = net.op("CONCATENATION", [x, old], (1, first.shape[1] + 1, *x.shape[2:]), axis=1)
    net.op(
        "ASSIGN_VARIABLE", [variable, net.op("SLICE", [joined, [0] * 4, old.shape], old.shape)], []
    )
    return net.conv(joined, 8)


@pytest.mark.parametrize("goal", ["speed", "size"])
@pytest.mark.parametrize("starts_at_zero", [True, False])
@pytest.mark.parametrize("target", TARGETS[:2])
def test_resource_variables_become_state_of_the_npu(target, starts_at_zero, goal):
    net = Net()
    x = net.input((1, 1, 20, 16))
    noise = net.rng.integers(-128, 128, (1, 30, 20, 16))
    y = delay_line(net, x, np.full_like(noise, x.zero_point) if starts_at_zero else noise)
    compilation = exact(net, y, target=target, optimize=goal)
    assert on_cpu(compilation) == []
    calls = [[net.noise(x.type)] for _ in range(3)]
    assert_same(tflm_with_npu(compilation.tflite, calls), tflm(net.tflite(y), calls))


def test_resource_variables_stay_with_the_interpreter_on_a_u55():
    net = Net()
    y = delay_line(net, net.input((1, 1, 4, 4)), np.ones((1, 2, 4, 4)))
    assert {"READ_VARIABLE", "ASSIGN_VARIABLE"} <= set(on_cpu(exact(net, y)))


def words(net, shape=(4,)):
    return [net.input(shape, "int32")] * 2


REFUSED = {
    "int32-counter": lambda net: net.op("ADD", words(net, ())),
    "int32-activation": lambda net: net.op("ADD", words(net), fused_activation_function="RELU"),
    "scatter-indices": lambda net: net.op(
        "SCATTER_ND", [[[1], [1]], x := net.input((2, 3)), [4, 3]], net.like(x, (4, 3))
    ),
}


@pytest.mark.parametrize("rule", REFUSED)
def test_a_rule_of_the_u85_refuses(rule):
    net = Net()
    (placement,) = npuc.compile(net.module(REFUSED[rule](net)), U85).placements
    assert [refusal.rule for _, refusal in placement.refusals] == [rule]
