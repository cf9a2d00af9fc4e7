"""What the driver's stand-in needs of a generation, and the limits on what it will simulate."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from npuc.ir import Array
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Window
from npuc_ethosu.simulator.sizes import Size

# Zero strides and large kernels let a few damaged bytes ask for any amount of time and memory.
# A unit of work is about a nanosecond, and MobileNetV2 takes 2**28 of them.
MAX_ELEMENTS = 1 << 26
MAX_WORK = 1 << 36
_WORK_PER_ELEMENT = 16
_WORK_PER_CONV_POSITION = 4096  # for each position in a convolution's window
_MACS_PER_WORK = 16


class Step(NamedTuple):
    """An operation that moves data, with the index of its word and the work of simulating it.

    `check` applies every rule that does not depend on the contents of memory. `run` returns a
    kernel operation's OFM, or None if it has none. Either may raise CommandError.
    """

    name: str
    word: int
    work: int
    check: Callable[[], None]
    run: Callable[[Memory], Array | None]

    @property
    def is_kernel(self) -> bool:
        return self.name != "DMA"


class Machine(Protocol):
    """One accelerator, as the simulator reads it."""

    @property
    def internal_bytes(self) -> int:
        """The size of the NPU's own memory, to which a DMA brings tables."""

    @property
    def internal_name(self) -> str:
        """What messages call that memory."""

    def steps(self, stream: bytes, space: AddressSpace) -> Iterator[Step]:
        """The caller checks each step before it asks for the next, and runs them all later."""

    def listing(self, stream: bytes) -> Iterator[tuple[int, str, str]]:
        """The word, the name and the fields of each action, up to any SimulationError."""


def kernel_work(name: str, word: int, window: Window, ofm: Size, ifm: Size) -> int:
    rows, columns, _ = window
    height = max((ofm.height - 1) * rows.stride + rows.span, ifm.height)
    width = max((ofm.width - 1) * columns.stride + columns.span, ifm.width)
    inputs, outputs = height * width * ifm.depth, ofm.elements
    if max(inputs, outputs) > MAX_ELEMENTS:
        raise CommandError(
            f"a feature map is above the simulator's limit of {MAX_ELEMENTS} elements"
        ).at(name, word)
    per_position = outputs
    if name in ("CONV", "MATMUL"):
        per_position += outputs * ifm.depth // _MACS_PER_WORK + _WORK_PER_CONV_POSITION
    return (inputs + outputs) * _WORK_PER_ELEMENT + rows.size * columns.size * per_position
