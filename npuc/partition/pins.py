"""Applies a target's `placement:` to the devices of the user's operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from npuc.config.target import Pin
from npuc.errors import InputError
from npuc.ir import Device, DeviceRewriter, Module, Op, SourceOp, callees, rewrite
from npuc.ir.operators import CALLING_KINDS


class Pins(NamedTuple):
    """The pins that match each of the user's operators, in the target's order."""

    matching: Mapping[SourceOp, Sequence[Pin]]

    def where(self, op: Op, key: Literal["backend", "memory"]) -> str:
        """The file and line of the pin that gave `op` this half of its device."""
        callers = [source for source in self.matching if source.kind in CALLING_KINDS]
        pins = (pin for s in (*op.sources, *callers) for pin in self.matching.get(s, ())[::-1])
        wanted = getattr(op.device, key)
        return next((pin.where for pin in pins if getattr(pin, key) == wanted), "placement")


def apply_pins(module: Module, placement: Sequence[Pin]) -> Pins:
    """Set the device of each pinned operator. The last matching pin wins."""
    ops = [op for function in module.functions for op in function.ops]
    matching: dict[SourceOp, list[Pin]] = {}
    for pin in placement:
        matches = [op for op in ops if _matches(pin, op)]
        if not matches:
            raise InputError(_no_match(pin, ops))
        for op in matches:
            op.device = Device(pin.backend or op.device.backend, pin.memory or op.device.memory)
            for source in op.sources:
                matching.setdefault(source, []).append(pin)
    return Pins(matching)


def settle_pins(module: Module) -> None:
    """Once the passes are done, give each operator and its outputs the device that they inherit.

    A pin on IF, WHILE or CALL_ONCE is for the functions that it calls. The interpreter runs the
    calling operator itself wherever that points.
    """

    def settle(op: Op, rw: DeviceRewriter) -> None:
        rw.set_device(op, Device() if callees(op) else rw.device_of(op))
        for value in () if callees(op) else op.outputs:
            rw.set_device(value, rw.device_of(value))

    rewrite(module, settle)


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
