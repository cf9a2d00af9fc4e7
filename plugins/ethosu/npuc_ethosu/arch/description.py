"""Jobs as entries of a region's description."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from npuc.backend import Command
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
)
from npuc_ethosu.ir.program import Kernel, Size

_REGIONS = {CONSTANTS: "constants", ARENA: "arena", CACHE: "cache", TABLE_MEMORY: "shram"}
_REGIONS |= {region: f"input{region - CACHE - 1}" for region in range(CACHE + 1, TABLE_MEMORY)}


def describe(jobs: Sequence[Job]) -> list[Command]:
    """One for each DMA and kernel command, so a chain has one for each member."""
    commands: list[Command] = []
    for job in jobs:
        commands += [_dma(job)] if isinstance(job, DmaJob) else _members(job)
    return commands


def _dma(job: DmaJob) -> Command:
    source, destination = job.source, job.destination
    text = f"dma {source.size_bytes} bytes {_place(source)} -> {_place(destination)}"
    fields = {"operation": "dma", "source": _extent(source), "destination": _extent(destination)}
    return Command(text, job.sources, fields)


def _members(job: KernelJob) -> Iterator[Command]:
    maps = iter([job.ifm, *(feature_map for feature_map, _ in job.operands)])
    kernels, handed = job.kernel.chain or (job.kernel,), None
    for kernel in kernels:
        inputs = [None if view.tensor is handed else next(maps) for view in kernel.reads]
        yield _kernel(job, kernel, inputs, job.ofm if kernel is kernels[-1] else None)
        handed = kernel.ofm.tensor


def _kernel(
    job: KernelJob, kernel: Kernel, inputs: Sequence[FeatureMap | None], ofm: FeatureMap | None
) -> Command:
    """A feature map of None is handed from one member of a chain to the next."""
    window, name, shape = kernel.window, kernel.operation.value, job.ofm.shape
    fields: dict[str, Any] = {"operation": name}
    for key, each in *zip(("ifm", "ifm2"), inputs, strict=False), ("ofm", ofm):
        fields[key] = _map(each) if each else {"region": "chain", "shape": list(shape)}
    fields["block"] = list(job.block_config.block)
    *sources, result = (_map_text(each) if each else "chain" for each in (*inputs, ofm))
    text = f"{name} {', '.join(sources)} -> {result}, block {_size_text(job.block_config.block)}"
    if not kernel.operation.is_elementwise:
        fields["window"] = [window.height, window.width]
        fields["stride"] = [window.stride_y, window.stride_x]
        fields["padding"] = list(job.padding)
        text += (
            f", window {window.height}x{window.width} stride {window.stride_y}x{window.stride_x}"
        )
    if job.weights and kernel.weights:
        fields["weights"] = [_extent(extent) for extent in job.weights]
        fields["scales"] = [_extent(extent) for extent in job.scales]
        text += f", weights {_place(job.weights[0])}"
    if kernel.activation.table:
        fields["table_slot"] = job.table_slot
        text += f", table {job.table_slot}"
    return Command(text, kernel.sources, fields)


def _extent(extent: Extent) -> dict[str, Any]:
    return {
        "region": _REGIONS[extent.region],
        "address": extent.address,
        "bytes": extent.size_bytes,
    }


def _map(feature_map: FeatureMap) -> dict[str, Any]:
    fields = {
        "region": _REGIONS[feature_map.region],
        "address": feature_map.address,
        "shape": list(feature_map.shape),
        "layout": "NHCWB16" if feature_map.bricks else "NHWC",
    }
    if feature_map.wrap_rows < feature_map.shape.height:
        fields["wrap"] = {"row": feature_map.wrap_rows, "address": feature_map.wrap_address}
    return fields


def _place(place: Extent | FeatureMap) -> str:
    return f"{_REGIONS[place.region]}+{place.address:#x}"


def _size_text(size: Size) -> str:
    return f"{size.height}x{size.width}x{size.depth}"


def _map_text(feature_map: FeatureMap) -> str:
    layout = " bricks" if feature_map.bricks else ""
    return f"{_size_text(feature_map.shape)}{layout} at {_place(feature_map)}"
