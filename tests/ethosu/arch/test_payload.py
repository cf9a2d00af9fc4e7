import struct

import pytest
from ethosu.vela.api import NpuAccelerator, npu_create_driver_payload

from npuc.errors import JobError
from npuc_ethosu.arch.payload import build_payload, parse_payload
from npuc_ethosu.arch.u55.commands import Code, pack
from npuc_ethosu.arch.words import StreamError
from support.vela import ACCELERATORS

STOP = pack([(Code.STOP, 0xFFFF)])
PAYLOAD = build_payload("ethos-u55-128", STOP)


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
        (with_word(2, 0x20000118), "architecture 1.0, not 2.0"),
        (with_word(2, 0x1817), "0x00001817 is no known NPU"),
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


def test_a_stream_is_shorter_than_16_mib():
    words = 1 << 22
    longest = build_payload("ethos-u55-128", STOP * (words - 1))
    assert len(parse_payload(longest).stream) == 4 * (words - 1)
    with pytest.raises(JobError, match="16 MiB"):
        build_payload("ethos-u55-128", STOP * words)
    with pytest.raises(StreamError, match="16 MiB"):
        parse_payload(longest[:28] + bytes([2, words >> 16, 0, 0]) + STOP * words)
