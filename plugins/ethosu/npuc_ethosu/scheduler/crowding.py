"""Finds operators whose own intermediate tensors are what breaks a budget.

The NPU takes several kernels for some operators, with tensors between them that a CPU kernel does
not need.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import accumulate

from npuc.backend import Refusal
from npuc.ir import Function, Op, Value
from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler.cascade.search import Trial
from npuc_ethosu.scheduler.npu_costs import NpuCosts


def crowding_operators(
    region: Function, preserved: Collection[Value], least: Trial[NpuCosts], budget: int
) -> list[Refusal]:
    """Those to hand on, if the smallest schedule is over the budget only where they run."""
    allocation, kernels = least.allocation, least.model.problem.kernels
    plain_bytes = _plain_bytes(region, preserved)
    op_of = {source: op for op in region.ops for source in op.sources}
    ops_of = [{op_of[s]: None for s in kernel.sources if s in op_of} for kernel in kernels]
    kernel_counts = Counter(op for ops in ops_of for op in ops)
    needs: dict[Op, int] = {}
    for segment, live_bytes in zip(allocation.segments, allocation.live_bytes, strict=True):
        if live_bytes > budget:
            ops = [op for each in ops_of[segment.first : segment.last + 1] for op in each]
            crowding = [op for op in ops if kernel_counts[op] > 1]
            if not crowding or any(plain_bytes[op] > budget for op in ops):
                return []
            needs.update({op: max(live_bytes, needs.get(op, 0)) for op in crowding})
    return [
        Refusal(
            op,
            "sram-budget",
            f"on the NPU it needs {size_bytes} bytes of SRAM, and there are {budget}",
            str(size_bytes),
            str(budget),
            "give it more SRAM",
        )
        for op, size_bytes in needs.items()
    ]


def _plain_bytes(region: Function, preserved: Collection[Value]) -> dict[Op, int]:
    """What is live at each operator, if each is one step over whole tensors."""
    first = dict.fromkeys(region.params, 0)
    last: dict[Value, int] = {}
    for step, op in enumerate(region.ops):
        first.update(dict.fromkeys(op.outputs, step))
        last.update(dict.fromkeys((*op.operands, *op.outputs), step))
    last.update(dict.fromkeys((*region.results, *preserved), len(region.ops) - 1))
    change = [0] * (len(region.ops) + 1)
    for value, step in first.items():
        size_bytes = round_up(value.type.size_bytes, ALIGNMENT)
        change[step] += size_bytes
        change[last.get(value, step) + 1] -= size_bytes
    return dict(zip(region.ops, accumulate(change), strict=False))
