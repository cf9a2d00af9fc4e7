"""The places at which the bring-up firmware stops the model, and what it should find at each."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from npuc.c import Cut, Stepping
from npuc.emit.c.cases import Call
from npuc.emit.c.checks import Check, Ledger, Span, crc_of
from npuc.emit.c.self_test import self_test
from npuc.emit.c.simulation import Simulation, Site
from npuc.ir import Array, DType, Op, SourceOp, Value

if TYPE_CHECKING:
    from npuc.compilation import Compilation

# State is at its initial value in the first call, which hides what is done with it.
_MOST_CALLS = 2


class Checkpoint(NamedTuple):
    """After the operator at `position` in the first function or, with a `cut`, inside it.

    The time since the checkpoint before is `operator`'s, or the driver's if that is None. `checks`
    has a list for each call. Where it `is_last` of its position, the model can run on.
    """

    position: int
    operator: SourceOp | None
    cut: Cut | None
    is_last: bool
    checks: list[list[Check]]


class Plan(NamedTuple):
    """`estimates` has each operator of the checkpoints, in the order of their last ones."""

    calls: list[Call]
    checkpoints: list[Checkpoint]
    estimates: dict[SourceOp | None, int]
    payload_bytes: int


def plan(compilation: Compilation) -> Plan:
    first, *rest = self_test(compilation).calls
    calls = [first, *(call for call in rest[: _MOST_CALLS - 1] if not call.is_first)]
    planner = _Planner(compilation, calls)
    checkpoints = [point for _, point in sorted(planner.points.items())]
    order = reversed(dict.fromkeys(point.operator for point in reversed(checkpoints)))
    estimates = planner.estimates()
    sizes = [point.cut.end + len(point.cut.tail) for point in checkpoints if point.cut]
    return Plan(calls, checkpoints, {op: estimates[op] for op in order}, max(sizes, default=0))


class _Planner:
    """`points` is keyed by position in the first function, and then by operation."""

    def __init__(self, compilation: Compilation, calls: list[Call]) -> None:
        self.points: dict[tuple[int, int], Checkpoint] = {}
        self._simulation = Simulation(compilation)
        self._offsets = compilation.module.offsets
        self._positions = {op: at for at, op in enumerate(compilation.module.main.ops)}
        self._regions = {r.call: r for r in compilation.regions if r.call in self._positions}
        self._call_count, self._number = len(calls), 0
        inputs = [call.inputs for call in calls]
        self._recorder = self._simulation.recorder(inputs)
        for op in self._positions:
            if op not in self._simulation.owners and op.sources:
                self._point(op, 0, self._simulation.owner(op.sources), None, is_last=True)
        for _ in self._simulation.calls(inputs, self._run_region, on_result=self._on_result):
            self._number += 1

    def estimates(self) -> Counter[SourceOp | None]:
        """An operator with no checkpoint, such as the head of a chain, counts with the next."""
        cycles: Counter[SourceOp | None] = Counter()
        for call, region in self._regions.items():
            at = self._positions[call]
            points = {i: p.operator for (position, i), p in self.points.items() if position == at}
            if call not in self._simulation.owners:
                cycles[points[0]] += region.artifact.cycles
                continue
            rows: dict[SourceOp, SourceOp | None] = {}
            row = None
            for index, owner in reversed(list(enumerate(self._simulation.owners[call]))):
                row = points.get(index, row)
                rows.setdefault(owner, row)
            rows |= {operator: operator for operator in points.values() if operator}
            for cost in region.artifact.costs:
                cycles[rows[self._simulation.owner(cost.sources or call.sources)]] += cost.cycles
        return cycles

    def _point(
        self, op: Op, index: int, operator: SourceOp | None, cut: Cut | None, *, is_last: bool
    ) -> list[Check]:
        """The checks of this call at a checkpoint, which is made if it is new."""
        position, checks = self._positions[op], [list[Check]() for _ in range(self._call_count)]
        point = Checkpoint(position, operator, cut, is_last, checks)
        return self.points.setdefault((position, index), point).checks[self._number]

    def _on_result(self, value: Value, array: Array) -> None:
        op = value.producer
        if op is None or op not in self._simulation.watched or op in self._simulation.owners:
            return
        point = self.points.get((self._positions[op], 0))
        if point and value in self._offsets and value.dtype is not DType.RESOURCE and array.size:
            span = Span(self._offsets[value], array.nbytes, 1, 0)
            point.checks[self._number].append(Check("arena", (span,), crc_of([array])))

    def _run_region(self, number: int, call: Op, stepping: Stepping) -> None:
        """Stops wherever the next operation is another operator's, so after each stripe too."""
        if call not in self._regions:
            for operation in stepping.operations:
                operation.run()
            return
        owners, last = self._simulation.owners[call], len(stepping.operations) - 1
        cuts = self._recorder.cuts[call]
        ends = {at: cuts[at] for at, after in pairwise(cuts) if owners[at] != owners[after]}
        ends[last] = Cut(b"", len(self._regions[call].artifact.payload), b"")
        operators = {**{at: owners[at] for at in ends}, last: owners[max(cuts, default=last)]}
        self._point(call, -1, None, stepping.idle, is_last=False)
        ledger, start = Ledger(stepping.memories), 0
        for end, cut in ends.items():
            for index in range(start, end + 1):
                for write in self._recorder.run(number, Site(call, index), stepping):
                    # Weights that are fetched for a later operator are not this one's concern.
                    ledger.note(write, int(owners[index] == operators[end]))
            checks = self._point(call, end, operators[end], cut, is_last=end == last)
            found = [check for _, check in ledger.settle()]
            checks += found if call in self._simulation.watched else []
            start = end + 1
