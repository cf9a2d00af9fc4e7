"""The register file, and the groups of registers that every generation reads alike.

A register is checked when it is read, as streams leave stale ones behind.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import TypeVar

from npuc_ethosu.arch.words import TWO_WORDS
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import BRICK, Element, FeatureMap, Tile
from npuc_ethosu.simulator.operations import Axis, Upscale, Window
from npuc_ethosu.simulator.sizes import Size, ceil_div

_Choice = TypeVar("_Choice")


def reserved_bits(codes: type[IntEnum], fields: Mapping[tuple[str, ...], int]) -> dict[str, int]:
    """`fields` has the bits that are in use, by the end of a name. The first match counts."""
    reserved = {}
    for code in codes:
        whole = (1 << 40) - 1 if code & TWO_WORDS else 0xFFFF
        matches = (bits for ends, bits in fields.items() if code.name.endswith(ends))
        reserved[code.name] = ~next(matches, whole)
    return reserved


class Registers:
    """Values by name. The driver resets the NPU before each stream, so none is taken for granted.

    `name` is IFM, IFM2 or OFM in the methods that read a feature map's registers.
    """

    def __init__(self, reserved: Mapping[str, int], stride_bits: int) -> None:
        self._reserved = reserved
        self._stride_bits = stride_bits
        self._values: dict[str, int] = {}

    def __setitem__(self, name: str, value: int) -> None:
        self._values[name] = value

    def __getitem__(self, name: str) -> int:
        value = self._values.get(name)
        if value is None:
            raise self._unset(name)
        if value & self._reserved[name]:
            raise CommandError(f"{name} is {value:#x}, which does not fit its fields")
        return value

    def _unset(self, name: str) -> CommandError:
        return CommandError(f"{name} has not been set")

    def number(self, name: str, signed: bool) -> int:
        return sign_extend(self[name], 16) if signed else self[name]

    def stride(self, name: str) -> int:
        return sign_extend(self[name], self._stride_bits)

    def size(self, prefix: str) -> Size:
        """Of the OFM, or of OFM_BLK."""
        return Size(*(self[f"{prefix}_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH")))

    def upscale(self) -> Upscale:
        return choice(dict(enumerate(Upscale)), self["IFM_UPSCALE"], "IFM_UPSCALE")

    def window(self) -> Window:
        upscale, bits = self.upscale(), self["KERNEL_STRIDE"]
        if bits & 0x20:
            raise unconfirmed("KERNEL_STRIDE asks for 4x4 sub-kernels")
        rows = Axis(
            span=self["KERNEL_HEIGHT_M1"] + 1,
            stride=1 + (bits >> 1 & 1) + 2 * (bits >> 9 & 1),
            dilation=1 + (bits >> 4 & 1),
            pad_before=self["IFM_PAD_TOP"],
            pad_after=self["IFM_PAD_BOTTOM"],
        )
        columns = Axis(
            span=self["KERNEL_WIDTH_M1"] + 1,
            stride=1 + (bits & 1) + 2 * (bits >> 6 & 1),
            dilation=1 + (bits >> 3 & 1),
            pad_before=self["IFM_PAD_LEFT"],
            pad_after=self["IFM_PAD_RIGHT"],
        )
        return Window(rows, columns, upscale)

    def ifm_size(self, ofm: Size, window: Window) -> Size:
        """No register holds the IFM's height or width: they follow from the OFM and the window."""
        factor = 2 if window.upscale else 1
        height = ceil_div(window.rows.reach(ofm.height), factor)
        width = ceil_div(window.columns.reach(ofm.width), factor)
        if height < 1 or width < 1:
            raise CommandError(f"the padding {window.padding} leaves no IFM")
        return Size(height, width, self["IFM_DEPTH_M1"] + 1)

    def element(self, name: str, widest_bytes: int) -> Element:
        precision = self[f"{name}_PRECISION"]
        log2_bytes = precision >> (1 if name == "OFM" else 2) & 3
        element = Element(bool(precision & 1), 1 << log2_bytes)
        if element.size_bytes > (widest_bytes if element.signed else 2):
            raise CommandError(f"{name}_PRECISION asks for {element}, which the NPU lacks")
        return element

    def feature_map(self, name: str, element: Element, size: Size) -> FeatureMap:
        bricks = self[f"{name}_PRECISION"] & 0x40
        return FeatureMap(
            region=self[f"{name}_REGION"],
            element=element,
            zero_point=self.number(f"{name}_ZERO_POINT", element.signed),
            size=size,
            tiles=tuple(self._tiles(name, size)),
            row_stride=self.stride(f"{name}_STRIDE_Y"),
            column_stride=BRICK * element.size_bytes if bricks else self.stride(f"{name}_STRIDE_X"),
            brick_stride=self.stride(f"{name}_STRIDE_C") if bricks else None,
        )

    def _tiles(self, name: str, size: Size) -> Iterator[Tile]:
        width = min(self[f"{name}_WIDTH0_M1"] + 1, size.width)
        for side, columns in enumerate((range(width), range(width, size.width))):
            if columns:
                height = min(self[f"{name}_HEIGHT{side}_M1"] + 1, size.height)
                yield Tile(range(height), columns, self[f"{name}_BASE{side}"])
                if height < size.height:
                    yield Tile(range(height, size.height), columns, self[f"{name}_BASE{side + 2}"])


def sign_extend(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def choice(meanings: Mapping[int, _Choice], value: int, field: str) -> _Choice:
    if value not in meanings:
        raise CommandError(f"{field} has the reserved value {value}")
    return meanings[value]
