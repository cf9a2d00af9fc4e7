"""A load and the commands beside it share the SRAM."""

import pytest

from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.weights.contention import Contended, loss_beside_load, quietest_start
from npuc_ethosu.scheduler.weights.prefetch import Prefetcher
from support.builder import Net
from support.schedules import commands, cycles, scheduled


def test_a_command_loses_only_what_the_load_does_not_leave_it():
    assert loss_beside_load(command_share=0.7, load_share=0.25) == 0
    assert loss_beside_load(command_share=1.0, load_share=0.25) == 0.25
    assert loss_beside_load(command_share=1.0, load_share=0.9) == 0.5


def test_a_load_lets_a_contended_command_pass_only_if_it_has_the_time():
    command = Contended(begin=0, end=1000, loss=0.25, before=None)
    assert quietest_start(command, earliest=200, latest=1500, cycles=400) == (1000, 0)
    assert quietest_start(command, earliest=200, latest=900, cycles=400) == (200, 100)


def pointwise_layers():
    net = Net()
    x = net.input((1, 12, 12, 64))
    for _ in range(3):
        x = net.conv(net.depthwise(x), 64, 1)
    return net.module(x)


def test_scales_that_are_read_in_place_relieve_a_busy_sram(monkeypatch, tmp_path):
    target = tmp_path / "quick_flash.yaml"
    target.write_text(
        "extends: ethos-u55-128\n"
        "memories:\n"
        "  sram: {read_latency: 13, write_latency: 13, burst_bytes: 8}\n"
        "  flash: {bytes_per_cycle: 2.5, read_latency: 24, burst_bytes: 16}"
    )
    chosen = cycles(scheduled(pointwise_layers(), target))
    monkeypatch.setattr(tuning, "SCALES_SHARE", 0)
    assert chosen < 0.99 * cycles(scheduled(pointwise_layers(), target))


@pytest.mark.parametrize("npu", ["ethos-u65-256", "ethos-u65-512", "ethos-u85-256"])
def test_scales_may_stay_behind_when_their_weights_are_loaded(monkeypatch, tmp_path, npu):
    target = tmp_path / "slow_dram.yaml"
    target.write_text(f"extends: {npu}-shared-sram\nmemories: {{dram: {{bytes_per_cycle: 2}}}}")
    play = Prefetcher._play_whole
    monkeypatch.setattr(Prefetcher, "_play_whole", lambda *given: play(*given[:4], False))
    compilation = scheduled(pointwise_layers(), target)
    regions = {
        (fields["weights"][0]["region"] != "constants", fields["scales"][0]["region"])
        for fields in commands(compilation, "conv")
    }
    assert (True, "constants") in regions
