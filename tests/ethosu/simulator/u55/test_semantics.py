"""Behaviour that Vela's streams for small models do not reach, on streams written by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npuc_ethosu.simulator import run_payload
from npuc_ethosu.simulator.driver import listing
from npuc_ethosu.simulator.footprints import AddressSpace, Region
from npuc_ethosu.simulator.maps import Lattice
from npuc_ethosu.simulator.scaling import Rounding, rescale
from support.assembler import assemble, conv, dma, dma_wait, elementwise, noise, pool, simulate

SOURCE = noise()[:256].reshape(4, 4, 16)


def result(arena):
    return arena[4096 : 4096 + 256].reshape(4, 4, 16)


def test_an_identity_convolution_copies_and_touches_nothing_else():
    expected = noise()
    result(expected)[...] = SOURCE
    np.testing.assert_array_equal(simulate(conv()), expected)


def test_four_tiles_each_start_at_their_own_base():
    tiles = {"IFM_WIDTH0_M1": 2, "IFM_HEIGHT0_M1": 0, "IFM_HEIGHT1_M1": 2}
    copied = result(simulate(pool(IFM_BASE1=16, IFM_BASE2=16, IFM_BASE3=128, **tiles)))
    np.testing.assert_array_equal(copied[:1, :3], SOURCE[:1, :3])
    np.testing.assert_array_equal(copied[:3, 3], SOURCE[:3, 1])
    np.testing.assert_array_equal(copied[1:, :3], SOURCE[:3, 1:])
    np.testing.assert_array_equal(copied[3, 3], SOURCE[2, 0])


def test_a_stride_of_zero_repeats_the_input():
    np.testing.assert_array_equal(result(simulate(pool(IFM_STRIDE_Y=0))), SOURCE[[0, 0, 0, 0]])


def test_a_u65_transfer_may_leave_gaps():
    gaps = dma(0, 4096, 5, DMA0_DST_REGION=0x201, DMA0_SIZE0=4, DMA0_SKIP0=11)
    expected = noise()
    result(expected)[0, :, :5] = expected[:20].reshape(4, 5)
    np.testing.assert_array_equal(simulate(gaps, "ethos-u65-256"), expected)


def test_observers_see_each_kernels_ofm_and_the_progress():
    seen, fractions = {}, []
    payload = assemble(pool() + dma() + dma_wait() + pool(8192, 1024, (2, 4, 16)))
    run_payload(payload, [noise(), noise()], observe=seen.__setitem__, progress=fractions.append)
    assert list(seen) == [0, 1]
    np.testing.assert_array_equal(seen[1], SOURCE[:2].view(np.int8))
    assert fractions == sorted(fractions) and fractions[-1] == 1


@given(
    st.integers(-(1 << 40), 1 << 40),
    st.integers(0, (1 << 32) - 1),
    st.integers(16, 63),
    st.sampled_from([Rounding.DOUBLE, Rounding.NATURAL]),
)
def test_rescaling_is_exact_beyond_64_bits(value, multiplier, shift, rounding):
    product = value * multiplier
    if rounding is Rounding.DOUBLE and shift > 31:
        once = product + (1 << 30) >> 31
        magnitude = abs(once) + (1 << shift - 32) >> shift - 31
        expected = magnitude if once >= 0 else -magnitude
    else:
        expected = product + (1 << shift - 1) >> shift
    assert rescale(np.array([value]), multiplier, shift, rounding) == expected


@given(
    st.tuples(*[st.integers(1, 7)] * 3),
    st.tuples(st.integers(-40, 40), st.integers(-40, 40), st.sampled_from([1, 2, 4])),
)
def test_a_footprint_is_exactly_the_bytes_of_its_elements(counts, strides):
    space = AddressSpace({1: Region(0, 2000)})
    start, mask = space.footprint("it", [Lattice(1, 1000, counts, strides)])
    addresses = {1000 + int(np.dot(index, strides)) for index in np.ndindex(counts)}
    expected = {address + byte for address in addresses for byte in range(strides[-1])}
    assert {start + bit for bit in range(mask.bit_length()) if mask >> bit & 1} == expected


def test_the_listing_has_a_line_for_each_action():
    lines = listing(assemble(dma() + dma_wait() + pool(IFM_ZERO_POINT=-3, BLOCKDEP=2)))
    assert [" ".join(line.split()) for line in lines] == [
        "8 DMA arena+0x0[256] -> arena+0x2000[256]",
        "9 DMA_WAIT 0",
        "56 AVERAGE_POOL ifm=(4x4x16 int8 arena+0x0 NHWC y64 x16 zp-3) "
        "ofm=(4x4x16 int8 arena+0x1000 NHWC y64 x16) kernel=1x1 scale=1>>0 round=double "
        "clamp=-128..127 block=1x4x16 shram=(end 6, acc32 14) blockdep=2",
        "57 STOP",
    ]


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        (
            conv(shape=(1, 1, 16), KERNEL_STRIDE=0x13),
            "stride=2x2  dilation=2x1  weights=const+0xa0[",
        ),
        (pool(IFM_HEIGHT0_M1=1, IFM_BASE2=512), "arena+0x0 [2,0]=0x200"),
        (pool(ACTIVATION=17), "table=shram+0x5900[256]"),
        (elementwise("SUB", IFM2_BROADCAST=0xC0, IFM2_SCALAR=-7), "scalar=-7  swapped"),
        (pool(BLOCKDEP=None), "error: Ethos-U command POOL at word 45: BLOCKDEP has not been set"),
    ],
)
def test_the_listing_shows_what_is_in_effect(commands, words):
    assert words in listing(assemble(commands))[0]
