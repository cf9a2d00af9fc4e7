"""Compute-at groups, or cascades: stages that run interleaved, inside the loop of the last."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from npuc.schedule.stages import Stage, dependants, dependencies, feeds_in_stripes

Group = tuple[int, ...]


def form_groups(stages: Sequence[Stage], compute_at: Mapping[int, int]) -> list[Group]:
    """Groups in topological order, each with its stages in topological order.

    `compute_at` maps a producer to a consumer in whose loop it is to be computed. It joins that
    consumer's group together with whatever lies between the two, unless that would put stages with
    incompatible domains, or with an extra link between them, in one group: then it stays out.
    """
    before = dependencies(stages)
    after = dependants(before)
    group_of = [frozenset([index]) for index in range(len(stages))]
    for producer, consumer in sorted(compute_at.items(), reverse=True):
        if producer in group_of[consumer]:
            continue
        merged = _closure(group_of[producer] | group_of[consumer], group_of, before, after)
        if not any(_incompatibilities(stages, sorted(merged), before, after)):
            for index in merged:
                group_of[index] = merged
    groups = [tuple(sorted(group)) for group in dict.fromkeys(group_of)]
    return _topological(groups, before)


def _closure(
    members: frozenset[int],
    group_of: Sequence[frozenset[int]],
    before: list[list[int]],
    after: list[list[int]],
) -> frozenset[int]:
    """`members`, and every group on a path from them to them, which would otherwise be a cycle."""
    if max(members) - min(members) < len(members):
        return members  # paths only run forwards, so none can leave an unbroken run and come back

    def reached(edges: list[list[int]]) -> set[int]:
        seen, stack = set(members), list(members)
        while stack:
            for other in edges[stack.pop()]:
                if other not in seen:
                    seen |= group_of[other]
                    stack += group_of[other]
        return seen

    return frozenset(reached(after) & reached(before))


def _topological(groups: list[Group], before: list[list[int]]) -> list[Group]:
    number = {index: n for n, group in enumerate(groups) for index in group}
    needs = [
        {number[other] for index in group for other in before[index]} - {n}
        for n, group in enumerate(groups)
    ]
    later = dependants([sorted(numbers) for numbers in needs])
    ready = [n for n, numbers in enumerate(needs) if not numbers]
    ordered = []
    while ready:
        n = heapq.heappop(ready)
        ordered.append(groups[n])
        for other in later[n]:
            needs[other].remove(n)
            if not needs[other]:
                heapq.heappush(ready, other)
    return ordered


def group_violations(stages: Sequence[Stage], groups: Sequence[Group]) -> list[str]:
    """Everything that makes a grouping invalid, as sentences."""
    sequence = [index for group in groups for index in group]
    counts = Counter(sequence)
    found = [
        f"{stage.name} is in {counts[index]} groups"
        for index, stage in enumerate(stages)
        if counts[index] != 1
    ]
    if found:
        return found
    before = dependencies(stages)
    after = dependants(before)
    turn = {index: position for position, index in enumerate(sequence)}
    for index, earlier in enumerate(before):
        found += [
            f"{stages[index].name} runs before {stages[other].name}, which it depends on"
            for other in earlier
            if turn[other] > turn[index]
        ]
    for group in groups:
        found += _incompatibilities(stages, group, before, after)
    return found


def _incompatibilities(
    stages: Sequence[Stage], group: Sequence[int], before: list[list[int]], after: list[list[int]]
) -> Iterator[str]:
    members = set(group)
    for index in group:
        stage = stages[index]
        if index != group[-1] and members.isdisjoint(after[index]):
            yield f"nothing in its group consumes {stage.name}"
        for other in before[index]:
            if other in members and other in stage.after:
                yield f"{stages[other].name} must finish before {stage.name} starts"
            elif other in members and not feeds_in_stripes(stages[other], stage):
                yield f"{stages[other].name} cannot feed {stage.name} a stripe at a time"
