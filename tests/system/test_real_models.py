"""Pins, packing and budgets on real models and the Ethos-U backend."""

import re
from pathlib import Path

import pytest

import npuc
from npuc.target.loading import parse_target
from support.backends import assert_exact
from support.shared import case_path, model_path


def board(text):
    return parse_target(f"extends: ethos-u55-128\n{text}", Path("board.yaml"))


@pytest.mark.parametrize(
    ("model", "kind"),
    [("mlperf_kws", "SOFTMAX"), ("mlperf_kws", "DEPTHWISE_CONV_2D"), ("mlperf_resnet8", "ADD")],
)
def test_a_pin_moves_just_those_operators(model, kind):
    target = board(f"placement: [{{op: {kind}, backend: reference_cpu}}]")
    compilation = npuc.compile(model_path(model), target)
    operators = compilation.report["operators"]
    assert [op["on"] == "cpu" for op in operators] == [op["kind"] == kind for op in operators]
    assert_exact(compilation, calls=1)


@pytest.mark.parametrize(
    "case",
    ["ten_inputs_ten_outputs", "odd_size_inputs", "mixed_int8_int16_inputs", "duplicate_outputs"],
)
def test_packing_is_exact_and_free(case):
    packed, plain = (
        npuc.compile(case_path(case), board(f"backends: [{{name: ethosu, pack_io: {on}}}]"))
        for on in (True, False)
    )
    assert len(packed.regions) == 1 and packed.regions[0].packs and not plain.regions[0].packs
    assert packed.arena_bytes <= plain.arena_bytes
    assert_exact(packed)
    assert_exact(plain)


@pytest.mark.parametrize(
    ("case", "regions"), [("keras_dynamic_batch", 1), ("two_signatures", 2), ("while_loop", 3)]
)
def test_regions_are_few(case, regions):
    compilation = npuc.compile(case_path(case), "ethos-u55-128")
    assert len(compilation.regions) == regions
    assert_exact(compilation)


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u55-128-sram-only"])
def test_the_least_sram_that_a_failure_quotes_fits(target):
    with pytest.raises(npuc.JobError, match="SRAM") as error:
        npuc.compile(model_path("mlperf_kws"), target, sram=1000)
    least = int(re.search(r"would fit is (\d+)", str(error.value))[1])
    assert npuc.compile(model_path("mlperf_kws"), target, sram=least).sizes["sram"] <= least


def test_regions_give_back_spare_sram_that_would_leave_gaps_in_the_plan():
    """A depthwise convolution on the CPU holds two tensors of 8000 bytes."""
    target = board("placement: [{op: DEPTHWISE_CONV_2D, backend: reference_cpu}]")
    assert npuc.compile(model_path("mlperf_kws"), target, optimize="size").arena_bytes < 17000
