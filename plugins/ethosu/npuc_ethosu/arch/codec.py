"""Arm's weight codec. No other module touches `ethosu.mlw_codec`.

Arm's decoder trusts its input, and ends the process if a stream stops early. So `decode` first
walks the stream's framing, which needs only the count of symbols in each chunk, not their values.
"""

from typing import NamedTuple

import numpy as np
from ethosu import mlw_codec
from numpy.typing import NDArray

from npuc_ethosu.arch.words import StreamError

MAX_WEIGHT = 255

NO_ZERO_RUNS, _END = 6, 7  # values of a slice's first field; 0 to 3 are zero-run divisors
UNCOMPRESSED = 7  # in place of the weight divisor, 0 to 5


def encode(weights: NDArray[np.int16]) -> bytes:
    """Compress weights that are already in the hardware's order, to a multiple of 16 bytes."""
    count = weights.size
    if count == 0:
        return b""
    if weights.min() < -MAX_WEIGHT or weights.max() > MAX_WEIGHT:
        raise ValueError("a weight does not fit 9 bits")
    # This is the one entry that takes an array. It reorders first, but a 1x1 kernel with one input
    # channel and all output channels in one micro-block comes through as it is.
    column = weights.astype(np.int16, copy=False).reshape(count, 1, 1, 1)
    stream, _ = mlw_codec.reorder_encode(1, count, column, count, False, True, 32, 1, 1)
    return bytes(stream)


def encode_section(weights: NDArray[np.int16]) -> tuple[int, int]:
    """The slices alone, to go among others: their bits from the lowest up, and how many."""
    stream = encode(weights)
    length = _Framing(stream).walk()
    return int.from_bytes(stream, "little") & (1 << length) - 1, length


def decode(stream: bytes) -> NDArray[np.int16]:
    """The weights of a stream, in the hardware's order. A damaged one raises StreamError."""
    if not stream:
        return np.zeros(0, np.int16)
    try:
        _Framing(stream).walk()
    except IndexError:
        raise StreamError("the weight stream ends in the middle of a slice") from None
    values = mlw_codec.decode(bytearray(stream))
    weights = np.fromiter(values, np.int16, len(values))
    if weights.size and (weights.min() < -MAX_WEIGHT or weights.max() > MAX_WEIGHT):
        raise StreamError("the weight stream holds a weight that does not fit 9 bits")
    return weights


class _Slice(NamedTuple):
    """A run of weights with one set of Golomb-Rice parameters."""

    weights: int
    remainder_bits: int
    truncated: bool
    uncompressed: bool
    zero_runs: int
    zero_remainder_bits: int


class _Framing:
    """Steps through a weight stream as the decoder will. Passing its end raises IndexError."""

    def __init__(self, stream: bytes) -> None:
        self.end = 8 * len(stream)
        self.position = 0
        # The 64 bits that start at each byte, so that any chunk is one lookup.
        self.windows = np.ndarray(len(stream) + 1, "<u8", stream + bytes(8), 0, (1,)).copy().data
        self.index_bits: int | None = None  # of an uncompressed weight; None before any palette
        self.has_zero_runs = False

    def walk(self) -> int:
        """Returns the bit at which the last slice ends."""
        last_end = 0
        while self.position < self.end:
            zero_divisor = self._take(3)
            if zero_divisor == _END:
                self.position += -self.position % 8
                self.index_bits = None
                if self.position == self.end:
                    return last_end
            else:
                self._skip_chunks(self._header(zero_divisor))
                last_end = self.position
        raise IndexError

    def _take(self, bits: int) -> int:
        start = self.position
        self.position += bits
        if self.position > self.end:
            raise IndexError
        return self.windows[start >> 3] >> (start & 7) & (1 << bits) - 1

    def _header(self, zero_divisor: int) -> _Slice:
        weights, divisor = self._take(15) + 1, self._take(3)
        truncated, new_palette = self._take(1), self._take(1)
        has_zero_runs = zero_divisor != NO_ZERO_RUNS
        if zero_divisor in (4, 5) or divisor == 6:
            raise StreamError("the weight stream has a slice with a reserved divisor")
        if new_palette:
            self._skip_palette()
            self.has_zero_runs = has_zero_runs
        if self.index_bits is None or has_zero_runs != self.has_zero_runs:
            raise StreamError("the weight stream has a slice without the palette that it needs")
        uncompressed = divisor == UNCOMPRESSED
        return _Slice(
            weights,
            self.index_bits if uncompressed else divisor,
            bool(truncated),
            uncompressed,
            weights + new_palette if has_zero_runs else 0,
            zero_divisor,
        )

    def _skip_palette(self) -> None:
        self._take(5)
        last_entry, entry_bits = self._take(5), self._take(3) + 2
        self.index_bits = last_entry.bit_length() or entry_bits
        if last_entry:
            self.position += (last_entry + 1) * entry_bits

    def _skip_chunks(self, part: _Slice) -> None:
        """A chunk holds unary codes of weights and zero runs, then the last chunk's remainders."""
        weights, remainder_bits, truncated, uncompressed, runs, run_remainder_bits = part
        symbols = 8 if uncompressed and remainder_bits > 5 else 12
        run_symbols = 12 if run_remainder_bits < 3 else 8
        windows, position = self.windows, self.position
        weights_seen = runs_seen = owed_bits = 0
        while weights_seen < weights or runs_seen < runs:
            window = windows[position >> 3] >> (position & 7)
            position += owed_bits
            owed_bits = 0
            lead = weights_seen - runs_seen if runs else 0
            has_weights = lead < 8 and weights_seen < weights
            second_bits = 0
            if has_weights and not uncompressed:
                second_bits = (window & 0xFFF).bit_count()
                window >>= 12
                position += 12 + second_bits
            if runs_seen < runs and lead >= 0:
                ended = run_symbols - (window & (1 << run_symbols) - 1).bit_count()
                owed_bits = min(ended, runs - runs_seen) * run_remainder_bits
                runs_seen += ended
                window >>= run_symbols
                position += run_symbols
            if has_weights:
                ended = symbols
                if not truncated:
                    ended -= (window & (1 << second_bits) - 1).bit_count()
                weights_seen += ended
                if weights_seen > weights:
                    ended -= weights_seen - weights
                owed_bits += ended * remainder_bits
        self.position = position + owed_bits
