"""The fast weight decoder's format: a header, then a byte or a palette index for each weight."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.registers import sign_extend
from npuc_ethosu.simulator.sizes import ceil_div, round_up

_HEADER_BYTES = _ALIGNMENT = 32
_RAW, _SMALL_PALETTE = 1, 2
_OFFSET_BIT, _PALETTE_BIT = 104, 112


def fast_capacity(stream: bytes) -> int:
    """The most weights that a stream of this length could hold."""
    return 4 * (len(stream) - _HEADER_BYTES)


def decode_fast(stream: bytes, count: int, must_be_raw: bool) -> NDArray[np.int16]:
    """The stream does not say how many weights it has, so the operation does."""
    header = int.from_bytes(stream[:_HEADER_BYTES], "little")
    flags = header & (1 << _OFFSET_BIT) - 1
    if flags not in (0, _RAW, _SMALL_PALETTE):
        raise CommandError("the header of the fast weight stream has reserved bits set")
    if must_be_raw and flags != _RAW:
        raise CommandError("a fast stream of 2:4 sparse weights cannot have a palette")
    bits = {0: 4, _RAW: 8, _SMALL_PALETTE: 2}[flags]
    size_bytes = _HEADER_BYTES + round_up(ceil_div(count * bits, 8), _ALIGNMENT)
    if len(stream) != size_bytes:
        raise CommandError(f"the fast weight stream has {len(stream)} bytes, not {size_bytes}")
    body = np.frombuffer(stream, np.uint8, offset=_HEADER_BYTES)
    if flags == _RAW:
        return body[:count].view(np.int8).astype(np.int16) - sign_extend(header >> _OFFSET_BIT, 8)
    entries = [header >> _PALETTE_BIT + 9 * index & 0x1FF for index in range(16)]
    palette = np.array([-(entry >> 1) if entry & 1 else entry >> 1 for entry in entries], np.int16)
    indices = body[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return palette.take(indices.ravel()[:count])
