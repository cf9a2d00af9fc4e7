"""What converters pack, wrap or leave open equals its oracle, as a source and when compiled."""

from dataclasses import replace

import pytest

import npuc
from npuc.importers import as_module
from npuc.inspection import inspect
from npuc.target import load_target
from support.compare import assert_same, run_calls, sampled_calls
from support.converted import KINDS, growing_slices

SEEDS = [pytest.param(range(4), id="few"), pytest.param(range(4, 60), marks=pytest.mark.long)]


def check_source(case):
    module = as_module(case.data)
    calls = sampled_calls(module, 2)
    expected = case.oracle(calls)
    for found in (run_calls(module, calls), [npuc.run(case.data, call) for call in calls]):
        assert [array.shape for array in found[0]] == [array.shape for array in expected[0]]
        assert_same(found, expected)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_equals_its_oracle(kind, seeds):
    for case in map(KINDS[kind], seeds):
        check_source(case)
        compilation = npuc.compile(case.data, "ethos-u55-128")
        assert npuc.verify(case.data, compilation, samples=2).passed
        on_cpu = {op["kind"] for op in compilation.report["operators"] if op["on"] == "cpu"}
        assert on_cpu <= case.cpu_kinds


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_needs_no_pass_in_its_pipeline_for_any_output(kind):
    data = KINDS[kind](1).data
    compilation = npuc.compile(data, replace(load_target("ethos-u55-128"), pipeline=()))
    assert npuc.verify(data, compilation, samples=1).passed
    assert compilation.files(["c", "html"])


@pytest.mark.parametrize("seed", [0, 3])
def test_inspect_gives_the_computed_shape(seed, tmp_path):
    (tmp_path / "m.tflite").write_bytes(KINDS["computed_size"](seed).data)
    assert inspect(tmp_path / "m.tflite")["outputs"][0]["shape"] == [1, 4, 6, 3]


def test_slices_that_insert_a_row_are_no_update_and_run_at_their_computed_sizes():
    for gap, is_update in ((1, True), (0, False)):
        case = growing_slices(1, gap)
        kinds = {op.kind for function in as_module(case.data).functions for op in function.ops}
        assert ("SLICE" not in kinds) == ("DYNAMIC_UPDATE_SLICE" in kinds) == is_update
        check_source(case)


def test_a_loop_computes_no_vectors_for_the_slices_that_are_gone():
    operators = npuc.compile(growing_slices(0).data, "ethos-u55-128").report["operators"]
    joins = [op["on"] for op in operators if op["kind"] == "CONCATENATION"]
    assert joins == ["removed", "removed", "cpu"]  # the last is the update itself
