"""Each race that running a U85 stream in order would hide is refused, and its remedy accepted."""

import numpy as np
import pytest

from npuc_ethosu.simulator import SimulationError
from support.assembler import feature_map, noise
from support.u85_assembler import (
    CHAINED,
    INT8,
    INT8_TABLE,
    OFM_INT8,
    chained,
    conv,
    dma,
    dma_wait,
    elementwise,
    gather,
    kernel_wait,
    load_table,
    matmul,
    member,
    pool,
    resize,
    simulate,
)

TABLE = {"ACTIVATION": INT8_TABLE}
HEAD = pool(**chained(0))
OTHERS = [dma(12288, 13312 + 256 * n) for n in range(4)]


@pytest.mark.parametrize(
    ("first", "wait", "second"),
    [
        (dma(8192, 0), dma_wait(), pool()),
        (dma(8192, 4096), dma_wait(), pool()),
        (dma(4096, 8192), dma_wait(), pool()),
        (dma(0, 8192), dma_wait(), dma(8192, 4096)),
        (dma(8192, 0) + OTHERS[0] + OTHERS[1] + OTHERS[2], dma_wait(3), pool()),
        (dma(8192, 2048) + HEAD, dma_wait(), member()),
        (dma(8192, 1024, 4), dma_wait(), gather(DMA0_DST=4096, DMA0_IDX=1024)),
        (load_table(), dma_wait(), pool(**TABLE)),
        (pool(), kernel_wait(), dma(4096)),
        (pool(), kernel_wait(), dma(8192, 0)),
        (pool() + pool("SUM", 2048, 6144), kernel_wait(1), dma(4096)),
        (HEAD + member(), kernel_wait(), dma(8192, 0)),
        (pool() + pool("SUM", 1024, **chained(0)) + member(target=6144), kernel_wait(1), dma(4096)),
        (load_table() + dma_wait() + pool(**TABLE), kernel_wait(), load_table()),
        (pool(target=1024), kernel_wait(), gather(DMA0_IDX=1024)),
    ],
    ids=range(15),
)
def test_a_missing_wait(first, wait, second):
    with pytest.raises(SimulationError, match=f"a {wait[0][0].name} is missing"):
        simulate(first + second)
    simulate(first + wait + second, arena=np.zeros_like(noise()))


def test_a_wait_that_leaves_one_too_many():
    with pytest.raises(SimulationError, match="DMA_WAIT is missing"):
        simulate(dma(8192, 0) + OTHERS[0] + dma_wait(2) + pool())


def test_a_full_queue_has_finished_its_oldest():
    simulate(dma(8192, 0) + [command for other in OTHERS for command in other] + pool())
    simulate(pool() + pool("SUM", 0, 5120) + pool("SUM", 0, 6144) + dma(4096))


def test_scales_that_a_kernel_writes_need_a_wait():
    reader = conv(target=8192, SCALE_REGION=1, SCALE_BASE=4096)
    with pytest.raises(SimulationError, match="KERNEL_WAIT is missing: the scale stream"):
        simulate(pool() + reader)


TALL = 8, 4, 16
ROWS = pool(shape=TALL)
THREE_ROWS = {"KERNEL_HEIGHT_M1": 2, "IFM_PAD_TOP": 1, "IFM_PAD_BOTTOM": 1}


def chain_reading(address, dependency):
    common = {"shape": TALL, "BLOCKDEP": dependency}
    return pool(**chained(0), **common) + member(target=8192, IFM2_BASE0=address, **common)


@pytest.mark.parametrize(
    ("writer", "reader", "largest"),
    [
        (pool(), lambda b: pool("SUM", 4096, 8192, BLOCKDEP=b), 3),
        (ROWS, lambda b: pool("MAX", 4096, 8192, TALL, BLOCKDEP=b, **THREE_ROWS), 6),
        (ROWS, lambda b: pool("SUM", 4096 + 5 * 64, 8192, (3, 4, 16), BLOCKDEP=b), 2),
        (
            ROWS,
            lambda b: elementwise(target=8192, IFM2_BASE0=4096 + 447, IFM2_BROADCAST=7, BLOCKDEP=b),
            1,
        ),
        (
            ROWS,
            lambda b: elementwise(target=8192, IFM2_BASE0=4096 + 448, IFM2_BROADCAST=7, BLOCKDEP=b),
            0,
        ),
        (ROWS, lambda b: chain_reading(4096 + 128, b), 5),
        (HEAD + member(), lambda b: pool("SUM", 4096, 8192, BLOCKDEP=b), 3),
        (pool(OFM_PRECISION=OFM_INT8 | 1 << 9), lambda b: pool("SUM", 4096, 8192, BLOCKDEP=b), 0),
        (pool(OFM_PRECISION=OFM_INT8 | 1 << 11), lambda b: pool("SUM", 4096, 8192, BLOCKDEP=b), 0),
        (pool(target=2048), lambda b: matmul(BLOCKDEP=b), 0),
        (pool(), lambda b: resize(source=4096, target=8192, BLOCKDEP=b), 3),
    ],
    ids=[
        "rows",
        "window",
        "slice",
        "byte",
        "next byte",
        "member",
        "after a chain",
        "reversed",
        "transposed",
        "weights",
        "resize",
    ],
)
def test_blockdep_is_exact_to_the_byte(writer, reader, largest):
    simulate(writer + reader(largest))
    with pytest.raises(SimulationError, match=f"BLOCKDEP is {largest + 1}, but above {largest}"):
        simulate(writer + reader(largest + 1))
    simulate(writer + kernel_wait() + reader(7))


def test_a_sum_over_depth_has_a_job_for_each_slice():
    """The last block holds channels 240 to 255, which the fourth slice of 64 reads."""
    writer = pool(shape=(1, 4, 256), OFM_BLK_DEPTH_M1=63)
    deep = feature_map("IFM", 4096, (1, 4, 256)) | {"IFM_DEPTH_M1": 255}
    simulate(writer + pool("REDUCE_SUM", 0, 8192, (1, 4, 1), BLOCKDEP=3, **deep))
    with pytest.raises(SimulationError, match="above 3"):
        simulate(writer + pool("REDUCE_SUM", 0, 8192, (1, 4, 1), BLOCKDEP=4, **deep))


@pytest.mark.parametrize(
    "commands",
    [
        pool(target=16),
        conv(target=0),
        pool("MAX", target=0, **THREE_ROWS),
        pool(target=0, OFM_PRECISION=OFM_INT8 | 1 << 11),
        pool(target=0, OFM_PRECISION=OFM_INT8 | 1 << 9),
        conv(**chained(0) | {"OFM_PRECISION": INT8 | CHAINED}) + member(target=0),
        HEAD + member(target=2064),
        pool(OFM_STRIDE_Y=32),
        dma(0, 128),
        gather(DMA0_DST=112),
    ],
    ids=range(10),
)
def test_overlap_is_refused(commands):
    with pytest.raises(SimulationError, match="overlaps"):
        simulate(commands)


@pytest.mark.parametrize(
    "commands", [pool(target=0), elementwise(target=2048), HEAD + member(target=0)], ids=range(3)
)
def test_element_for_element_is_no_overlap(commands):
    simulate(commands)


@pytest.mark.parametrize(
    "loads", [[], load_table(length=240), load_table(256)], ids=["none", "part", "another"]
)
def test_a_table_must_be_loaded(loads):
    with pytest.raises(SimulationError, match="table has not been loaded"):
        simulate(loads + dma_wait() + pool(**TABLE))


@pytest.mark.parametrize(
    "register", ["IFM_PRECISION", "IFM_ZERO_POINT", "IFM2_BASE0", "IFM2_STRIDE_Y", "OFM_PRECISION"]
)
def test_registers_are_lost_around_a_chain(register):
    unset = {register: None}
    simulate(elementwise() + elementwise(**unset))
    streams = [elementwise(**chained(0)) + member(**unset), HEAD + member() + elementwise(**unset)]
    if register != "OFM_PRECISION":
        streams.append(elementwise() + elementwise(**chained(0) | unset) + member())
    for commands in streams:
        with pytest.raises(SimulationError, match=f"{register} must be set again"):
            simulate(commands)
