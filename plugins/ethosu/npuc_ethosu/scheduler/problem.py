"""A region's program, put in order and indexed for the search."""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from npuc.ir import Value
from npuc.schedule import Stage, lean_order
from npuc.target import Target
from npuc_ethosu.arch import Architecture
from npuc_ethosu.arch.layouts import allows_bricks, keeps_to_rows
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Kernel, Operation, Program, Tensor, Upscale, View, Window
from npuc_ethosu.scheduler.source import is_source
from npuc_ethosu.scheduler.stages import stage_of
from npuc_ethosu.scheduler.storage import Storage, wrap_period


@dataclass
class LiveRange:
    """The stages that touch a tensor.

    `first` is -1 for one that arrives from outside, and `last` is past the end for one that stays.
    """

    first: int
    last: int
    readers: list[int] = field(default_factory=list)
    writers: list[int] = field(default_factory=list)


class Problem:
    """Kernels and stages share their numbers, and so do storages and live ranges.

    `fast` is the memory whose use the schedule trades against cycles: the cache if the target has
    one, else the arena.
    """

    def __init__(
        self,
        program: Program,
        arriving: Collection[Value],
        staying: Collection[Value],
        target: Target,
        npu: Architecture,
    ) -> None:
        self.layout, self.may_cascade = target.layout, npu.permits.cascades
        self.fast = target.layout.cache or target.layout.arena
        views: dict[Tensor, list[View]] = {tensor: [] for tensor in program.tensors.values()}
        for kernel in program.kernels:
            for view in (*kernel.reads, kernel.ofm):
                views.setdefault(view.tensor, []).append(view)
        self.numbers = {tensor: number for number, tensor in enumerate(views)}
        self.values = {value: self.numbers[tensor] for value, tensor in program.tensors.items()}
        boundary = set(program.tensors.values())
        self._streamed = {kernel.ofm.tensor for kernel in program.kernels if is_source(kernel)}
        boundary |= self._streamed
        self.storages = tuple(
            Storage(tensor, self._memory(tensor, boundary), all(map(keeps_to_rows, seen)))
            for tensor, seen in views.items()
        )
        stripes_chains = npu.permits.allows(Setting.STRIPED_CHAIN)
        stages = [
            stage_of(kernel, self.numbers, self.storages, stripes_chains or not kernel.chain)
            for kernel in program.kernels
        ]
        sizes = [s.size_bytes if s.tensor.data is None else 0 for s in self.storages]
        order = lean_order(stages, sizes, {self.values[value] for value in staying})
        self.kernels = [program.kernels[index] for index in order]
        self.stages = [stages[index] for index in order]
        self.live_ranges = _live_ranges(self.stages, len(views))
        for value in arriving:
            self.live_ranges[self.values[value]].first = -1
        for value in staying:
            self.live_ranges[self.values[value]].last = len(stages)
        # The reader of each stage that computes rows again.
        self.recomputed = {
            life.writers[0]: life.readers[0]
            for storage, life in zip(self.storages, self.live_ranges, strict=True)
            if storage.tensor.is_recomputed
            and len(life.writers) == len(life.readers) == self.stages[life.writers[0]].granule == 1
        }
        self._unwrapped = {
            self.numbers[kernel.ifm.tensor]
            for kernel in self.kernels
            if kernel.window.upscale is Upscale.ZEROS
            and not npu.permits.allows(Setting.ROLLING_ZERO_INSERTION)
        }
        self._periods = [wrap_period(s, views[s.tensor]) for s in self.storages]
        self._rolls_nhwc = npu.permits.allows(Setting.NHWC_ROLLING_BUFFER)
        if not self._rolls_nhwc:  # nor may an operand that goes in the IFM2 registers
            seconds = (
                view for k in self.kernels if k.ifm2 is not None for view in k.reads[not k.swap :]
            )
            self._unwrapped |= {self.numbers[view.tensor] for view in seconds}
        nhwc_only = {k.ifm.tensor for k in self.kernels if not npu.reads_bricks(k)}
        for kernel in self.kernels:
            if kernel.operation.is_whole:
                tensors = {view.tensor for view in (*kernel.reads, kernel.ofm)}
                self._unwrapped |= {self.numbers[tensor] for tensor in tensors}
                nhwc_only |= tensors if kernel.operation.moves else set()
        self.brickable = [
            self.numbers[tensor]
            for tensor, seen in views.items()
            if tensor.data is None
            and tensor not in boundary
            and tensor not in nhwc_only
            and allows_bricks(tensor, seen)
        ]

    def with_storages(self, storages: Sequence[Storage]) -> Problem:
        """The same problem with other layouts."""
        other = copy.copy(self)
        other.storages = tuple(storages)
        return other

    def _memory(self, tensor: Tensor, boundary: Collection[Tensor]) -> str:
        if tensor in boundary:
            return self.layout.arena
        return self.fast if tensor.data is None else self.layout.constants

    def takes_room(self, number: int) -> bool:
        """Whether a tensor needs a buffer in the fast memory."""
        storage = self.storages[number]
        return storage.tensor.data is None and storage.memory == self.fast

    def wrap_period(self, number: int) -> int:
        """A tensor's rolling buffer holds a multiple of so many rows. 0 if it may have none."""
        storage = self.storages[number]
        is_seen = storage.bricks or self._rolls_nhwc
        if storage.tensor in self._streamed:  # in whole rows, which the CPU slides if need be
            is_seen = storage.regular
        return self._periods[number] if is_seen and number not in self._unwrapped else 0

    def overwritable(self, index: int, storages: Sequence[Storage]) -> int | None:
        """An input whose bytes the output can take, element for element, as it is computed."""
        kernel, output = self.kernels[index], self.stages[index].write.tensor
        if self.live_ranges[output].first != index:
            return None
        for view in _read_in_step(kernel):
            number = self.numbers[view.tensor]
            old, new = storages[number], storages[output]
            if (
                self.live_ranges[number].last == index
                and view.tensor.data is None
                and (old.memory, old.bricks, old.size_bytes)
                == (new.memory, new.bricks, new.size_bytes)
                and (not old.bricks or old.tensor.shape == new.tensor.shape)
                and all(_coincide(v, kernel.ofm) for v in kernel.reads if v.tensor is view.tensor)
            ):
                return number
        return None


def _live_ranges(stages: Sequence[Stage], count: int) -> list[LiveRange]:
    ranges = [LiveRange(len(stages), -1) for _ in range(count)]
    for index, stage in enumerate(stages):
        ranges[stage.write.tensor].writers.append(index)
        for number in dict.fromkeys(access.tensor for access in stage.reads):
            ranges[number].readers.append(index)
        for access in (*stage.reads, stage.write):
            life = ranges[access.tensor]
            life.first, life.last = min(life.first, index), index
    return ranges


def _read_in_step(kernel: Kernel) -> Sequence[View]:
    """The inputs of which each output element needs only its own."""
    is_pool = kernel.operation in (Operation.AVERAGE_POOL, Operation.MAX_POOL)
    if kernel.operation.is_elementwise or (is_pool and kernel.window == Window()):
        return kernel.reads
    return [view for view in kernel.chain_operands if view.tensor is not kernel.ifm.tensor]


def _coincide(read: View, written: View) -> bool:
    return (
        (read.shape, read.offset) == (written.shape, written.offset)
        and (read.stride_y, read.stride_x) == (written.stride_y, written.stride_x)
        and read.dtype.size_bytes == written.dtype.size_bytes
    )
