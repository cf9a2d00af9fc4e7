"""Lowering takes its limits from the architecture, so that it can serve another generation."""

from types import SimpleNamespace

import pytest

from npuc_ethosu.arch import ACCELERATORS, architecture
from npuc_ethosu.ir.verifier import verify
from npuc_ethosu.lower import lower
from npuc_ethosu.lower.patterns.weights import BIAS, WEIGHT_SUM
from npuc_ethosu.lower.patterns.windows import EXTENT, WINDOW_SIZE
from support.builder import Net


def kernels(net, result, **limits):
    real = architecture("ethos-u55-128")
    npu = SimpleNamespace(
        limits=real.limits._replace(**limits), micro_block=real.micro_block, permits=real.permits
    )
    net.module(result)
    program = lower(net.function, npu)
    verify(program, "lowered")
    return program.kernels


def test_a_stride_within_the_limit_is_one_kernel():
    net = Net()
    y = net.conv(net.input((1, 16, 16, 8)), 8, 5, stride=4)
    assert len(kernels(net, y)) > 1
    assert [each.window.stride_x for each in kernels(net, y, max_stride=4)] == [4]


def test_no_view_is_longer_than_the_limit():
    net = Net()
    found = kernels(net, net.conv(net.input((1, 40, 40, 8)), 8, 3), max_extent=16)
    assert max(max(view.shape) for each in found for view in (each.ifm, each.ofm)) == 16


@pytest.mark.parametrize("bits", [31, 32])
def test_multipliers_fill_the_width_that_they_have(bits):
    net = Net(dtype="uint8")
    y = net.average_pool(net.input((1, 3, 3, 8)), (3, 3))
    (pool,) = kernels(net, y, multiplier_bits=bits)
    assert pool.scale.multiplier.bit_length() == bits


@pytest.mark.parametrize("name", ACCELERATORS)
def test_the_rules_quote_the_limits(name):
    limits = architecture(name).limits
    assert f"at most {limits.max_extent}" == EXTENT.limit
    assert f"at most {limits.max_pool_area}, or {limits.max_window_area} " in WINDOW_SIZE.limit
    assert f"at most {limits.max_weight_sum}," in WEIGHT_SUM.limit
    assert f"fits {limits.max_bias.bit_length()} bits" in BIAS.limit
