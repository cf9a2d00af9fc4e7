"""What the scheduler and the code generator rely on, for every accelerator of every generation."""

import itertools

import pytest

from npuc.ir import DType
from npuc_ethosu.arch import ACCELERATORS, ALIGNMENT, WeightEstimate, architecture
from npuc_ethosu.arch.jobs import ARENA, CONSTANTS, DmaJob, Extent, KernelJob, Padding
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.ir.program import Activation, Operation, Size, Window
from npuc_ethosu.ir.shape import kernel_shape
from support.jobs import IN_SRAM, TARGET, feature_map, kernel

CONV = kernel(Operation.CONV, (18, 18, 40), (16, 16, 96), Window(3, 3))
POOL = kernel(Operation.MAX_POOL, (8, 8, 16), (8, 8, 16))
CHANNELS = range(96)


@pytest.fixture(params=ACCELERATORS)
def npu(request):
    return architecture(request.param)


def best(npu, work, rows=None, like=None):
    height, width, depth = work.ofm.shape
    shape = kernel_shape(work, Size(rows or height, width, depth))
    return npu.best_block_config(shape, IN_SRAM, npu.estimate_weights(work).format, like)


def test_the_best_configuration_comes_with_its_own_cost(npu):
    config, cost = best(npu, CONV)
    assert npu.kernel_cost(kernel_shape(CONV), config, IN_SRAM) == cost


def test_a_stripe_can_read_the_weights_of_another(npu):
    configs = [best(npu, CONV, rows)[0] for rows in (1, 16)]
    for usual, rows in itertools.product(configs, (1, 3, 16)):
        config, _ = best(npu, CONV, rows, like=usual)
        assert npu.weights_key(CONV, CHANNELS, config) == npu.weights_key(CONV, CHANNELS, usual)


def test_equal_keys_give_equal_weights(npu):
    # Kernels that share their weights, as the parts of a split or unrolled operator do.
    windows = Window(3, 3), Window(3, 3, 2, 2), Window(3, 3, 1, 1, 2, 2)
    ofm = CONV.ofm._replace(shape=Size(8, 8, 96))
    seen = {}
    for window, rows, channels in itertools.product(windows, (1, 8), (range(32), CHANNELS)):
        work = CONV._replace(window=window, ofm=ofm)
        config, _ = best(npu, work, rows)
        encoded = npu.encode_weights(work, channels, config)
        assert seen.setdefault(npu.weights_key(work, channels, config), encoded) == encoded


def test_the_estimated_size_of_weights_is_near_and_that_of_scales_exact(npu):
    encoded = npu.encode_weights(CONV, CHANNELS, best(npu, CONV)[0])
    weight_bytes = sum(size for _, size in encoded.weights)
    assert npu.estimate_weights(CONV).size_bytes == pytest.approx(weight_bytes, rel=0.1)
    assert npu.scale_bytes(len(CHANNELS)) == len(encoded.data) - weight_bytes
    assert all(offset % ALIGNMENT == 0 for offset, _ in encoded.weights + encoded.scales)
    assert npu.estimate_weights(POOL) == WeightEstimate(0, None)


def test_a_table_is_loaded_once_for_the_kernels_that_share_it(npu):
    first, second = (
        POOL._replace(activation=Activation(*DType.INT8.limits, bytes([n]) * 256)) for n in (1, 2)
    )
    uses = npu.table_uses([first, second, first])
    assert [use.table for use in uses] == [npu.table_data(k) for k in (first, second, first)]
    assert [use.idle_from is not None for use in uses] == [True, True, False]
    assert abs(npu.table_address(uses[0].slot) - npu.table_address(uses[1].slot)) >= 256


def test_a_payload_read_back_has_the_estimate_of_its_jobs(npu):
    ifm, ofm = feature_map(POOL.ifm.shape, 0), feature_map(POOL.ofm.shape, 1024)
    jobs = [
        DmaJob(Extent(CONSTANTS, 0, 1024), Extent(ARENA, 0, 1024)),
        KernelJob(POOL, ifm, None, ofm, Padding(), best(npu, POOL)[0]),
    ]
    stream = npu.assemble(jobs)
    payload, estimate = parse_payload(stream.payload()), stream.estimate(TARGET)
    assert payload.accelerator == npu.name
    assert npu.read_stream(payload.stream).estimate(TARGET) == estimate
    assert len(estimate.job_cycles) == len(jobs)
    assert estimate.cycles > 1024  # the pool waits for the DMA, at a byte a cycle
