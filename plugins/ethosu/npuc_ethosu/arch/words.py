"""Commands as 32-bit words. Generations differ in their codes, but not in this format."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from functools import cache
from itertools import starmap
from typing import TypeVar

from npuc.errors import InputError

TWO_WORDS = 0x4000  # the bit of a code that says a second word follows
FIRST_REGISTER = 0x100  # lower codes are actions

_Code = TypeVar("_Code", bound=IntEnum)


class StreamError(InputError):
    """Bytes that are not a payload, a command stream or a weight stream."""


def pack_words(commands: Iterable[tuple[IntEnum, int]], two_word_bits: int) -> bytes:
    """The commands as little-endian words. A negative value is stored in two's complement."""

    @cache  # most commands recur
    def packed(code: IntEnum, value: int) -> bytes:
        bits = two_word_bits if code & TWO_WORDS else 16
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise ValueError(f"{value} does not fit the {bits} bits of {code.name}")
        value &= (1 << bits) - 1
        if code & TWO_WORDS:
            return struct.pack("<2I", code | value >> 32 << 16, value & 0xFFFFFFFF)
        return struct.pack("<I", code | value << 16)

    return b"".join(starmap(packed, commands))


def unpack_words(stream: bytes, codes: Mapping[int, _Code]) -> Iterator[tuple[int, _Code, int]]:
    """The index of each command's first word, its code, and its value, which is unsigned."""
    if len(stream) % 4:
        raise StreamError("the command stream is not a whole number of words")
    words = enumerate(struct.unpack(f"<{len(stream) // 4}I", stream))
    for index, word in words:
        code, value = codes.get(word & 0xFFFF), word >> 16
        if code is None:
            raise StreamError(f"word {index} of the command stream, {word:#010x}, is no command")
        if code & TWO_WORDS:
            second = next(words, None)
            if second is None:
                raise StreamError(f"the command stream ends in the middle of {code.name}")
            value = value << 32 | second[1]
        yield index, code, value
