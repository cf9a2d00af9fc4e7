"""A program with its height and width swapped is exact, inner tensors included."""

import pytest

from npuc_ethosu.ir.verifier import verify
from npuc_ethosu.scheduler import variants
from npuc_ethosu.scheduler.variants import Variant, Variants
from support.builder import Net
from support.networks import network
from support.schedules import commands, cycles, scheduled


def spectrogram():
    net = Net()
    x = net.conv(net.input((1, 49, 6, 1)), 32, (10, 4), stride=2)
    for _ in range(2):
        x = net.conv(net.depthwise(x), 32, 1)
    return net.module(net.average_pool(x, (25, 3)))


def test_a_narrow_map_is_walked_along_its_length(monkeypatch):
    turned = scheduled(spectrogram())
    assert commands(turned, "depthwise")[0]["ofm"]["shape"][1] == 25
    monkeypatch.setattr(variants, "transposed", lambda *_: None)
    assert cycles(turned) < 0.95 * cycles(scheduled(spectrogram()))


def awkward():
    net = Net()
    x = net.conv(net.input((1, 21, 6, 3)), 8, (5, 2), stride=(2, 1))
    y = net.depthwise(net.pad(x, [[0, 0], [2, 0], [0, 1], [0, 0]]), (3, 2), padding="VALID")
    y = net.mul(net.add(x, y), net.random((1, 11, 1, 8)))
    y = net.op("STRIDED_SLICE", [y, [0, 1, 1, 0], [1, 11, 6, 8], [1, 1, 2, 1]], (1, 10, 3, 8))
    y = net.depthwise(net.transpose_conv(y, 4, (3, 2)), 3, dilation=(2, 1))
    return net.returns(net.max_pool(net.concat([y, y], 2), (3, 2), padding="SAME"))


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-512"])
@pytest.mark.parametrize("build", [awkward, lambda: network(5, most_blocks=3)])
def test_any_program_is_exact_when_transposed(monkeypatch, target, build):
    def only_transposed(self):
        verify(self._transposed, "transposed")
        return [Variant.TRANSPOSED]

    monkeypatch.setattr(Variants, "for_speed", property(only_transposed))
    monkeypatch.setattr("npuc_ethosu.scheduler.tuning.SURE_MARGIN", float("inf"))
    scheduled(build().module(), target)
