"""Counts what Vela's summaries show, from the jobs of a compiled model and their estimate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from npuc.compilation import Compilation
from npuc.ir import Op, SourceOp
from npuc.ir.attrs import BatchMatMulOptions, Pool2DOptions
from npuc.ir.tosa import PREFIX, TosaOptions
from npuc_ethosu.arch.artifact import StreamArtifact
from npuc_ethosu.arch.jobs import CACHE, CONSTANTS, TABLE_MEMORY, DmaJob, FeatureMap, Job
from npuc_ethosu.arch.units import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import View
from npuc_ethosu.vela.ini import MEMORIES, Board

# The operands that are weights.
_WEIGHTS = {
    "BATCH_MATMUL": (1,),
    **{f"{PREFIX}{kind}": (1,) for kind in ("CONV", "MATMUL", "TRANSPOSE_CONV")},
    "CONV_2D": (1,),
    "CONV_3D": (1,),
    "DEPTHWISE_CONV_2D": (1,),
    "FULLY_CONNECTED": (1,),
    "SVDF": (1, 2),
    "TRANSPOSE_CONV": (1,),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (*range(1, 9), 16),
}


@dataclass
class Cycles:
    """`npu` is the time of the MAC and output units, and `access` that of each of Vela's areas."""

    total: int = 0
    npu: float = 0.0
    access: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MEMORIES, 0.0))


@dataclass
class Figures:
    """`traffic` is in bytes, by area, purpose and direction. Areas go by Vela's names."""

    constants_area: str
    used_bytes: Counter[str] = field(default_factory=Counter)
    traffic: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    cycles: Cycles = field(default_factory=Cycles)
    operator_cycles: dict[SourceOp | None, Cycles] = field(default_factory=dict)
    operator_macs: dict[SourceOp, int] = field(default_factory=dict)
    original_weight_bytes: int = 0
    encoded_weight_bytes: int = 0
    passes: int = 0
    fused_passes: int = 0

    @property
    def macs(self) -> int:
        return sum(self.operator_macs.values())

    def bytes_of(self, area: str, purpose: str | None = None, direction: str | None = None) -> int:
        return sum(
            size
            for key, size in self.traffic.items()
            if key[0] == area and purpose in (None, key[1]) and direction in (None, key[2])
        )


def count(compilation: Compilation, board: Board, stored_bytes: int) -> Figures:
    """`stored_bytes` is the size of all that the board must keep with the constants."""
    areas, layout = board.areas, compilation.target.layout
    # Vela calls constants in SRAM on-chip flash, so that SRAM's figure is the arena's alone.
    figures = Figures("OnChipFlash" if areas.constants == "Sram" else areas.constants)
    area_of = {MEMORIES[area]: area for area in areas}
    for memory, area in area_of.items():
        figures.used_bytes[area] = compilation.sizes[memory]
    figures.used_bytes[area_of[layout.constants]] -= len(compilation.tflite)
    figures.used_bytes[figures.constants_area] += stored_bytes

    bases = {CONSTANTS: areas.constants, CACHE: areas.cache}
    weights: Counter[SourceOp] = Counter()
    macs: Counter[SourceOp] = Counter()
    for op in (op for function in compilation.source.functions for op in function.ops):
        for source in op.sources[:1]:  # an importer may have split an operator, or joined several
            weights[source] += _weight_bytes(op)
            macs[source] += _macs(op)
    for region in compilation.regions:
        assert isinstance(region.artifact, StreamArtifact)
        jobs, estimate = region.artifact.jobs, region.artifact.estimate
        for job, total, (npu, busy) in zip(
            jobs, estimate.job_cycles, estimate.job_loads, strict=True
        ):
            for base, purpose, direction, size_bytes in _transfers(job):
                figures.traffic[bases.get(base, areas.arena), purpose, direction] += size_bytes
            # As in the report, fused operators' cycles go to the one with the most weights.
            sources = job.sources if isinstance(job, DmaJob) else job.kernel.sources
            owner = max(sources, key=weights.__getitem__, default=None)
            for cycles in figures.cycles, figures.operator_cycles.setdefault(owner, Cycles()):
                cycles.total += total
                cycles.npu += npu
                for memory, busy_cycles in busy.items():
                    cycles.access[area_of[memory]] += busy_cycles
        figures.encoded_weight_bytes += sum(cost.flash_bytes for cost in region.artifact.costs)
        kernels = [id(job.kernel) for job in jobs if not isinstance(job, DmaJob)]
        figures.passes += len(set(kernels))
        figures.fused_passes += _cascade_count(kernels)

    on_cpu = {s for each in compilation.placements if not each.region for s in each.op.sources}
    on_npu = {s for each in compilation.placements for s in each.op.sources} - on_cpu
    figures.operator_macs = {source: macs[source] for source in on_npu}
    figures.original_weight_bytes = sum(weights[source] for source in on_npu)
    figures.passes += len(on_cpu)
    figures.fused_passes += len(on_cpu)
    return figures


def _transfers(job: Job) -> Iterator[tuple[int, str, str, int]]:
    """The base, purpose, direction and bytes of all that a job addresses."""
    if isinstance(job, DmaJob):
        purpose = "table" if job.destination.region == TABLE_MEMORY else "weight"
        yield job.source.region, purpose, "read", job.source.size_bytes
        if purpose == "weight":
            yield job.destination.region, purpose, "write", job.destination.size_bytes
        return
    for each, view in (job.ifm, job.kernel.ifm), *job.operands:
        yield each.region, "feature_map", "read", _map_bytes(each, view)
    yield job.ofm.region, "feature_map", "write", _map_bytes(job.ofm, job.kernel.ofm)
    # Weights are read anew for each position of the block.
    shape, block = job.ofm.shape, job.block_config.block
    positions = -(-shape.height // block.height) * -(-shape.width // block.width)
    for purpose, extents in ("weight", job.weights), ("scale", job.scales):
        for extent in extents:
            yield extent.region, purpose, "read", positions * extent.size_bytes


def _map_bytes(feature_map: FeatureMap, view: View) -> int:
    height, width, depth = feature_map.shape
    stored_depth = round_up(depth, BRICK_DEPTH) if feature_map.bricks else depth
    return height * width * stored_depth * view.dtype.size_bytes


def _cascade_count(kernels: list[int]) -> int:
    """Kernels whose stripes take turns count as one. `kernels` has that of each job, in order."""
    last = {kernel: step for step, kernel in enumerate(kernels)}
    cascades = end = 0
    for step, kernel in enumerate(kernels):
        end = max(end, last[kernel])
        cascades += step == end
    return cascades


def _weights(op: Op) -> list[int]:
    return [i for i in _WEIGHTS.get(op.kind, ()) if i < len(op.inputs) and op.inputs[i] is not None]


def _weight_bytes(op: Op) -> int:
    values = map(op.input, _weights(op))
    return sum(value.type.size_bytes for value in values if value.data is not None)


def _macs(op: Op) -> int:
    """Of the operator as the model has it, whatever the NPU does to compute it."""
    if op.kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        pool = op.attrs_as(Pool2DOptions)
        return op.outputs[0].type.elements * pool.filter_height * pool.filter_width
    if op.kind in (f"{PREFIX}AVERAGE_POOL", f"{PREFIX}MAX_POOL"):
        window = op.attrs_as(TosaOptions)
        return op.outputs[0].type.elements * window.rows.size * window.columns.size
    if op.kind == f"{PREFIX}MATMUL":
        return op.outputs[0].type.elements * op.input(0).shape[-1]
    if op.kind == "BATCH_MATMUL":
        depth = op.input(0).shape[-2 if op.attrs_as(BatchMatMulOptions).adj_x else -1]
        return op.outputs[0].type.elements * depth
    if op.kind not in _WEIGHTS:
        return 0
    # Each weight is used once for each pixel or step of this tensor.
    position = {"TRANSPOSE_CONV": 2, f"{PREFIX}TRANSPOSE_CONV": 0}.get(op.kind)
    stepped = op.outputs[0] if position is None else op.input(position)
    return math.prod(stepped.shape[:-1]) * sum(op.input(i).type.elements for i in _weights(op))
