"""Turns a trial into a candidate: encoded weights, their buffers and their loads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

from npuc.backend import Candidate
from npuc.memory import Buffer, Span, whole
from npuc_ethosu.scheduler.cascade.search import Trial
from npuc_ethosu.scheduler.npu_costs import NpuCosts
from npuc_ethosu.scheduler.owners import tensor_owners, weights_owner
from npuc_ethosu.scheduler.schedule import Load, Run, Schedule
from npuc_ethosu.scheduler.weights.loads import place_loads
from npuc_ethosu.scheduler.weights.playback import Command
from npuc_ethosu.scheduler.weights.prefetch import Prefetcher


def finish(trial: Trial[NpuCosts]) -> Candidate:
    problem, kernels, unrolled = trial.model.problem, trial.model.kernels, trial.allocation.unrolled
    prefetcher = Prefetcher(trial.model, trial.allocation, trial.capacity)
    commands, tables = prefetcher.commands(), prefetcher.tables
    runs = []
    for command in commands:
        step, channels, config = command.step, command.channels, command.config
        index, first, last = unrolled.stripes[step]
        kernel = problem.kernels[index]
        operand = kernels.loaded_operands[index] if command.buffer else None
        weights = kernels.encoded(index, channels, config) if kernel.weights or operand else None
        rows, slot = range(first, last), tables[step].slot
        run = Run(kernel, rows, channels, config, weights, slot, operand=operand)
        if weights and command.buffer and not command.buffer.has_scales:
            run = run._replace(unloaded_bytes=weights.scale_bytes)
        runs.append(run)
    starts = [0, *accumulate(Counter(command.step for command in commands).values() or [1])]
    written = tensor_owners(problem.kernels)
    owners = [written.get(unrolled.storages[number].tensor) for number in unrolled.buffer_of]
    buffers = [
        buffer._replace(
            spans=tuple(Span(starts[s.start], starts[s.end], s.low, s.high) for s in buffer.spans),
            hint=offset,
            owner=owner,
        )
        for buffer, offset, owner in zip(
            unrolled.buffers, trial.allocation.offsets, owners, strict=True
        )
    ]
    loads: dict[int, list[Load]] = {}
    for position, load in place_loads(commands, tables, kernels.constants.bytes_per_cycle):
        loads.setdefault(position, []).append(load)
    _add_buffers(commands, loads, runs, buffers, problem.fast)
    places = {s.tensor: (s, unrolled.buffer_of.get(n)) for n, s in enumerate(unrolled.storages)}
    streams = {
        id(run.weights): len(run.weights.data) for run in runs if run.weights and not run.operand
    }
    constants = sum(s.size_bytes for s in unrolled.storages if s.tensor.data is not None)
    return Candidate(
        buffers=tuple(buffers),
        values={value: unrolled.buffer_of[number] for value, number in problem.values.items()},
        steps=starts[-1],
        cycles=round(trial.cycles),
        flash_bytes=sum(streams.values()) + constants + trial.model.command_bytes * len(runs),
        schedule=Schedule(runs, loads, places, kernels.homes),
    )


def _add_buffers(
    commands: Sequence[Command],
    loads: Mapping[int, Sequence[Load]],
    runs: list[Run],
    buffers: list[Buffer],
    memory: str,
) -> None:
    """Add a buffer for each load of weights, and point the runs that read them at it."""
    starts = {
        load.run: position
        for position, group in loads.items()
        for load in group
        if not load.is_table and load.start == 0
    }
    buffer_at: dict[int, int] = {}
    for number, (command, run) in enumerate(zip(commands, runs, strict=True)):
        if command.buffer is None:
            continue
        address, size_bytes = command.buffer.address, command.buffer.size_bytes
        if number in starts:
            name = f"weights of {run.kernel.ofm.tensor.name}"
            spans = whole(size_bytes, starts[number], number + 1)
            buffer_at[address] = len(buffers)
            owner = weights_owner(run)
            buffers.append(Buffer(name, size_bytes, memory, spans, hint=address, owner=owner))
        index = buffer_at[address]
        spans = whole(size_bytes, buffers[index].spans[0].start, number + 1)
        buffers[index] = buffers[index]._replace(spans=spans)
        runs[number] = run._replace(buffer=index)
