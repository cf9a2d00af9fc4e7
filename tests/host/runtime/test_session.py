"""Control flow, state and the arena."""

import numpy as np
import pytest

import npuc
from npuc import limits, registry
from npuc.hookspecs import hookimpl
from npuc.runtime import Session, sample_inputs
from npuc.tflite import read_model
from support.builder import Net
from support.compare import assert_equals, run_calls
from support.oracles import tflm
from support.stateful import accumulator, counted_loop


def test_while_equals_tflm():
    net = Net()
    assert_equals(tflm, net, counted_loop(net, net.input((1, 8)), rounds=3))


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "WHILE_ITERATIONS", 10)
    net = Net()
    with pytest.raises(npuc.JobError, match="past 10 iterations"):
        npuc.run(net.module(counted_loop(net, net.input((1, 8)), rounds=11)))


def rounds_before_refusal(module):
    products = []
    session = Session(module, on_result=lambda value, _: products.append(value.producer.kind))
    with pytest.raises(npuc.JobError, match="iterations"):
        session.invoke(sample_inputs(module.main))
    return products.count("FULLY_CONNECTED")


def test_a_counter_that_passes_the_limit_is_refused_before_the_work_is_done(monkeypatch):
    monkeypatch.setattr(limits, "WHILE_ITERATIONS", 500)
    net = Net()
    assert rounds_before_refusal(net.module(counted_loop(net, net.input((1, 8)), rounds=501))) < 100
    net = Net()
    assert_equals(tflm, net, counted_loop(net, net.input((1, 8)), rounds=500), calls=1)


def test_a_counter_that_is_stuck_is_refused_before_the_work_is_done():
    net = Net()
    module = net.module(counted_loop(net, net.input((1, 8)), rounds=3))
    next(op for op in module.functions[2].ops if op.kind == "ADD").input(1).data = np.array(0, "i4")
    assert rounds_before_refusal(module) < 100


def test_the_loop_limit_is_for_one_call(monkeypatch):
    monkeypatch.setattr(limits, "WHILE_ITERATIONS", 3)
    net = Net()
    assert_equals(tflm, net, counted_loop(net, net.input((1, 8)), rounds=3))


def test_if_takes_either_branch():
    net = Net()
    condition, x = net.input((1,), "bool"), net.input((1, 8))

    def branch(inner, value):
        return inner.dense(value, 4, scale=0.05, zero_point=0)

    (y,) = net.branch(condition, [x], branch, branch)
    noise = net.noise(x.type)
    assert_equals(tflm, net, y, calls=[[np.array([taken]), noise] for taken in (True, False)])


@pytest.mark.parametrize("initialized", [True, False])
def test_resource_variables_equal_tflm(initialized):
    net = Net()
    assert_equals(tflm, net, accumulator(net, net.input((1, 8)), initialized=initialized))


def test_sessions_share_no_state():
    net = Net()
    module = net.module(accumulator(net, net.input((1, 8))))
    calls = [sample_inputs(module.main, "low amplitude")] * 2
    (first,), (second,) = run_calls(module, calls)
    assert not np.array_equal(first, second)
    assert np.array_equal(run_calls(module, calls)[0][0], first)


def planned(*offsets):
    """x, a = tanh(x), b = logistic(x) and a + b, of 16 bytes each, at those offsets."""
    net = Net()
    x = net.input((1, 16))
    a, b = net.tanh(x), net.logistic(x)
    y = net.add(a, b)
    net.model.offsets = dict(zip((x, a, b, y), offsets, strict=False))
    return net.module(y)


def test_a_sound_plan_changes_nothing():
    assert np.array_equal(npuc.run(planned(0, 16, 32, 0)), npuc.run(planned()))


def test_a_plan_that_overlaps_live_tensors_gives_wrong_results():
    assert not np.array_equal(npuc.run(planned(0, 16, 16, 0)), npuc.run(planned()))


def test_a_convolution_cannot_run_in_place():
    net = Net()
    x = net.input((1, 4, 4, 4))
    y = net.conv(x, 4)
    net.model.offsets = {x: 0, y: 48}
    with pytest.raises(npuc.JobError, match="overlap"):
        npuc.run(net.module(y))


class Leaky:
    """A plugin whose kernel writes nothing."""

    NPUC_API = 1

    @hookimpl
    def npuc_executors(self):
        return {"CUSTOM:leak": lambda invocation: None}


def custom_model():
    net = Net()
    x = net.input((1, 64))
    y = net.op("CUSTOM:leak", [x])
    net.model.offsets = {x: 0, y: 64}
    return net.module(y)


def test_the_arena_starts_as_seeded_noise():
    with registry.using(leaky=Leaky()):
        first, again, other = (npuc.run(custom_model(), seed=seed)[0] for seed in (1, 1, 2))
    assert len(np.unique(first)) > 32
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_unknown_custom_operator_is_named():
    with pytest.raises(npuc.InputError, match="custom operator 'leak'"):
        Session(custom_model())


class Reverser:
    """A plugin that supplies a kernel."""

    NPUC_API = 1

    @hookimpl
    def npuc_executors(self):
        return {"CUSTOM:reverse": lambda invocation: [invocation.inputs[0][:, ::-1]]}


def test_a_plugin_s_kernel_runs_between_two_regions():
    def model(reverse):
        net = Net()
        return net.module(net.dense(reverse(net, net.dense(net.input((1, 8)), 6)), 4))

    custom = model(lambda net, x: net.op("CUSTOM:reverse", [x]))
    builtin = model(lambda net, x: net.op("GATHER", [x, net.constant(range(5, -1, -1))], axis=1))
    compilation = npuc.compile(custom, "ethos-u55-128")
    assert len(compilation.regions) == 2
    with registry.using(reverser=Reverser()):
        compiled = read_model(compilation.tflite, "compiled")
        assert npuc.verify(custom, compiled).passed
        np.testing.assert_equal(npuc.run(compiled), npuc.run(builtin))


@pytest.mark.parametrize(
    ("kind", "operands", "shift", "is_safe"),
    [
        ("TANH", [], 0, True),
        ("TANH", [], 16, False),
        ("RESHAPE", [[8, 8]], 0, True),
        ("TRANSPOSE", [[1, 0]], 0, False),
        ("TRANSPOSE", [[1, 0]], 64, True),
    ],
)
def test_only_an_elementwise_operator_may_run_in_place(kind, operands, shift, is_safe):
    net = Net()
    x = net.input((8, 8))
    y = net.op(kind, [x, *operands])
    inputs = [net.noise(x.type)]
    expected = npuc.run(net.module(y), inputs)
    net.model.offsets = {x: 0, y: shift}
    if is_safe:
        np.testing.assert_equal(npuc.run(net.module(), inputs), expected)
    else:
        with pytest.raises(npuc.JobError, match="overlap an input"):
            npuc.run(net.module(), inputs)


def test_progress_rises_to_one():
    seen = []
    npuc.run(planned(), progress=seen.append)
    assert seen == pytest.approx([1 / 3, 2 / 3, 1])


def test_a_huge_tensor_is_refused_before_it_is_made():
    net = Net()
    module = net.module(net.tanh(net.input((limits.RUN_ELEMENTS + 1,))))
    for start in (npuc.run, Session):
        with pytest.raises(npuc.InputError, match="the host runs at most"):
            start(module)
