"""The cycles of a command stream, whichever compiler wrote it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from npuc.target import Memory, Target
from npuc_ethosu.arch.fields import TO_TABLES_BIT
from npuc_ethosu.arch.interface import Estimate, KernelCost
from npuc_ethosu.arch.jobs import CONSTANTS
from npuc_ethosu.arch.reading.pacing import cost_registers, jobs_of
from npuc_ethosu.arch.timeline import Timeline, region_memories
from npuc_ethosu.arch.u85.channels import dma_rate
from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.arch.u85.costs import kernel_cost
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream.fields import Registers, Storage
from npuc_ethosu.arch.u85.stream.operations import Issued, block_config_of, chain_work
from npuc_ethosu.arch.words import StreamError

_COST_REGISTERS = cost_registers(Code)


def estimate_commands(
    commands: Sequence[tuple[Code, int]], target: Target, npu: Accelerator
) -> Estimate:
    """Follow the commands up to STOP, with the memories of `target`. A chain is one job."""
    if any(code is Code.BRANCH for code, _ in commands):
        raise StreamError("the command stream branches, so its cycles depend on its input")
    memories = region_memories(target)
    costs: dict[Hashable, KernelCost] = {}
    timeline = Timeline(npu.kernels_in_flight, npu.dmas_in_flight, memories[CONSTANTS])
    chain: list[Issued] = []
    for code, value, registers in jobs_of(commands, Code, timeline):
        if code is Code.DMA_START:
            _start_dma(timeline, registers, memories, npu)
        else:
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
