"""Asks the cost model about parts of kernels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from npuc.target import Target
from npuc_ethosu.blocks import best_blocking, prefers_part_kernel_first
from npuc_ethosu.costs import KernelCost, Ports, kernel_cost, kernel_shape
from npuc_ethosu.hardware import Accelerator
from npuc_ethosu.program import Size
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.stream.jobs import Blocking
from npuc_ethosu.weights import estimate_bytes, scale_bytes

# Register writes that start a further stripe or slice of a kernel, between other kernels' stripes.
COMMAND_BYTES = 100
_PLENTY_OF_PIXELS = 256  # a stripe this large is as efficient as the whole, bar its start


class Pricer:
    """Weights are `staged` when a DMA has brought them to the fast memory, else read in place."""

    def __init__(self, problem: Problem, target: Target, npu: Accelerator) -> None:
        self.problem, self.npu, self.memories = problem, npu, target.memories
        self.fast = target.memories[problem.fast]
        self.constants = target.memories[target.layout.constants]
        self.can_stage = self.constants is not self.fast
        # Blocks that read weights in place are chosen as if loads had half of that memory's time.
        self._shared = replace(self.constants, bytes_per_cycle=self.constants.bytes_per_cycle / 2)
        self._prices: dict[Hashable, tuple[Blocking, KernelCost]] = {}
        self._operands = [
            (stage.reads[0].tensor, stage.reads[-1].tensor, stage.write.tensor)
            for stage in problem.stages
        ]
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
        ifm, ifm2, ofm = (storages[number] for number in self._operands[index])
        staged = staged or not self.load_bytes[index] or not self.can_stage
        key = index, rows, channels, staged, like, ifm[1:4], ifm2[1:4], ofm[1:4]
        if key not in self._prices:
            self._prices[key] = self._price(index, (ifm, ifm2, ofm), rows, channels, staged, like)
        return self._prices[key]

    def in_stripes(self, index: int, height: int, staged: bool) -> tuple[float, float]:
        """The cycles of a whole stage in stripes, and those for which it reads the constants."""
        iterations, width, _ = self.problem.kernels[index].ofm.shape
        is_plenty = height >= iterations or (height > 1 and height * width >= _PLENTY_OF_PIXELS)
        rows = iterations if is_plenty else height
        cost = self.price(index, self.problem.storages, None if is_plenty else rows, None, staged)[
            1
        ]
        # A halo makes for one short stripe more.
        stripes = -(-iterations // height) + 0.5 * (1 < height < iterations)
        reading = cost.busy_cycles.get(self.constants.name, 0.0) * iterations / rows
        if not staged:
            reading = max(reading, stripes * self.load_cycles(self.load_bytes[index]))
        start = cost.cycles - cost.steady_cycles
        return max(cost.steady_cycles * iterations / rows, reading) + stripes * start, reading

    def _price(
        self,
        index: int,
        operands: tuple[Storage, Storage, Storage],
        rows: int | None,
        channels: int | None,
        staged: bool,
        like: Blocking | None,
    ) -> tuple[Blocking, KernelCost]:
        kernel, (ifm, ifm2, ofm) = self.problem.kernels[index], operands
        height, width, depth = kernel.ofm.shape
        channels = channels or depth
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
            *(self.memories[s.memory] for s in (ifm, ofm)), self.fast, self.memories[ifm2.memory]
        )
        order = (like.block.depth, like.part_kernel_first) if like and kernel.weights else ()
        if staged:
            return best_blocking(shape, ports, self.npu, *order)
        blocking, _ = best_blocking(shape, ports._replace(weights=self._shared), self.npu, *order)
        return blocking, kernel_cost(
            shape, blocking, ports._replace(weights=self.constants), self.npu
        )


def _roughly(size_bytes: int) -> int:
    """Rounded to four bits, so that layers of one shape share a block search."""
    step = 1 << max(size_bytes.bit_length() - 4, 0)
    return (size_bytes + step // 2) // step * step
