"""Elementwise operations join the operation before them on the U85, and nowhere else."""

import pytest

from support.builder import Net
from support.schedules import commands, cycles, scheduled, sram

U85 = "ethos-u85-256-shared-sram"


def chains(compilation):
    """The operations of each chain."""
    found, chain = [], []
    for fields in commands(compilation):
        is_handed_on = fields.get("ofm", {}).get("region") == "chain"
        if chain or is_handed_on:
            chain.append(fields["operation"])
        if chain and not is_handed_on:
            found.append(" ".join(chain))
            chain = []
    return found


def residual(size=32, blocks=1, dtype="int8"):
    net = Net(dtype=dtype)
    x = net.conv(net.input((1, size, size, 3)), 16)
    for _ in range(blocks):
        x = net.add(x, net.conv(net.conv(x, 16), 16))
    return net.module(net.max_pool(x, 4))


@pytest.mark.parametrize("macs", [128, 256, 512, 1024, 2048])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_residual_sum_joins_its_convolution(macs, dtype):
    compilation = scheduled(residual(16, dtype=dtype), f"ethos-u85-{macs}", optimize="size")
    assert set(chains(compilation)) == {"conv add"}


def test_other_generations_have_no_chains():
    assert chains(scheduled(residual(), "ethos-u65-256")) == []


def test_a_chain_saves_cycles(monkeypatch):
    chained = scheduled(residual(), U85)
    monkeypatch.setattr("npuc_ethosu.pipeline.form_chains", lambda program, *_: program)
    assert cycles(chained) < 0.95 * cycles(scheduled(residual(), U85))


def test_a_cascade_runs_through_chains():
    module = residual(64, blocks=2)
    small = scheduled(module, U85, optimize="size")
    assert len(chains(small)) > 4
    assert sram(small) < 64 * 64 * 16
    assert "striped-chain" in str(small.report)


def test_conservative_chains_stay_whole():
    module = residual(64, blocks=2)
    for goal in "size", "speed":
        compilation = scheduled(module, U85, optimize=goal, conservative=True)
        handed = [c["ofm"] for c in commands(compilation, "conv") if c["ofm"]["region"] == "chain"]
        assert {each["shape"][0] for each in handed} <= {64}


def test_a_chain_has_at_most_four_members_and_three_inputs():
    net = Net(dtype="int16")
    shape = 1, 24, 24, 32
    x = net.input(shape)
    for kind in "ADD", "MUL", "SUB", "MAXIMUM", "ADD":
        x = net.binary(kind, x, net.random(()))
    for other in (1, 1, 1, 32), shape, (1, 24, 1, 1):
        x = net.binary("SUB", net.input(other), x)
    found = chains(scheduled(net.module(x), U85, optimize="size"))
    assert list(dict.fromkeys(found)) == ["add mul sub max", "add sub sub"]


def test_a_result_that_is_needed_again_goes_to_memory():
    net = Net()
    x = net.input((1, 16, 16, 16))
    y, z = net.conv(x, 16), net.conv(x, 16)
    outputs = net.add(y, x), net.mul(y, x), z, net.add(z, x)
    assert chains(scheduled(net.module(*outputs), U85, optimize="size")) == []


def test_a_broadcast_result_goes_to_memory():
    net = Net()
    x = net.input((1, 4, 4, 2048))
    scaled = net.mul(x, net.average_pool(x, 4))
    assert chains(scheduled(net.module(scaled), U85, optimize="size")) == []


def test_two_tables_are_not_in_one_chain():
    net = Net()
    x = net.input((1, 16, 16, 16))
    y = net.tanh(net.add(net.logistic(net.conv(x, 16)), x))
    assert chains(scheduled(net.module(y), U85, optimize="size")) == []
