"""Each rule about a single command can fail, and the message names the command."""

import numpy as np
import pytest

from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.u55.commands import Code, pack
from npuc_ethosu.simulator import SimulationError, run_payload
from support.assembler import (
    ARENA_BYTES,
    BRICKS,
    SHRAM,
    TABLES,
    assemble,
    constants,
    conv,
    dma,
    elementwise,
    noise,
    pool,
    simulate,
)

REDUCE = {"mode": 2, "OFM_DEPTH_M1": 0}
INT16_IFM = {"IFM_PRECISION": 5, "IFM_STRIDE_X": 32, "IFM_STRIDE_Y": 128}
INT32_IFM = {"IFM_PRECISION": 9, "IFM_STRIDE_X": 64, "IFM_STRIDE_Y": 256, "IFM_IB_END": 10}
INT32_OFM = {"OFM_PRECISION": 0x105, "OFM_STRIDE_X": 64, "OFM_STRIDE_Y": 256}
FLAT = {"IFM_STRIDE_X": 0, "IFM_STRIDE_Y": 0, "IFM_HEIGHT0_M1": 65535, "IFM_WIDTH0_M1": 65535}

REGISTERS = [
    (pool(IFM_ZERO_POINT=None), "IFM_ZERO_POINT has not been set"),
    (pool(OFM_HEIGHT0_M1=1), "OFM_BASE2 has not been set"),
    (pool(IFM_PAD_TOP=128), "IFM_PAD_TOP is 0x80, which does not fit"),
    (pool(OFM_BLK_HEIGHT_M1=32), "OFM_BLK_HEIGHT_M1 is 0x20, which does not fit"),
    (pool(BLOCKDEP=4), "BLOCKDEP is 0x4"),
    (pool(OFM_SCALE=64 << 32), "OFM_SCALE is"),
    (pool(mode=3), "mode has the reserved value 3"),
    (pool(IFM_UPSCALE=3), "IFM_UPSCALE has the reserved value"),
    (pool(ACTIVATION=5), "activation has the reserved value"),
    (pool(ACTIVATION=0x1000), "clip range has the reserved value"),
    (pool(ACTIVATION_MIN=5, ACTIVATION_MAX=4), "minimum 5 is above its maximum 4"),
    (pool(IFM_PRECISION=13), "int64, which the NPU lacks"),
    (elementwise(IFM_PRECISION=0x301), "scale mode has the reserved value"),
    (elementwise(OPA_SCALE=1 << 16), "takes a 16-bit factor"),
    (elementwise(IFM2_BROADCAST=0x80, IFM2_SCALAR=128), "128, which is no int8"),
    ([(Code.DMA_WAIT, 2)], "parameter is 2"),
    (dma(length=0), "moves no bytes"),
    (dma(DMA0_DST_REGION=0x201), "no DMA stride mode 1"),
]
SHAPES_AND_TYPES = [
    (pool(IFM_DEPTH_M1=7), "depth is 8 but the OFM's is 16"),
    (pool(mode=2), "depth is 16, not 1"),
    (pool(KERNEL_STRIDE=0x41, **FLAT), "stride is 4"),
    (conv(KERNEL_STRIDE=8, KERNEL_WIDTH_M1=1, **FLAT), "cannot span 2"),
    (pool(KERNEL_STRIDE=8), "cannot be dilated"),
    (pool(IFM_PAD_LEFT=1), "nothing but padding"),
    (conv(IFM_PAD_TOP=4), "leaves no IFM"),
    (pool(KERNEL_WIDTH_M1=8, IFM_PAD_LEFT=8), "limited to 8x8"),
    (pool(KERNEL_HEIGHT_M1=256, **FLAT), "a height of 256"),
    (pool(KERNEL_WIDTH_M1=1, IFM_PAD_LEFT=1, OFM_SCALE=2), "padded average cannot be scaled"),
    (conv(**INT32_IFM), "cannot take an int32 IFM"),
    (pool(ACC_FORMAT=1, **REDUCE, **INT32_IFM), "32-bit accumulators"),
    (elementwise("SHL"), "takes int32, not int8"),
    (elementwise(IFM2_PRECISION=5), "IFM is int8 but IFM2 is int16"),
    (elementwise(size_bytes=4, IFM2_ZERO_POINT=1), "cannot have a zero point"),
    (elementwise(size_bytes=4, OPB_SCALE=2), "int32 operands cannot be scaled"),
]
ADDRESSES = [
    (pool(1, **INT16_IFM), "IFM, 1, is not aligned to 2"),
    (pool(8, IFM_PRECISION=1 | BRICKS, IFM_STRIDE_C=64), "IFM, 8, is not aligned to 16"),
    (pool(IFM_PRECISION=1 | BRICKS, IFM_STRIDE_C=72), "IFM, 72, is not aligned to 16"),
    (conv(WEIGHT_BASE=168), "of the weights is not aligned"),
    (conv(SCALE_LENGTH=170), "of the scales is not aligned"),
    (dma(source=8), "of the source is not aligned"),
    (dma(length=24), "of the destination is not aligned"),
    (pool(target=ARENA_BYTES - 255), "the OFM is out of bounds"),
    (pool(IFM_STRIDE_Y=-64), "the IFM is out of bounds: bytes -192"),
    (elementwise(IFM2_BASE0=1 << 32), "IFM2 is out of bounds"),
    (conv(WEIGHT_LENGTH=4096), "the weight stream is out of bounds"),
    (dma(target=ARENA_BYTES), "the destination is out of bounds"),
    (dma(target=TABLES + 2048, DMA0_DST_REGION=SHRAM), "out of bounds: .* of SHRAM"),
    (dma(target=TABLES - 16, DMA0_DST_REGION=SHRAM), "SHRAM below the tables"),
    (pool(IFM_REGION=5), "region 5, which has no memory"),
    (pool(target=0, shape=(1, 1, 16), OFM_REGION=0), "holds the constants"),
    (dma(target=0, length=16, DMA0_DST_REGION=0), "holds the constants"),
]
BLOCKS = [
    (pool(OFM_BLK_WIDTH_M1=2), "not a multiple of the micro-block 1x2x8"),
    (pool(OFM_BLK_DEPTH_M1=7), "no multiple of 16"),
    (pool(IFM_IB_END=5), "needs 4 SHRAM banks for the IFM"),
    (pool(OFM_BLK_HEIGHT_M1=7, OFM_BLK_WIDTH_M1=17), "needs 8 SHRAM banks for the IFM"),
    (pool(AB_START=15), "needs 8 SHRAM banks for the accumulators"),
    (pool(ACC_FORMAT=1), "needs 12 SHRAM banks for the accumulators"),
    (pool(IFM_IB_END=15), "past the accumulators' start"),
    (elementwise(IFM2_IB_START=5), "needs 4 SHRAM banks for the IFM"),
    (elementwise(IFM2_IB_START=19), "needs 4 SHRAM banks for IFM2"),
    (elementwise(IFM_IB_END=24, AB_START=24), "from 24 up to 22"),
]
UNCONFIRMED = [
    (pool(OFM_PRECISION=0x4101), "OFM's rounding is TRUNCATE"),
    (elementwise(IFM_PRECISION=0x4101), "operands' rounding is TRUNCATE"),
    (pool(KERNEL_STRIDE=0x20), "4x4 sub-kernels"),
    (pool(ACC_FORMAT=2), "ACC_FORMAT is 2"),
    (pool(OFM_PRECISION=1), "global scale is off"),
    (conv(OFM_PRECISION=0x101, WEIGHT_LENGTH=16), "a global scale is asked for"),
    (pool(ACTIVATION=3), "TANH has an int8 OFM"),
    (pool(ACTIVATION=0x5000), "clip range is wider"),
    (pool(ACTIVATION=16, **INT32_OFM), "a table maps int32 to int32"),
    (pool(KERNEL_WIDTH_M1=1, IFM_WIDTH0_M1=4, **REDUCE), "kernel is not 1x1"),
    (pool(OFM_STRIDE_Y=48), "the OFM overlaps itself"),
    (dma(0, 16), "destination overlaps the source"),
    (dma(DMA0_SRC_REGION=SHRAM), "the source is SHRAM"),
    (elementwise(IFM_UPSCALE=1), "IFM_UPSCALE is set"),
    (elementwise(size_bytes=4, IFM2_BROADCAST=0x80, IFM2_SCALAR=1), "used with int32"),
    (elementwise("MUL", OFM_SCALE=3, **INT32_OFM), "scaled by more than a shift"),
    (elementwise(size_bytes=4), "overflows the int32 OFM"),
    (elementwise("SHR", size_bytes=4), "a shift is outside 0 to 63"),
    (pool(**REDUCE, **INT32_IFM), "overflows the 32-bit accumulators"),
]
LIMITS = [
    (conv(KERNEL_HEIGHT_M1=60000, KERNEL_WIDTH_M1=60000, **FLAT), "limit of 67108864 elements"),
    (conv(KERNEL_HEIGHT_M1=8000, KERNEL_WIDTH_M1=8000, IFM_DEPTH_M1=0, **FLAT), "more work"),
    (conv(KERNEL_HEIGHT_M1=999, KERNEL_WIDTH_M1=999, **FLAT), "too short for a kernel"),
]
CASES = REGISTERS + SHAPES_AND_TYPES + ADDRESSES + BLOCKS + UNCONFIRMED + LIMITS


@pytest.mark.parametrize(("commands", "words"), CASES, ids=[words for _, words in CASES])
def test_a_command_that_breaks_a_rule_is_refused(commands, words):
    word = len(pack(commands)) // 4 - 1
    with pytest.raises(SimulationError, match=rf"^Ethos-U command \w+ at word {word}: .*{words}"):
        simulate(commands)


@pytest.mark.parametrize(
    "commands",
    [
        pool(target=ARENA_BYTES - 256),
        pool(IFM_BASE1=-1, IFM_STRIDE_C=3, WEIGHT_REGION=77, IFM2_IB_START=999),
        elementwise(KERNEL_STRIDE=0xFFFF, IFM_PAD_TOP=None),
    ],
)
def test_the_last_byte_may_be_used_and_unread_registers_may_hold_anything(commands):
    simulate(commands)


@pytest.mark.parametrize(
    ("fixed", "words"),
    [
        (constants(np.zeros(256, np.int16)), "256 weights, which is too few"),
        (constants(np.zeros(528, np.int16)), "528 weights, not 512"),
        (constants(np.ones(512, np.int16)), "where its padding should be 0"),
        (constants(shift=64), "a shift of 64"),
        (constants()[:160] + bytes(32), "the weight stream"),
    ],
    ids=range(5),
)
def test_weights_and_scales_must_match_the_operation(fixed, words):
    with pytest.raises(SimulationError, match=words):
        simulate(conv(WEIGHT_LENGTH=len(fixed) - 160), pool=fixed)


def test_every_channel_needs_a_scale():
    with pytest.raises(SimulationError, match="144 bytes is short of 160"):
        simulate(conv(SCALE_LENGTH=144))


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        (pool(), "PARALLEL_MODE has not been set"),
        (pool(PARALLEL_MODE=0), "PARALLEL_MODE does not match"),
        (conv(PARALLEL_MODE=1), "WEIGHT1_BASE has not been set"),
        (conv(PARALLEL_MODE=1, OFM_DEPTH_M1=0, WEIGHT1_LENGTH=16), "second core has no channel"),
    ],
)
def test_two_cores_need_their_own_registers(commands, words):
    with pytest.raises(SimulationError, match=words):
        simulate(commands, "ethos-u65-512")


def test_a_stream_must_stop():
    with pytest.raises(SimulationError, match="without a STOP"):
        run_payload(build_payload("ethos-u55-128", pack(pool())), [noise(), noise()])


def test_the_driver_refuses_unaligned_or_too_many_base_addresses():
    arena = noise()
    with pytest.raises(SimulationError, match=r"base address 2 .* not aligned"):
        run_payload(assemble([]), [noise(), arena, arena[8:]])
    with pytest.raises(SimulationError, match="8 base addresses, not 9"):
        run_payload(assemble([]), [arena] * 9)


def test_a_constant_operand_cannot_be_written():
    constant = np.frombuffer(bytes(256), np.uint8)
    with pytest.raises(SimulationError, match="region 2, which is a constant"):
        run_payload(assemble(pool(target=0, OFM_REGION=2)), [noise(), noise(), constant])
