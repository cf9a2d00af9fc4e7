"""Jobs to commands: the registers that change, then any waits, then the action."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from npuc.target import Target
from npuc_ethosu.arch.footprints import Footprint, footprint, spans_meet
from npuc_ethosu.arch.interface import Estimate
from npuc_ethosu.arch.jobs import TABLE_MEMORY, DmaJob, Job, KernelJob
from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u85.block_config import own, slice_depth
from npuc_ethosu.arch.u85.commands import Code, pack
from npuc_ethosu.arch.u85.gather import gather_registers
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream.arithmetic import action
from npuc_ethosu.arch.u85.stream.estimator import estimate_commands
from npuc_ethosu.arch.u85.stream.fields import Commands, Registers
from npuc_ethosu.arch.u85.stream.registers import (
    IFM,
    IFM2,
    address_registers,
    dma_registers,
    members,
    operation_registers,
)
from npuc_ethosu.arch.u85.stream.settings import U85Finder
from npuc_ethosu.arch.u85.stream.striped_chains import has_striped_chain
from npuc_ethosu.arch.u85.tables import table_of
from npuc_ethosu.arch.units import TABLE_SLOT_BYTES
from npuc_ethosu.arch.writer import CommandWriter
from npuc_ethosu.ir.program import Operation

# These lose their values before and after each member of a chain.
_VOLATILE = [
    Code.OFM_PRECISION,
    *(
        code
        for port in (IFM, IFM2)
        for code in (*port.map, *port.seldom_read, port.precision, port.zero_point)
    ),
]


@dataclass(frozen=True)
class Stream:
    """The commands that run some jobs."""

    commands: Commands
    npu: Accelerator

    def payload(self) -> bytes:
        return build_payload(self.npu.name, pack(self.commands))

    def estimate(self, target: Target) -> Estimate:
        """What `inspect` will say of the payload, with an entry for each job."""
        return estimate_commands(self.commands, target, self.npu)

    def settings(self) -> Collection[Setting]:
        return self._settings

    def without(self, setting: Setting) -> Stream | None:
        commands = self._finder.without(setting)
        return None if commands is None else Stream(commands, self.npu)

    @cached_property
    def _finder(self) -> U85Finder:
        return U85Finder(self.commands)

    @cached_property
    def _settings(self) -> list[Setting]:
        own = [Setting.STRIPED_CHAIN] if has_striped_chain(self.commands) else []
        return [*self._finder.found, *own]


def assemble(jobs: Sequence[Job], npu: Accelerator) -> Stream:
    """Commands whose effect is that of running `jobs` one after another."""
    assembler = _Assembler(npu)
    for job in jobs:
        if isinstance(job, DmaJob):
            assembler.add_dma(job, dma_registers(job), job.yields)
        elif job.kernel.operation is Operation.GATHER:
            assembler.add_dma(job, gather_registers(job), False)
        else:
            assembler.add_kernel(job)
    return Stream([*assembler.commands, (Code.STOP, 0xFFFF)], npu)


class _Assembler(CommandWriter[Code]):
    def __init__(self, npu: Accelerator) -> None:
        super().__init__(Code, npu.kernels_in_flight, npu.dmas_in_flight)
        self.npu = npu
        self._operations: dict[Hashable, list[Registers]] = {}
        self._previous: tuple[KernelJob, Footprint] | None = None

    def add_dma(self, job: Job, registers: Registers, yields: bool) -> None:
        touched = footprint(job)
        self.set(registers)
        self.wait_for_dmas(touched)
        self.start_dma(touched, yields)

    def add_kernel(self, job: KernelJob) -> None:
        """A chain counts as one operation, so it waits once, before its first member."""
        touched, commands = self._footprint(job), list(members(job))
        # The stripes of a kernel share a few sets of operation registers.
        maps = (job.ifm, job.ifm2, job.ofm, *job.chain_operands)
        layouts = tuple(each and (each.shape, each.bricks) for each in maps)
        key = id(job.kernel), job.padding, job.block_config, job.table_slot, layouts
        if key not in self._operations:
            self._operations[key] = [operation_registers(member, job) for member in commands]
        self.set({Code.BLOCKDEP: self._block_dependency(job, touched)})
        if job.kernel.chain:
            self.forget(_VOLATILE)
        for member, registers in zip(commands, self._operations[key], strict=True):
            self.set(registers)
            self.set(address_registers(member, job, self.npu, self.registers))
            for port, _ in member.maps:
                self.define(port.seldom_read)
            self.wait_for_dmas(touched)
            self.commands.append(action(member.kernel))
            if job.kernel.chain:
                self.forget(_VOLATILE)
        self.kernels.start(touched)
        self._previous = job, touched

    def _footprint(self, job: KernelJob) -> Footprint:
        touched = footprint(job)
        if table := table_of(job.kernel):
            start = job.table_slot * TABLE_SLOT_BYTES
            touched.reads.append((TABLE_MEMORY, start, start + len(table)))
        return touched

    def _block_dependency(self, job: KernelJob, touched: Footprint) -> int:
        npu = self.npu
        if self._previous is None or not npu.permits.block_overlap:
            return 0
        previous, before = self._previous
        if not spans_meet(touched.reads, before.writes):
            return npu.max_blockdep
        _, micro, weight_format = own(job.block_config)
        depth = slice_depth(job.kernel.ifm.dtype.size_bytes, micro.depth, weight_format, npu)
        return self.block_dependency(previous, job, npu.max_blockdep, depth)
