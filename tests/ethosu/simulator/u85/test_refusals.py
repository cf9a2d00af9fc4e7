"""A U85 stream that breaks a rule of the hardware is refused, with the rule."""

import numpy as np
import pytest

from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.simulator import SimulationError
from support.u85_assembler import (
    BRICKS,
    CHAINED,
    FROM_IFM2,
    FROM_KEPT,
    INT8,
    INT8_TABLE,
    INT16,
    INT32,
    KEEP,
    MICRO_1X2,
    MICRO_1X4,
    MICRO_2X2,
    NO_CLAMP,
    NO_OUTPUT,
    NOWHERE,
    OFM_INT8,
    OFM_INT32,
    ONE_BLOCK,
    SCALES_BYTES,
    WIDE,
    chained,
    constants,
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
    weight_streams,
)

HEAD = pool(**chained(0))
KEPT = pool(**KEEP, **ONE_BLOCK)
RESUME = {"ACC_FORMAT": MICRO_1X4 | FROM_KEPT, **ONE_BLOCK}
WORDS = {"size_bytes": 4, "ACTIVATION": NO_CLAMP}
ARGMAX = {"shape": (4, 1, 16), "KERNEL_WIDTH_M1": 3, "OFM_SCALE": 5 << 45 | 16 << 32 | 1}
FAST = {"WEIGHT_FORMAT": 1, "WEIGHT1_LENGTH": 0}


def unary(buffer):
    return member(buffer, "ABS", **chained(buffer + 1))


def stored(order=0, reverse=0, flags=0):
    return {"OFM_PRECISION": OFM_INT8 | order << 11 | reverse << 9 | flags, "OFM_STRIDE_C": 64}


def refusals(*cases):
    return pytest.mark.parametrize(("commands", "words"), cases, ids=[words for _, words in cases])


def assert_refused(commands, words, **options):
    with pytest.raises(SimulationError, match=words):
        simulate(commands, **options)


@refusals(
    (pool(IFM_UPSCALE=None), "IFM_UPSCALE has not been set"),
    (conv(OFM_SCALE=None), "OFM_SCALE has not been set"),
    (pool(OFM_SCALE=1 << 31), "OFM_SCALE is 0x80000000, which does not fit"),
    (pool(OFM_SCALE=6 << 45 | 1), "rounding of OFM_SCALE has the reserved value 6"),
    (pool(ACTIVATION=16), "kind of table has the reserved value 16"),
    (pool(**stored(order=4)), "transposition has the reserved value 4"),
    (pool(IFM_PRECISION=INT8 | 0x4000), "3x1 tiles"),
    (pool(IFM_PRECISION=INT8 | CHAINED), "only an elementwise operation"),
    (elementwise(IFM2_BROADCAST=8), "disagree on whether it is scalar"),
    (elementwise(IFM2_BROADCAST=8, IFM2_PRECISION=INT8 | NOWHERE, OP_SCALAR=200), "no int8"),
    (elementwise(IFM_BROADCAST=4), "depth of 16, not 1"),
    (elementwise(IFM_UPSCALE=1), "IFM_UPSCALE is set"),
    (kernel_wait(2), "does not fit its field"),
    ([(Code.BRANCH, 0)], "does not follow branches"),
)
def test_registers(commands, words):
    assert_refused(commands, words)


@refusals(
    (pool(**WORDS), "cannot take an IFM of int32"),
    (elementwise("DIV"), "cannot take an IFM of int8"),
    (elementwise(IFM2_PRECISION=INT16), "but IFM2 is int16"),
    (pool(IFM_DEPTH_M1=7), "depth is 8 but"),
    (pool("REDUCE_SUM"), "not 1"),
    (pool("REDUCE_SUM", shape=(4, 4, 1), ACC_FORMAT=MICRO_1X4 | WIDE), "needs 32-bit"),
    (pool(size_bytes=2, IFM_ZERO_POINT=1), "int16, and cannot have the zero point 1"),
    (pool(OFM_ZERO_POINT=128), "OFM cannot have the zero point 128"),
    (elementwise("MUL", IFM_SCALE=3), "its inputs cannot be scaled"),
    (elementwise(IFM2_SCALE=3, **WORDS), "int32 inputs cannot be scaled"),
    (elementwise("SHR", OFM_SCALE=3), "result cannot be scaled"),
    (pool("AVERAGE", KERNEL_WIDTH_M1=8), "limited to 8x8"),
    (pool(KERNEL_STRIDE=0x41), "stride is 4"),
    (pool("ARGMAX_X", **ARGMAX), "cannot give an OFM of int8"),
    (pool("ARGMAX_X", **ARGMAX | {"OFM_SCALE": 1, "OFM_PRECISION": OFM_INT32}), "16 bits"),
    (conv(OFM_PRECISION=OFM_INT8), "global scale"),
    (matmul(shape=(2, 4, 16)), "more than one row"),
    (matmul(WEIGHT_FORMAT=1), "WEIGHT_FORMAT must be 0"),
    (pool(ACTIVATION_MAX=128), "wider than int8"),
    (pool(ACTIVATION=7), "table gives int32"),
    (pool(size_bytes=2, ACTIVATION=8 | 1 << 5), "2048 to 4096 of the table RAM"),
    (pool(size_bytes=2, source=1), "not aligned to 2"),
    (conv(SCALE_BASE=8), "scales is not aligned"),
    (pool(target=16200), "out of bounds"),
    (pool(OFM_REGION=0, target=0), "holds the constants"),
    (pool(shape=(9000, 9000, 1)), "simulator's limit"),
)
def test_operations(commands, words):
    assert_refused(commands, words)


@refusals(
    (pool(**stored(order=1, reverse=1)), "both transposed and reversed"),
    (pool(**stored(order=1, flags=CHAINED), OFM_REGION=0), "chained OFM cannot be transposed"),
    (elementwise(**stored(order=1)), "only as HWC, HCW or CHW"),
    (elementwise(**stored(reverse=1)), "not reversed"),
    (pool(**stored(reverse=3, flags=BRICKS)), "needs the NHWC layout"),
    (pool(**stored(reverse=3), OFM_BLK_DEPTH_M1=31), "at most 16 deep"),
    (pool(**stored(order=2, flags=BRICKS)), "not in whole bricks"),
    (pool(**stored(order=2), OFM_BLK_DEPTH_M1=143), "stored as 1x144x4"),
    (resize(**stored(order=1)), "cannot transpose"),
    (resize("REPLICATE"), "replication"),
    (resize(OFM_SCALE=16 << 32 | 3), "only be shifted"),
    (resize(IFM2_ZERO_POINT=1), "IFM2_ZERO_POINT must be 0"),
    (resize(RESIZE_X_OFFSET=2), "a pixel or more"),
    (resize(RESIZE_X=1), "block step of RESIZE_X"),
    (resize(OFM_BLK_DEPTH_M1=31), "limit of 1x61x16"),
    (resize(OFM_BLK_WIDTH_M1=63, RESIZE_X=31 << 36 | 1 << 16 | 1), "1x64x16 is above"),
)
def test_rearrangements(commands, words):
    assert_refused(commands, words)


@refusals(
    (member(), "no operation has filled"),
    (HEAD, "STOP at word .* inside the chain"),
    (HEAD + dma() + member(), "DMA at word .* inside the chain"),
    (HEAD + kernel_wait() + member(), "KERNEL_WAIT at word .* inside the chain"),
    (HEAD + elementwise(), "does not take the chained OFM"),
    (pool(**chained(1)) + member(1), "buffer 1, not 0"),
    (HEAD + unary(0) + member(0), "not the last filled"),
    (HEAD + unary(0) + unary(1) + unary(2) + member(3), "at most 4 members"),
    (elementwise(**chained(0)) + member(**chained(1)) + member(1), "at most 3 inputs"),
    (resize(**chained(0)), "cannot start a chain"),
    (HEAD + member(IFM_DEPTH_M1=15), "IFM_DEPTH_M1 is set"),
    (HEAD + member(IFM_BROADCAST=1), "cannot be broadcast"),
    (HEAD + member(mode="ABS", IFM_PRECISION=INT16 | CHAINED), "was left int8"),
    (HEAD + member(shape=(2, 4, 16)), "OFM size is 2x4x16"),
    (HEAD + member(**ONE_BLOCK), "block is 4x4x16"),
    (HEAD + member(BLOCKDEP=1), "BLOCKDEP is 1, but that of the chain"),
    (HEAD + member(**stored(order=2)), "chain's OFM is transposed"),
    (pool(**KEEP), "kept for one block"),
    (pool(**RESUME), "kept none"),
    (KEPT + pool(**RESUME) + pool(**RESUME), "the last operation kept none"),
    (KEPT + pool(**RESUME | {"OFM_BLK_WIDTH_M1": 7}), "block width is 8"),
    (KEPT + pool(**RESUME | {"ACC_FORMAT": MICRO_2X2 | FROM_KEPT}), "micro-block is 2x2x16"),
    (KEPT + elementwise(**RESUME), "no accumulators"),
    (pool(ACC_FORMAT=MICRO_1X4 | NO_OUTPUT), "disagree on whether there is an output"),
    (pool("NONE", ACC_FORMAT=MICRO_1X4 | FROM_IFM2), "start from int32, not int8"),
    (pool("NONE"), "starts from zero"),
)
def test_chains_and_kept_accumulators(commands, words):
    assert_refused(commands, words)


@pytest.mark.parametrize(
    ("macs", "commands", "words"),
    [
        (512, pool(ACC_FORMAT=MICRO_1X2), "no 1x2 micro-block"),
        (256, pool(), "1x4x8 cannot serve"),
        (256, pool(size_bytes=2, ACC_FORMAT=MICRO_1X2), "1x2x16 cannot serve"),
        (256, conv(ACC_FORMAT=MICRO_1X2), "1x2x16 cannot serve"),
        (2048, pool(), "1x4x64 cannot serve"),
        (1024, matmul(ACC_FORMAT=0x400, OFM_BLK_HEIGHT_M1=1), "2x4x16 cannot serve"),
        (1024, matmul(), "not a multiple of the micro-block 1x4x32"),
        (512, pool(OFM_BLK_WIDTH_M1=1), "not a multiple"),
        (256, conv(OFM_BLK_DEPTH_M1=7), "splits the OFM's depth"),
        (512, pool(OFM_BLK_HEIGHT_M1=32, OFM_BLK_WIDTH_M1=15), "33792 bytes of the accumulator"),
        (512, conv(ACC_FORMAT=MICRO_1X4 | WIDE, OFM_BLK_HEIGHT_M1=64), "33280 bytes of the acc"),
        (512, conv(OFM_BLK_HEIGHT_M1=64), "16640 bytes of the IFM RAM"),
    ],
)
def test_blocks(macs, commands, words):
    assert_refused(commands, words, macs=macs)


def test_the_largest_blocks_fit():
    simulate(pool(OFM_BLK_HEIGHT_M1=31, OFM_BLK_WIDTH_M1=15) + conv(OFM_BLK_HEIGHT_M1=63))


def fast(header, size_bytes=1024):
    return constants()[:SCALES_BYTES] + header.to_bytes(32, "little") + bytes(2 * size_bytes)


@pytest.mark.parametrize(
    ("registers", "fixed", "words"),
    [
        ({}, constants(weight_streams(slice_depth=32)), "256 weights, not 512"),
        ({}, constants(weight_streams(np.eye(16, 64, 1))), "padding should be 0"),
        ({"WEIGHT1_LENGTH": 0}, None, "WEIGHT1_LENGTH is 0"),
        ({"SCALE_LENGTH": 144}, None, "short of 160"),
        ({}, constants(record=[0] * 7 + [128, 0, 0]), "above 31 bits"),
        ({"ACC_FORMAT": MICRO_1X4 | WIDE}, constants(record=[0] * 7 + [128, 0, 0]), "15 bits"),
        ({"WEIGHT_FORMAT": 16}, constants(weight_streams(np.ones((16, 16)), 128, 16)), "not 2:4"),
        ({"WEIGHT_FORMAT": 16}, constants(weight_streams(-128 * np.eye(16), 128, 16)), "-127 to"),
        ({"WEIGHT_FORMAT": 1}, None, "has one stream"),
        (FAST, fast(4), "reserved bits"),
        (FAST, fast(0), "1056 bytes, not 544"),
        (FAST | {"WEIGHT_FORMAT": 17}, fast(0), "cannot have a palette"),
    ],
    ids=range(12),
)
def test_weights(registers, fixed, words):
    assert_refused(conv(**registers), words, fixed=fixed)


@refusals(
    (dma(length=0), "no bytes"),
    (dma(DMA0_SRC_REGION=0x103), "source is the table RAM"),
    (load_table(8), "not aligned"),
    (load_table(2048), "of the table RAM"),
    (gather(DMA0_DST_REGION=0x801), "both sides"),
    (gather(DMA0_IDX=1026), "indices are not aligned"),
    (gather(DMA0_IDX_MAX=2000), "source is out of bounds"),
    (gather(), "is outside 0 to 7"),
)
def test_transfers(commands, words):
    assert_refused(commands, words)


@refusals(
    (elementwise("MUL", **WORDS), "overflows the int32"),
    (elementwise("SHL", **WORDS), "shift is outside"),
    (
        elementwise("DIV", IFM2_BROADCAST=8, IFM2_PRECISION=INT32 | NOWHERE, OP_SCALAR=0, **WORDS),
        "by zero",
    ),
    (elementwise(IFM_SCALE=1 << 30), "scaled input overflows"),
    (pool("REDUCE_SUM", shape=(1, 4, 1), IFM_DEPTH_M1=15, **WORDS), "32-bit accumulators"),
    (pool("MAX", IFM_PAD_TOP=1), "nothing but padding"),
    (load_table() + dma_wait() + elementwise(ACTIVATION=INT8_TABLE | NO_CLAMP), "table's index"),
)
def test_values_whose_result_is_unknown(commands, words):
    assert_refused(commands, words)
