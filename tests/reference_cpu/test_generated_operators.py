"""Each kernel, in each type, equals its oracle on generated operators."""

import pytest
from hypothesis import given, settings

from support.compare import assert_same, run_calls
from support.layers import LAYERS
from support.oracles import oracle
from support.strategies import single_operators

KINDS = [(name, dtype) for name, layer in LAYERS.items() for dtype in layer.dtypes]


@pytest.mark.parametrize("examples", [4, pytest.param(60, marks=pytest.mark.long)])
@pytest.mark.parametrize(("name", "dtype"), KINDS)
def test_kernel_equals_its_oracle(name, dtype, examples):
    @settings(max_examples=examples)
    @given(single_operators(name, dtype))
    def check(case):
        assert_same(run_calls(case.module, case.calls), oracle(case.data, case.calls))

    check()
