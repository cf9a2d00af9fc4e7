"""How weights and tables get to the NPU. Flash gives one byte a cycle on these targets."""

import pytest

from support.builder import Net
from support.recurrent import lstm
from support.schedules import commands, cycles, scheduled, sram


def slow_then_heavy():
    """Layers that compute for long with few weights, then 64 KiB of weights for one pixel."""
    net = Net()
    x = net.input((1, 32, 32, 16))
    for _ in range(3):
        x = net.conv(x, 16, 3)
    return net.module(net.dense(net.max_pool(x, 8), 256))


def test_weights_load_while_earlier_layers_compute():
    roomy, tight = (scheduled(slow_then_heavy(), sram=budget) for budget in (120_000, 24_000))
    assert cycles(roomy) < cycles(tight) - 35_000


def test_weights_that_do_not_fit_come_in_slices():
    net = Net()
    model = net.module(net.conv(net.input((1, 12, 12, 64)), 128, 3))
    fitted = scheduled(model, sram=12 * 12 * 192 + 24_000)
    convolutions = commands(fitted, "conv")
    assert len(convolutions) >= 4
    assert {fields["weights"][0]["region"] for fields in convolutions} == {"arena"}
    # The MACs alone take 12 * 12 * 128 * 9 * 64 / 128 cycles, and the load about as many.
    assert cycles(fitted) < 1.3 * 82_944


def test_nothing_is_loaded_if_the_weights_are_in_sram_already():
    assert not commands(scheduled(slow_then_heavy(), "ethos-u55-128-sram-only"), "dma")


@pytest.mark.parametrize("depth", [16, 20])  # a transform rearranges the weights of the first
def test_weights_that_several_commands_read_are_loaded_once(depth):
    net = Net()
    y = net.conv(net.input((4, 16, 16, depth)), 16, 3, padding="VALID")
    compilation = scheduled(net.module(y), sram=100_000)
    assert len(commands(compilation, "conv")) == 4
    assert len(commands(compilation, "dma")) == 1


@pytest.mark.parametrize("shape", [(12, 28), (13, 28), (16, 10)])
def test_speed_keeps_the_weights_of_an_lstm_in_sram(shape):
    net = Net()
    model = net.module(lstm(net, net.input((1, *shape)), 20))
    assert cycles(scheduled(model)) < 1.1 * cycles(scheduled(model, sram=1 << 20))


def test_speed_takes_a_margin_that_lets_the_next_weights_load():
    net = Net()
    x = net.conv(net.input((1, 1, 400, 8)), 48, (1, 3))
    for _ in range(3):
        x = net.conv(net.depthwise(x, (1, 5)), 48, 1)
    model = net.module(x)
    assert cycles(scheduled(model)) < 1.04 * cycles(scheduled(model, sram=1 << 20))


def test_speed_leaves_sram_that_buys_nothing():
    net = Net()
    x = net.conv(net.depthwise(net.conv(net.input((1, 64, 64, 8)), 96, 1), stride=2), 32, 1)
    model = net.module(net.conv(net.max_pool(x, 2), 128, 3))
    chosen, roomy = scheduled(model), scheduled(model, sram=1 << 20)
    assert sram(chosen) < 64 * 64 * 96 * 2 / 3
    assert cycles(chosen) < 1.06 * cycles(roomy)


@pytest.mark.parametrize("target", ["ethos-u55-32", "ethos-u55-128", "ethos-u65-512"])
@pytest.mark.parametrize("goal", ["speed", "size"])
def test_more_tables_than_slots(target, goal):
    net = Net()
    x = net.input((1, 12, 8, 16))
    for layer in range(11):
        x = net.depthwise(net.op("LEAKY_RELU", [net.conv(x, 16, 1)], alpha=0.05 * (layer + 1)))
    compilation = scheduled(net.module(x), target, optimize=goal)
    loads = [f for f in commands(compilation, "dma") if f["destination"]["region"] == "shram"]
    assert len(loads) >= 11


@pytest.mark.parametrize("budget", [None, 8000])
@pytest.mark.parametrize("shape", [(1, 1, 1, 20), (1, 24, 1, 1), (1, 1, 24, 20)])
def test_a_broadcast_constant_is_read_from_sram(budget, shape):
    net = Net()
    y = net.mul(net.conv(net.input((1, 24, 24, 4)), 20, 1), net.random(shape))
    compilation = scheduled(net.module(net.conv(y, 4, 1)), sram=budget)
    regions = {fields["ifm2"]["region"] for fields in commands(compilation, "mul")}
    assert regions == {"arena"}
