"""What stripes and cascades save. Every schedule here is also simulated, with all hazard checks."""

import pytest

import npuc
from npuc.errors import JobError
from npuc_ethosu.arch import ACCELERATORS
from support.builder import Net
from support.commands import ROOT
from support.schedules import commands, cycles, scheduled, sram


def inverted_bottleneck(size=32, dtype="int8"):
    """Small at both ends, with `size * size * 64` elements twice in between."""
    net = Net(dtype=dtype)
    x = net.input((1, size, size, 8))
    return net.module(net.conv(net.depthwise(net.conv(x, 64, 1)), 8, 1))


def allowing(slowdown, folder):
    target = folder / f"board{slowdown}.yaml"
    target.write_text(
        f"extends: ethos-u55-128\nbackends: [{{name: ethosu, max_slowdown: {slowdown}}}]\n"
    )
    return target


@pytest.mark.parametrize("npu", ACCELERATORS)
def test_a_cascade_never_holds_its_inner_tensors_whole(npu):
    small = scheduled(inverted_bottleneck(), npu, optimize="size")
    assert sram(small) < 32 * 32 * 64 // 2
    assert any("wrap" in fields["ifm"] for fields in commands(small, "depthwise"))


def test_an_output_grows_into_its_input():
    net = Net()
    small = scheduled(net.module(net.depthwise(net.input((1, 64, 16, 16)))), optimize="size")
    assert sram(small) < 1.1 * 64 * 16 * 16


def test_layers_in_place_do_not_drift_through_memory():
    net = Net()
    x = net.input((1, 32, 16, 16))
    for _ in range(6):
        x = net.depthwise(x)
    small = scheduled(net.module(x), optimize="size")
    assert sram(small) < 1.2 * 32 * 16 * 16


def test_a_cascade_takes_in_a_residual_branch():
    net = Net()
    x = net.input((1, 48, 24, 16))
    y = net.add(x, net.conv(net.depthwise(net.conv(x, 48, 1)), 16, 1))
    assert sram(scheduled(net.module(y), optimize="size")) < 1.5 * 48 * 24 * 16


def test_a_cascade_runs_into_a_global_pool():
    net = Net()
    y = net.average_pool(net.conv(net.input((1, 32, 32, 4)), 64, 1), 32)
    assert sram(scheduled(net.module(y), optimize="size")) < 32 * 32 * 64 // 4


@pytest.mark.parametrize("kernel", [2, 3, 4])
def test_a_cascade_runs_through_upscaling(kernel):
    net = Net()
    y = net.conv(net.transpose_conv(net.input((1, 20, 12, 8)), 48, kernel), 2, 1)
    assert sram(scheduled(net.module(y), optimize="size")) < 40 * 24 * 48 // 2


def test_a_cascade_runs_through_a_concatenation():
    net = Net()
    x = net.input((1, 40, 16, 4))
    left = net.conv(x, 32, 1)
    right = net.conv(x, 32, 3, scale=left.scale, zero_point=left.zero_point)
    y = net.conv(net.concat([left, right]), 4, 1)
    assert sram(scheduled(net.module(y), optimize="size")) < 40 * 16 * 64 // 3


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_single_row_is_cut_along_its_length(dtype, tmp_path):
    net = Net(dtype=dtype)
    x = net.conv(net.input((1, 1, 600, 2)), 16, (1, 9), stride=(1, 2))
    x = net.add(x, net.depthwise(net.conv(x, 16, (1, 4)), (1, 5), dilation=(1, 2)))
    model = net.module(net.conv(net.max_pool(x, (1, 3), stride=(1, 2), padding="SAME"), 4, 1))
    target = allowing(4, tmp_path)
    small, quick = scheduled(model, target, optimize="size"), scheduled(model, target)
    assert sram(small) < sram(quick) / 2
    assert cycles(scheduled(model, target, sram=sram(quick) * 2 // 3)) < cycles(small)


def test_thin_tensors_are_not_padded_to_bricks_for_size():
    net = Net()
    y = net.depthwise(net.depthwise(net.input((1, 1, 512, 8)), (1, 3)), (1, 3))
    assert sram(scheduled(net.module(y), optimize="size")) <= 2 * 512 * 8


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_every_budget_from_the_least_up_holds(dtype):
    model = inverted_bottleneck(24, dtype)
    small, quick = scheduled(model, optimize="size"), scheduled(model)
    assert sram(small) < sram(quick) and cycles(quick) < cycles(small)
    step = (sram(quick) - sram(small)) // 4
    for budget in range(sram(small), sram(quick), step):
        fitted = scheduled(model, sram=budget)
        assert sram(fitted) <= budget
        assert cycles(fitted) <= 1.02 * cycles(small)
    with pytest.raises(JobError, match=f"least that would fit is {sram(small)} bytes"):
        npuc.compile(model, "ethos-u55-128", sram=sram(small) // 2)


def test_a_higher_limit_on_cycles_buys_less_sram(tmp_path):
    net = Net()
    model = net.module(net.conv(net.conv(net.input((1, 24, 4, 64)), 64, 1), 64, 1))
    results = [scheduled(model, allowing(n, tmp_path), optimize="size") for n in (1, 20)]
    assert sram(results[1]) < sram(results[0]) and cycles(results[1]) > cycles(results[0])


@pytest.mark.parametrize("budget", [0, 2048, 16384])
def test_dedicated_sram_of_any_size_will_do(budget):
    fitted = scheduled(inverted_bottleneck(), "ethos-u65-256", sram=budget)
    assert sram(fitted) <= budget


def test_dedicated_sram_is_used_when_nothing_limits_it():
    model = inverted_bottleneck()
    free, none = (scheduled(model, "ethos-u65-256", sram=budget) for budget in (None, 0))
    assert cycles(free) < 0.6 * cycles(none)


def test_the_example_in_the_manual():
    """The figures of "A worked example" in docs/scheduling.md."""
    page = (ROOT / "docs" / "scheduling.md").read_text()
    for options in {}, {"sram": 32768}, {"optimize": "size"}:
        result = scheduled(inverted_bottleneck(), **options)
        kernels = len(commands(result)) - len(commands(result, "dma"))
        assert f"| {kernels} | {sram(result):,} | {cycles(result):,} |" in page


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256-shared-sram"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_cascade_runs_through_the_transposition_of_a_planar_input(target, stride):
    net = Net()
    x = net.transpose(net.input((1, 3, 96, 64)), (0, 2, 3, 1))
    y = net.max_pool(net.conv(x, 8, 3, stride=stride), 4)
    assert sram(scheduled(net.module(y), target, optimize="size")) < 1.6 * 3 * 96 * 64
