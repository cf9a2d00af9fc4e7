"""Writes the bits of a planned weight stream, for all its slices at once.

A slice is a header and then chunks. Each code is a quotient and a remainder. A quotient q is spelt
as q // 2 symbols "2" and then the symbol q % 2. A chunk has a bit for each of 12 symbols that says
whether it is above 0, then a bit for each such that says whether it is 2, then the remainders of
the codes that the chunk before completed. The last chunk's remainders end the slice.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.compression.slicing import (
    CHUNK_SYMBOLS,
    GROUP,
    HEADER_BITS,
    LONGEST_PLAIN_GAP,
    PALETTE_BITS,
    Plan,
)
from npuc_ethosu.arch.units import ALIGNMENT, round_up

_LONGEST_SLICE = (1 << 15) - GROUP  # weights
_BATCH = 1 << 16  # weights that are packed together: few enough to stay in the processor's cache
_END_BITS = 3
_HALF = CHUNK_SYMBOLS // 2
_TERNARY = 3 ** np.arange(_HALF, dtype=np.int16)

_Bits = tuple[int, int]  # from the lowest up, and how many


class _Span(NamedTuple):
    """Weights `start` to `end` as one slice, after its `head`: any gap, and then its header."""

    start: int
    end: int
    head: _Bits


def pack(weights: Array, plan: Plan) -> bytes:
    spans = list(_spans(plan, len(weights)))
    data, (rest, length), first = bytearray(), (0, 0), 0
    for last, span in enumerate(spans, 1):
        if last == len(spans) or span.end - spans[first].start >= _BATCH:
            rest, length = _joined((rest, length), _slices(weights, spans[first:last], plan))
            data += rest.to_bytes(length // 8 + 1, "little")
            rest, length, first = data.pop(), length % 8, last
    rest, length = _joined((rest, length), _gap(len(weights) - spans[-1].end, plan.code_bits))
    return _ended(bytes(data), (rest, length))


def pack_sections(sections: Iterable[Array]) -> bytes:
    """One stream of Arm's slices, in which each section has its own palette and zero runs."""
    return _ended(b"", reduce(_joined, map(codec.encode_section, sections)))


def _ended(data: bytes, last: _Bits) -> bytes:
    """With the end marker and the padding, which are all ones."""
    rest, length = last
    size_bytes = round_up(len(data) + -(-(length + _END_BITS) // 8), ALIGNMENT) - len(data)
    return data + (rest - (1 << length)).to_bytes(size_bytes, "little", signed=True)


def _spans(plan: Plan, count: int) -> Iterator[_Span]:
    edges, done = [0, *plan.edges.ravel().tolist(), count], 0
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        for start in range(first, last, _LONGEST_SLICE):
            end = min(start + _LONGEST_SLICE, last)
            yield _Span(start, end, _head(start - done, end - start, *plan[1:3], done == 0))
            done = end


@lru_cache(maxsize=1024)
def _head(zeros: int, count: int, divisor: int, code_bits: int, is_first: bool) -> _Bits:
    is_new = zeros > LONGEST_PLAIN_GAP or (is_first and not zeros)
    gap = _gap(zeros, code_bits, is_first)
    return _joined(gap, _header(count, divisor, code_bits, is_new))


def _header(count: int, divisor: int, code_bits: int, starts_section: bool) -> _Bits:
    """A section's palette is empty, and says only how wide an uncompressed code is."""
    header = codec.NO_ZERO_RUNS | count - 1 << 3 | divisor << 18 | starts_section << 22
    palette = (code_bits - 2 << 10, PALETTE_BITS) if starts_section else (0, 0)
    return _joined((header, HEADER_BITS), palette)


@lru_cache(maxsize=1024)
def _gap(zeros: int, code_bits: int, is_first: bool = False) -> _Bits:
    if zeros > LONGEST_PLAIN_GAP:
        return codec.encode_section(np.zeros(zeros, np.int16))
    if not zeros:
        return 0, 0
    return _joined(_header(zeros, 0, code_bits, is_first), (0, round_up(zeros, CHUNK_SYMBOLS)))


def _joined(first: _Bits, second: _Bits) -> _Bits:
    return first[0] | second[0] << first[1], first[1] + second[1]


def _slices(weights: Array, spans: list[_Span], plan: Plan) -> _Bits:
    values = np.concatenate([weights[span.start : span.end] for span in spans])
    codes = 2 * np.abs(values) + (values < 0)
    counts = np.array([span.end - span.start for span in spans])
    if plan.divisor == codec.UNCOMPRESSED:
        fields, widths, firsts = _uncompressed(codes, counts, plan.code_bits)
    else:
        fields, widths, firsts = _golomb_rice(codes, counts, plan.divisor)
    # Heads are few and of any length, so room is left for them, and each is then written in.
    steps, head_bits = widths.copy(), np.array([span.head[1] for span in spans])
    steps[firsts] += head_bits
    ends = steps.cumsum()
    starts = ends - widths
    words = np.zeros(int(ends[-1]) // 64 + 2, np.uint64)
    _put(words, fields, starts)
    heads = [
        (head >> bit & (1 << 60) - 1, start - length + bit)
        for (_, _, (head, length)), start in zip(spans, starts[firsts].tolist(), strict=True)
        for bit in range(0, length, 60)
    ]
    _put(words, *np.array(heads).T)
    return int.from_bytes(words.astype("<u8").tobytes(), "little"), int(ends[-1])


def _put(words: Array, fields: Array, starts: Array) -> None:
    """No two fields share a bit, so adding them is placing them."""
    index, shift, bits = starts >> 6, (starts & 63).view(np.uint64), fields.view(np.uint64)
    np.add.at(words, index, bits << shift)
    np.add.at(words, index + 1, bits >> 1 >> 63 - shift)


def _uncompressed(codes: Array, counts: Array, code_bits: int) -> tuple[Array, Array, Array]:
    """Fields of four codes: their bits, their widths, and the first of each slice."""
    fields = codes.reshape(-1, 4) @ (1 << code_bits * np.arange(4))
    return fields, np.full(len(fields), 4 * code_bits), (counts.cumsum() - counts) // 4


def _golomb_rice(codes: Array, counts: Array, divisor: int) -> tuple[Array, Array, Array]:
    """The same, with two fields for each chunk: its symbols, and its remainders."""
    quotients = codes >> divisor
    ends = ((quotients >> 1) + 1).cumsum(dtype=np.int64)
    totals = ends[counts.cumsum() - 1]
    totals[1:] -= totals[:-1].copy()
    chunks, spare = -(-totals // CHUNK_SYMBOLS), -totals % CHUNK_SYMBOLS
    lasts = chunks.cumsum() - 1
    symbols = np.full((lasts[-1] + 1, CHUNK_SYMBOLS), 2, np.int16)
    symbols[lasts] *= np.arange(CHUNK_SYMBOLS) < CHUNK_SYMBOLS - spare[:, None]
    symbols.ravel()[ends + (spare.cumsum() - spare - 1).repeat(counts)] = quotients & 1

    halves = symbols.reshape(-1, _HALF) @ _TERNARY
    (above, twos, nonzero, ended), second = (
        _half_chunks().take(halves[n::2], axis=1) for n in (0, 1)
    )
    unary = above | second[0] << _HALF | (twos | second[1] << nonzero) << CHUNK_SYMBOLS
    ended += second[3]
    ended[lasts] -= spare

    # Running counts and sums may wrap around, but their differences within a chunk still hold.
    done = ended.cumsum()
    ranks = np.arange(len(codes)).astype(np.uint8) - (done - ended).astype(np.uint8).repeat(ended)
    sums = np.zeros(len(codes) + 1, np.int64)
    np.left_shift(codes & (1 << divisor) - 1, divisor * ranks, out=sums[1:], dtype=np.int64)
    sums.cumsum(out=sums)

    # Each chunk's symbols change places with the remainders before them, unless a slice ends there.
    fields, widths = np.empty((2, 2 * len(unary)), np.int64)
    firsts, at = lasts - chunks + 1, 2 * np.arange(len(unary))
    symbols_at, remainders_at = at - 1, at + 2
    symbols_at[firsts] += 1
    remainders_at[lasts] -= 1
    fields[symbols_at], widths[symbols_at] = unary, CHUNK_SYMBOLS + nonzero + second[2]
    fields[remainders_at], widths[remainders_at] = sums[done] - sums[done - ended], divisor * ended
    return fields, widths, 2 * firsts


@cache
def _half_chunks() -> Array:
    """For six symbols, as a number in base 3: its two sets of bits, and two counts.

    Those are of the symbols above 0, and of the symbols that end a quotient.
    """
    symbols = np.arange(3**_HALF)[:, None] // _TERNARY % 3
    is_above, is_two = symbols > 0, symbols == 2
    ranks = is_above.cumsum(axis=1) - is_above
    parts = is_above << np.arange(_HALF), is_two << ranks, is_above, ~is_two
    return np.array([part.sum(axis=1) for part in parts])
