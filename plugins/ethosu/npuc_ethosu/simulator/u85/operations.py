"""The actions of a command stream, each with the values of the registers that it uses."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from npuc_ethosu.simulator.maps import Box, Element, FeatureMap, Lattice
from npuc_ethosu.simulator.operations import Control, Transfer, Window
from npuc_ethosu.simulator.scaling import UNIT, Integers, Rounding, Scale, rescale
from npuc_ethosu.simulator.sizes import Size
from npuc_ethosu.simulator.u85.npu import MicroBlock

AXES = "HWC"
AS_COMPUTED = (0, 1, 2)


class Unit(IntEnum):
    """Which command starts an operation."""

    CONVOLUTION = 0
    POOL = 1
    ELEMENTWISE = 2
    RESIZE = 3


class Start(IntEnum):
    """What the accumulators start from."""

    ZERO = 0
    KEPT = 1
    IFM2 = 2


class Scaling(NamedTuple):
    """A scale register. Double rounding first rounds `headroom` bits below bit 31."""

    scale: Scale = UNIT
    rounding: Rounding = Rounding.DOUBLE
    headroom: int = 0

    def apply(
        self,
        values: Integers,
        multiplier: Integers | int | None = None,
        shift: Integers | int | None = None,
    ) -> Integers:
        """With the register's own multiplier and shift, unless others are given."""
        multiplier = self.scale.multiplier if multiplier is None else multiplier
        shift = self.scale.shift if shift is None else shift
        return rescale(values, multiplier, shift, self.rounding, 31 - self.headroom)


class Input(NamedTuple):
    """It is in one place: in memory, in a chaining buffer, or in the scalar register."""

    element: Element
    zero_point: int
    map: FeatureMap | None = None
    buffer: int | None = None
    scalar: int | None = None


class Output(NamedTuple):
    """It goes to memory, to a chaining buffer, or nowhere.

    `map` has the stored shape. `order` gives the computed axis that each stored one is, and
    `mirrored` the axis that is reversed.
    """

    element: Element
    zero_point: int
    map: FeatureMap | None = None
    buffer: int | None = None
    order: tuple[int, int, int] = AS_COMPUTED
    mirrored: int | None = None

    @property
    def is_produced(self) -> bool:
        return self.map is not None or self.buffer is not None

    @property
    def is_rearranged(self) -> bool:
        return self.order != AS_COMPUTED or self.mirrored is not None

    def lattices(self, box: Box) -> list[Lattice]:
        """Where a box of computed elements is stored."""
        if self.map is None:
            return []
        stored = [box[axis] for axis in self.order]
        if self.mirrored is not None:
            part, length = stored[self.mirrored], self.map.size[self.mirrored]
            stored[self.mirrored] = range(length - part.stop, length - part.start)
        rows, columns, channels = stored
        return self.map.lattices((rows, columns, channels))


class Table(NamedTuple):
    """`source` indexes it. `function` is "tanh" or "sigmoid" for the kinds that are those."""

    source: Element
    result: Element
    size_bytes: int
    function: str = ""


class Activation(NamedTuple):
    """`limits` is None where nothing is clamped. `place` is the table's, in the table RAM."""

    limits: tuple[int, int] | None = None
    table: Table | None = None
    place: Lattice | None = None


class WeightStreams(NamedTuple):
    streams: tuple[Lattice, ...]
    fast: bool
    sparse: bool
    part_kernel_first: bool


class Sampling(NamedTuple):
    """Output i of a resized axis samples the input at (i * step + offset) / unit."""

    step: int
    offset: int
    unit: int


class Kernel(NamedTuple):
    """`name` is an elementwise mode, CONV, DEPTHWISE, MATMUL, or a kind of pool or resize.

    MATMUL is a CONV with its weights in IFM2, and PASS the pool that has no IFM. `size` is the
    OFM's before any transposition. With `scales`, only the rounding of `scaling` is in use.
    """

    word: int
    unit: Unit
    name: str
    size: Size
    ifm: Input | None
    ifm2: Input | None
    ofm: Output
    window: Window
    sampling: tuple[Sampling, ...]
    weights: WeightStreams | None
    scales: Lattice | None
    input_scalings: tuple[Scaling, ...]
    scaling: Scaling
    activation: Activation
    start: Start
    accumulator_bits: int
    block: Size
    micro_block: MicroBlock
    block_dependency: int

    @property
    def inputs(self) -> dict[str, Input]:
        """By the names that messages give them."""
        named = {"the IFM": self.ifm, "IFM2": self.ifm2}
        return {name: operand for name, operand in named.items() if operand}

    @property
    def maps(self) -> dict[str, FeatureMap]:
        """The inputs in memory."""
        return {name: operand.map for name, operand in self.inputs.items() if operand.map}

    @property
    def first_map(self) -> FeatureMap:
        """What a convolution, pool or resize reads: its IFM or, for PASS, any IFM2."""
        return next(iter(self.maps.values()))

    @property
    def sums_channels(self) -> bool:
        return self.name in ("CONV", "MATMUL", "REDUCE_SUM")

    @property
    def slice_depth(self) -> int:
        """How many input channels an operation that sums them takes at a time."""
        size_bytes, micro_block = self.first_map.element.size_bytes, self.micro_block.size
        if self.weights and self.weights.part_kernel_first:
            return 16
        if self.weights and self.weights.sparse:
            return 128 if size_bytes == 1 else 64
        is_narrow = micro_block in ((1, 1, 16), (1, 2, 16))
        return 32 if size_bytes == 4 or is_narrow else 64


class IndexedTransfer(NamedTuple):
    """A DMA that takes the row numbers of one side from `indices`.

    Both lattices are planes, rows and bytes. The indexed one has every row that an index may name.
    """

    word: int
    source: Lattice
    destination: Lattice
    indices: Lattice
    gathers: bool
    name: str = "DMA"


Operation = Kernel | Transfer | IndexedTransfer | Control
