"""What U85 streams compute where Vela shows nothing, what is observed, and the listing."""

import numpy as np
import pytest

from npuc_ethosu.simulator.driver import listing
from support.assembler import feature_map, noise
from support.u85_assembler import (
    CHAINED,
    FROM_KEPT,
    INT8,
    INT8_TABLE,
    KEEP,
    MICRO_1X4,
    NO_CLAMP,
    NOWHERE,
    OFM_INT8,
    ONE_BLOCK,
    SCALES_BYTES,
    SHAPE,
    assemble,
    chained,
    constants,
    conv,
    dma,
    dma_wait,
    elementwise,
    gather,
    load_table,
    member,
    pool,
    simulate,
    weight_streams,
)

A, B = (noise()[start:][:256].view(np.int8).reshape(SHAPE).astype(int) for start in (0, 2048))


def result(commands, dtype=np.int8, shape=SHAPE, **options):
    return simulate(commands, **options)[4096:].view(dtype)[: np.prod(shape)].reshape(shape)


def observed(commands):
    seen = {}
    simulate(commands, observe=seen.__setitem__)
    return seen


def saturated(values):
    return np.clip(values, -128, 127)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (0, [-2, -2, -1, 0, 1, 2, 2]),
        (1, [-2, -1, -1, 0, 1, 1, 2]),
        (2, [-1, -1, -1, 0, 1, 2, 2]),
        (3, [-2, -1, -1, 0, 1, 1, 2]),
        (4, [-1, -1, 0, 0, 0, 1, 1]),
        (5, [-2, -2, -1, 0, 0, 1, 1]),
    ],
)
def test_rounding_modes(mode, expected):
    """Eighths, with a first rounding to halves where the mode rounds twice."""
    arena = noise()
    arena[:7] = np.int8([-13, -11, -7, 0, 7, 11, 12]).view(np.uint8)
    commands = pool(OFM_SCALE=mode << 45 | 29 << 38 | 3 << 32 | 1)
    assert result(commands, arena=arena).ravel()[:7].tolist() == expected


def test_natural_and_symmetric_rounding_differ_at_a_negative_half():
    natural, symmetric = (result(pool(OFM_SCALE=mode << 45 | 1 << 32 | 1)) for mode in (1, 3))
    np.testing.assert_array_equal(natural, A + 1 >> 1)
    np.testing.assert_array_equal(symmetric, np.sign(A) * (abs(A) + 1 >> 1))


def test_without_a_clamp_narrow_results_wrap():
    np.testing.assert_array_equal(result(elementwise()), saturated(A + B))
    np.testing.assert_array_equal(result(elementwise(ACTIVATION=NO_CLAMP)), (A + B).astype(np.int8))


def test_both_inputs_can_be_broadcast():
    commands = elementwise("XOR", IFM_BROADCAST=1, IFM2_BROADCAST=6)
    np.testing.assert_array_equal(result(commands), A[:1] ^ B[:, :1, :1])


def test_a_logical_shift_fills_with_zeros():
    scalar = {"IFM2_BROADCAST": 8, "IFM2_PRECISION": INT8 | NOWHERE, "OP_SCALAR": 2}
    np.testing.assert_array_equal(result(elementwise("LSR", **scalar)), (A & 255) >> 2)


def test_arg_max_down_the_rows():
    registers = feature_map("OFM", 4096, (1, 4, 16), 4) | feature_map("IFM", 0, SHAPE)
    registers |= {"KERNEL_HEIGHT_M1": 3, "OFM_SCALE": 5 << 45 | 16 << 32 | 1}
    indices = result(pool("ARGMAX_Y", shape=(1, 4, 16), **registers), np.int32, (4, 16))
    np.testing.assert_array_equal(indices, A.argmax(axis=0))


def test_a_table_lies_at_its_number_times_its_size():
    registers = feature_map("OFM", 4096, SHAPE, 2) | {"ACTIVATION": 5 | 3 << 5}
    commands = load_table(3 * 512, 512) + dma_wait() + pool(**registers)
    np.testing.assert_array_equal(result(commands, np.int16), noise()[8192:].view("<i2")[A + 128])


def test_the_fast_decoder_subtracts_its_offset():
    raw = (weight_streams(np.eye(16) * 200) - 100).astype(np.int8)
    header = (1 | -100 % 256 << 104).to_bytes(32, "little")
    fixed = constants(record=[0, 0, 0, 0, 1, 0, 0, 0, 8, 0])[:SCALES_BYTES] + header + raw.tobytes()
    got = result(conv(WEIGHT_FORMAT=1, WEIGHT1_LENGTH=0), fixed=fixed)
    np.testing.assert_array_equal(got, A * 200 + 128 >> 8)


def test_a_dma_has_strides_on_both_sides_and_no_alignment():
    strides = {"DMA0_SRC_STRIDE0": 16, "DMA0_SRC_STRIDE1": 64}
    strides |= {"DMA0_DST_STRIDE0": 12, "DMA0_DST_STRIDE1": 3}
    commands = dma(1, 4096, 3, DMA0_SRC_REGION=0x401, DMA0_SIZE0=4, DMA0_SIZE1=4, **strides)
    np.testing.assert_array_equal(result(commands, shape=(4, 4, 3)), A[..., 1:4].transpose(1, 0, 2))


def test_each_member_of_a_chain_is_observed():
    seen = observed(conv(**chained(0) | {"OFM_PRECISION": INT8 | CHAINED}) + member(mode="SUB"))
    assert list(seen) == [0, 1]
    np.testing.assert_array_equal(seen[0], A)
    np.testing.assert_array_equal(seen[1], saturated(A - B))


def test_kept_accumulators_are_counted_but_not_observed():
    resume = {"ACC_FORMAT": MICRO_1X4 | FROM_KEPT, **ONE_BLOCK}
    seen = observed(pool(**KEEP, **ONE_BLOCK) + dma() + pool("SUM", 2048, **resume))
    assert list(seen) == [1]
    np.testing.assert_array_equal(seen[1], saturated(A + B))


def test_an_ofm_is_observed_before_it_is_transposed():
    commands = pool(OFM_PRECISION=OFM_INT8 | 1 << 11)
    np.testing.assert_array_equal(observed(commands)[0], A)
    np.testing.assert_array_equal(result(commands), A.transpose(1, 0, 2))


def test_the_listing():
    commands = load_table() + dma_wait() + pool(**chained(0))
    commands += member(IFM2_SCALE=20 << 38 | 2 << 32 | 3, ACTIVATION=INT8_TABLE) + gather()
    blocks = "block=1x4x16  micro=1x4x16  blockdep=0"
    assert [line[8:] for line in listing(assemble(commands))] == [
        "DMA           arena+0x2000[256] -> tables+0x0[256]",
        "DMA_WAIT      0",
        "SUM_POOL      ifm=(4x4x16 int8 arena+0x0 NHWC y64 x16)  ofm=(4x4x16 int8 chain0)  "
        f"kernel=1x1  acc=32  scale=1>>0  round=double  clamp=-128..127  {blocks}",
        "ADD           ifm=(4x4x16 int8 chain0)  ifm2=(4x4x16 int8 arena+0x800 NHWC y64 x16)  "
        "ofm=(4x4x16 int8 arena+0x1000 NHWC y64 x16)  ifm2_scale=3>>2 double(20)  scale=1>>0  "
        f"round=double  clamp=-128..127  table=tables+0x0[256] int8>int8  {blocks}",
        "DMA           arena+0x0[8 every 16 of 16] -> arena+0x2000[3 every 16 of 16]  "
        "gather=arena+0x400[3]",
        "STOP",
    ]
