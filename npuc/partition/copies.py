"""Gives a region's values their memories, with a copy only where a reader cannot reach one."""

from __future__ import annotations

from collections.abc import Iterable

from npuc.errors import InputError
from npuc.ir import Device, Function, Op, Value
from npuc.ir.operators import COPY
from npuc.ir.rewriter import Rewriter
from npuc.partition.pins import Pins
from npuc.partition.placement import Unit
from npuc.registry.calling import BoundBackend
from npuc.wording import operator_title


def check_memory_pins(units: Iterable[Unit], pins: Pins, arena: str) -> None:
    """Refuse a pin to a memory in which the operator's backend cannot be made to keep a tensor."""
    for ops, backend, _ in units:
        allowed = [arena]
        if backend and backend.backend.copies:
            allowed = _writable(backend)
        for op in ops:
            if op.device.memory not in (None, *allowed):
                raise InputError(
                    f"{pins.where(op, 'memory')}: the output of {operator_title(op)} is pinned "
                    f"to {op.device.memory}, but {backend.name if backend else 'the interpreter'} "
                    f"can keep it only in {' or '.join(allowed)}"
                )


def insert_copies(region: Function, backend: BoundBackend) -> None:
    """The region's caller counts as a reader that reaches the arena alone."""
    arena = backend.context.target.layout.arena
    if not backend.backend.copies:
        if arena not in backend.reaches:
            raise backend.broke("`reaches`", f"leaves out {arena}, though it does not copy")
        return
    home = arena if arena in backend.reaches else _writable(backend)[0]
    loaded: dict[Value, Value] = {}
    stored: dict[Value, Value] = {}
    with Rewriter(region) as rw:
        for op in region.ops:
            for index, value in enumerate(op.inputs):
                if value and value.data is None and value.device.memory not in backend.reaches:
                    if value not in loaded:
                        load = _copy(value, f"{value.name}@{home}", Device(backend.name, home))
                        loaded[value] = rw.insert(load, before=op).output
                    rw.set_input(op, index, loaded[value])
            for value in op.outputs:
                rw.set_device(value, Device(backend.name, op.device.memory or home))
                if rw.is_result(value) and value.device.memory != arena:
                    store = _copy(value, value.name, Device(backend.name, arena))
                    stored[value] = rw.insert(store, after=op).output
        rw.set_results([stored.get(value, value) for value in region.results])


def _copy(value: Value, name: str, device: Device) -> Op:
    return Op(
        COPY,
        (value,),
        (Value(name, value.type, source=value.source, device=device),),
        device=device,
    )


def _writable(backend: BoundBackend) -> list[str]:
    layout = backend.context.target.layout
    return [name for name in backend.reaches if name == layout.arena or name != layout.constants]
