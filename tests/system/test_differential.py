"""TFLite Micro, the reference CPU and the simulated NPU agree on generated models."""

from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npuc
from npuc.tflite import read_model
from support.blocks import PROGRAM_BLOCKS
from support.compare import assert_same, run_calls
from support.conventions import departures, without_saturation
from support.layers import LAYERS, QUANTIZED
from support.oracles import oracle, tflm
from support.strategies import graphs, networks, single_operators
from support.tflm_client import tflm_with_npu

CONFIGS = Path(__file__).parents[2] / "configs"
TARGETS = st.sampled_from(sorted(path.stem for path in CONFIGS.glob("ethos-*.yaml")))
GOALS = st.sampled_from(["speed", "size"])
KINDS = [(name, dtype) for name in LAYERS for dtype in LAYERS[name].dtypes if dtype in QUANTIZED]


def amounts(quick, long):
    """A failure is shrunk only in the long run, since that takes minutes."""
    few = settings(max_examples=quick, phases=[Phase.generate])
    many = pytest.param(settings(max_examples=long), marks=pytest.mark.long, id="many")
    return pytest.mark.parametrize("amount", [pytest.param(few, id="few"), many])


def check_source(case):
    assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))


def check_compiled(case, compilation):
    compiled = read_model(compilation.tflite, "compiled")
    with without_saturation():
        result = npuc.verify(case.module, compiled, samples=4)
    assert result.passed, str(result)
    assert not departures(compiled, case.module)


def check_all_agree(cases, amount):
    @amount
    @given(cases, TARGETS, GOALS)
    def check(case, target, goal):
        check_source(case)
        check_compiled(case, npuc.compile(case.module, target, optimize=goal))

    check()


def test_a_few_operators():
    kinds = st.sampled_from(KINDS)
    check_all_agree(kinds.flatmap(lambda kind: single_operators(*kind)), settings(max_examples=60))


@pytest.mark.long
@pytest.mark.parametrize(("name", "dtype"), KINDS)
def test_many_operators(name, dtype):
    check_all_agree(single_operators(name, dtype), settings(max_examples=25))


@amounts(12, 500)
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_graphs(dtype, amount):
    check_all_agree(graphs(dtype), amount)


@amounts(5, 200)
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_networks_from_least_sram_to_fewest_cycles(dtype, amount):
    @amount
    @given(networks(dtype), TARGETS, st.sampled_from([0.3, 0, 0.05, 0.15, 0.6]))
    def check(case, target, share):
        check_source(case)
        ends = [npuc.compile(case.module, target, optimize=goal) for goal in ("size", "speed")]
        least, most = (compilation.sizes["sram"] for compilation in ends)
        budget = least + int(share * max(most - least, 0))
        between = npuc.compile(case.module, target, sram=budget)
        assert between.sizes["sram"] <= budget
        for compilation in (*ends, between):
            check_compiled(case, compilation)

    check()


@amounts(6, 200)
def test_loops_state_and_pins_in_the_real_interpreter(amount, tmp_path):
    """TFLite Micro puts the scratch of its own kernels wherever it finds the plan empty."""

    @amount
    @given(networks("int8", PROGRAM_BLOCKS), TARGETS, GOALS, st.data())
    def check(case, base, goal, data):
        kind = data.draw(st.sampled_from([op.kind for op in reversed(case.module.main.ops)]))
        target = tmp_path / "pinned.yaml"
        target.write_text(f"extends: {base}\nplacement: [{{op: {kind}, backend: reference_cpu}}]")
        compilation = npuc.compile(case.module, target, optimize=goal)
        check_compiled(case, compilation)
        assert_same(tflm_with_npu(compilation.tflite, case.calls), tflm(case.data, case.calls))

    check()
