"""eliminate-dead-code: remove the operators whose outputs nothing needs."""

from __future__ import annotations

from npuc.ir import Module, Rewriter, has_effect
from npuc.ir.visitor import visit


def eliminate_dead_code(module: Module) -> bool:
    """Operators with an effect stay, and so do all parameters: they are the caller's contract."""
    changed = False
    for function, _ in visit(module):
        with Rewriter(function) as rw:
            for op in reversed(function.ops):
                if not any(map(rw.is_used, op.outputs)) and not has_effect(op):
                    rw.erase(op)
        changed |= rw.changed
    return changed
