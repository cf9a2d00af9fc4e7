"""fold-constants, simplify and eliminate-dead-code."""

import pytest

from npuc.ir import Device
from npuc.tflite import read_model
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.passes import after, assert_ir, assert_left_alone, kinds
from support.zoo import zoo


def assert_same_results(module, source):
    calls = sampled_calls(source)
    assert_same(run_calls(module, calls), run_calls(source, calls), exact=True)


def test_chains_of_constants_and_static_shapes_fold():
    net = Net()
    x = net.input((2, 3), "int32")
    row = net.op("ADD", [[10, 20], net.op("SHAPE", [x], (2,))])
    source = net.module(net.add(x, net.reshape(row, (2, 1))))
    module = after(source, "fold-constants")
    assert_ir(
        module,
        """
        func @0(%0: int32[2,3]) {
          %1: int32[2,3] = ADD(%0, [[12],[23]])
          return %1
        }
        """,
    )
    assert_same_results(module, source)


def test_dequantized_weights_fold():
    net = Net()
    weights = net.dequantize(net.random((100, 80)))
    source = net.module(
        net.op("FULLY_CONNECTED", [net.input((1, 80), "float32"), weights], (1, 100))
    )
    module = after(source, "fold-constants")
    assert kinds(module) == ["FULLY_CONNECTED"]
    assert_same_results(module, source)


@pytest.mark.parametrize("why", ["result", "pinned", "grows", "effect", "no kernel"])
def test_folding_leaves_alone(why):
    net = Net(dtype="int32")
    one = net.constant(1)
    made = {
        "grows": lambda: net.op("FILL", [[100, 100], one], (100, 100)),
        "effect": lambda: net.op("CUSTOM:counter", [one]),
        "no kernel": lambda: net.op("SIN", [one]),
    }.get(why, lambda: net.add(one, one))()
    module = net.module(made if why == "result" else net.add(net.input(()), made))
    if why == "pinned":
        module.main.ops[0].device = Device("reference_cpu")
    assert_left_alone(module, "fold-constants")


def test_small_growths_may_not_multiply_along_a_chain():
    net = Net()
    tiled = net.random((1, 64))
    for _ in range(8):
        tiled = net.op("TILE", [tiled, [4, 1]], (4 * tiled.shape[0], 64))
    module = after(net.module(net.add(net.input((1, 64)), tiled)), "fold-constants")
    assert module.main.ops[0].kind == "TILE"
    assert module.main.ops[0].input(0).type.size_bytes < 2**16


def test_reshapes_of_state_are_not_merged_across_its_update():
    net = Net()
    state = net.variable((1, 6))
    before = net.reshape(state, (2, 3))
    updated = net.op("CUSTOM:update", [state])
    assert_left_alone(net.module(net.reshape(before, (3, 2)), updated), "simplify")


def test_a_chain_of_reshapes_becomes_one_that_stands_for_them_all():
    net = Net()
    x = net.op("SQUEEZE", [net.reshape(net.input((2, 6)), (1, 3, 4))], (3, 4))
    source = net.module(net.op("EXPAND_DIMS", [x, 2], (3, 4, 1)))
    module = after(source, "simplify")
    assert_ir(
        module,
        """
        func @0(%0: int8[2,6]) {
          %1: int8[3,4,1] = RESHAPE(%0, [3,4,1])
          return %1
        }
        """,
    )
    assert [each.position for each in module.main.ops[0].sources] == [0, 1, 2]
    assert_same_results(module, source)


def test_reshapes_that_cancel_go_but_one_with_another_reader_stays():
    net = Net()
    flat = net.reshape(net.input((2, 6)), (12,))
    module = after(net.module(net.tanh(net.reshape(flat, (2, 6))), flat), "simplify")
    assert_ir(
        module,
        """
        func @0(%0: int8[2,6]) {
          %1: int8[12] = RESHAPE(%0, [12])
          %2: int8[2,6] = TANH(%0)
          return %2, %1
        }
        """,
    )


def test_reshapes_pinned_apart_and_copies_into_results_are_left_alone():
    net = Net()
    x = net.input((2, 6))
    module = net.module(net.reshape(net.reshape(x, (12,)), (3, 4)), net.reshape(x, (2, 6)))
    module.main.ops[0].device = Device("reference_cpu")
    assert_left_alone(module, "simplify")


def clamped_twice(least):
    net = Net()
    x = net.input((1, 8), zero_point=-3)
    floor = net.reshape(net.constant([least, 40], "int8", x.scale, -3), (2, 1))
    return net.module(net.tanh(net.op("RELU", [net.binary("MAXIMUM", x, floor)])))


def test_a_relu_goes_only_after_a_maximum_with_a_non_negative_constant():
    module = after(clamped_twice(-3), "simplify")
    assert kinds(module) == ["RESHAPE", "MAXIMUM", "TANH"]
    assert_same_results(module, clamped_twice(-3))
    assert_left_alone(clamped_twice(-4), "simplify")


def test_dead_chains_go_in_every_function_and_parameters_stay():
    def body(net, x):
        net.tanh(x)
        return x

    net = Net()
    x, flag = net.input((1, 4)), net.input((), "bool")
    net.softmax(net.dense(net.input((1, 2)), 3))
    module = after(net.module(*net.branch(flag, [x], body, body)), "eliminate-dead-code")
    assert [len(function.ops) for function in module.functions] == [1, 0, 0]
    assert len(module.main.params) == 3


@pytest.mark.parametrize("name", ["stateful", "recurrent"])
def test_effects_stay_though_nothing_reads_their_outputs(name):
    module = read_model(zoo(name), "model")
    module.main.results = module.main.params[:1]
    assert_left_alone(module, "eliminate-dead-code")
