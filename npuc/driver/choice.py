"""Chooses one schedule for each region, so that all buffers together fit their memories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from itertools import accumulate
from typing import NamedTuple

from npuc import limits
from npuc.backend import Candidate, Goal, LateRefusalError, Request
from npuc.config.target import SRAM
from npuc.driver.live_ranges import Timeline, timeline
from npuc.errors import InputError
from npuc.ir import Op
from npuc.memory.checker import violations
from npuc.memory.footprints import peak
from npuc.memory.planner import plan
from npuc.memory.problem import Buffer, Plan
from npuc.partition import Partition
from npuc.partition.outlining import Outlined, RegionsRefusedError
from npuc.registry.calling import ContractError

# TFLite Micro rounds each tensor up to this, so a plan really ends on a multiple of it.
_GRAIN_BYTES = 16
# Later schedules save SRAM with more commands, so flash soon stops falling.
_FLASH_TRIES = 4
# For speed, a plan may be larger by this factor if it leaves buffers where their regions put them.
_WORTH_HINTS = 1.05


class Slack(Enum):
    """What a region is told of the SRAM that the model needs elsewhere anyway.

    A region that overlaps its input and output to free room for other buffers may find that its
    neighbours have put them apart, and then the plan grows. The last two avoid that.
    """

    SPEND = "it may use it all"
    KEEP_APART = "it may use it, but must leave its inputs whole if they fit"
    HIDE = "nothing"


class Choice(NamedTuple):
    """A schedule for each region, by its call, and the checked plan of all buffers."""

    schedules: dict[Op, Candidate]
    timeline: Timeline
    plan: Plan


class _Candidates:
    """One region's schedules. `current` is the latest: the rest may not be worked out yet."""

    def __init__(self, region: Outlined, request: Request) -> None:
        self.region = region
        self._free_bytes = request.free_bytes
        self._rest = region.backend.optimize(region.function, request)
        first = next(self._rest, None)
        if first is None:
            raise region.backend.broke(
                "npuc_optimize", f"offered nothing for {region.function.name}"
            )
        self.current = first
        while not self.has_room() and self.advance():
            pass

    def has_room(self) -> bool:
        buffers, free_bytes = self.current.buffers, self._free_bytes.items()
        return all(free is None or peak(buffers, name)[1] <= free for name, free in free_bytes)

    def advance(self) -> bool:
        following = next(self._rest, None)
        self.current = following or self.current
        return following is not None


class Chooser:
    """Takes each region's best schedule, and further ones only while the plan does not fit.

    `room` is the bytes for buffers in each of the target's memories.
    """

    def __init__(
        self,
        partition: Partition,
        goal: Goal,
        room: Mapping[str, int | None],
        arena: str,
        slack: Slack = Slack.SPEND,
        alignment: int = _GRAIN_BYTES,
    ) -> None:
        self._module = partition.module
        self._limits = {name: n and n - n % _GRAIN_BYTES for name, n in room.items()}
        self._arena, self._goal = arena, goal
        self._slack = slack
        self._alignment = alignment
        self._candidates: list[_Candidates] = []
        self._cpu_bytes = self._ask(partition.regions, goal)

    def fit(self) -> Choice | None:
        """The first choice from the current one on that fits; None if there is none."""
        if self._exceeds(self._arena, self._cpu_bytes):
            return None
        while all(each.has_room() for each in self._candidates):
            choice = self._plan()
            if not any(self._exceeds(name, size) for name, size in choice.plan.sizes.items()):
                return choice
            overflowing = [each for each in self._candidates if self._overflows(each, choice)]
            if not (self._advance(overflowing) or self._advance(self._candidates)):
                break
        return None

    def spare_flash(self) -> bool:
        """Move on to schedules with less flash, if one of the next few has less."""
        before = self._flash_bytes()
        for _ in range(_FLASH_TRIES):
            if self._advance(self._candidates) and self._flash_bytes() < before:
                return True
        return False

    def _ask(self, regions: Sequence[Outlined], goal: Goal) -> int:
        """Ask the region with the largest tensors first: the others may use its SRAM at no cost.

        Gives the most bytes that are alive outside regions.
        """
        line = timeline(self._module, {}, self._arena, self._alignment)
        live = _live_bytes(line)
        across = {r.call: live[line.steps[r.call][0]] - _own_bytes(r.call, line) for r in regions}
        in_region = {line.steps[call][0] for call in across}
        cpu_bytes = max((n for step, n in enumerate(live) if step not in in_region), default=0)
        floor_bytes = cpu_bytes if self._arena == SRAM else 0
        refused = []
        for region in sorted(regions, key=lambda r: -(_largest_operator_bytes(r) + across[r.call])):
            taken = {self._arena: across[region.call]}
            request = self._request(region, goal, line, taken, floor_bytes)
            try:
                self._candidates.append(_Candidates(region, request))
            except LateRefusalError as late:
                refused.append((region, late.refusals))
            else:
                needed = peak(self._candidates[-1].current.buffers, SRAM)[1] + taken.get(SRAM, 0)
                floor_bytes = max(floor_bytes, needed)
        if refused:
            raise RegionsRefusedError(refused)
        return cpu_bytes

    def _request(
        self, region: Outlined, goal: Goal, line: Timeline, taken: dict[str, int], floor_bytes: int
    ) -> Request:
        call, params = region.call, region.function.params
        passed = list(zip(params, call.operands, strict=True))
        preserved = [param for param, value in passed if (call, value) in line.preserved]
        spare_bytes = 0 if self._slack is Slack.HIDE else max(floor_bytes - taken.get(SRAM, 0), 0)
        if self._slack is Slack.KEEP_APART and _own_bytes(call, line) <= spare_bytes:
            preserved = params
        free_bytes = {
            name: None if limit is None else max(limit - taken.get(name, 0), 0)
            for name, limit in self._limits.items()
        }
        constants = frozenset(param for param, value in passed if value.is_constant)
        kept = frozenset(preserved)
        return Request(
            goal, free_bytes, kept, spare_bytes, constants, region.streamed, region.weight_homes
        )

    def _plan(self) -> Choice:
        schedules = {each.region.call: each.current for each in self._candidates}
        line = timeline(self._module, schedules, self._arena, self._alignment)
        found = plan(line.buffers)
        if self._goal == "speed" and not _follows_hints(line.buffers, found):
            found = self._as_hinted(line.buffers, found) or found
        for violation in violations(line.buffers, found):
            raise ContractError(f"the memory plan is unsound: {violation}")
        sizes = {name: size + -size % _GRAIN_BYTES for name, size in found.sizes.items()}
        if (most := max(sizes.values(), default=0)) > limits.ARENA_BYTES:
            raise InputError(
                f"cannot compile {self._module.name}: its tensors need {most:,} bytes at once, "
                f"over the limit of {limits.ARENA_BYTES:,}"
            )
        return Choice(schedules, line, found._replace(sizes=sizes))

    def _as_hinted(self, buffers: Sequence[Buffer], packed: Plan) -> Plan | None:
        """Packing reuses addresses early, so that a load which was to run ahead has to wait."""
        most = {name: int(size * _WORTH_HINTS) for name, size in packed.sizes.items()}
        hinted = plan(buffers, effort=0, enough_bytes=max(most.values()))
        sizes = hinted.sizes.items()
        fits = all(size <= most[name] and not self._exceeds(name, size) for name, size in sizes)
        return hinted if fits and _follows_hints(buffers, hinted) else None

    def _exceeds(self, memory: str, size_bytes: int) -> bool:
        limit = self._limits[memory]
        return limit is not None and size_bytes > limit

    def _overflows(self, each: _Candidates, choice: Choice) -> bool:
        buffers, offsets = choice.timeline.buffers, choice.plan.offsets
        return any(
            self._exceeds(buffers[slot].memory, offsets[slot] + buffers[slot].size_bytes)
            for slot in choice.timeline.slots[each.region.call]
        )

    def _advance(self, which: Iterable[_Candidates]) -> bool:
        moved = False
        for each in which:
            try:
                moved |= each.advance()
            except LateRefusalError as late:
                raise RegionsRefusedError([(each.region, late.refusals)]) from late
        return moved

    def _flash_bytes(self) -> int:
        return sum(each.current.flash_bytes for each in self._candidates)


def _follows_hints(buffers: Sequence[Buffer], found: Plan) -> bool:
    pairs = zip(buffers, found.offsets, strict=True)
    return all(buffer.hint in (None, offset) for buffer, offset in pairs)


def _live_bytes(line: Timeline) -> list[int]:
    change = [0] * (line.length + 1)
    for buffer in line.buffers:
        for start, end, low, high in buffer.spans:
            change[start] += high - low
            change[end] -= high - low
    return list(accumulate(change))


def _own_bytes(call: Op, line: Timeline) -> int:
    """The bytes of a region's inputs and outputs in the arena."""
    return sum(v.type.size_bytes for v in (*call.operands, *call.outputs) if v in line.tensors)


def _largest_operator_bytes(region: Outlined) -> int:
    """The bytes of the tensors of the region's largest operator."""
    return max(
        (
            sum(
                value.type.size_bytes for value in (*op.operands, *op.outputs) if value.data is None
            )
            for op in region.function.ops
        ),
        default=0,
    )
