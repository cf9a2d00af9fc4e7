"""How the generated C calls the Ethos-U driver, against a stand-in with the driver's rules."""

import re

import pytest

import npuc
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import (
    FAST_MEMORY,
    HELIUM,
    HOST,
    NULL_DRIVER,
    STRICT,
    Board,
    run,
    unpacked_target,
    write_c,
)

ERROR_ACCELERATOR = 2
DRIVER_HEADER = """
struct ethosu_driver *ethosu_reserve_driver(void);
void ethosu_release_driver(struct ethosu_driver *);
int ethosu_invoke_v3(struct ethosu_driver *, const void *, int, {bases}, const size_t *, int{user});
"""


def split_by_the_cpu():
    net = Net()
    y = net.conv(net.input((1, 9, 9, 3)), 16)
    between = net.l2_normalize(y)
    return net.module(net.add(net.conv(between, 16), y))


def many_operands():
    net = Net()
    total = net.input((1, 3, 5, 1))
    results = [total := net.add(total, net.input(total.shape)) for _ in range(5)]
    return net.module(*results)


def exact_call(board, module, **options):
    inputs = sampled_calls(module, 1)[0]
    call = board.call(inputs, **options)
    assert call.status == 0
    assert_same([call.outputs], run_calls(module, [inputs]))
    return call


@pytest.mark.parametrize(
    "platform", [HOST, pytest.param(HELIUM, marks=pytest.mark.firmware)], ids=["host", "qemu"]
)
@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256"])
def test_regions_run_under_every_kind_of_driver(tmp_path, platform, target):
    module = split_by_the_cpu()
    with Board(tmp_path, [npuc.compile(module, target)], platform) as board:
        for driver in (0, FAST_MEMORY, 0, NULL_DRIVER):
            assert len(exact_call(board, module, driver=driver).jobs) == 2
        for status in (-1, -2):
            failed = board.call(sampled_calls(module, 1)[0], npu_status=status)
            assert (failed.status, len(failed.jobs)) == (ERROR_ACCELERATOR, 1)
        assert board.self_test() == 0
        assert board.self_test(npu_status=-1) == ERROR_ACCELERATOR


def test_a_packed_region_passes_one_input_and_one_output(tmp_path):
    module = many_operands()
    compilation = npuc.compile(module, "ethos-u55-128")
    with Board(tmp_path, [compilation]) as board:
        (bases,) = exact_call(board, module).jobs
    (region,) = compilation.regions
    assert bases[3:] == [(pack.offset, pack.size_bytes) for pack in region.packs]


def test_an_unpacked_region_stays_within_the_drivers_eight_bases(tmp_path):
    module = many_operands()
    with Board(tmp_path, [npuc.compile(module, unpacked_target())]) as board:
        (bases,) = exact_call(board, module).jobs
    assert [size for _, size in bases[3:]] == [15] * 5


def test_dedicated_sram_can_be_left_to_the_driver(tmp_path):
    module = split_by_the_cpu()
    compilation = npuc.compile(module, "ethos-u65-256")
    with Board(tmp_path, [compilation], flags=["-DNPUC_CACHE_ADDRESS=0"]) as board:
        jobs = exact_call(board, module, driver=FAST_MEMORY).jobs
    assert {bases[2][1] for bases in jobs} == {max(compilation.sizes["sram"], 16)}
    assert " cache\n" not in run("nm", tmp_path / "firmware")


def test_a_driver_header_on_the_path_is_checked_against(tmp_path):
    folder = write_c(tmp_path, npuc.compile(many_operands(), "ethos-u55-128"))
    header = tmp_path / "ethosu_driver.h"
    build = "gcc", *STRICT, f"-I{tmp_path}", "-fsyntax-only", folder / "model.c"
    header.write_text(DRIVER_HEADER.format(bases="uint64_t *const", user=", void *"))
    run(*build)
    # Older drivers do not write to the addresses, and the oldest take no argument for the user.
    header.write_text(DRIVER_HEADER.format(bases="const uint64_t *", user=", void *"))
    run(*build)
    header.write_text(DRIVER_HEADER.format(bases="const uint64_t *", user=""))
    with pytest.raises(AssertionError, match="too many arguments"):
        run(*build)


# Runs from a read-only input into buffers of its own: polling, blocking, and waiting.
POLLING = """
#include <string.h>
int program(void *memory) {
    static const int8_t frame[MODEL_INPUT_0_ELEMENTS] = {%s};
    int8_t blocking[MODEL_OUTPUT_0_ELEMENTS], polled[MODEL_OUTPUT_0_ELEMENTS] = {0};
    const void *inputs[] = {frame};
    void *first[] = {blocking}, *second[] = {polled}, *third[] = {NULL};
    npuc_job job;
    int polls = 0, status = model_start(&job, memory, inputs, second);
    for (; status == NPUC_BUSY; polls++) status = model_poll(&job);
    if (status != NPUC_OK) return model_poll(&job) == status && !polled[0] ? status : 10;
    if (model_run_with(memory, inputs, first) || memcmp(blocking, polled, sizeof polled)) return 11;
    model_start(&job, memory, inputs, third);
    if (model_wait(&job) || memcmp(model_output(memory, 0), polled, sizeof polled)) return 12;
    printf("%%d", polls);
    for (size_t i = 0; i < sizeof polled; i++) printf(" %%d", polled[i]);
    return model_start(&job, NULL, inputs, second) == NPUC_ERROR_ARENA ? NPUC_OK : 13;
}
"""


@pytest.mark.parametrize(
    "platform", [HOST, pytest.param(HELIUM, marks=pytest.mark.firmware)], ids=["host", "qemu"]
)
@pytest.mark.parametrize(("flags", "polls"), [([], 6), (["-DNO_ASYNC_DRIVER"], 0)])
def test_start_and_poll_with_the_callers_buffers(tmp_path, platform, flags, polls):
    module = split_by_the_cpu()
    inputs = sampled_calls(module, 1)[0]
    expected = [polls, *run_calls(module, [inputs])[0][0].ravel().tolist()]
    program = POLLING % ",".join(map(str, inputs[0].ravel()))
    compilation = npuc.compile(module, "ethos-u65-256")
    with Board(tmp_path, [compilation], platform, flags, program=program) as board:
        for driver in (0, FAST_MEMORY, NULL_DRIVER):
            status, text = board.run_program(driver=driver)
            assert (status, list(map(int, text.split()))) == (0, expected)
        assert board.run_program(npu_status=-1)[0] == ERROR_ACCELERATOR


@pytest.mark.parametrize(
    ("target", "ports"),
    [
        ("ethos-u55-128", "2 3 0 1"),
        ("ethos-u55-128-sram-only", "1 1 0 1"),
        ("ethos-u65-256-shared-sram", "2 3 0 1"),
        ("ethos-u65-256-dedicated-sram", "2 3 2 1"),
    ],
)
def test_both_headers_give_the_ports_of_the_memory_mode(target, ports):
    files = npuc.compile(many_operands(), target).files("c")
    for header in ("c/model.h", "c/tflm/model_tflm.h"):
        found = re.findall(r"MODEL_NPU_(?:QCONFIG|REGIONCFG_[012]) (\d)", files[header].decode())
        assert found == ports.split()
