"""TFLite Micro, the reference CPU and the simulated NPU agree on generated models."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuc
from npuc.tflite import read_model
from support.compare import assert_same, run_calls
from support.layers import LAYERS, QUANTIZED
from support.oracles import oracle
from support.strategies import graphs, networks, single_operators

CONFIGS = Path(__file__).parents[2] / "configs"
TARGETS = st.sampled_from(sorted(path.stem for path in CONFIGS.glob("ethos-*.yaml")))
GOALS = st.sampled_from(["speed", "size"])
KINDS = [(name, dtype) for name in LAYERS for dtype in LAYERS[name].dtypes if dtype in QUANTIZED]


def check_exact(case, compilation):
    result = npuc.verify(case.module, read_model(compilation.tflite, "compiled"), samples=4)
    assert result.passed, str(result)


def check_all_agree(cases, examples):
    @settings(max_examples=examples)
    @given(cases, TARGETS, GOALS)
    def check(case, target, goal):
        assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))
        check_exact(case, npuc.compile(case.module, target, optimize=goal))

    check()


def test_a_few_operators():
    kinds = st.sampled_from(KINDS)
    check_all_agree(kinds.flatmap(lambda kind: single_operators(*kind)), 60)


@pytest.mark.long
@pytest.mark.parametrize(("name", "dtype"), KINDS)
def test_many_operators(name, dtype):
    check_all_agree(single_operators(name, dtype), 25)


@pytest.mark.parametrize("examples", [12, pytest.param(500, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_graphs(dtype, examples):
    check_all_agree(graphs(dtype), examples)


@pytest.mark.parametrize("examples", [5, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_networks_from_least_sram_to_fewest_cycles(dtype, examples):
    @settings(max_examples=examples)
    @given(networks(dtype), TARGETS, st.sampled_from([0.3, 0, 0.05, 0.15, 0.6]))
    def check(case, target, share):
        assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))
        ends = [npuc.compile(case.module, target, optimize=goal) for goal in ("size", "speed")]
        least, most = (compilation.sizes["sram"] for compilation in ends)
        budget = least + int(share * max(most - least, 0))
        between = npuc.compile(case.module, target, sram=budget)
        assert between.sizes["sram"] <= budget
        for compilation in (*ends, between):
            check_exact(case, compilation)

    check()
