"""Edits to a module's list of functions."""

from __future__ import annotations

from collections.abc import Iterable

from npuc.ir.graph import Function, Module
from npuc.ir.operators import OPERATORS, callees

_MAY_CALL = ("STABLEHLO_", "REDUCE_WINDOW", "BUILTIN:")


def reachable(module: Module, roots: Iterable[int]) -> set[int]:
    """The positions of `roots` and of the functions that they call, however indirectly."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for index in found:
        for op in module.functions[index].ops:
            new = [i for i in set(callees(op)) - seen if 0 <= i < len(module.functions)]
            seen.update(new)
            found += new
    return seen


def remove_functions(module: Module, unwanted: Iterable[int]) -> None:
    """Remove those of `unwanted` that nothing else needs, and renumber the rest.

    If an operator may hold such a number where npuc cannot change it, they are emptied instead.
    """
    others = set(range(len(module.functions))).difference(unwanted)
    entries = (signature.function for signature in module.signatures)
    kept = sorted(reachable(module, [0, *entries, *others]))
    ops = (op for index in kept for op in module.functions[index].ops)
    if any(op.kind.startswith(_MAY_CALL) and op.kind not in OPERATORS for op in ops):
        for index in set(range(len(module.functions))).difference(kept):
            module.functions[index] = Function(module.functions[index].name)
        return
    new = {old: index for index, old in enumerate(kept)}
    module.functions = [module.functions[index] for index in kept]
    module.signatures = [each._replace(function=new[each.function]) for each in module.signatures]
    for function in module.functions:
        for op in function.ops:
            if called := callees(op):
                op.attrs = type(op.attrs)(*(new.get(index, index) for index in called))
