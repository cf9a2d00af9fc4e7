"""Asks the cost model about parts of kernels."""

from __future__ import annotations

from collections.abc import Sequence

from npuc.target import Target
from npuc_ethosu.blocks import best_blocking, prefers_part_kernel_first
from npuc_ethosu.costs import KernelCost, Ports, kernel_shape
from npuc_ethosu.hardware import Accelerator
from npuc_ethosu.program import Size, View
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.stream.jobs import Blocking
from npuc_ethosu.weights import estimate_bytes, scale_bytes

# Register writes that start a further stripe or slice of a kernel, between other kernels' stripes.
COMMAND_BYTES = 100


class Pricer:
    """Weights are `staged` when a DMA has brought them to the fast memory, else read in place."""

    def __init__(self, problem: Problem, target: Target, npu: Accelerator) -> None:
        self.problem, self.npu, self.memories = problem, npu, target.memories
        self.fast = target.memories[problem.fast]
        self.constants = target.memories[target.layout.constants]
        self.can_stage = self.constants is not self.fast
        self._weight_bytes = [
            estimate_bytes(
                kernel,
                0,
                kernel.ofm.shape.depth,
                prefers_part_kernel_first(kernel_shape(kernel)),
                npu,
            )
            if kernel.weights
            else 0
            for kernel in problem.kernels
        ]
        self.load_bytes = [
            size and size + scale_bytes(kernel.ofm.shape.depth, npu)
            for size, kernel in zip(self._weight_bytes, problem.kernels, strict=True)
        ]

    def load_cycles(self, size_bytes: float) -> float:
        return size_bytes / self.constants.bytes_per_cycle

    def price(
        self,
        index: int,
        storages: Sequence[Storage],
        rows: int | None = None,
        channels: int | None = None,
        staged: bool = True,
        like: Blocking | None = None,
    ) -> tuple[Blocking, KernelCost]:
        """The best blocking for some rows and channels of a kernel, by default all, and its cost.

        It can use weights that were encoded for the blocking `like`.
        """
        kernel, numbers = self.problem.kernels[index], self.problem.numbers
        height, width, depth = kernel.ofm.shape
        channels = channels or depth
        ifm, ofm = storages[numbers[kernel.ifm.tensor]], storages[numbers[kernel.ofm.tensor]]
        ifm2 = storages[numbers[kernel.ifm2.tensor]] if isinstance(kernel.ifm2, View) else ifm
        shape = kernel_shape(
            kernel,
            Size(rows or height, width, channels),
            ifm_bricks=ifm.bricks,
            ifm2_bricks=ifm2.bricks,
            ofm_bricks=ofm.bricks,
            weight_bytes=_roughly(self._weight_bytes[index] * channels // depth),
            scale_bytes=scale_bytes(channels, self.npu) if kernel.weights else 0,
        )
        ports = Ports(
            self.memories[ifm.memory],
            self.memories[ofm.memory],
            self.fast if staged or not kernel.weights else self.constants,
            self.memories[ifm2.memory],
        )
        if like is None or not kernel.weights:
            return best_blocking(shape, ports, self.npu)
        return best_blocking(shape, ports, self.npu, like.block.depth, like.part_kernel_first)


def _roughly(size_bytes: int) -> int:
    """Rounded to four bits, so that layers of one shape share a block search."""
    step = 1 << max(size_bytes.bit_length() - 4, 0)
    return (size_bytes + step // 2) // step * step
