"""The last stage of every kernel operation: zero point, clamp and table."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.activations import clamp, interpolate, look_up_int16
from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.maps import INT16, Element
from npuc_ethosu.simulator.memory import Bytes, Memory
from npuc_ethosu.simulator.scaling import Integers, Rounding, rescale
from npuc_ethosu.simulator.u85.operations import Kernel, Table


def activate(op: Kernel, values: Integers, memory: Memory) -> NDArray[Any]:
    """The elements to store, in the OFM's type. It may change `values`."""
    (limits, table, place), element = op.activation, op.ofm.element
    if table and place and table.function:
        values, table = _curve(values, table.function, memory.view(place)), None
    values += op.ofm.zero_point
    if limits:
        clamp(values, limits)
    if table and place:
        if not limits:
            _check_range(values, table.source, "the table's index")
        values = _look_up(values - table.source.limits[0], table, memory.view(place))
    elif not limits and element.size_bytes == 4:
        _check_range(values, element, "the OFM")
    return values.astype(str(element))  # without a clamp, 8 and 16 bits wrap


def _check_range(values: Integers, element: Element, what: str) -> None:
    low, high = element.limits
    if values.min() < low or values.max() > high:
        raise unconfirmed(f"a result overflows the {element} of {what}")


def _look_up(indices: Integers, table: Table, contents: Bytes) -> NDArray[Any]:
    if table.source != INT16:
        return contents.view(str(table.result))[indices]
    if table.result == INT16:
        return look_up_int16(contents, indices)
    return interpolate(contents, indices, 7)


def _curve(values: Integers, function: str, contents: Bytes) -> Integers:
    """Both functions read a table of the sigmoid less a half, and take inputs beyond 16 bits."""
    fraction_bits, shift, middle = (8, 8, 0) if function == "tanh" else (9, 10, 1 << 14)
    half = 256 << fraction_bits
    between = interpolate(contents, np.clip(values, 1 - half, half - 1) + half, fraction_bits)
    return middle + rescale(between, 1, shift, Rounding.SYMMETRIC)
