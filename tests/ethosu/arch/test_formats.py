"""Command words, the driver's payload and the weight codec."""

import struct

import numpy as np
import pytest
from ethosu.vela.api import NpuAccelerator, npu_create_driver_payload

from ethosu import mlw_codec
from npuc.errors import JobError
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.payload import build_payload, parse_payload
from npuc_ethosu.arch.u55.commands import Code, Command, pack, unpack
from npuc_ethosu.arch.words import StreamError
from support.vela import ACCELERATORS

STOP = pack([(Code.STOP, 0xFFFF)])
PAYLOAD = build_payload("ethos-u55-128", STOP)


def test_commands_have_one_word_or_two():
    commands = [Command(Code.OFM_SCALE, 31 << 32 | 0x80000001), Command(Code.POOL, 1)]
    assert pack(commands) == struct.pack("<3I", 0x001F4024, 0x80000001, 0x00010005)
    assert list(unpack(pack(commands))) == [(0, commands[0]), (2, commands[1])]


def test_negative_values_fill_their_field_and_no_more():
    words = pack([(Code.IFM_ZERO_POINT, -1), (Code.OFM_STRIDE_Y, -2)])
    assert words == struct.pack("<3I", 0xFFFF0109, 0x00FF4015, 0xFFFFFFFE)
    with pytest.raises(ValueError, match="OFM_WIDTH_M1"):
        pack([(Code.OFM_WIDTH_M1, 65536)])


@pytest.mark.parametrize(
    ("stream", "words"),
    [(b"\4\0\0\0", "is no command"), (b"\0\x40\0\0", "middle of IFM_BASE0"), (b"\0", "whole")],
)
def test_words_that_are_no_commands_are_refused(stream, words):
    with pytest.raises(StreamError, match=words):
        list(unpack(stream))


@pytest.mark.parametrize("accelerator", ACCELERATORS)
@pytest.mark.parametrize("words", [1, 70000])
def test_payloads_equal_velas(accelerator, words):
    name = accelerator.title().replace("-", "_")
    payload = build_payload(accelerator, STOP * words)
    expected = bytearray(npu_create_driver_payload([0xFFFF0000] * words, NpuAccelerator[name]))
    expected[12:14] = 0x01, 0x60  # status and product revision, which only its default core sets
    assert payload == expected
    assert parse_payload(payload) == (accelerator, STOP * words)


def with_word(index, word):
    return PAYLOAD[: 4 * index] + struct.pack("<I", word) + PAYLOAD[4 * index + 4 :]


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b"", "does not start with COP1"),
        (b"COP2" + PAYLOAD[4:], "COP2"),
        (PAYLOAD + b"\0", "whole number of words"),
        (PAYLOAD[:-4], "truncated"),
        (PAYLOAD[:16] + PAYLOAD[20:], "not aligned"),
        (PAYLOAD[:28], "0 command streams"),
        (with_word(2, 0x20000118), "Ethos-U85"),
        (with_word(2, 0x1817), "0x00001817 is no U55"),
        (with_word(3, 0x10166001), "architecture 1.1"),
        (with_word(4, 3), "unknown action 3"),
    ],
    ids=range(10),
)
def test_a_payload_that_the_driver_refuses_is_refused(payload, words):
    with pytest.raises(StreamError, match=words):
        parse_payload(payload)


def test_like_the_driver_it_ignores_the_size_of_shram():
    assert parse_payload(with_word(2, 0x3007)).accelerator == "ethos-u55-128"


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


def test_a_stream_is_shorter_than_16_mib():
    words = 1 << 22
    longest = build_payload("ethos-u55-128", STOP * (words - 1))
    assert len(parse_payload(longest).stream) == 4 * (words - 1)
    with pytest.raises(JobError, match="16 MiB"):
        build_payload("ethos-u55-128", STOP * words)
    with pytest.raises(StreamError, match="16 MiB"):
        parse_payload(longest[:28] + bytes([2, words >> 16, 0, 0]) + STOP * words)
