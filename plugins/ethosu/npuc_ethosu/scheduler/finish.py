"""From planned feature maps to a candidate: slices, blocks, encoded weights and their loads."""

from __future__ import annotations

from collections.abc import Hashable, MutableMapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from npuc.backend import Candidate
from npuc.memory.problem import Buffer, Plan, Span, whole
from npuc_ethosu.costs import KernelCost
from npuc_ethosu.scheduler.menu import Segment
from npuc_ethosu.scheduler.prefetch import Demand, Gaps, Prefetcher, Steps
from npuc_ethosu.scheduler.pricing import COMMAND_BYTES, Pricer
from npuc_ethosu.scheduler.schedule import Load, Run, Schedule
from npuc_ethosu.scheduler.staging import Forecaster
from npuc_ethosu.scheduler.unroll import Unrolled
from npuc_ethosu.stream.jobs import Blocking
from npuc_ethosu.weights import EncodedWeights, encode_weights

Encodings = MutableMapping[Hashable, EncodedWeights]


class Draft(NamedTuple):
    """Segments whose feature maps have addresses, with each segment's most bytes alive."""

    segments: Sequence[Segment]
    unrolled: Unrolled
    plan: Plan
    live_bytes: Sequence[int]

    def rooms(self, capacity: int) -> list[int]:
        return [capacity - live for live in self.live_bytes]


class _Part(NamedTuple):
    """A run before its weights have a place. `keep_until` is the last run that may read them."""

    stage: int
    run: Run
    cost: KernelCost
    keep_until: int | None


def finish(pricer: Pricer, draft: Draft, capacity: int, encodings: Encodings) -> Candidate:
    """Weights use what the feature maps leave of the first `capacity` bytes of the fast memory."""
    problem, unrolled = pricer.problem, draft.unrolled
    outlook = Forecaster(pricer).forecast(draft.segments, unrolled.storages, draft.rooms(capacity))
    parts, counts = _parts(pricer, draft, outlook.slices, encodings)
    starts = [0, *accumulate(counts or [1])]
    buffers = [
        buffer._replace(
            spans=tuple(Span(starts[s.start], starts[s.end], s.low, s.high) for s in buffer.spans),
            hint=offset,
        )
        for buffer, offset in zip(unrolled.buffers, draft.plan.offsets, strict=True)
    ]
    runs, loads = _stage_weights(pricer, parts, buffers, unrolled, capacity)
    places = {s.tensor: (s, unrolled.buffer_of.get(n)) for n, s in enumerate(unrolled.storages)}
    streams = {id(run.weights): len(run.weights.data) for run in runs if run.weights}
    constants = sum(s.size_bytes for s in unrolled.storages if s.tensor.data is not None)
    return Candidate(
        buffers=tuple(buffers),
        values={value: unrolled.buffer_of[number] for value, number in problem.values.items()},
        steps=starts[-1],
        cycles=round(outlook.cycles),
        flash_bytes=sum(streams.values()) + constants + COMMAND_BYTES * len(runs),
        schedule=Schedule(runs, loads, places),
    )


def _parts(
    pricer: Pricer, draft: Draft, slices: dict[int, int], encodings: Encodings
) -> tuple[list[_Part], list[int]]:
    """Every command in order, and how many each stripe became."""
    storages, kernels = draft.unrolled.storages, pricer.problem.kernels
    parts: list[_Part] = []
    counts = []
    priced: dict[tuple[int, int, int], tuple[Blocking, KernelCost]] = {}
    for segment, steps in zip(draft.segments, draft.unrolled.steps, strict=True):
        group_end = len(parts) + len(steps) - 1
        for index, first, last in draft.unrolled.stripes[steps.start : steps.stop]:
            kernel, staged = kernels[index], index in slices
            height, _, depth = kernel.ofm.shape
            usual = (
                min(segment.heights[index - segment.first], height) if segment.heights else height
            )
            step = slices.get(index, depth)
            channel_ranges = [range(c, min(c + step, depth)) for c in range(0, depth, step)]
            for channels in channel_ranges:
                key = index, last - first, len(channels)
                if key not in priced:
                    # All stripes read one weight stream, so the usual stripe sets its order.
                    like = pricer.price(index, storages, usual, len(channels), staged)[0]
                    like_or_free = None if last - first == usual else like
                    priced[key] = pricer.price(index, storages, *key[1:], staged, like_or_free)
                blocking, cost = priced[key]
                run = Run(kernel, range(first, last), channels, blocking, None)
                if kernel.weights:
                    run = run._replace(weights=_encoded(pricer, run, encodings))
                keep_until = max(group_end, len(parts)) if staged else None
                parts.append(_Part(index, run, cost, keep_until))
            counts.append(len(channel_ranges))
    return parts, counts


def _encoded(pricer: Pricer, run: Run, encodings: Encodings) -> EncodedWeights:
    kernel, channels, blocking = run.kernel, run.channels, run.blocking
    order = min(blocking.block.depth, len(channels)), blocking.part_kernel_first
    dilation = kernel.window.dilation_y, kernel.window.dilation_x
    key = kernel.weights, channels, order, dilation, kernel.operation, kernel.ifm.dtype.size_bytes
    if key not in encodings:
        encodings[key] = encode_weights(kernel, channels.start, channels.stop, blocking, pricer.npu)
    return encodings[key]


def _stage_weights(
    pricer: Pricer, parts: list[_Part], buffers: list[Buffer], unrolled: Unrolled, capacity: int
) -> tuple[list[Run], dict[int, list[Load]]]:
    """Adds a buffer for each load to `buffers`. Weights that find no gap are read in place."""
    fast, slow = pricer.problem.fast, pricer.constants
    if all(part.keep_until is None for part in parts):
        return [part.run for part in parts], {}
    steps = Steps([part.cost.cycles for part in parts], _needing_port(parts, slow.name))
    gaps = Gaps([buffer for buffer in buffers if buffer.memory == fast], capacity)
    prefetcher = Prefetcher(gaps, steps, slow.bytes_per_cycle, slow.read_latency)
    placed: dict[tuple[int, range], int | None] = {}
    runs = []
    for step, (index, run, _, keep_until) in enumerate(parts):
        if run.weights and keep_until is not None:
            if (index, run.channels) not in placed:
                demand = Demand(id(run.weights), len(run.weights.data), step, keep_until)
                placed[index, run.channels] = prefetcher.place(demand)
            if (residence := placed[index, run.channels]) is not None:
                run = run._replace(buffer=len(buffers) + residence)
            else:
                sizes = len(run.rows), len(run.channels)
                blocking, _ = pricer.price(index, unrolled.storages, *sizes, False, run.blocking)
                run = run._replace(blocking=blocking)
        runs.append(run)
    loads: dict[int, list[Load]] = {}
    for step, residence, start, end in prefetcher.pieces:
        user = runs[prefetcher.residences[residence].demand.first]
        assert user.weights is not None
        load = Load(user.weights.data, start, end, len(buffers) + residence, user.kernel.sources)
        loads.setdefault(step, []).append(load)
    for demand, address, start, end in prefetcher.residences:
        name, size_bytes = (
            f"weights of {runs[demand.first].kernel.ofm.tensor.name}",
            demand.size_bytes,
        )
        buffers.append(Buffer(name, size_bytes, fast, whole(size_bytes, start, end), hint=address))
    return runs, loads


def _needing_port(parts: list[_Part], memory: str) -> list[int]:
    """The steps that load a table for the first time, or that the slow memory holds back."""
    steps = []
    tables: set[bytes | None] = {None}
    for step, (_, run, cost, _) in enumerate(parts):
        table = run.kernel.activation.table
        if table not in tables:
            steps.append(2 * step)
        if cost.busy_cycles.get(memory, 0.0) > cost.cycles / 2:
            steps.append(2 * step + 1)
        tables.add(table)
    return steps
