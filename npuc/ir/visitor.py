"""Walks and rewrites a module, knowing the device of each operator and value."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter

from npuc.ir.graph import UNCONSTRAINED, Function, Module, Op, Value
from npuc.ir.operators import callees
from npuc.ir.rewriter import Rewriter
from npuc.ir.types import Device


def _within(own: Device, enclosing: Device) -> Device:
    if enclosing == UNCONSTRAINED:
        return own
    return Device(own.backend or enclosing.backend, own.memory or enclosing.memory)


class DeviceRewriter(Rewriter):
    """A rewriter of a function that runs under the device `enclosing`."""

    def __init__(self, function: Function, enclosing: Device) -> None:
        super().__init__(function)
        self.enclosing = enclosing

    def device_of(self, item: Op | Value) -> Device:
        """Its own device; what that leaves open is its producer's, then the enclosing one."""
        device = item.device
        if isinstance(item, Value) and item.producer is not None:
            device = _within(device, item.producer.device)
        return _within(device, self.enclosing)


def callers_first(module: Module) -> list[int]:
    """The positions of the functions, each after all that call it. Recursion is a `CycleError`."""
    callers: dict[int, list[int]] = {index: [] for index in range(len(module.functions))}
    for caller, function in enumerate(module.functions):
        for op in function.ops:
            for index in callees(op):
                callers[index].append(caller)
    return list(TopologicalSorter(callers).static_order())


def visit(module: Module) -> Iterator[tuple[Function, Device]]:
    """Each function, callers first, with the device that encloses it.

    The functions of IF, WHILE and CALL_ONCE inherit the device of their first caller that has one.
    Outlined regions are their backends' own, and are not visited.
    """
    enclosing: dict[int, Device] = {}
    for index in callers_first(module):
        function, device = module.functions[index], enclosing.get(index, UNCONSTRAINED)
        for op in function.ops:
            for callee in callees(op):
                earlier = enclosing.get(callee, UNCONSTRAINED)
                enclosing[callee] = _within(earlier, _within(op.device, device))
        yield function, device


def rewrite(module: Module, *patterns: Callable[[Op, DeviceRewriter], None]) -> bool:
    """Offer each operator, in order, to each pattern. Says whether anything changed."""
    changed = False
    for function, enclosing in visit(module):
        with DeviceRewriter(function, enclosing) as rewriter:
            for op in function.ops:
                for pattern in patterns:
                    if not rewriter.is_erased(op):
                        pattern(op, rewriter)
        changed |= rewriter.changed
    return changed
