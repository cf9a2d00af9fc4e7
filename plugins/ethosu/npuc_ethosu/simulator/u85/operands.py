"""Reads the registers of a kernel operation's inputs, output and activation."""

from __future__ import annotations

from enum import IntEnum

from npuc_ethosu.simulator.activations import check_limits
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import INT8, INT16, INT32, INTERNAL, UINT8, Element, extent
from npuc_ethosu.simulator.registers import Registers, choice, sign_extend
from npuc_ethosu.simulator.scaling import Rounding, Scale
from npuc_ethosu.simulator.sizes import Size
from npuc_ethosu.simulator.u85.operations import Activation, Input, Output, Scaling, Table

_WIDEST_BYTES = 8
_SCALAR = 8  # in place of the three bits that broadcast an axis each
_ORDERS = {0: (0, 1, 2), 1: (1, 0, 2), 2: (0, 2, 1), 3: (1, 2, 0), 6: (2, 0, 1), 7: (2, 1, 0)}
_ROUNDINGS = {
    0: Rounding.DOUBLE,
    1: Rounding.NATURAL,
    2: Rounding.DOUBLE_ASYMMETRIC,
    3: Rounding.SYMMETRIC,
    4: Rounding.TOWARDS_ZERO,
    5: Rounding.TRUNCATE,
}
_TABLES = {
    0: None,
    1: Table(UINT8, UINT8, 256),
    4: Table(INT8, INT8, 256),
    5: Table(INT8, INT16, 512),
    7: Table(INT8, INT32, 1024),
    8: Table(INT16, INT16, 2048),
    9: Table(INT16, INT32, 2048),
    10: Table(INT16, INT16, 2048, "tanh"),
    11: Table(INT16, INT16, 2048, "sigmoid"),
}


class Storage(IntEnum):
    MEMORY = 0
    THREE_TILES = 1
    CHAINED = 2
    NONE = 3


def storage(registers: Registers, name: str) -> Storage:
    """`name` is IFM, IFM2 or OFM, here and below."""
    found = Storage(registers[f"{name}_PRECISION"] >> 14)
    if found is Storage.THREE_TILES:
        raise unconfirmed(f"{name}_PRECISION asks for 3x1 tiles")
    return found


def memory_input(registers: Registers, name: str, size: Size) -> Input:
    if storage(registers, name) is not Storage.MEMORY:
        raise CommandError(f"{name} is not in memory, which only an elementwise operation allows")
    feature_map = registers.feature_map(name, registers.element(name, _WIDEST_BYTES), size)
    return Input(feature_map.element, feature_map.zero_point, feature_map)


def elementwise_input(registers: Registers, name: str, size: Size) -> Input:
    where, broadcast = storage(registers, name), registers[f"{name}_BROADCAST"]
    if broadcast > _SCALAR:
        raise CommandError(f"{name}_BROADCAST has the reserved value {broadcast}")
    if (broadcast == _SCALAR) != (where is Storage.NONE):
        raise CommandError(
            f"{name}_BROADCAST and {name}_PRECISION disagree on whether it is scalar"
        )
    if where is Storage.MEMORY:
        size = Size(*(1 if broadcast >> axis & 1 else n for axis, n in enumerate(size)))
        return memory_input(registers, name, size)
    element = registers.element(name, _WIDEST_BYTES)
    operand = Input(element, registers.number(f"{name}_ZERO_POINT", element.signed))
    if where is Storage.NONE:
        return operand._replace(scalar=_scalar(registers, element))
    if broadcast:
        raise CommandError(f"{name} is chained, and cannot be broadcast")
    return operand._replace(buffer=registers[f"{name}_REGION"])


def _scalar(registers: Registers, element: Element) -> int:
    value, (low, high) = sign_extend(registers["OP_SCALAR"], 32), element.limits
    if not low <= value <= high:
        raise CommandError(f"OP_SCALAR is {value}, which is no {element}")
    return value


def output(registers: Registers, size: Size) -> Output:
    where, bits = storage(registers, "OFM"), registers["OFM_PRECISION"]
    element = registers.element("OFM", _WIDEST_BYTES)
    if where is Storage.NONE:
        return Output(element, 0)
    order, reversal = choice(_ORDERS, bits >> 11 & 7, "the OFM's transposition"), bits >> 9 & 3
    zero_point = registers.number("OFM_ZERO_POINT", element.signed)
    ofm = Output(element, zero_point, order=order, mirrored=reversal - 1 if reversal else None)
    if where is Storage.CHAINED:
        return ofm._replace(buffer=registers["OFM_REGION"])
    stored = Size(*(size[axis] for axis in order))
    return ofm._replace(map=registers.feature_map("OFM", element, stored))


def scaling(registers: Registers, name: str) -> Scaling:
    value = registers[f"{name}_SCALE"]
    rounding = choice(_ROUNDINGS, value >> 45, f"the rounding of {name}_SCALE")
    return Scaling(Scale(value & 0xFFFFFFFF, value >> 32 & 63), rounding, value >> 38 & 31)


def activation(registers: Registers, ofm: Element) -> Activation:
    bits = registers["ACTIVATION"]
    table = choice(_TABLES, bits & 0x1F, "the kind of table")
    place = table and extent(INTERNAL, (bits >> 5 & 7) * table.size_bytes, table.size_bytes)
    if bits & 0x1000:
        return Activation(None, table, place)
    signed = (table.source if table else ofm).signed
    low, high = (registers.number(f"ACTIVATION_{end}", signed) for end in ("MIN", "MAX"))
    check_limits(low, high)
    return Activation((low, high), table, place)
