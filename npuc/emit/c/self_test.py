"""The self-test that a board runs, chosen by leaving operations undone in simulation.

Outputs alone hide much: a classifier's saturate, and a wake word has one byte. So the test also
checks what each region leaves in memory, and takes further inputs while they catch further faults.
A result that later layers wipe out and overwrite is seen by a stream that stops just after it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from npuc.c import Stepping
from npuc.emit.c.cases import Call, Case, Inner, Stop, cases
from npuc.emit.c.checks import Check, Ledger
from npuc.emit.c.simulation import Simulation, Site
from npuc.errors import NpucError
from npuc.ir import Op, SourceOp
from npuc.wording import operator_number, short_name, some

if TYPE_CHECKING:
    from npuc.compilation import Compilation

# In the simulator's units of about a nanosecond: for trials of the first case, again for all the
# other cases together, and twice for stopped streams.
_WORK = 1_500_000_000
_LEAST_TRIALS, _MOST_TRIALS = 4, 128
# A further case is not taken if the test's inputs, outputs and streams would then need more flash.
_MOST_BYTES = 64 << 10


class Coverage(NamedTuple):
    """Of the accelerators' `operations`, `tried` were skipped in turn and `caught` were noticed.

    The others belong to the `blind` operators.
    """

    operations: int = 0
    tried: int = 0
    caught: int = 0
    blind: tuple[SourceOp, ...] = ()

    def summary(self) -> str:
        sample = "" if self.tried == self.operations else f", a sample of {self.operations:,}"
        return (
            f"catches {self.caught} of {self.tried} skipped NPU operations{sample}, in simulation"
        )

    def warning(self) -> str:
        names = [operator_label(source) for source in self.blind]
        return f"the self-test {self.summary()}: it is blind to part of {some(names, 3)}"


class SelfTest(NamedTuple):
    """`calls` starts with the case that has the liveliest outputs."""

    calls: list[Call]
    coverage: Coverage


_TESTS: WeakKeyDictionary[Compilation, SelfTest] = WeakKeyDictionary()


def self_test(compilation: Compilation) -> SelfTest:
    """Worked out once, for the C, the bring-up firmware and the summary."""
    if compilation not in _TESTS:
        _TESTS[compilation] = _choose(compilation)
    return _TESTS[compilation]


def operator_label(source: SourceOp) -> str:
    return f"{operator_number(source._asdict())} {source.kind} {short_name(source.name)}".rstrip()


def _choose(compilation: Compilation) -> SelfTest:
    simulation, offered = Simulation(compilation), cases(compilation)
    sites = [
        Site(call, i) for call, owners in simulation.owners.items() for i in range(len(owners))
    ]
    if not sites:
        return SelfTest(next(offered), Coverage())
    calls = _with_inner_checks(simulation, next(offered))
    # That took two runs, and most trials end in their first call.
    affordable = 2 * len(calls) * _WORK // max(simulation.work, 1)
    count = min(max(affordable, _LEAST_TRIALS), _MOST_TRIALS, len(sites))
    tried = [sites[i] for i in sorted(np.random.default_rng(0).permutation(len(sites))[:count])]
    missed = [site for site in tried if not _is_caught(simulation, calls, site)]
    limit = simulation.work + _WORK
    while missed and simulation.work < limit and (case := next(offered, None)):
        if _flash_bytes([*calls, *case]) > _MOST_BYTES:
            break
        calls, missed = _improved(simulation, calls, missed, case)
    limit = simulation.work + 2 * _WORK
    for site, stopped in _stopped_calls(simulation, calls[0], missed):
        if _flash_bytes([*calls, stopped]) > _MOST_BYTES or simulation.work > limit:
            break
        if site in missed:
            calls, missed = _improved(simulation, calls, missed, [stopped])
    blind = sorted({simulation.owners[call][index] for call, index in missed})
    return SelfTest(calls, Coverage(len(sites), count, count - len(missed), tuple(blind)))


def _improved(
    simulation: Simulation, calls: list[Call], missed: list[Site], case: Case
) -> tuple[list[Call], list[Site]]:
    """The calls, with `case` if it catches more, and what they then miss."""
    case = _with_inner_checks(simulation, case)
    left = [site for site in missed if not _is_caught(simulation, case, site)]
    return (calls if left == missed else [*calls, *case]), left


def _stopped_calls(
    simulation: Simulation, first: Call, sites: list[Site]
) -> Iterator[tuple[Site, Call]]:
    """For each site that firmware can watch, the first call, stopped as soon after it as can be."""
    watched = [site for site in sites if site.call in simulation.watched]
    cuts = simulation.recorder([first.inputs]).cuts if watched else {}
    for call, index in watched:
        last = min((at for at in cuts[call] if at >= index), default=None)
        if last is not None:
            head, end, tail = cuts[call][last]
            payload = head + simulation.payloads[call][len(head) : end] + tail
            stop = Stop(simulation.watched[call], last, np.frombuffer(payload, np.uint8))
            yield Site(call, index), Call(True, first.inputs, [], stop=stop)


def _flash_bytes(calls: list[Call]) -> int:
    arrays = [array for call in calls for array in (*call.inputs, *call.outputs)]
    arrays += [call.stop.payload for call in calls if call.stop]
    return sum(map(len, {array.tobytes() for array in arrays}))


def _looks_after(simulation: Simulation, test: Call, call: Op) -> int | None:
    """The operation of a region after which the firmware looks at memory, if it does."""
    position = simulation.watched.get(call)
    if test.stop:
        return test.stop.operation if position == test.stop.position else None
    return None if position is None else len(simulation.owners[call]) - 1


def _with_inner_checks(simulation: Simulation, case: Case) -> Case:
    inputs = [call.inputs for call in case]
    recorder = simulation.recorder(inputs)
    inner: list[list[Inner]] = [[] for _ in case]

    def run_region(number: int, call: Op, stepping: Stepping) -> None:
        ledger, owners = Ledger(stepping.memories), simulation.owners[call]
        writers = {owner: i + 1 for i, owner in enumerate(dict.fromkeys(owners))}
        last, operators = _looks_after(simulation, case[number], call), list(writers)
        for index, owner in enumerate(owners):
            for write in recorder.run(number, Site(call, index), stepping):
                ledger.note(write, writers[owner])
            if index == last:
                done, checks = simulation.watched[call] + 1, ledger.settle()
                inner[number] += sorted(Inner(done, operators[w - 1], c) for w, c in checks)

    list(simulation.calls(inputs, run_region))
    return [call._replace(inner=tuple(found)) for call, found in zip(case, inner, strict=True)]


def _is_caught(simulation: Simulation, case: Case, skipped: Site) -> bool:
    """Whether the test fails on a board that never performs that operation."""
    wrong: list[Check] = []

    def run_region(number: int, call: Op, stepping: Stepping) -> None:
        last = _looks_after(simulation, case[number], call)
        for index, operation in enumerate(stepping.operations):
            # The simulator refuses some values that only a fault gives, where hardware goes on.
            with suppress(NpucError):
                if Site(call, index) != skipped:
                    operation.run()
            if index == last:
                done = simulation.watched[call] + 1
                due = (inner.check for inner in case[number].inner if inner.done == done)
                wrong.extend(check for check in due if not check.holds(stepping.memories))

    results = simulation.calls([call.inputs for call in case], run_region, seed=2, is_faulty=True)
    try:
        return any(
            wrong or not call.accepts(outputs) for call, outputs in zip(case, results, strict=True)
        )
    except NpucError:  # A CPU operator refuses its data, as in the C, or a loop never ends.
        return case[0].stop is None or bool(wrong)
