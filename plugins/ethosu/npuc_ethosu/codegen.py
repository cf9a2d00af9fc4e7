"""Gives a schedule its addresses, and turns it into a driver payload."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from npuc.backend import Artifact, Candidate, ConstantPool, Context, Cost, Probe
from npuc.ir import SourceOp
from npuc_ethosu.arch.artifact import StreamArtifact
from npuc_ethosu.arch.description import describe
from npuc_ethosu.arch.interface import Estimate
from npuc_ethosu.arch.jobs import (
    ARENA,
    CACHE,
    CONSTANTS,
    TABLE_MEMORY,
    DmaJob,
    Extent,
    FeatureMap,
    Job,
    KernelJob,
    Padding,
)
from npuc_ethosu.arch.restraint import restrained, unconfirmed
from npuc_ethosu.ir.program import Operation, Size, Tensor, Upscale, View
from npuc_ethosu.ir.views import transposed_strides
from npuc_ethosu.scheduler.schedule import Load, Run, Schedule
from npuc_ethosu.scheduler.source import is_source
from npuc_ethosu.streaming import in_parts

_CUSTOM_OPTIONS = bytes([1, 4, 1])  # the FlexBuffer integer 1, which TFLite Micro's kernel demands
_FIRST_INPUT = CACHE + 1  # the base address of the first of the operator's own inputs

_State = Mapping[int, tuple[int, int]]


def generate(
    schedule: Schedule,
    offsets: Sequence[int],
    constants: ConstantPool,
    context: Context,
    state: _State,
) -> Artifact:
    npu = context.options.npu
    if any(is_source(run.kernel) for run in schedule.runs):
        each = partial(generate, constants=constants, context=context, state=state)
        return in_parts(schedule, offsets, npu, each, _probes(schedule.runs))
    jobs = list(_Linker(schedule, offsets, constants, context, state).jobs())
    # State takes the bases that further memories for weights would have.
    target = replace(context.target, weight_memories=()) if state else context.target
    stream, estimate, settings = restrained(npu.assemble(jobs), npu, target)
    return StreamArtifact(
        jobs=tuple(jobs),
        estimate=estimate,
        payload=stream.payload(),
        custom_options=_CUSTOM_OPTIONS,
        cycles=estimate.cycles,
        costs=_costs(schedule, jobs, estimate),
        commands=partial(describe, jobs),
        probes=tuple(_probes(schedule.runs)),
        unconfirmed=unconfirmed(settings, npu),
    )


def stream_cycles(candidate: Candidate, context: Context) -> int:
    """The estimate for a candidate's commands, if its buffers get the addresses that it hints."""
    offsets = [buffer.hint or 0 for buffer in candidate.buffers]
    return generate(candidate.schedule, offsets, ConstantPool(), context, {}).cycles


class _Linker:
    def __init__(
        self,
        schedule: Schedule,
        offsets: Sequence[int],
        constants: ConstantPool,
        context: Context,
        state: _State,
    ) -> None:
        self._state = state
        self._schedule, self._offsets, self._constants = schedule, offsets, constants
        self._npu = context.options.npu
        self._cache = context.target.layout.cache
        self._fast_region = CACHE if self._cache else ARENA
        self._bases: dict[Tensor, tuple[int, int]] = {}
        self._loaded: dict[Tensor, tuple[int, int]] = {}  # the current run's prefetched operand

    def jobs(self) -> Iterator[Job]:
        for step, run in enumerate(self._schedule.runs):
            yield from map(self._dma_job, self._schedule.loads.get(step, ()))
            yield self._kernel_job(run)

    def _dma_job(self, load: Load) -> DmaJob:
        run = self._schedule.runs[load.run]
        if load.is_table:
            data = self._npu.table_data(run.kernel)
            region, address = TABLE_MEMORY, self._npu.table_address(run.table_slot)
        else:
            assert run.weights is not None and run.buffer is not None
            data, region, address = run.weights.data, self._fast_region, self._offsets[run.buffer]
        assert data is not None
        size_bytes = load.end - load.start
        base, at = (CONSTANTS, self._constants.add(data)) if load.is_table else self._stored(run)
        at += 0 if load.is_table else run.unloaded_bytes
        source = Extent(base, at + load.start, size_bytes)
        destination = Extent(region, address + load.start, size_bytes)
        return DmaJob(source, destination, run.kernel.sources, load.yields)

    def _stored(self, run: Run) -> tuple[int, int]:
        """The base address and the offset of a run's weights, before any load."""
        assert run.weights is not None
        homes, pool = self._schedule.homes, self._constants
        if (base := homes.base(run.kernel)) != CONSTANTS:
            pool = pool.elsewhere[homes.of(run.kernel).name]
        return base, pool.add(run.weights.data)

    def _kernel_job(self, run: Run) -> KernelJob:
        kernel, row, channel = run.kernel, run.rows.start, run.channels.start
        shape = Size(len(run.rows), kernel.ofm.shape.width, len(run.channels))
        self._loaded = {}
        if run.operand and run.buffer is not None:
            self._loaded[run.operand] = self._fast_region, self._offsets[run.buffer]
        ofm = self._map(kernel.ofm, row, channel, shape)
        ifm2, padding = None, Padding()
        if kernel.operation.is_elementwise:
            ifm = self._map(kernel.ifm, row, channel, shape)
            if isinstance(kernel.ifm2, View):
                ifm2 = self._operand(kernel.ifm2, row, channel, shape)
        elif kernel.operation.is_whole:
            ifm = self._map(kernel.ifm, 0, 0, kernel.ifm.shape)
            if isinstance(kernel.ifm2, View):
                ifm2 = self._map(kernel.ifm2, 0, 0, kernel.ifm2.shape)
        else:
            ifm, padding = self._windowed(run)
        chained = tuple(self._operand(view, row, channel, shape) for view in kernel.chain_operands)
        job = KernelJob(
            kernel, ifm, ifm2, ofm, padding, run.block_config, (), (), run.table_slot, chained
        )
        if run.weights is None or run.operand:
            return job
        weights, scales = (
            tuple(self._stream(run, *each) for each in streams)
            for streams in (run.weights.weights, run.weights.scales)
        )
        return job._replace(weights=weights, scales=scales)

    def _stream(self, run: Run, offset: int, size_bytes: int) -> Extent:
        """Where a run reads one stream of its weights or scales."""
        if run.buffer is None or offset < run.unloaded_bytes:
            region, base = self._stored(run)
        else:
            region, base = self._fast_region, self._offsets[run.buffer] - run.unloaded_bytes
        return Extent(region, base + offset, size_bytes)

    def _operand(self, view: View, row: int, channel: int, shape: Size) -> FeatureMap:
        """The part of an input that goes with a part of the output, to which it is broadcast."""
        whole = view.shape
        part = Size(*map(min, shape, whole))
        return self._map(view, row % whole.height, channel % whole.depth, part)

    def _windowed(self, run: Run) -> tuple[FeatureMap, Padding]:
        """The input under a run's windows. No register holds its size: pads must be exact."""
        kernel, window = run.kernel, run.kernel.window
        factor = 1 if window.upscale is Upscale.NONE else 2
        height, width, depth = kernel.ifm.shape
        start = run.rows.start * window.stride_y - window.pad_top
        end = (run.rows.stop - 1) * window.stride_y + window.span_y - window.pad_top
        row = -(-max(start, 0) // factor)
        top, bottom = row * factor - start, max(end - height * factor, 0)
        end_x = (kernel.ofm.shape.width - 1) * window.stride_x + window.span_x - window.pad_left
        right = max(end_x - width * factor, 0)
        channels = range(depth) if kernel.operation.sums_depth else run.channels
        rows, columns = -((bottom - end) // factor) - row, -((right - end_x) // factor)
        ifm = self._map(kernel.ifm, row, channels.start, Size(rows, columns, len(channels)))
        return ifm, Padding(top, window.pad_left, bottom, right)

    def _map(self, view: View, row: int, channel: int, shape: Size) -> FeatureMap:
        storage, buffer = self._schedule.places[view.tensor]
        if view.tensor in self._loaded:
            return storage.feature_map(view, *self._loaded[view.tensor], row, channel, shape)
        if view.tensor not in self._bases:
            if buffer is None:
                assert view.tensor.data is not None
                data = view.tensor.data.astype(view.tensor.dtype.numpy).tobytes()
                self._bases[view.tensor] = CONSTANTS, self._constants.add(data)
            elif buffer in self._state:
                position, offset = self._state[buffer]
                self._bases[view.tensor] = _FIRST_INPUT + position, offset
            else:
                region = CACHE if storage.memory == self._cache else ARENA
                self._bases[view.tensor] = region, self._offsets[buffer]
        return storage.feature_map(view, *self._bases[view.tensor], row, channel, shape)


def _costs(schedule: Schedule, jobs: Sequence[Job], estimate: Estimate) -> tuple[Cost, ...]:
    cycles: dict[tuple[SourceOp, ...], Counter[str]] = {}
    command_bytes: Counter[tuple[SourceOp, ...]] = Counter()
    figures = zip(estimate.job_cycles, estimate.job_bounds, estimate.job_words, strict=True)
    for job, (share, bound, words) in zip(jobs, figures, strict=True):
        sources = job.sources if isinstance(job, DmaJob) else job.kernel.sources
        cycles.setdefault(sources, Counter())[bound] += share
        command_bytes[sources] += 4 * words
    flash: Counter[tuple[SourceOp, ...]] = Counter()
    first_users = {run.weights.data: run for run in reversed(schedule.runs) if run.weights}
    for data, run in first_users.items():
        flash[run.kernel.sources] += len(data)
    return tuple(
        Cost(
            sources,
            by_bound.total(),
            by_bound.most_common(1)[0][0],
            flash[sources],
            command_bytes[sources],
        )
        for sources, by_bound in cycles.items()
    )


def _probes(runs: Sequence[Run]) -> Iterator[Probe]:
    """The outputs that are part of a source tensor, unless some element of it is written twice."""
    commands = [(run, member.ofm) for run in runs for member in run.kernel.chain or (run.kernel,)]
    written: Counter[Tensor] = Counter()
    for run, view in commands:
        written[view.tensor] += len(run.rows) * view.shape.width * len(run.channels)
    computed = (each for each in commands if each[0].kernel.operation is not Operation.GATHER)
    for index, (run, view) in enumerate(computed):  # a gather is a DMA
        tensor = view.tensor
        if (
            tensor.source
            and not run.kernel.operation.moves  # whose result is observed before it is rearranged
            and view.dtype is tensor.dtype
            and written[tensor] <= math.prod(tensor.shape)
        ):
            offset, stride_y, stride_x = view.offset, view.stride_y, view.stride_x
            if tensor.is_transposed:
                offset, stride_y, stride_x = transposed_strides(view)
            offset += run.rows.start * stride_y + run.channels.start
            yield Probe(index, tensor.source, offset, stride_y, stride_x)
