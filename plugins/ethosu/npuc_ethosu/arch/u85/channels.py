"""The channels through which the U85 reaches memory, and how quickly each can.

A channel has only so many bursts on their way at once, so a memory with a long latency gives it
less than its bandwidth. Channels work side by side, up to that bandwidth.
"""

from __future__ import annotations

import math
from functools import lru_cache

from npuc.target import Memory
from npuc_ethosu.arch.u85.hardware import Accelerator

_WORD_BYTES = 16
_USE = 0.8  # of a limit, in Vela's model


@lru_cache(maxsize=256)
def read_rate(memory: Memory, buffer_words: int) -> float:
    """Bytes a cycle, for a channel with a read buffer of that size."""
    buffered = buffer_words / max(memory.burst_bytes // _WORD_BYTES, 1)
    bursts = min(buffered, _USE * (memory.max_reads or math.inf))
    return _rate(memory, bursts, memory.read_latency)


def write_rate(memory: Memory) -> float:
    return _rate(memory, _USE * (memory.max_writes or math.inf), memory.write_latency)


def dma_rate(source: Memory, destination: Memory | None, npu: Accelerator) -> float:
    """A `destination` of None is the table memory."""
    rate = read_rate(source, npu.read_buffers.dma)
    return min(rate, write_rate(destination)) if destination else rate


def _rate(memory: Memory, bursts: float, latency: int) -> float:
    if not latency:
        return memory.bytes_per_cycle
    return min(memory.bytes_per_cycle, _USE * bursts * memory.burst_bytes / latency)
