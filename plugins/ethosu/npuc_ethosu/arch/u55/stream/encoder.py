"""Jobs to commands: the registers that change, then any waits, then the action."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from npuc.target import Target
from npuc_ethosu.arch.fields import SELDOM_READ_FIELDS
from npuc_ethosu.arch.footprints import Footprint, footprint, spans_meet
from npuc_ethosu.arch.interface import Estimate
from npuc_ethosu.arch.jobs import TABLE_MEMORY, DmaJob, Job, KernelJob
from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u55.block_config import own
from npuc_ethosu.arch.u55.commands import Code, pack
from npuc_ethosu.arch.u55.hardware import BANK_BYTES, Accelerator
from npuc_ethosu.arch.u55.shram import slice_depth
from npuc_ethosu.arch.u55.stream.estimator import estimate_commands
from npuc_ethosu.arch.u55.stream.fields import ACTIONS, Registers
from npuc_ethosu.arch.u55.stream.registers import (
    address_registers,
    dma_registers,
    operation_registers,
)
from npuc_ethosu.arch.u55.stream.settings import U55Finder
from npuc_ethosu.arch.writer import CommandWriter
from npuc_ethosu.ir.program import Operation

Commands = list[tuple[Code, int]]

_SELDOM_READ = [
    Code[f"{prefix}_{field}"] for prefix in ("IFM", "OFM", "IFM2") for field in SELDOM_READ_FIELDS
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
        return self._finder.found

    def without(self, setting: Setting) -> Stream | None:
        commands = self._finder.without(setting)
        return None if commands is None else Stream(commands, self.npu)

    @cached_property
    def _finder(self) -> U55Finder:
        return U55Finder(self.commands)


def assemble(jobs: Sequence[Job], npu: Accelerator) -> Stream:
    """Commands whose effect is that of running `jobs` one after another."""
    assembler = _Assembler(npu)
    for job in jobs:
        if isinstance(job, DmaJob):
            assembler.add_dma(job)
        else:
            assembler.add_kernel(job)
    return Stream([*assembler.commands, (Code.STOP, 0xFFFF)], npu)


class _Assembler(CommandWriter[Code]):
    def __init__(self, npu: Accelerator) -> None:
        super().__init__(Code, npu.kernels_in_flight, npu.dmas_in_flight)
        self.npu = npu
        self._operations: dict[Hashable, Registers] = {}
        self._previous: tuple[KernelJob, Footprint] | None = None
        if npu.has_parallel_mode:
            self.set({Code.PARALLEL_MODE: npu.cores - 1})

    def add_dma(self, job: DmaJob) -> None:
        touched = footprint(job)
        self.set(dma_registers(job))
        self.wait_for_dmas(touched)
        self.start_dma(touched, job.yields)

    def add_kernel(self, job: KernelJob) -> None:
        touched = self._footprint(job)
        self.set(self._operation_registers(job))
        self.set(address_registers(job, self.registers))
        if self._previous is None:
            self.define(_SELDOM_READ)
        self.set({Code.BLOCKDEP: self._block_dependency(job, touched)})
        self.wait_for_dmas(touched)
        self.commands.append(ACTIONS[job.kernel.operation])
        self.kernels.start(touched)
        self._previous = job, touched

    def _operation_registers(self, job: KernelJob) -> Registers:
        """The stripes of a kernel share a few sets of these."""
        ifm, ifm2, ofm = job.ifm, job.ifm2, job.ofm
        key = (
            *(id(job.kernel), job.padding, job.block_config, job.table_slot),
            *(ifm.bricks, ofm.shape, ofm.bricks, ifm2 and (ifm2.shape, ifm2.bricks)),
        )
        if key not in self._operations:
            self._operations[key] = operation_registers(job, self.npu)
        return self._operations[key]

    def _footprint(self, job: KernelJob) -> Footprint:
        touched, npu = footprint(job), self.npu
        if table := job.kernel.activation.table:
            start = npu.table_address(job.table_slot)
            touched.reads.append((TABLE_MEMORY, start, start + len(table)))
        elif npu.destroys_tables:
            touched.writes.append((TABLE_MEMORY, 0, npu.banks * BANK_BYTES))
        return touched

    def _block_dependency(self, job: KernelJob, touched: Footprint) -> int:
        if self._previous is None or not self.npu.permits.block_overlap:
            return 0
        previous, before = self._previous
        has_table = job.kernel.activation.table is not None
        if self.npu.destroys_tables and previous.kernel.activation.table and not has_table:
            return 0
        if not spans_meet(touched.reads, before.writes):
            return self.npu.max_blockdep
        depth = slice_depth(
            job.kernel.ifm.dtype.size_bytes, own(job.block_config).part_kernel_first
        )
        if job.kernel.operation is Operation.REDUCE_SUM:
            depth = job.ifm.shape.depth
        return self.block_dependency(previous, job, self.npu.max_blockdep, depth)
