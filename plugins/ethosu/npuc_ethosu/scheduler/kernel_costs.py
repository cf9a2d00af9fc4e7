"""Asks the architecture about parts of kernels, and remembers its answers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import NamedTuple

from npuc.target import Target
from npuc_ethosu.arch import BRICK_DEPTH, Architecture, BlockConfig, EncodedWeights, KernelCost
from npuc_ethosu.ir.program import Size
from npuc_ethosu.ir.shape import KernelShape, Ports, kernel_shape
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.homes import Homes
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.source import NO_BLOCKS, is_source, source_cost
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.scheduler.weights.operands import as_weights, loadable_operand, operand_load_bytes

_PLACE = attrgetter("memory", "bricks")


class Configured(NamedTuple):
    config: BlockConfig
    cost: KernelCost


class KernelCosts:
    """The source of every cycle count in the scheduler. All searches of a program share one.

    Weights are `prefetched` when a DMA has brought them to the fast memory, else read in place.
    A stage's constant operand, if it is among `loaded_operands`, counts as its weights. `loaded` is
    the one or the other, and `load_bytes` its estimated size, with any scales. Each command takes
    `fetch_cycles` of the constants' memory.
    """

    def __init__(
        self,
        problem: Problem,
        target: Target,
        npu: Architecture,
        encodings: dict[Hashable, EncodedWeights],
        homes: Homes | None = None,
    ) -> None:
        self.homes = homes or Homes(target)
        self._kernels, self._encodings = problem.kernels, encodings
        self.npu, self.memories = npu, target.memories
        self.fast = target.memories[problem.fast]
        self.constants = self._home = target.memories[target.layout.constants]
        if self._home is not self.fast:  # as a load sees it
            self.constants = replace(self._home, bytes_per_cycle=npu.dma_rate(self._home))
        self.can_prefetch = self.constants is not self.fast and npu.permits.prefetch
        self.fetch_cycles = tuning.KERNEL_COMMAND_BYTES / self._home.bytes_per_cycle
        rate = self._home.bytes_per_cycle * tuning.IN_PLACE_BANDWIDTH_SHARE
        self._contended = replace(self._home, bytes_per_cycle=rate)
        self._known: dict[Hashable, Configured] = {}
        self._operands = [
            itemgetter(*(access.tensor for access in (*stage.reads, stage.write)))
            for stage in problem.stages
        ]
        self._estimates = [npu.estimate_weights(k, self.homes.of(k)) for k in problem.kernels]
        self.loaded_operands = [
            loadable_operand(kernel) if self.can_prefetch else None for kernel in problem.kernels
        ]
        self.loaded: list[Hashable] = [
            operand or kernel.weights
            for operand, kernel in zip(self.loaded_operands, problem.kernels, strict=True)
        ]
        self.load_bytes = [self._load_bytes(index) for index in range(len(self.loaded))]
        by_source = dict(zip(self.loaded, self.load_bytes, strict=True))
        self.distinct_load_bytes = sum(by_source.values())
        # Kernels that load nothing cost the same if they have one shape, as repeated blocks do.
        firsts: dict[KernelShape, int] = {}
        self._twins = [
            index if loaded or is_source(kernel) else firsts.setdefault(kernel_shape(kernel), index)
            for index, (kernel, loaded) in enumerate(zip(problem.kernels, self.loaded, strict=True))
        ]

    def _load_bytes(self, index: int) -> int:
        if operand := self.loaded_operands[index]:
            return operand_load_bytes(operand)
        if self.homes.is_resident(self._kernels[index]):
            return 0
        size_bytes = self._estimates[index].size_bytes
        return size_bytes and size_bytes + self.npu.scale_bytes(
            self._kernels[index].ofm.shape.depth
        )

    def load_cycles(self, size_bytes: float) -> float:
        return size_bytes / self.constants.bytes_per_cycle

    def least_slice(self, index: int) -> float:
        """The smallest share of a stage's weights that can be loaded on its own."""
        if self.loaded_operands[index]:
            return 1
        return min(BRICK_DEPTH / self._kernels[index].ofm.shape.depth, 1)

    def load_key(self, index: int, channels: range, config: BlockConfig) -> Hashable:
        """Equal keys give equal bytes."""
        operand = self.loaded_operands[index]
        return operand or self.npu.weights_key(self._kernels[index], channels, config)

    def encoded(self, index: int, channels: range, config: BlockConfig) -> EncodedWeights:
        key = self.load_key(index, channels, config)
        if key not in self._encodings:
            if operand := self.loaded_operands[index]:
                self._encodings[key] = as_weights(operand)
            else:
                self._encodings[key] = self.npu.encode_weights(
                    self._kernels[index], channels, config
                )
        return self._encodings[key]

    def best(
        self,
        index: int,
        storages: Sequence[Storage],
        rows: int | None = None,
        channels: int | None = None,
        prefetched: bool = True,
        like: BlockConfig | None = None,
    ) -> Configured:
        """The best block configuration for some rows and channels of a kernel, by default all.

        It can use weights that were encoded for the configuration `like`.
        """
        has_nothing_to_load = not self.load_bytes[index] or self.constants is self.fast
        prefetched = has_nothing_to_load or (prefetched and self.can_prefetch)
        height, width, depth = self._kernels[index].ofm.shape
        rows, channels = rows or height, channels or depth
        operands = self._operands[index](storages)
        key = self._twins[index], rows, channels, prefetched, like, *map(_PLACE, operands)
        if (found := self._known.get(key)) is None:
            size = Size(rows, width, channels)
            found = self._known[key] = self._search(index, operands, size, prefetched, like)
        return found

    def with_scales_in_place(
        self, index: int, storages: Sequence[Storage], channels: int
    ) -> Configured:
        """As `best` for all rows, if only the weights are prefetched."""
        operands = self._operands[index](storages)
        key = index, channels, *map(_PLACE, operands)
        if key not in self._known:
            config = self.best(index, storages, None, channels).config
            size = self._kernels[index].ofm.shape._replace(depth=channels)
            shape, ports = self._work(index, operands, size)
            cost = self.npu.kernel_cost(shape, config, ports._replace(scales=self._home))
            self._known[key] = Configured(config, cost)
        return self._known[key]

    def _search(
        self,
        index: int,
        operands: Sequence[Storage],
        size: Size,
        prefetched: bool,
        like: BlockConfig | None,
    ) -> Configured:
        if is_source(self._kernels[index]):
            return Configured(NO_BLOCKS, source_cost(self._home.name))
        if prefetched and (loaded := self.loaded_operands[index]):
            operands = [
                each._replace(memory=self.fast.name) if each.tensor is loaded else each
                for each in operands
            ]
        npu, weight_format = self.npu, self._estimates[index].format
        shape, ports = self._work(index, operands, size)
        if prefetched or not self._kernels[index].weights:
            return Configured(*npu.best_block_config(shape, ports, weight_format, like))
        contended, in_place = (ports._replace(weights=m) for m in (self._contended, self._home))
        config, _ = npu.best_block_config(shape, contended, weight_format, like)
        return Configured(config, npu.kernel_cost(shape, config, in_place))

    def _work(
        self, index: int, operands: Sequence[Storage], size: Size
    ) -> tuple[KernelShape, Ports]:
        """With the weights prefetched."""
        kernel, estimate, (*inputs, ofm) = self._kernels[index], self._estimates[index], operands
        own = len(inputs) - len(kernel.chain_operands)
        ifm, ifm2, chained = inputs[0], inputs[own - 1], inputs[own:]
        npu, memories = self.npu, self.memories
        shape = kernel_shape(
            kernel,
            size,
            ifm_bricks=ifm.bricks,
            ifm2_bricks=ifm2.bricks,
            ofm_bricks=ofm.bricks,
            weight_bytes=_rounded(estimate.size_bytes * size.depth // kernel.ofm.shape.depth),
            scale_bytes=npu.scale_bytes(size.depth) if kernel.weights else 0,
            chain_bricks=[each.bricks for each in chained],
        )
        ports = Ports(memories[ifm.memory], memories[ofm.memory], self.fast, memories[ifm2.memory])
        if chained:
            ports = ports._replace(chain=tuple(memories[each.memory] for each in chained))
        if self.homes.is_resident(kernel):
            ports = ports._replace(weights=self.homes.of(kernel))
        return shape, ports


def _rounded(size_bytes: int) -> int:
    step = 1 << max(size_bytes.bit_length() - tuning.WEIGHT_SIZE_BITS, 0)
    return (size_bytes + step // 2) // step * step
