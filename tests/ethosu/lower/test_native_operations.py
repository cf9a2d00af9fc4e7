"""The operations that only the U85 has: exact, wholly on the NPU, and used where they should be."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npuc
from npuc.tflite import read_model
from support.compare import assert_same, run_calls
from support.drafts import Draft
from support.lowering import on_cpu
from support.native_layers import MODELS
from support.oracles import oracle
from support.strategies import Case

U85 = "ethos-u85-256-shared-sram"
TARGETS = [U85, "ethos-u85-512", "ethos-u85-2048-sram-only", "ethos-u85-128", "ethos-u85-1024"]


@st.composite
def cases(draw, name):
    build, dtypes = MODELS[name]
    draft = Draft(draw, draw(st.sampled_from(dtypes)))
    results = build(draft)
    return Case(draft, list(results) if isinstance(results, tuple) else [results])


@pytest.mark.parametrize("examples", [8, pytest.param(80, marks=pytest.mark.long)])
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
