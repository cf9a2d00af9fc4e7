"""Each race is reported, and the same stream passes with just enough care taken."""

import pytest

from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.simulator import SimulationError
from support.assembler import (
    SMALL,
    TABLES,
    conv,
    dma,
    dma_wait,
    elementwise,
    kernel_wait,
    load_table,
    pool,
    simulate,
)

U65 = "ethos-u65-256"
SMALL_TABLES = 14 * 1024


def assert_fails(commands, words, accelerator="ethos-u55-128"):
    with pytest.raises(SimulationError, match=words):
        simulate(commands, accelerator)


@pytest.mark.parametrize(
    ("transfer", "words"),
    [
        (dma(8192, 240), "the IFM shares bytes with the destination"),
        (dma(8192, 4096), "the OFM shares bytes with the destination"),
        (dma(4096 - 240, 8192), "the OFM shares bytes with the source"),
        (dma(8192, 0, DMA0_DST_REGION=2), "the IFM shares bytes with the destination"),
    ],
)
def test_a_kernel_must_wait_for_a_transfer_on_its_bytes(transfer, words):
    assert_fails(transfer + pool(), f"DMA_WAIT is missing: {words} of the DMA at word 8")
    assert_fails(transfer + kernel_wait() + pool(), "DMA_WAIT is missing")
    simulate(transfer + dma_wait() + pool())


@pytest.mark.parametrize("transfer", [dma(8192, 0), dma(8192, 4096), dma(4096, 8192)])
def test_a_transfer_must_wait_for_a_kernel_on_its_bytes(transfer):
    assert_fails(pool() + transfer, "KERNEL_WAIT is missing")
    assert_fails(pool() + kernel_wait(1) + transfer, "KERNEL_WAIT is missing")
    simulate(pool() + kernel_wait() + transfer)


def test_two_kernels_may_be_running_but_not_three():
    other = pool(1024, 5120)
    assert_fails(pool() + other + dma(8192, 0), "KERNEL_WAIT is missing")
    simulate(pool() + other + kernel_wait(1) + dma(8192, 0))
    simulate(pool() + other + other + dma(8192, 0))


def test_reading_the_same_bytes_or_touching_neighbours_needs_no_wait():
    simulate(dma(0, 256) + pool() + dma(0, 4096 + 256))


def test_a_transfer_between_the_rows_of_a_feature_map_needs_no_wait():
    sparse = pool(IFM_STRIDE_Y=128)
    simulate(sparse + dma(8192, 64, 64))
    assert_fails(sparse + dma(8192, 64, 80), "KERNEL_WAIT is missing")


def test_buffered_weights_must_have_arrived():
    fetch = dma(160, 8192, 32, DMA0_SRC_REGION=0)
    assert_fails(fetch + conv(WEIGHT_REGION=1, WEIGHT_BASE=8192), "the weight stream shares bytes")


def test_weights_or_scales_that_a_kernel_wrote_need_a_kernel_wait():
    stream = pool(target=8192) + conv(SCALE_REGION=1, SCALE_BASE=8192)
    assert_fails(stream, "KERNEL_WAIT is missing: the scale stream is the OFM")


def test_only_the_u65_runs_two_transfers_at_once():
    first, second = dma(0, 8192), dma(8192, 12288)
    simulate(first + second)
    assert_fails(first + second, "DMA_WAIT is missing", U65)
    simulate(first + dma_wait() + second, U65)
    between = dma(4096, 6144)
    assert_fails(first + between + second, "DMA_WAIT is missing", U65)
    simulate(first + between + dma_wait(1) + second, U65)


def test_a_u65_kernel_may_have_to_wait_for_the_transfer_before_last():
    transfers = [(Code.PARALLEL_MODE, 0), *dma(8192, 0), *dma(8192, 12288)]
    kernel = pool(OFM_BLK_HEIGHT_M1=1, IFM_IB_END=10)
    assert_fails(transfers + kernel, "DMA_WAIT is missing", U65)
    simulate(transfers + dma_wait(1) + kernel, U65)


def consumer(rows, **registers):
    return lambda blockdep: pool(4096, 8192, (rows, 4, 16), BLOCKDEP=blockdep, **registers)


@pytest.mark.parametrize(
    ("rows", "second", "limit"),
    [
        (1, consumer(1), 0),
        (2, consumer(2), 1),
        (3, consumer(3), 2),
        # The first window reaches the producer's second row, but not if it starts in the padding.
        (3, consumer(2, KERNEL_HEIGHT_M1=1, IFM_HEIGHT0_M1=2), 1),
        (3, consumer(3, KERNEL_HEIGHT_M1=1, IFM_PAD_TOP=1), 2),
        # The second block reads the producer's last row.
        (3, consumer(2, KERNEL_STRIDE=2, IFM_HEIGHT0_M1=2), 1),
        (2, consumer(4, IFM_UPSCALE=1), 1),
        # A rolling buffer, whose second tile starts at the row written last.
        (4, consumer(2, IFM_HEIGHT0_M1=0, IFM_BASE2=4096 + 192), 1),
        (3, lambda b: elementwise(IFM2_BASE0=4096, OFM_BASE0=8192, BLOCKDEP=b), 2),
        (
            1,
            lambda b: elementwise(IFM2_BASE0=4096, OFM_BASE0=8192, IFM2_BROADCAST=7, BLOCKDEP=b),
            0,
        ),
    ],
)
def test_blockdep_may_reach_its_exact_limit_and_no_further(rows, second, limit):
    first = pool(shape=(rows, 4, 16))
    simulate(first + second(limit))
    assert_fails(first + second(limit + 1), f"BLOCKDEP is {limit + 1}, but above {limit} it")
    simulate(first + kernel_wait() + second(3))


def test_each_slice_of_summed_channels_is_a_job():
    shape = (1, 4, 64)
    first = pool(shape=shape)  # four blocks of 16 channels; a job sums 32
    total = {"mode": 2, "OFM_DEPTH_M1": 0}
    simulate(first + pool(4096, 8192, shape, BLOCKDEP=1, **total))
    assert_fails(first + pool(4096, 8192, shape, BLOCKDEP=2, **total), "above 1")


def test_a_kernel_may_overwrite_what_the_last_one_read():
    simulate(pool() + pool(8192, 0, BLOCKDEP=3))


def test_a_table_must_be_loaded_whole_and_in_its_slot():
    user = pool(ACTIVATION=17)
    for load in ([], load_table(), load_table(TABLES + 256, 240)):
        assert_fails(load + user, "table is not in SHRAM")
    assert_fails(load_table(TABLES + 256)[:-1] + user, "DMA_WAIT is missing: the table")
    simulate(load_table(TABLES + 256) + user)


def test_a_table_in_use_cannot_be_replaced():
    start = load_table() + pool(ACTIVATION=16)
    assert_fails(start + load_table(), "KERNEL_WAIT is missing")
    simulate(start + load_table(TABLES + 256))


def test_with_16_banks_an_operation_without_a_table_destroys_the_tables():
    plain, user, load = pool(**SMALL), pool(ACTIVATION=16, **SMALL), load_table(SMALL_TABLES)
    assert_fails(load + plain + user, "destroyed", "ethos-u55-64")
    assert_fails(plain + load + user, "KERNEL_WAIT is missing", "ethos-u55-64")
    assert_fails(load + user + pool(BLOCKDEP=1, **SMALL), "destroys the table", "ethos-u55-64")
    simulate(plain + kernel_wait() + load + user + user + plain, "ethos-u55-64")
    simulate(load_table() + pool() + pool(ACTIVATION=16) + pool(BLOCKDEP=3))


@pytest.mark.parametrize(
    "commands",
    [
        pool(0, 16),
        pool(64, 0),
        pool(0, 0, OFM_STRIDE_X=64, OFM_STRIDE_Y=16),
        pool(0, 0, KERNEL_HEIGHT_M1=1, IFM_PAD_BOTTOM=1),
        pool(0, 16, OFM_REGION=2),
        conv(0, 0),
        elementwise(OFM_BASE0=2048, IFM2_BROADCAST=1),
    ],
)
def test_an_ofm_may_not_overlap_an_input(commands):
    assert_fails(commands, "the OFM overlaps (the IFM|IFM2) other than element for element")


@pytest.mark.parametrize(
    "commands",
    [
        pool(0, 0),
        pool(0, 0, OFM_HEIGHT0_M1=1, OFM_BASE2=128),
        pool(0, 16, IFM_STRIDE_X=32, IFM_STRIDE_Y=128, OFM_STRIDE_X=32, OFM_STRIDE_Y=128),
        elementwise(OFM_BASE0=0),
        elementwise(OFM_BASE0=2048),
    ],
)
def test_an_ofm_may_replace_an_input_in_place_or_interleave_with_it(commands):
    simulate(commands)
