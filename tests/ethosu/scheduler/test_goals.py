"""What the goals promise of any model, tried on generated networks."""

import numpy as np
import pytest

import npuc
from npuc_ethosu.scheduler import tuning
from support.builder import Net
from support.networks import network
from support.schedules import commands, cycles, scheduled, sram
from support.shared import model_path

BOARDS = {
    "slow-flash": "extends: ethos-u55-64\nmemories:\n  flash: {bytes_per_cycle: 0.125}\n",
    "usual": "extends: ethos-u55-128\n",
    "cache": "extends: ethos-u65-256\n",
    "sram-only": "extends: ethos-u55-256-sram-only\n",
}


def board(folder, text):
    path = folder / "board.yaml"
    path.write_text(text)
    return path


def with_options(folder, options):
    return board(folder, f"extends: ethos-u55-128\nbackends: [{{name: ethosu, {options}}}]\n")


def assert_monotone(model, target, budgets):
    small, quick = scheduled(model, target, optimize="size"), scheduled(model, target)
    assert cycles(quick) <= cycles(small)
    least = cycles(small)
    for budget in np.geomspace(sram(small), 2 * max(sram(quick), sram(small)), budgets).round():
        fitted = npuc.compile(model, target, sram=int(budget))
        assert sram(fitted) <= budget
        assert cycles(fitted) <= 1.01 * least
        least = min(least, cycles(fitted))
    assert cycles(fitted) <= cycles(quick)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(BOARDS)))
def test_more_sram_is_never_slower(seed, name, tmp_path):
    assert_monotone(network(seed, most_blocks=2).module(), board(tmp_path, BOARDS[name]), 4)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 124))
def test_more_sram_is_never_slower_on_many_networks(seed, tmp_path):
    text = list(BOARDS.values())[seed % len(BOARDS)]
    assert_monotone(network(seed).module(), board(tmp_path, text), 10)


def test_without_cascades_every_layer_is_one_command(tmp_path):
    net = Net()
    model = net.module(net.conv(net.depthwise(net.conv(net.input((1, 32, 32, 8)), 64, 1)), 8, 1))
    small = scheduled(model, with_options(tmp_path, "cascades: false"), optimize="size")
    assert {fields["ofm"]["shape"][0] for fields in commands(small) if "ofm" in fields} == {32}


@pytest.mark.parametrize("goal", ["speed", "size"])
def test_without_prefetch_weights_are_read_where_they_are(goal, tmp_path):
    model = network(3, most_blocks=2).module()
    compiled = scheduled(model, with_options(tmp_path, "prefetch: false"), optimize=goal)
    regions = {f["weights"][0]["region"] for f in commands(compiled) if "weights" in f}
    assert regions == {"constants"}


@pytest.mark.parametrize("conservative", [False, True])
def test_only_an_unconfirmed_setting_wraps_a_buffer_under_zero_insertion(conservative):
    net = Net()
    x = net.conv(net.input((1, 40, 12, 2)), 48, 1)
    model = net.module(net.conv(net.transpose_conv(x, 16, 3), 2, 1))
    small = scheduled(model, optimize="size", conservative=conservative)
    upscaled = [fields for fields in commands(small, "conv") if fields["window"] == [3, 3]]
    assert any("wrap" in fields["ifm"] for fields in upscaled) != conservative


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256"])
@pytest.mark.parametrize("options", [{}, {"optimize": "size"}, {"sram": 4096}])
def test_a_region_of_a_few_bytes(target, options):
    net = Net()
    model = net.module(net.mul(net.input((1, 1)), net.input((1, 3))))
    assert sram(scheduled(model, target, **options)) <= 48


@pytest.mark.parametrize("goal", ["speed", "size"])
def test_an_operator_goes_to_the_cpu_if_only_the_npus_intermediates_break_the_budget(goal):
    """On the NPU a softmax keeps int32 tensors, and one row cannot be striped."""
    net = Net()
    model = net.module(net.softmax(net.dense(net.input((1, 16)), 2000)))
    roomy = scheduled(model, optimize="size")
    assert sram(roomy) > 8000 and {each.backend for each in roomy.placements} == {"ethosu"}

    dense, softmax = scheduled(model, optimize=goal, sram=4096).placements
    assert (dense.backend, softmax.backend) == ("ethosu", "reference_cpu")
    assert [refusal.rule for _, refusal in softmax.refusals] == ["sram-budget"]
    with pytest.raises(npuc.JobError, match=f"least that would fit is {sram(roomy)} bytes"):
        npuc.compile(model, "ethos-u55-128", optimize=goal, sram=3000)


def test_more_sram_is_never_slower_with_the_sparse_stops_of_many_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(tuning, "HEAVY_WEIGHT_BYTES", 0)
    assert_monotone(network(2, most_blocks=2).module(), board(tmp_path, BOARDS["cache"]), 5)


def test_size_does_not_pay_a_quarter_more_cycles_for_64_bytes():
    small = npuc.compile(model_path("mlperf_kws"), "ethos-u55-128", optimize="size")
    assert sram(small) <= 9664
    assert cycles(small) < 170_000


def test_speed_keeps_the_addresses_that_let_its_loads_run_ahead():
    model = model_path("wakeword_okay_nabu")
    quick, small = (npuc.compile(model, "ethos-u55-128", optimize=g) for g in ("speed", "size"))
    assert cycles(quick) <= cycles(small)
