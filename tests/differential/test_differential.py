"""TFLite Micro, the reference CPU and the simulated NPU agree on generated models."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuc
from npuc.tflite import read_model
from support.compare import assert_same, run_calls
from support.layers import LAYERS, QUANTIZED
from support.oracles import oracle
from support.strategies import graphs, single_operators

TARGETS = st.sampled_from(
    [
        "ethos-u55-128",
        "ethos-u55-32",
        "ethos-u55-64",
        "ethos-u55-256",
        "ethos-u65-256",
        "ethos-u65-512",
        "ethos-u55-128-sram-only",
        "ethos-u65-512-shared-sram",
    ]
)
GOALS = st.sampled_from(["speed", "size"])
KINDS = [(name, dtype) for name in LAYERS for dtype in LAYERS[name].dtypes if dtype in QUANTIZED]


def check_all_agree(cases, examples):
    @settings(max_examples=examples)
    @given(cases, TARGETS, GOALS)
    def check(case, target, goal):
        assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))
        compilation = npuc.compile(case.module, target, optimize=goal)
        result = npuc.verify(case.module, read_model(compilation.tflite, "compiled"), samples=4)
        assert result.passed, str(result)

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
