"""A gather, which is no kernel operation: one DMA takes each row from where an index says."""

from __future__ import annotations

from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.jobs import KernelJob
from npuc_ethosu.arch.u85.channels import dma_rate
from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.ir.shape import KernelShape, Ports

_IN_ROWS, _INDEXED = 1 << 9, 1 << 11  # of the source's region


def gather_registers(job: KernelJob) -> dict[Code, int]:
    table, indices, rows = job.ifm, job.ifm2, job.ofm
    assert indices is not None
    return {
        Code.DMA0_SRC_REGION: table.region | _IN_ROWS | _INDEXED,
        Code.DMA0_SRC: table.address,
        Code.DMA0_SRC_STRIDE0: table.stride_x,
        Code.DMA0_DST_REGION: rows.region,
        Code.DMA0_DST: rows.address,
        Code.DMA0_DST_STRIDE0: rows.stride_x,
        Code.DMA0_LEN: rows.shape.depth * job.kernel.ofm.dtype.size_bytes,
        Code.DMA0_SIZE0: rows.shape.width,
        Code.DMA0_IDX_REGION: indices.region,
        Code.DMA0_IDX: indices.address,
        Code.DMA0_IDX_MAX: table.shape.width - 1,
    }


def gather_cost(shape: KernelShape, ports: Ports, npu: Accelerator) -> KernelCost:
    """A row takes at least a burst. The kernels on both sides wait for the DMA."""
    source = ports.ifm
    row_bytes = max(shape.ofm.depth * shape.ofm_access.element_bytes, source.burst_bytes)
    moving = shape.ofm.width * row_bytes / dma_rate(source, ports.ofm, npu)
    fill, drain = source.read_latency, ports.ofm.write_latency
    cycles = round(fill + moving + drain)
    return KernelCost(cycles, 0.0, {source.name: moving}, source.name, moving, fill, drain, 1)
