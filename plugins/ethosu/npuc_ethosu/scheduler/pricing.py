"""Asks the cost model about parts of kernels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from npuc.target import Target
from npuc_ethosu.arch.u55.blocks import best_blocking, prefers_part_kernel_first
from npuc_ethosu.arch.u55.costs import KernelCost, Ports, kernel_cost, kernel_shape
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.stream.jobs import Blocking
from npuc_ethosu.arch.u55.weights import EncodedWeights, encode_weights, estimate_bytes, scale_bytes
from npuc_ethosu.ir.program import Size
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage

# Register writes that start a further stripe or slice of a kernel, between other kernels' stripes.
COMMAND_BYTES = 100
SIZE_MARGIN = 1.02  # between the estimated size of encoded weights and the true one
_PLENTY_OF_PIXELS = 256  # a stripe this large is as efficient as the whole, bar its start


class Outlook(NamedTuple):
    """What follows a stage, in cycles of loading.

    A lead of `wanted` would let all later stages run unhindered. Before those that need it, the
    lead grows by `slack` anyway, if there is room.
    """

    wanted: float
    slack: float


class Pricer:
    """Weights are `staged` when a DMA has brought them to the fast memory, else read in place."""

    def __init__(
        self,
        problem: Problem,
        target: Target,
        npu: Accelerator,
        encodings: dict[Hashable, EncodedWeights],
    ) -> None:
        self._encodings = encodings
        self.problem, self.npu, self.memories = problem, npu, target.memories
        self.fast = target.memories[problem.fast]
        self.constants = target.memories[target.layout.constants]
        self.can_stage = self.constants is not self.fast
        # Blocks that read weights in place are chosen as if loads had half of that memory's time.
        self._shared = replace(self.constants, bytes_per_cycle=self.constants.bytes_per_cycle / 2)
        self._prices: dict[Hashable, tuple[Blocking, KernelCost]] = {}
        self._striped: dict[tuple[int, int, bool], tuple[float, float]] = {}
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

    @cached_property
    def outlooks(self) -> list[Outlook]:
        found = [Outlook(0.0, 0.0)]
        for index in range(len(self.load_bytes) - 1, 0, -1):
            cycles = self.price(index, self.problem.storages)[1].cycles
            load, (wanted, slack) = self.load_cycles(self.load_bytes[index]), found[-1]
            slack = max(slack + cycles - load, 0) if wanted > cycles else 0
            found.append(Outlook(max(wanted - cycles, 0) + load, slack))
        return found[::-1]

    @cached_property
    def reread_bytes(self) -> int:
        """The most bytes of weights that, at one time, have been read and will be read again."""
        kernels = self.problem.kernels
        previous: dict[Hashable, int] = {}
        change = [0] * len(kernels)
        for index, kernel in enumerate(kernels):
            change[previous.get(kernel.weights, index)] += self.load_bytes[index]
            change[index] -= self.load_bytes[index]
            previous[kernel.weights] = index
        return max(accumulate(change), default=0)

    def stream_key(self, index: int, channels: range, blocking: Blocking) -> Hashable:
        """All that the encoded weights of some channels depend on."""
        kernel = self.problem.kernels[index]
        order = min(blocking.block.depth, len(channels)), blocking.part_kernel_first
        dilation = kernel.window.dilation_y, kernel.window.dilation_x
        element_bytes = kernel.ifm.dtype.size_bytes
        return kernel.weights, channels, order, dilation, kernel.operation, element_bytes

    def encoded(self, index: int, channels: range, blocking: Blocking) -> EncodedWeights:
        key = self.stream_key(index, channels, blocking)
        if key not in self._encodings:
            part = self.problem.kernels[index], channels.start, channels.stop
            self._encodings[key] = encode_weights(*part, blocking, self.npu)
        return self._encodings[key]

    def gains_of_holding(self, first: int, heights: Sequence[int]) -> list[tuple[int, float]]:
        """The cycles that a group's stages save with their weights in SRAM, best value first."""
        gains = [
            (
                index,
                self.in_stripes(index, height, False)[0] - self.in_stripes(index, height, True)[0],
            )
            for index, height in enumerate(heights, first)
            if self.can_stage and self.load_bytes[index]
        ]
        return sorted(gains, key=lambda gain: -gain[1] / self.load_bytes[gain[0]])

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
        height, _, depth = self.problem.kernels[index].ofm.shape
        key = index, rows or height, channels or depth, staged, like, ifm[1:4], ifm2[1:4], ofm[1:4]
        if key not in self._prices:
            self._prices[key] = self._price(index, (ifm, ifm2, ofm), rows, channels, staged, like)
        return self._prices[key]

    def in_stripes(self, index: int, height: int, staged: bool) -> tuple[float, float]:
        """The cycles of a whole stage in stripes, and those for which it reads the constants."""
        if (key := (index, height, staged)) not in self._striped:
            self._striped[key] = self._in_stripes(*key)
        return self._striped[key]

    def _in_stripes(self, index: int, height: int, staged: bool) -> tuple[float, float]:
        iterations, width, _ = self.problem.kernels[index].ofm.shape
        is_plenty = height >= iterations or (height > 1 and height * width >= _PLENTY_OF_PIXELS)
        rows = iterations if is_plenty else height
        _, cost = self.price(index, self.problem.storages, rows, None, staged)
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
        memories = self.memories
        ports = Ports(memories[ifm.memory], memories[ofm.memory], self.fast, memories[ifm2.memory])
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
