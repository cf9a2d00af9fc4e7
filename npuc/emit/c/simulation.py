"""Runs a compiled model on the host with its regions taken apart, to learn what a board shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from npuc import registry
from npuc.backend import Invocation
from npuc.c import Cut, Stepping, Write
from npuc.emit.c.checks import crc_of, inexact_operators, written
from npuc.errors import JobError
from npuc.ir import Array, Op, SourceOp, Value
from npuc.runtime import Session

if TYPE_CHECKING:
    from npuc.compilation import Compilation

# A call that runs this many times the regions of any sound call is in a loop that will not end.
_RUNAWAY = 4


class Site(NamedTuple):
    """An operation of the region that `call` runs."""

    call: Op
    operation: int


class Simulation:
    """`owners` has, for each operation of each region that can be stepped, its source operator.

    `watched` gives the position in the first function of each operator whose bytes are the same on
    any board. Firmware can look only there.
    """

    def __init__(self, compilation: Compilation) -> None:
        self._module = compilation.module
        source_ops = (op for function in compilation.source.functions for op in function.ops)
        self._weights = {
            source: sum(value.type.size_bytes for value in op.operands if value.data is not None)
            for op in source_ops
            for source in op.sources
        }
        plugins = {r.call: registry.plugin_of(r.backend) for r in compilation.regions}
        self._plugins = {call: p for call, p in plugins.items() if "npuc_stepping" in p.hooks}
        self.owners = {
            region.call: [
                self.owner(command.sources or region.call.sources)
                for command in region.artifact.commands()
            ]
            for region in compilation.regions
            if region.call in self._plugins
        }
        self.payloads = {region.call: region.artifact.payload for region in compilation.regions}
        inexact = inexact_operators(self._module)
        self.watched = {op: at for at, op in enumerate(self._module.main.ops) if op not in inexact}
        self.work = 0
        self._most_runs = 0

    def owner(self, sources: Sequence[SourceOp]) -> SourceOp:
        """Of fused operators, the one with the most weights, as in the report."""
        return max(sources, key=self._weights.__getitem__)

    def calls(
        self,
        inputs: Sequence[Sequence[Array]],
        run_region: Callable[[int, Op, Stepping], None],
        *,
        seed: int = 0,
        on_result: Callable[[Value, Array], None] | None = None,
        is_faulty: bool = False,
    ) -> Iterator[list[Array]]:
        """The outputs of each call after a reset. `run_region` is told the number of the call.

        If it `is_faulty`, it may spoil a loop's counter, which raises JobError.
        """
        number = runs = 0

        def execute(invocation: Invocation) -> None:
            nonlocal runs
            runs += 1
            if not is_faulty:
                self._most_runs = max(self._most_runs, runs)
            elif runs > _RUNAWAY * self._most_runs:
                raise JobError("a loop does not end")
            stepping = self._plugins[invocation.op].call.npuc_stepping(invocation=invocation)
            self.work += sum(operation.work for operation in stepping.operations)
            run_region(number, invocation.op, stepping)

        executors = {call.kind: execute for call in self._plugins}
        session = Session(self._module, seed=seed, on_result=on_result, executors=executors)
        for arrays in inputs:
            yield session.invoke(arrays)
            number, runs = number + 1, 0

    def recorder(self, inputs: Sequence[Sequence[Array]]) -> Recorder:
        """Runs the calls once, in an arena of other noise than any later run's."""
        recorder = Recorder()

        def run_region(number: int, call: Op, stepping: Stepping) -> None:
            for index in range(len(stepping.operations)):
                recorder.run(number, Site(call, index), stepping)

        list(self.calls(inputs, run_region, seed=1))
        return recorder


class Recorder:
    """Runs operations, and tells which of their writes a board will repeat.

    One that comes out otherwise on its second run depends on stale bytes, and so is not defined.
    `cuts` has, for each region, the payloads that stop early, by their last operation.
    """

    def __init__(self) -> None:
        self.cuts: dict[Op, dict[int, Cut]] = defaultdict(dict)
        self._crcs: dict[tuple[int, Site], int] = {}

    def run(self, number: int, site: Site, stepping: Stepping) -> Sequence[Write]:
        operation = stepping.operations[site.operation]
        writes = operation.run()
        if site.operation not in self.cuts[site.call] and (cut := operation.cut()):
            self.cuts[site.call][site.operation] = cut
        crc = crc_of(written(w, stepping.memories[w.memory]) for w in writes if w.is_defined)
        if self._crcs.setdefault((number, site), crc) == crc:
            return writes
        return [write._replace(is_defined=False) for write in writes]
