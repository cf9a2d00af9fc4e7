"""Gives a region's values their memories, with a copy only where a reader cannot reach one."""

from __future__ import annotations

from collections.abc import Iterable

from npuc.errors import InputError
from npuc.ir import Device, Function, Op, Value
from npuc.ir.operators import COPY
from npuc.ir.rewriter import Rewriter
from npuc.partition.pins import Pins, pins_of
from npuc.partition.placement import Unit
from npuc.stages import Stages, describe


def check_memory_pins(units: Iterable[Unit], pins: Pins, arena: str) -> None:
    """Refuse a pin to a memory in which the operator's backend cannot be made to keep a tensor."""
    for ops, backend, _ in units:
        allowed = [arena]
        if backend and backend.backend.copies:
            allowed = _writable(backend)
        for op in ops:
            if op.device.memory not in (None, *allowed):
                pin = pins_of(op, pins).memory
                raise InputError(
                    f"{pin.where if pin else 'placement'}: the output of {describe(op)} is pinned "
                    f"to {op.device.memory}, but {backend.name if backend else 'the interpreter'} "
                    f"can keep it only in {' or '.join(allowed)}"
                )


def insert_copies(region: Function, backend: Stages) -> None:
    """The region's caller counts as a reader that reaches the arena alone."""
    arena = backend.context.target.layout.arena
    if not backend.backend.copies:
        if arena not in backend.reaches:
            raise backend.broke("`reaches`", f"leaves out {arena}, though it does not copy")
        return
    home = arena if arena in backend.reaches else _writable(backend)[0]
    copies: dict[Value, Value] = {}
    with Rewriter(region) as rw:

        def copy(value: Value, memory: str, before: Op | None) -> Value:
            if value not in copies:
                device = Device(backend.name, memory)
                name = value.name if before is None else f"{value.name}@{memory}"
                copies[value] = Value(name, value.type, source=value.source, device=device)
                rw.insert(Op(COPY, (value,), (copies[value],), device=device), before=before)
            return copies[value]

        for op in region.ops:
            for index, value in enumerate(op.inputs):
                if value and value.data is None and value.device.memory not in backend.reaches:
                    rw.set_input(op, index, copy(value, home, op))
            for value in op.outputs:
                rw.set_device(value, Device(backend.name, op.device.memory or home))
        rw.set_results(
            [v if v.device.memory == arena else copy(v, arena, None) for v in region.results]
        )


def _writable(backend: Stages) -> list[str]:
    layout = backend.context.target.layout
    return [name for name in backend.reaches if name == layout.arena or name != layout.constants]
