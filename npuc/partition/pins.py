"""Applies a target's `placement:` to the devices of the user's operators, before any pass runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from npuc.errors import InputError
from npuc.ir import Device, Module, Op, SourceOp
from npuc.ir.operators import callees
from npuc.ir.visitor import callers_first
from npuc.target.model import Pin


class Pinned(NamedTuple):
    """The pins that decide an operator's backend, and the memory of its outputs."""

    backend: Pin | None = None
    memory: Pin | None = None


Pins = Mapping[SourceOp, Pinned]


def apply_pins(module: Module, placement: Sequence[Pin]) -> Pins:
    """Set the device of each pinned operator and its outputs. The last matching pin wins.

    The functions that an operator calls inherit its pins, where theirs say nothing. The interpreter
    runs the calling operator itself wherever they point.
    """
    ops = [op for function in module.functions for op in function.ops]
    pinned: dict[Op, Pinned] = {}
    for pin in placement:
        matches = [op for op in ops if _matches(pin, op)]
        if not matches:
            raise InputError(_no_match(pin, ops))
        own = Pinned(pin if pin.backend else None, pin if pin.memory else None)
        pinned.update({op: _over(own, pinned.get(op, Pinned())) for op in matches})
    _inherit(module, pinned)
    for op, (backend, memory) in pinned.items():
        if not callees(op):
            op.device = Device(backend and backend.backend, memory and memory.memory)
            for value in op.outputs:
                value.device = op.device
    return {source: pins for op, pins in pinned.items() for source in op.sources}


def pins_of(op: Op, pins: Pins) -> Pinned:
    """The pins on the user's operators that `op` stands for."""
    found = Pinned()
    for source in op.sources:
        found = _over(found, pins.get(source, Pinned()))
    return found


def _over(own: Pinned, other: Pinned) -> Pinned:
    return Pinned(own.backend or other.backend, own.memory or other.memory)


def _inherit(module: Module, pinned: dict[Op, Pinned]) -> None:
    for caller in (op for index in callers_first(module) for op in module.functions[index].ops):
        if caller in pinned:
            for op in (op for index in callees(caller) for op in module.functions[index].ops):
                pinned[op] = _over(pinned.get(op, Pinned()), pinned[caller])


def _matches(pin: Pin, op: Op) -> bool:
    if pin.op is not None and pin.op.casefold() != op.kind.casefold():
        return False
    # Converters put brackets in names, so a name must also match itself when it is not a glob.
    name = pin.name
    return name is None or any(name == v.name or fnmatchcase(v.name, name) for v in op.outputs)


def _no_match(pin: Pin, ops: Sequence[Op]) -> str:
    from difflib import get_close_matches

    of_kind = [op for op in ops if _matches(pin._replace(name=None), op)]
    if of_kind and pin.name is not None:
        word, valid = pin.name, {value.name for op in of_kind for value in op.outputs}
        wanted = f"{pin.op or 'operator'} named {pin.name!r}"
    else:
        word, valid = (pin.op or "").upper(), {op.kind for op in ops}
        wanted = pin.op or "operator"
    nearest = get_close_matches(word, sorted(valid), n=1, cutoff=0)
    advice = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return f"{pin.where}: this pin matches nothing, as the model has no {wanted}{advice}"
