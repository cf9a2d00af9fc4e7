"""The arena of the generated C: the compiler's plan, and room for kernels' scratch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from npuc.ir import Function, Op, Value

ALIGNMENT = 16


def aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % ALIGNMENT


def with_live_values(function: Function) -> Iterator[tuple[Op, set[Value]]]:
    """Each operator, with the values that must outlast it or that it uses. The set is reused."""
    last_use = {value: op for op in function.ops for value in (*op.operands, *op.outputs)}
    results = set(function.results)
    live = {value for value in function.params if value in last_use or value in results}
    for op in function.ops:
        live.update(op.outputs)
        yield op, live
        live.difference_update(
            value
            for value in (*op.operands, *op.outputs)
            if last_use[value] is op and value not in results
        )


def first_gap(taken: Iterable[tuple[int, int]], size_bytes: int) -> int:
    """The lowest aligned offset at which that many bytes avoid every (offset, size) in `taken`."""
    start = 0
    for offset, size in sorted(taken):
        if start + size_bytes <= offset:
            break
        start = max(start, aligned(offset + size))
    return start
