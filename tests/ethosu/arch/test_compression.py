import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npuc_ethosu.arch import codec
from npuc_ethosu.arch.compression import compress, compressed_bits
from npuc_ethosu.arch.compression.forecast import count_codes
from npuc_ethosu.arch.compression.packing import pack, pack_sections
from npuc_ethosu.arch.compression.slicing import GROUP, plan_slices


def normal(count, deviation, seed=0):
    values = np.random.default_rng(seed).normal(0, deviation, count)
    return values.round().clip(-255, 255).astype(np.int16)


def padded(deviation, weights, zeros, rows):
    values = normal(weights * rows, deviation).reshape(rows, weights)
    return np.pad(values, [(0, 0), (0, zeros)]).ravel()


def packed(values):
    return pack(values, plan_slices(values, count_codes(values)))


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=8),
    st.sampled_from([0.5, 2, 6, 20, 40, 90, 400]),
    st.integers(0, 99),
)
def test_arms_decoder_reads_back_any_spans_and_gaps(groups, deviation, seed):
    parts = [np.pad(normal(GROUP * n, deviation, seed), (GROUP * gap, 0)) for n, gap in groups]
    values = np.concatenate([*parts, np.zeros(GROUP * (seed % 3) ** 4, np.int16)])
    for stream in [compress(values), *([packed(values)] if values.any() else [])]:
        assert len(stream) % 16 == 0
        np.testing.assert_array_equal(codec.decode(stream), values)


@given(
    st.lists(st.tuples(st.integers(1, 300), st.integers(0, 255), st.floats(0, 1)), min_size=1),
    st.integers(0, 99),
)
def test_sections_of_any_kind_make_one_stream(kinds, seed):
    random = np.random.default_rng(seed)
    sections = [
        random.integers(-most, most + 1, count, np.int16) * (random.random(count) < share)
        for count, most, share in kinds
    ]
    np.testing.assert_array_equal(codec.decode(pack_sections(sections)), np.concatenate(sections))
    assert pack_sections(sections[:1]) == codec.encode(sections[0])


@pytest.mark.parametrize("deviation", [3, 30, 400])
@pytest.mark.parametrize(("weights", "zeros", "rows"), [(200_000, 0, 1), (72, 24, 2000)])
def test_a_stream_may_be_longer_than_a_slice_and_a_batch(deviation, weights, zeros, rows):
    values = padded(deviation, weights, zeros, rows)
    np.testing.assert_array_equal(codec.decode(packed(values)), values)


@pytest.mark.parametrize(
    "values",
    [np.zeros(64, np.int16), normal(13, 30), normal(512, 30)[::2], normal(8, 30)],
    ids=["all zeros", "no whole groups", "strided", "one group"],
)
def test_unusual_streams_come_back(values):
    np.testing.assert_array_equal(codec.decode(compress(values)), values)


def test_one_large_weight_among_small_ones_keeps_its_quotient_legal():
    values = normal(4096, 1)
    values[100] = -255
    assert plan_slices(values, count_codes(values)).divisor == 4
    np.testing.assert_array_equal(codec.decode(packed(values)), values)


def test_a_weight_must_fit_nine_bits():
    with pytest.raises(ValueError, match="9 bits"):
        compress(np.full(8, 256, np.int16))


@pytest.mark.parametrize(("weights", "zeros"), [(72, 24), (128, 128), (1024, 256)])
def test_padding_costs_less_than_with_arms_encoder(weights, zeros):
    values = padded(40, weights, zeros, 100)
    assert len(compress(values)) < 0.98 * len(codec.encode(values))
    assert compressed_bits(values) / 8 == pytest.approx(len(compress(values)), rel=0.02)


@pytest.mark.parametrize("kind", ["sparse", "few values"])
def test_arms_encoder_is_used_where_it_is_better(kind):
    random = np.random.default_rng(0)
    sparse = normal(4096, 40) * (random.random(4096) < 0.2)
    values = sparse if kind == "sparse" else random.choice([-90, 3, 100], 4096).astype(np.int16)
    assert compress(values) == codec.encode(values)
    assert len(compress(values)) < 0.6 * len(packed(values))
