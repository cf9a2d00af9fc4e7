"""Which of the target's memories each kernel's weights lie in."""

from __future__ import annotations

from npuc.backend import WeightHomes
from npuc.target import Memory, Target
from npuc_ethosu.arch.jobs import CACHE, CONSTANTS
from npuc_ethosu.ir.program import Kernel

FIRST_WEIGHT_BASE = CACHE + 1  # The target's weight memories follow, in its order.


class Homes:
    """The search loads from one memory, so it prefetches from any slow one as if from that."""

    def __init__(self, target: Target, homes: WeightHomes = ()) -> None:
        self._target, self._homes = target, dict(homes)
        self._fast = target.memories[target.layout.cache or target.layout.arena]

    def of(self, kernel: Kernel) -> Memory:
        names = (self._homes[op] for op in kernel.sources if op in self._homes and kernel.weights)
        return self._target.memories[next(names, self._target.layout.constants)]

    def is_resident(self, kernel: Kernel) -> bool:
        """Whether its weights were moved to where a prefetch could gain nothing."""
        if not self._homes:
            return False
        home = self.of(kernel)
        is_moved = home.name != self._target.layout.constants
        return is_moved and home.bytes_per_cycle >= self._fast.bytes_per_cycle

    def base(self, kernel: Kernel) -> int:
        """The base address through which a stream reaches its weights."""
        names, home = [each.memory for each in self._target.weight_memories], self.of(kernel).name
        return FIRST_WEIGHT_BASE + names.index(home) if home in names else CONSTANTS
