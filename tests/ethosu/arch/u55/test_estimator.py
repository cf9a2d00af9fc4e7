"""Each thing that costs time on the NPU costs time in the estimate."""

from dataclasses import replace

import pytest

from npuc_ethosu.arch.jobs import ARENA, CONSTANTS, DmaJob, Extent
from npuc_ethosu.arch.timeline import COMMAND_CYCLES, dma_cycles
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.u55.costs import kernel_cost
from npuc_ethosu.arch.u55.hardware import ACCELERATORS, CONFIGURATIONS
from npuc_ethosu.arch.u55.stream.encoder import Stream, assemble
from npuc_ethosu.ir.program import Operation, Size, Window
from npuc_ethosu.ir.shape import Ports, kernel_shape
from support.jobs import FLASH, IN_SRAM, SRAM, TARGET, copy_job, feature_map, job, kernel

U55 = CONFIGURATIONS["ethos-u55-128"]
CONV = kernel(Operation.CONV, (18, 18, 32), (16, 16, 32), Window(3, 3))
WEIGHT_BYTES = 9216


def cost(work, block, ports=IN_SRAM, npu=U55, **options):
    options = {"ifm_bricks": True, "ofm_bricks": True} | options
    return kernel_cost(kernel_shape(work, **options), U55BlockConfig(Size(*block)), ports, npu)


def cycles(*jobs):
    return assemble(jobs, U55).estimate(TARGET).cycles


def conv_job(region):
    maps = feature_map(CONV.ifm.shape, 0, True), feature_map(CONV.ofm.shape, 16384, True)
    streams = {"weights": (Extent(region, 32768, WEIGHT_BYTES),), "scales": (Extent(region, 0, 0),)}
    return job(CONV, *maps, U55, block_config=U55BlockConfig(Size(4, 8, 32)), **streams)


def load(address, size_bytes=WEIGHT_BYTES):
    return DmaJob(Extent(CONSTANTS, 0, size_bytes), Extent(ARENA, address, size_bytes))


@pytest.mark.parametrize("npu", ACCELERATORS, ids=lambda npu: npu.name)
def test_a_deep_convolution_runs_at_the_accelerators_peak(npu):
    found = cost(CONV, (4, 8, 16), npu=npu)
    assert found.compute_cycles == 16 * 16 * 32 * 9 * 32 / npu.macs


def test_a_small_block_waits_for_the_weight_decoder():
    assert cost(CONV, (2, 2, 32)).steady_cycles == 4 * cost(CONV, (4, 4, 32)).steady_cycles


def test_a_shallow_convolution_waits_for_the_output_unit():
    found = cost(kernel(Operation.CONV, (16, 16, 8), (16, 16, 64)), (4, 4, 64))
    assert (found.bound, found.steady_cycles) == ("output", 16 * 16 * 64 / 2)


def test_weights_are_read_again_for_each_position_of_the_block():
    found = cost(CONV, (4, 8, 32), Ports(SRAM, SRAM, FLASH), weight_bytes=WEIGHT_BYTES)
    assert (found.bound, found.steady_cycles) == ("flash", 8 * WEIGHT_BYTES)


def test_writes_shorter_than_a_burst_take_as_long_as_one():
    bricks, plain = (cost(CONV, (4, 8, 32), ofm_bricks=b).busy_cycles for b in (True, False))
    assert plain["sram"] - bricks["sram"] == 16 * 16 * 32 / SRAM.bytes_per_cycle


def test_the_pixels_of_a_thin_dense_input_share_bursts():
    dram = replace(SRAM, name="dram", burst_bytes=128)
    thin = kernel(Operation.CONV, (8, 64, 3), (8, 64, 16))
    found = cost(thin, (2, 64, 16), Ports(dram, SRAM, SRAM), ifm_bricks=False)
    assert found.busy_cycles["dram"] == 8 * 64 * 3 / dram.bytes_per_cycle


def test_the_pixels_of_a_thin_dense_output_share_bursts():
    dram = replace(SRAM, name="dram", burst_bytes=128)
    thin = kernel(Operation.CONV, (8, 64, 16), (8, 64, 3))
    found = cost(thin, (2, 64, 8), Ports(SRAM, dram, SRAM), ofm_bricks=False)
    assert found.busy_cycles["dram"] == 8 * 64 * 3 / dram.bytes_per_cycle


def test_a_dma_takes_the_slower_memorys_time_and_latency():
    assert cycles(load(0)) == dma_cycles(WEIGHT_BYTES, FLASH, SRAM) == WEIGHT_BYTES + 64
    assert dma_cycles(800, SRAM, SRAM) == 2 * 100 + 32


def test_a_dma_hides_behind_a_kernel_unless_the_kernel_waits_for_it():
    alone = cycles(conv_job(ARENA))
    assert cycles(conv_job(ARENA), load(65536)) == alone
    assert cycles(load(32768), conv_job(ARENA)) > alone + WEIGHT_BYTES
    assert cycles(conv_job(ARENA), load(32768)) > alone + WEIGHT_BYTES


def test_a_dma_and_a_kernel_share_the_flash():
    added = cycles(conv_job(CONSTANTS), load(65536)) - cycles(conv_job(CONSTANTS))
    assert added == pytest.approx(WEIGHT_BYTES, rel=0.01)


def test_a_second_dma_holds_up_the_kernel_behind_it():
    early = cycles(load(65536), load(90112), conv_job(ARENA))
    spread = cycles(load(65536), conv_job(ARENA), load(90112))
    assert early > spread + 0.9 * WEIGHT_BYTES


def test_many_stripes_cost_more_than_one_command():
    whole = cycles(copy_job((64, 16, 16), 0, 65536, U55))
    stripes = [copy_job((1, 16, 16), 256 * row, 65536 + 256 * row, U55) for row in range(64)]
    assert cycles(*stripes) >= whole + 50 * COMMAND_CYCLES


def test_a_small_blockdep_stalls_the_pipeline():
    stream = assemble([copy_job((32, 32, 16), at, at + 16384, U55) for at in (0, 16384)], U55)
    assert (Code.BLOCKDEP, 3) in stream.commands
    cautious = Stream([(c, 0 if c is Code.BLOCKDEP else n) for c, n in stream.commands], U55)
    assert cautious.estimate(TARGET).cycles > stream.estimate(TARGET).cycles


def test_each_job_gets_its_share_of_the_total():
    estimate = assemble([load(32768), conv_job(ARENA), load(65536)], U55).estimate(TARGET)
    assert estimate.job_bounds == ["flash", "MACs", "flash"]
    assert sum(estimate.job_cycles) == estimate.cycles
    assert estimate.job_cycles[2] == 0
