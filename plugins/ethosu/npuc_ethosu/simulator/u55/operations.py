"""The actions of a command stream, each with the values of the registers that it uses."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from npuc_ethosu.simulator.maps import Element, FeatureMap, Lattice
from npuc_ethosu.simulator.operations import Control, Transfer, Window
from npuc_ethosu.simulator.scaling import UNIT, Rounding, Scale
from npuc_ethosu.simulator.sizes import Size


class Function(IntEnum):
    CLAMP = 0
    TANH = 3
    SIGMOID = 4
    TABLE = 16


class Activation(NamedTuple):
    """`clip` is the type whose range replaces the OFM's. `limits` is None where none apply."""

    function: Function
    limits: tuple[int, int] | None
    clip: Element | None
    table: Lattice | None


class Operands(NamedTuple):
    """The second input of an elementwise operation, and how the two are scaled.

    `scalar` has its zero point subtracted. With `scale_mode` 1 or 2, `scale_a` applies to the first
    or the second operand. All scales refer to the operands after any swap.
    """

    ifm2: FeatureMap | None = None
    scalar: int | None = None
    swapped: bool = False
    scale_mode: int = 0
    scale_a: Scale = UNIT
    scale_b: int = 1
    rounding: Rounding = Rounding.DOUBLE


class Shram(NamedTuple):
    """The bank at which each buffer ends or starts."""

    ifm_end: int
    ifm2_start: int | None
    accumulator_start: int
    accumulator_bits: int


class Kernel(NamedTuple):
    """`name` is CONV, DEPTHWISE, MAX_POOL, AVERAGE_POOL, REDUCE_SUM or an elementwise mode.

    `weights` and `scales` have an extent for each core that has channels to compute. `scale` is
    None where OFM_SCALE is not in use, and `operands` unless the operation is elementwise.
    """

    word: int
    name: str
    ifm: FeatureMap
    ofm: FeatureMap
    window: Window
    operands: Operands | None
    weights: tuple[Lattice, ...]
    scales: tuple[Lattice, ...]
    part_kernel_first: bool
    scale: Scale | None
    rounding: Rounding
    activation: Activation
    block: Size
    shram: Shram
    block_dependency: int

    @property
    def inputs(self) -> tuple[FeatureMap, ...]:
        if self.operands and self.operands.ifm2:
            return self.ifm, self.operands.ifm2
        return (self.ifm,)

    @property
    def sums_channels(self) -> bool:
        return self.name in ("CONV", "REDUCE_SUM")

    @property
    def is_padded_average(self) -> bool:
        """The hardware divides these by the count of real inputs, in place of scaling."""
        return self.name == "AVERAGE_POOL" and any(self.window.padding)

    @property
    def slice_depth(self) -> int:
        """How many input channels an operation that sums them takes at a time."""
        return 16 if self.part_kernel_first or self.ifm.element.size_bytes == 2 else 32


Operation = Kernel | Transfer | Control
