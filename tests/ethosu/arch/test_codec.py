import numpy as np
import pytest
from ethosu import mlw_codec

from npuc_ethosu.arch import codec
from npuc_ethosu.arch.words import StreamError


def weights(kind, count):
    random = np.random.default_rng(count)
    dense = random.normal(0, 30, count).clip(-127, 127)
    kinds = {
        "dense": dense,
        "uniform": random.integers(-255, 256, count),
        "sparse": dense * (random.random(count) < 0.1),
        "few values": random.choice([-7, 0, 100], count),
        "zeros": np.zeros(count),
    }
    return np.concatenate(list(kinds.values()) if kind == "mixed" else [kinds[kind]]).astype("i2")


@pytest.mark.parametrize("count", [1, 13, 2048, 40000])
@pytest.mark.parametrize("kind", ["dense", "uniform", "sparse", "few values", "zeros", "mixed"])
def test_weights_are_encoded_as_arm_does_and_come_back(kind, count):
    values = weights(kind, count)
    stream = codec.encode(values)
    assert stream == mlw_codec.encode(values.tolist())
    np.testing.assert_array_equal(codec.decode(stream), values)


def test_a_weight_must_fit_nine_bits():
    with pytest.raises(ValueError, match="9 bits"):
        codec.encode(np.array([-256], np.int16))


def test_a_truncated_weight_stream_is_refused_at_every_length():
    stream = codec.encode(weights("mixed", 200)).rstrip(b"\xff")
    for length in range(1, len(stream) - 1):
        with pytest.raises(StreamError):
            codec.decode(stream[:length])
