"""Under TFLite Micro, state on the NPU must outlast another model's use of the arena."""

from pathlib import Path

import numpy as np
import pytest

import npuc
from npuc.emit.tflm.arena import arena_bytes
from npuc.target.loading import parse_target
from support import tflm_client
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.recurrent import lstm, svdf
from support.shared import shared_path


def separating(base, chosen):
    text = f"extends: {base}\nbackends: [{{name: ethosu, separate_state: {chosen}}}]"
    return parse_target(text, Path("state.yaml"))


def with_a_shared_arena(compilation, calls, monkeypatch):
    """In the real interpreter, with the plan but its outputs spoilt after the last NPU job."""
    run_payload = tflm_client.run_payload
    module = compilation.module
    last = compilation.regions[-1].artifact.payload
    kept = [(module.offsets[value], value.type.size_bytes) for value in module.main.results]

    def run_and_spoil(payload, regions):
        run_payload(payload, regions)
        if bytes(payload) != last:
            return
        spoilt = np.ones(len(regions[1]), bool)
        for offset, size in kept:
            spoilt[offset : offset + size] = False
        regions[1][spoilt] = 0x5A

    monkeypatch.setattr(tflm_client, "run_payload", run_and_spoil)
    return tflm_client.tflm_with_npu(compilation.tflite, calls, arena_bytes(compilation))


def one_region():
    net = Net()
    y = net.reshape(lstm(net, net.input((1, 2, 7)), 6), (1, 12))
    for _ in range(6):
        y = svdf(net, y, 5)
    return net.module(y)


@pytest.mark.parametrize(
    "target", ["ethos-u55-128", "ethos-u85-256-shared-sram", separating("ethos-u65-256", "true")]
)
def test_state_survives_a_shared_arena(target, monkeypatch):
    module = one_region()
    compilation, calls = npuc.compile(module, target), sampled_calls(module, 4)
    assert compilation.report["tflm"]["planned_state_bytes"] == 0
    assert_same(with_a_shared_arena(compilation, calls, monkeypatch), run_calls(module, calls))
    planned = compilation.in_one_arena
    arena = compilation.target.layout.arena
    if arena == "sram":
        assert compilation.sizes[arena] == planned.sizes[arena]
    assert npuc.verify(module, compilation).passed


@pytest.mark.parametrize("target", ["ethos-u65-256", separating("ethos-u55-128", "false")])
def test_state_that_stays_in_the_plan_is_reported(target, monkeypatch):
    module = one_region()
    compilation, calls = npuc.compile(module, target), sampled_calls(module, 4)
    assert compilation.report["tflm"]["planned_state_bytes"] > 0
    with pytest.raises(AssertionError):
        assert_same(with_a_shared_arena(compilation, calls, monkeypatch), run_calls(module, calls))


def test_seven_zero_points_of_state_fit_the_drivers_bases():
    compilation = npuc.compile(shared_path("models/keyword_svdf.tflite"), "ethos-u55-128")
    assert not any(value.is_variable for value in compilation.module.offsets)
    calls = sampled_calls(compilation.source, 4)
    found = tflm_client.tflm_with_npu(compilation.tflite, calls, arena_bytes(compilation))
    assert_same(found, run_calls(compilation.source, calls))


@pytest.mark.parametrize("separate", [True, False])
def test_the_state_of_two_regions_survives_a_shared_arena(separate, monkeypatch):
    """keyword_svdf cannot show this: its layers saturate, whatever their state."""
    net = Net()
    x = net.input((1, 7))
    layers = [svdf(net, x, 5, state="int8") for _ in range(7)]
    for zero_point, layer in enumerate(layers):
        state = layer.producer.input(4)
        state.type = net.like(state, zero_point=zero_point).type
    module = net.module(*layers)
    compilation = npuc.compile(module, separating("ethos-u55-128", separate))
    assert len(compilation.regions) == 1 + separate
    calls = sampled_calls(module, 4)
    found = with_a_shared_arena(compilation, calls, monkeypatch)
    assert np.array_equal(found, run_calls(module, calls)) == separate
