"""Estimated cycles: of one operation from its shape, and of a whole command stream."""

from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.timeline import COMMAND_CYCLES, dma_cycles
from npuc_ethosu.arch.u55.costs.kernel import kernel_cost
from npuc_ethosu.ir.shape import Access, KernelShape, Ports, kernel_shape

__all__ = [
    "COMMAND_CYCLES",
    "Access",
    "KernelCost",
    "KernelShape",
    "Ports",
    "dma_cycles",
    "kernel_cost",
    "kernel_shape",
]
