"""Reviews a proposed region: refuses one that does nothing, and splits one with too much state."""

from __future__ import annotations

from collections.abc import Sequence

from npuc.backend import Claim, Context, Refusal
from npuc.ir import DType, Op

_RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")


def review(ops: Sequence[Op], context: Context, state_inputs: int) -> Sequence[Claim | Refusal]:
    chosen = context.options.separate_state
    separates = context.target.layout.cache is None if chosen is None else chosen
    return _idle_refusals(ops) or (_split_by_state(ops, state_inputs) if separates else [])


def _split_by_state(ops: Sequence[Op], most: int) -> list[Claim]:
    """TFLite Micro starts a variable as one repeated byte, so each such byte takes a base."""
    parts: list[list[Op]] = [[]]
    fills: set[int] = set()
    for op in ops:
        own = {v.zero_point if v.dtype is DType.INT8 else 0 for v in op.operands if v.is_variable}
        if len(fills | own) > most:
            parts.append([])
            fills.clear()
        parts[-1].append(op)
        fills |= own
    return [Claim(tuple(part)) for part in parts]


def _idle_refusals(ops: Sequence[Op]) -> list[Refusal]:
    """A model that has no other operators keeps its region, and so needs no CPU kernel."""
    if any(op.kind not in _RESHAPES or op.device.backend for op in ops):
        return []
    before = (value.producer for op in ops for value in op.operands if value.producer)
    after = (user for op in ops for value in op.outputs for user in value.users)
    if {*before, *after} <= set(ops):
        return []
    reason = "with its neighbours on the CPU, the NPU would only copy a buffer onto itself"
    return [Refusal(op, "only-reshapes", reason, remedy="none is needed") for op in ops]
