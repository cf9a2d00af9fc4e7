"""Finds chains that are cut into stripes, in finished commands.

One stripe looks like a whole chain over a shorter tensor. What gives it away is a rolling buffer,
or the same convolution coming again with other padding above or below it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter

from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code
from npuc_ethosu.arch.u85.stream.fields import Registers, Storage
from npuc_ethosu.arch.u85.stream.operations import Issued, input_size
from npuc_ethosu.arch.words import FIRST_REGISTER

_ROW_PADS = itemgetter(Code.IFM_PAD_TOP, Code.IFM_PAD_BOTTOM)
_SAME_LAYER = itemgetter(
    *(Code.WEIGHT_REGION, Code.WEIGHT_BASE, Code.WEIGHT_LENGTH, Code.SCALE_BASE),
    *(Code.KERNEL_HEIGHT_M1, Code.OFM_WIDTH_M1, Code.OFM_DEPTH_M1, Code.OFM_ZERO_POINT),
)


def has_striped_chain(commands: Iterable[tuple[Code, int]]) -> bool:
    pads_by_layer: dict[object, object] = {}
    for chain in _chains(commands):
        first, last = chain[0], chain[-1]
        if any(map(_wraps, chain)):
            return True
        if first.unit.has_weights:
            layer = _SAME_LAYER(first.registers), last.registers[Code.OFM_SCALE]
            pads = _ROW_PADS(first.registers)
            if pads_by_layer.setdefault(layer, pads) != pads:
                return True
    return False


def _chains(commands: Iterable[tuple[Code, int]]) -> Iterator[list[Issued]]:
    registers: Registers = dict.fromkeys(Code, 0)
    chain: list[Issued] = []
    for code, value in commands:
        if code >= FIRST_REGISTER:
            registers[code] = value
        elif code in KERNEL_OPERATIONS:
            is_handed_on = Issued(code, value, registers).storage("OFM") == Storage.CHAIN
            if chain or is_handed_on:
                chain.append(Issued(code, value, registers.copy()))
            if chain and not is_handed_on:
                yield chain
                chain = []


def _wraps(member: Issued) -> bool:
    """Whether a feature map in memory has more rows than its first tile."""
    registers, rows = member.registers, member.ofm.height
    heights = {"OFM": rows}
    if member.code is Code.ELEMENTWISE:
        for prefix in ("IFM", "IFM2")[: 1 + member.is_binary]:
            heights[prefix] = 1 if registers[Code[f"{prefix}_BROADCAST"]] & 1 else rows
    else:
        heights["IFM"] = input_size(member).height
    return any(
        member.storage(prefix) == Storage.MEMORY
        and registers[Code[f"{prefix}_HEIGHT0_M1"]] + 1 < height
        for prefix, height in heights.items()
    )
