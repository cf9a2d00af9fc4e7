import struct

import pytest

from npuc_ethosu.arch.u55.commands import Code, Command, pack, unpack
from npuc_ethosu.arch.words import StreamError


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
