"""Tall tiles, recomputation and slices of channels are exact, and taken where they save SRAM."""

import pytest

from npuc_ethosu.ir.verifier import verify
from npuc_ethosu.scheduler import tuning, variants
from npuc_ethosu.scheduler.variants import Variant, Variants
from npuc_ethosu.transforms import channel_slices, tiles
from support.builder import Net
from support.networks import network
from support.schedules import commands, scheduled, sram

TARGETS = ["ethos-u55-128", "ethos-u65-512-shared-sram", "ethos-u85-256-shared-sram"]


def only(monkeypatch, variant):
    def for_size(self):
        verify(self._rearranged[variant], variant.name)
        return [variant]

    monkeypatch.setattr(Variants, "for_size", property(for_size))


def denoiser():
    net = Net()
    return net.module(net.conv(net.conv(net.conv(net.input((1, 24, 64, 1)), 32), 32), 1))


def test_tall_tiles_narrow_the_rolling_buffers(monkeypatch):
    tiled = sram(scheduled(denoiser(), optimize="size"))
    monkeypatch.delitem(variants._REARRANGEMENTS, Variant.TILED)
    assert tiled < 0.6 * sram(scheduled(denoiser(), optimize="size"))


def awkward_image(dtype="int8"):
    net = Net(dtype=dtype)
    x = net.conv(net.input((1, 11, 101, 2)), 24, (3, 4))
    y = net.depthwise(
        net.pad(x, [[0, 0], [1, 1], [3, 1], [0, 0]]), dilation=(1, 2), padding="VALID"
    )
    y = net.mul(net.add(x, y), net.random((1, 1, 1, 24)))
    y = net.max_pool(net.conv(y, 20, stride=2), (2, 3), stride=1, padding="SAME")
    return net.returns(net.conv(y, 2, 1), y)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "build", [awkward_image, lambda: awkward_image("int16"), lambda: network(103, most_blocks=3)]
)
def test_any_image_is_exact_in_tall_tiles(monkeypatch, count, target, build):
    monkeypatch.setattr(tiles, "_tall_tile_count", lambda layers, inner: count)
    only(monkeypatch, Variant.TILED)
    scheduled(build().module(), target, optimize="size")


def skipping(join):
    """A wide first layer, whose output is wanted again after six others."""
    net = Net()
    skip = net.conv(net.input((1, 32, 32, 2)), 16)
    x = net.max_pool(skip, 4)
    for _ in range(4):
        x = net.conv(x, 16)
    if join == "mul":
        return net.module(net.conv(net.mul(skip, net.mean(x, keep_dims=True)), 2, 1))
    x = net.transpose_conv(x, 16, 4, stride=4)
    return net.module(net.conv(net.concat([net.quantize(x), skip]), 2, 1))


@pytest.mark.parametrize("join", ["mul", "concat"])
def test_a_skip_connection_is_computed_again(monkeypatch, join):
    again = sram(scheduled(skipping(join), optimize="size"))
    monkeypatch.delitem(variants._REARRANGEMENTS, Variant.RECOMPUTED)
    assert again < 0.75 * sram(scheduled(skipping(join), optimize="size"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("join", ["mul", "concat"])
def test_recomputation_is_exact(monkeypatch, target, join):
    only(monkeypatch, Variant.RECOMPUTED)
    scheduled(skipping(join), target, optimize="size")


def test_slices_of_an_expansion_take_turns_in_one_buffer(monkeypatch):
    net = Net()
    x = net.conv(net.input((1, 64, 64, 16)), 96, 1)
    x = net.max_pool(net.conv(net.depthwise(x, stride=2), 16, 1), 4)
    model = net.module(net.dense(x, 256))  # beside whose weights, more commands cost little
    sliced = sram(scheduled(model, optimize="size"))
    monkeypatch.delitem(variants._REARRANGEMENTS, Variant.SLICED)
    assert sram(scheduled(model, optimize="size")) - sliced > 3 * 64 * 96 / 2


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "height", "reader", "options"),
    [
        ("int8", 21, "depthwise", {"kernel": 3}),
        ("uint8", 22, "depthwise", {"kernel": 5, "padding": "VALID"}),
        ("int16", 20, "max_pool", {"kernel": 3, "padding": "SAME"}),
        ("int8", 23, "average_pool", {"kernel": 2}),
    ],
)
def test_any_pair_is_exact_in_slices(monkeypatch, target, dtype, height, reader, options):
    net = Net(dtype=dtype)
    x = net.conv(net.conv(net.input((1, height, 30, 3)), 8), 72)
    model = net.module(net.conv(getattr(net, reader)(x, stride=2, **options), 4, 1))
    monkeypatch.setattr(tuning, "FLASH_WEIGHT", 0)
    monkeypatch.setattr(Variants, "baseline_cycles", 1e9)  # so that nothing is too slow
    monkeypatch.setattr(channel_slices, "_WORTH_SLICING", 0)
    only(monkeypatch, Variant.SLICED)
    convolutions = commands(scheduled(model, target, optimize="size"), "conv")
    rows = [fields["ofm"]["shape"][0] for fields in convolutions if fields["ofm"]["shape"][2] == 16]
    assert (sum(rows) > 4 * height) == (options["kernel"] > 2)  # four slices, and their halos
