import re
from dataclasses import replace

import pytest

import npuc
from npuc.backend import Artifact
from npuc.hookspecs import hookimpl
from npuc.memory.problem import Span
from npuc.registry.calling import ContractError
from npuc.runtime import sample_inputs
from support.backends import Accelerator, assert_exact, installed, kinds
from support.builder import Net
from support.oracles import tflm

DENSE = "FULLY_CONNECTED"
LADDER = (4096, 2048, 1024, 16)


def chain():
    net = Net()
    return net.module(net.dense(net.dense(net.input((1, 256)), 64), 128, name="out"))


def two_regions():
    """`skip` lives across both regions, and is the first one's input too."""
    net = Net()
    skip = net.input((1, 320), name="skip")
    middle = net.l2_normalize(net.dense(skip, 16))
    return net.module(net.mul(net.dense(middle, 320), skip))


def least_in(error):
    return int(re.search(r"least that would fit is (\d+) bytes", str(error.value))[1])


def test_only_the_first_schedule_is_drawn_when_it_fits():
    plugin = Accelerator("a", DENSE, LADDER)
    with installed(plugin) as target:
        assert npuc.compile(chain(), target).arena_bytes == 4096 + 256
    assert plugin.drawn == 1


def test_schedules_are_drawn_until_one_fits():
    plugin = Accelerator("a", DENSE, LADDER)
    with installed(plugin) as target:
        compilation = npuc.compile(chain(), target, sram=2000)
        assert_exact(compilation)
    assert (compilation.sizes["sram"], plugin.drawn) == (1024 + 256, 3)
    assert compilation.report["target"]["memories"]["sram"]["size"] == 2000


def test_a_schedule_that_fits_only_on_paper_gives_way_to_the_next():
    """Alignment leaves a gap after the work buffer, which the live bytes do not show."""
    net = Net()
    module = net.module(net.dense(net.input((1, 17)), 1))
    with installed(Accelerator("a", DENSE, (33, 16))) as target:
        assert npuc.compile(module, target, sram=64).arena_bytes == 48


def test_a_request_says_what_is_free_and_what_must_survive():
    plugin = Accelerator("a", DENSE)
    with installed(plugin) as target:
        assert_exact(npuc.compile(two_regions(), target, sram=4800))
    second, first = plugin.requests
    assert [value.name for value in first.preserved] == ["skip"]
    assert (first.free_bytes["sram"], first.floor_bytes) == (4800, 960)
    assert (second.preserved, second.free_bytes["sram"]) == (frozenset(), 4800 - 320)
    assert (second.floor_bytes, second.free_bytes["flash"]) == (960 - 320, None)


def test_the_spans_of_a_region_are_not_widened():
    class RowByRow(Accelerator):
        """Frees the first half of its input before it writes the second half of its output."""

        @hookimpl
        def npuc_optimize(self, region, request, context):
            (candidate,) = super().npuc_optimize(region, request, context)
            source, result, work = candidate.buffers
            source = source._replace(spans=(Span(0, 1, 0, 256), Span(1, 2, 128, 256)))
            result = result._replace(spans=(Span(0, 1, 0, 64), Span(1, 2, 0, 128)))
            yield replace(candidate, buffers=(source, result, work))

    with installed(RowByRow("a", DENSE)) as target:
        assert npuc.compile(chain(), target).arena_bytes == 256 + 64 + 16


class InPlace(Accelerator):
    @hookimpl
    def npuc_optimize(self, region, request, context):
        (candidate,) = super().npuc_optimize(region, request, context)
        source, result, work = candidate.buffers
        yield replace(candidate, buffers=(source, result._replace(within=(0, 32)), work))


def test_a_result_may_be_a_view_of_a_parameter():
    with installed(InPlace("a", DENSE)) as target:
        module = npuc.compile(chain(), target).module
    assert module.offsets[module.main.results[0]] == module.offsets[module.main.params[0]] + 32


def test_but_not_of_one_that_is_read_again():
    with installed(InPlace("a", DENSE)) as target, pytest.raises(ContractError, match="preserved"):
        npuc.compile(two_regions(), target)


@pytest.mark.parametrize("mode", ["shared-sram", "sram-only", "dedicated-sram"])
def test_the_least_that_would_fit_does_and_a_byte_less_does_not(mode):
    class Frugal(Accelerator):
        @hookimpl
        def npuc_optimize(self, region, request, context):
            offered = list(super().npuc_optimize(region, request, context))
            return offered[-1:] if request.goal == "size" else offered

    with installed(Frugal("a", DENSE, LADDER), mode=mode) as target:
        with pytest.raises(npuc.JobError, match=r"SRAM.*alive at the peak: '\w+' \(\d+") as error:
            npuc.compile(two_regions(), target, sram=8)
        least = least_in(error)
        compilation = npuc.compile(two_regions(), target, sram=least)
        assert compilation.sizes["sram"] == least
        assert_exact(compilation)
        with pytest.raises(npuc.JobError):
            npuc.compile(two_regions(), target, sram=least - 1)


def test_constants_in_sram_count_against_it():
    with installed(Accelerator("a", DENSE, LADDER), mode="sram-only") as target:
        compilation = npuc.compile(chain(), target, sram=6000)
    assert compilation.sizes["sram"] == compilation.arena_bytes + len(compilation.tflite) <= 6000


def test_flash_is_a_budget_too():
    with installed(Accelerator("a", DENSE, LADDER), flash="{size: 3000}") as target:
        assert 2000 < len(npuc.compile(chain(), target).tflite) <= 3000
    with (
        installed(Accelerator("a", DENSE, LADDER), flash="{size: 100}") as target,
        pytest.raises(npuc.JobError, match="does not fit in flash") as error,
    ):
        npuc.compile(chain(), target)
    with installed(Accelerator("a", DENSE, LADDER), flash=f"{{size: {least_in(error)}}}") as target:
        assert len(npuc.compile(chain(), target).tflite) == least_in(error)


def test_size_gives_up_only_as_much_sram_as_the_flash_demands():
    class Wordy(Accelerator):
        """The less SRAM a schedule has, the more flash it takes."""

        @hookimpl
        def npuc_optimize(self, region, request, context):
            offered = list(super().npuc_optimize(region, request, context))
            offered = [replace(each, flash_bytes=4096 - each.flash_bytes) for each in offered]
            return offered[-1:] if request.goal == "size" else offered

        @hookimpl
        def npuc_codegen(self, region, candidate, offsets, constants):
            return Artifact(bytes(10 * candidate.flash_bytes + 16))

    with installed(Wordy("a", DENSE, LADDER), flash="{size: 25000}") as target:
        assert npuc.compile(chain(), target, optimize="size").arena_bytes == 2048 + 256


def test_a_tensor_with_no_name_is_named_by_its_position():
    module = chain()
    module.main.params[0].name = ""
    with pytest.raises(npuc.JobError, match=r"peak: 'tensor 0' \(256 bytes\)"):
        npuc.compile(module, "reference-cpu", sram=16)


def test_the_budget_holds_with_no_accelerator_at_all():
    with pytest.raises(npuc.JobError, match=r"is 320 bytes.*'input_0' \(256 bytes\)"):
        npuc.compile(chain(), "reference-cpu", sram=319)


def test_dedicated_sram_is_a_second_tensor_at_offset_0():
    plugin = Accelerator("a", DENSE, (2048,))
    with installed(plugin, mode="dedicated-sram") as target:
        compilation = npuc.compile(chain(), target)
    scratch, fast = compilation.regions[0].call.inputs[2:4]
    assert (scratch.shape, fast.shape) == ((256,), (2048,))
    assert compilation.module.offsets[scratch] == compilation.module.offsets[fast] == 0
    assert (compilation.arena_bytes, compilation.sizes["sram"]) == (256, 2048)


def stateful(tail):
    net = Net()
    state = net.variable((1, 40), "int16", name="state")
    feature, time = net.random((8, 12), zero_point=0), net.random((8, 5), "int16", scale=1e-6)
    inputs = [net.input((1, 12)), feature, time, None, state]
    y = net.op("SVDF", inputs, (1, 8), rank=1, fused_activation_function="RELU")
    return net.module(tail(net, y))


def test_state_that_a_region_updates_stays_in_the_plan():
    with installed(Accelerator("a", "SVDF")) as target:
        compilation = npuc.compile(stateful(Net.softmax), target)
        assert_exact(compilation, calls=6)
    (state,) = (buffer for buffer in compilation.buffers if buffer.name == "state")
    assert state.spans == (Span(0, compilation.report["memory"]["steps"], 0, 80),)
    assert kinds(compilation.module.main) == ["CUSTOM:a", "SOFTMAX"]


def test_planned_state_is_kept_alive_past_a_kernel_that_takes_scratch():
    with installed(Accelerator("a", "SVDF")) as target:
        compilation = npuc.compile(stateful(lambda net, y: net.mean(y, [1])), target)
        assert_exact(compilation)
    assert kinds(compilation.module.main) == ["CUSTOM:a", "MEAN", "SHAPE"]


def test_state_that_the_runtime_keeps_counts_against_sram():
    compilation = npuc.compile(stateful(Net.softmax), "reference-cpu")
    assert compilation.sizes["sram"] == compilation.arena_bytes + 80


def test_tflite_micro_runs_the_plan_of_nested_and_shared_subgraphs():
    net = Net()

    def condition(net, n, x):
        return net.op("LESS", [n, net.constant([3])], net.tensor((1,), "bool"))

    def twice(net, x):
        return net.dense(net.dense(x, 48), 32, zero_point=x.zero_point)

    def body(net, n, x):
        kept = net.dense(x, 32)
        odd = net.op("EQUAL", [n, net.constant([1])], net.tensor((1,), "bool"))
        (y,) = net.branch(odd, [x], twice, twice)
        return net.op("ADD", [n, net.constant([1])]), net.add(
            y, kept, scale=x.scale, zero_point=x.zero_point
        )

    start = net.op("MUL", [net.input((1,), "int32"), net.constant([0])])
    x = net.input((1, 32))
    across = net.dense(x, 32)
    n, first = net.while_loop([start, x], condition, body)
    shared = net.function.ops[-1].attrs._asdict()
    _, second = net.op("WHILE", [start, first], [net.like(n), net.like(first)], **shared)
    results = net.add(net.add(second, first), across), across
    compilation = npuc.compile(net.module(*results), "reference-cpu")
    calls = [sample_inputs(compilation.source.main, seed=seed) for seed in range(2)]
    wanted, got = (tflm(data, calls) for data in (net.tflite(*results), compilation.tflite))
    assert str(got) == str(wanted)
    assert_exact(compilation)
