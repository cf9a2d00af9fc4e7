"""Chooses a backend for each operator, from the pins and the backends' claims."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from npuc.backend import Claim, Refusal
from npuc.errors import InputError
from npuc.ir import Function, Op
from npuc.ir.analyses import is_dynamic
from npuc.partition.pins import Pins
from npuc.registry.calling import BoundBackend
from npuc.wording import operator_title


class Unit(NamedTuple):
    """Operators that go to one backend together. With no backend, the interpreter gets one."""

    ops: tuple[Op, ...]
    backend: BoundBackend | None
    pattern: str = ""


class Placer:
    """Places the operators of one function, and does so again as backends change their minds."""

    def __init__(self, function: Function, backends: Sequence[BoundBackend], pins: Pins) -> None:
        self.function = function
        self._backends = backends
        self._pins = pins
        self._claims: dict[str, list[Claim]] = {}
        self._refusals: dict[tuple[str, Op], Refusal] = {}
        self._withdrawn: set[tuple[str, Op]] = set()

    def place(self) -> list[Unit]:
        """Units that hold each operator once, in the order of their first operators."""
        unit_of: dict[Op, Unit] = {}
        for backend in self._backends:
            if len(unit_of) == len(self.function.ops):
                break
            for claim in self._claims_of(backend):
                if all(op not in unit_of and self._may_take(backend, op) for op in claim.ops):
                    unit_of.update(
                        dict.fromkeys(claim.ops, Unit(claim.ops, backend, claim.pattern))
                    )
        for op in self.function.ops:
            if op not in unit_of:
                self._check_unpinned(op)
                unit_of[op] = Unit((op,), None)
        return list({unit_of[op].ops[0]: unit_of[op] for op in self.function.ops}.values())

    def withdraw(self, backend: BoundBackend, refusals: Iterable[Refusal]) -> None:
        """Note that a backend no longer takes operators that it claimed."""
        for refusal in refusals:
            self._refusals[backend.name, refusal.op] = refusal
            self._withdrawn.add((backend.name, refusal.op))

    def drop(self, unit: Unit) -> None:
        """Give up a pattern that needs, half way through, a result that depends on itself."""
        assert unit.backend is not None
        name = unit.backend.name
        self._claims[name] = [claim for claim in self._claims[name] if claim.ops != unit.ops]
        reason = f"running the pattern {unit.pattern!r} as one operator would form a cycle"
        self._refusals.update({(name, op): Refusal(op, "pattern-cycle", reason) for op in unit.ops})

    def refusals(self, op: Op, chosen: BoundBackend | None) -> tuple[tuple[str, Refusal], ...]:
        """Why each backend that the target prefers to the chosen one does not run `op`."""
        stop = self._backends.index(chosen) if chosen else len(self._backends)
        return tuple(
            (backend.name, self._refusal(backend, op)) for backend in self._backends[:stop]
        )

    def _claims_of(self, backend: BoundBackend) -> list[Claim]:
        """The largest come first, so that a pattern wins over its own operators."""
        if backend.name not in self._claims:
            claims, refusals = backend.annotate(self.function)
            self._claims[backend.name] = sorted(claims, key=lambda claim: -len(claim.ops))
            for refusal in reversed(refusals):
                self._refusals[backend.name, refusal.op] = refusal
            if backend.is_accelerator:
                self.withdraw(backend, map(_dynamic, filter(is_dynamic, self.function.ops)))
        return self._claims[backend.name]

    def _may_take(self, backend: BoundBackend, op: Op) -> bool:
        is_free = op.device.backend in (None, backend.name)
        return is_free and (backend.name, op) not in self._withdrawn

    def _refusal(self, backend: BoundBackend, op: Op) -> Refusal:
        if op.device.backend not in (None, backend.name):
            reason = f"the target pins it to {op.device.backend}"
            return Refusal(op, "pinned", reason, remedy="remove the pin from `placement`")
        unclaimed = Refusal(op, "unclaimed", f"{backend.name} does not claim this {op.kind}")
        return self._refusals.get((backend.name, op), unclaimed)

    def _check_unpinned(self, op: Op) -> None:
        for backend in self._backends:
            if backend.name == op.device.backend:
                refusal = self._refusal(backend, op)
                raise InputError(
                    f"{self._pins.where(op, 'backend')}: {operator_title(op)} is pinned to "
                    f"{backend.name}, which refuses it by the rule {refusal.rule}: {refusal.reason}"
                )


def _dynamic(op: Op) -> Refusal:
    """A region's buffers and commands are fixed when it is compiled."""
    reason = "its shape is dynamic: it is not known until the model runs"
    remedy = "bind the open dimensions with --input-shape, and keep sizes and bounds constant"
    return Refusal(op, "dynamic-shape", reason, "dynamic", "static", remedy)
