"""The cycles of a command stream, whichever compiler wrote it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from operator import itemgetter

from npuc.target import Memory, Target
from npuc_ethosu.arch.fields import TO_TABLES_BIT
from npuc_ethosu.arch.interface import Estimate, KernelCost
from npuc_ethosu.arch.jobs import CONSTANTS
from npuc_ethosu.arch.timeline import Timeline, region_memories
from npuc_ethosu.arch.u85.channels import dma_rate
from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code
from npuc_ethosu.arch.u85.costs import kernel_cost
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream.fields import Registers, Storage
from npuc_ethosu.arch.u85.stream.operations import Issued, block_config_of, chain_work
from npuc_ethosu.arch.words import FIRST_REGISTER, TWO_WORDS, StreamError

# These have no say in a cost, so commands that differ in nothing else share one.
_FREE = ("BASE", "ZERO_POINT", "M_SCALE", "SCALAR", "HEIGHT0", "HEIGHT1", "DMA0", "BLOCKDEP")
_COST_REGISTERS = itemgetter(
    *(code for code in Code if code >= FIRST_REGISTER and not any(w in code.name for w in _FREE))
)


def estimate_commands(
    commands: Iterable[tuple[Code, int]], target: Target, npu: Accelerator
) -> Estimate:
    """Follow the commands up to STOP, with the memories of `target`. A chain is one job."""
    memories = region_memories(target)
    registers: Registers = dict.fromkeys(Code, 0)
    costs: dict[Hashable, KernelCost] = {}
    timeline = Timeline(npu.kernels_in_flight, npu.dmas_in_flight, memories[CONSTANTS])
    chain: list[Issued] = []
    words = 0
    for code, value in commands:
        words += 2 if code & TWO_WORDS else 1
        if code is Code.BRANCH:
            raise StreamError("the command stream branches, so its cycles depend on its input")
        if code >= FIRST_REGISTER:
            registers[code] = value
            continue
        timeline.read_commands(words)
        words = 0
        if code is Code.STOP:
            break
        if code is Code.DMA_WAIT:
            timeline.wait_for_dmas(value & 0x3)
        elif code is Code.KERNEL_WAIT:
            timeline.wait_for_kernels(value & 0x1)
        elif code is Code.DMA_START:
            _start_dma(timeline, registers, memories, npu)
        elif code in KERNEL_OPERATIONS:
            chain.append(Issued(code, value, registers.copy()))
            if chain[-1].storage("OFM") == Storage.CHAIN:
                continue
            key = tuple((each.code, each.mode, _COST_REGISTERS(each.registers)) for each in chain)
            if key not in costs:
                work = chain_work(chain, memories, npu)
                costs[key] = kernel_cost(work, block_config_of(chain[0], npu), npu)
            timeline.start_kernel(costs[key], registers[Code.BLOCKDEP] & 0x7)
            chain = []
    return timeline.finish()


def _start_dma(
    timeline: Timeline, registers: Registers, memories: list[Memory], npu: Accelerator
) -> None:
    source, destination = registers[Code.DMA0_SRC_REGION], registers[Code.DMA0_DST_REGION]
    size_bytes = registers[Code.DMA0_LEN]
    if source >> 9 & 3:  # each row starts a burst
        size_bytes = max(size_bytes, memories[source & 7].burst_bytes)
    for repeats in (Code.DMA0_SIZE0, Code.DMA0_SIZE1)[: source >> 9 & 3]:
        size_bytes *= registers[repeats]
    ends = memories[source & 7], None if destination & TO_TABLES_BIT else memories[destination & 7]
    timeline.start_dma(size_bytes, *ends, dma_rate(*ends, npu))
