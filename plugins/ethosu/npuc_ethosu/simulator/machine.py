"""What the driver's stand-in needs of a generation, and the limits on what it will simulate."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from npuc.ir import Array
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.memory import Memory

# Zero strides and large kernels let a few damaged bytes ask for any amount of time and memory.
# A unit of work is about a nanosecond, and MobileNetV2 takes 2**28 of them.
MAX_ELEMENTS = 1 << 26
MAX_WORK = 1 << 36


class Step(NamedTuple):
    """An operation that moves data, with the index of its word and the work of simulating it.

    `check` applies every rule that does not depend on the contents of memory. `run` returns a
    kernel operation's OFM, or None for a DMA. Either may raise CommandError.
    """

    name: str
    word: int
    work: int
    check: Callable[[], None]
    run: Callable[[Memory], Array | None]


class Machine(Protocol):
    """One accelerator, as the simulator reads it."""

    @property
    def internal_bytes(self) -> int:
        """The size of the NPU's own memory, to which a DMA brings tables."""

    def steps(self, stream: bytes, space: AddressSpace) -> Iterator[Step]:
        """The caller checks each step before it asks for the next, and runs them all later."""

    def listing(self, stream: bytes) -> Iterator[tuple[int, str, str]]:
        """The word, the name and the fields of each action, up to any SimulationError."""
