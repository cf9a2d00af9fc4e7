"""The pace of a kernel operation, from the work of each of its units.

An operation is a pipeline over output blocks: fetch the input, multiply and accumulate, scale, and
store. The slowest of its units and memories sets its pace.
"""

from collections.abc import Iterable
from typing import NamedTuple

from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.timeline import COMMAND_CYCLES
from npuc_ethosu.arch.units import SUB_KERNEL
from npuc_ethosu.ir.program import Window

_EXPOSED = 0.5  # the share of filling and draining that the neighbours usually fail to hide
_BLOCKS_IN_FLIGHT = 4


class Stages(NamedTuple):
    """`mac` and `output` are cycles for all `blocks`, which counts those at the edges as fractions.

    `fetch` and `store` are for one block, and only `fetch` includes the memory's latency.
    """

    blocks: float
    fetch: float
    mac: float
    output: float
    store: float
    write_latency: int


def pipeline_cost(
    stages: Stages, busy: dict[str, float], others: Iterable[tuple[str, float]], whole_blocks: int
) -> KernelCost:
    """`busy` is each memory's cycles, and `others` any further least times, by what they name."""
    blocks, fetch, mac, output, store, write_latency = stages
    # Few blocks are in the pipeline at a time, which hides a memory's latency only so far.
    waiting = blocks * max(fetch, write_latency + store)
    compute = max(mac, output, (waiting + mac + output) / _BLOCKS_IN_FLIGHT)
    steady, bound = compute, "MACs" if mac > output else "output"
    for name, cycles in (*busy.items(), *others):
        if cycles > steady:
            steady, bound = cycles, name
    # The quicker unit works on one block while the slower one stands idle.
    idle = min(mac, output) / blocks
    fill, drain = (fetch, idle + store) if mac > output else (fetch + idle, store)
    # A memory that sets the pace is at work while the pipeline fills and drains.
    share = max(0.0, 1 - (steady - compute) / (fill + drain))
    fill, drain = fill * share, drain * share
    cycles = round(steady + (fill + drain) * _EXPOSED) + COMMAND_CYCLES
    return KernelCost(cycles, compute, busy, bound, steady, fill, drain, whole_blocks)


def sub_kernel_areas(window: Window) -> list[int]:
    """The taps of each part that the hardware splits a window into."""
    height, width = window.height, window.width
    return [
        min(SUB_KERNEL, height - y) * min(SUB_KERNEL, width - x)
        for y in range(0, height, SUB_KERNEL)
        for x in range(0, width, SUB_KERNEL)
    ]
