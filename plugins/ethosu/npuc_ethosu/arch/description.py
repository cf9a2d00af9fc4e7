"""Jobs as entries of a region's description."""

from __future__ import annotations

from collections.abc import Sequence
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
from npuc_ethosu.ir.program import Size

_REGIONS = {CONSTANTS: "constants", ARENA: "arena", CACHE: "cache", TABLE_MEMORY: "shram"}


def describe(jobs: Sequence[Job]) -> list[Command]:
    return [_dma(job) if isinstance(job, DmaJob) else _kernel(job) for job in jobs]


def _dma(job: DmaJob) -> Command:
    source, destination = job.source, job.destination
    text = f"dma {source.size_bytes} bytes {_place(source)} -> {_place(destination)}"
    fields = {"operation": "dma", "source": _extent(source), "destination": _extent(destination)}
    return Command(text, job.sources, fields)


def _kernel(job: KernelJob) -> Command:
    kernel, window, name = job.kernel, job.kernel.window, job.kernel.operation.value
    fields: dict[str, Any] = {"operation": name, "ifm": _map(job.ifm)}
    text = f"{name} {_map_text(job.ifm)}"
    if job.ifm2:
        fields["ifm2"] = _map(job.ifm2)
        text += f", {_map_text(job.ifm2)}"
    fields["ofm"], fields["block"] = _map(job.ofm), list(job.block_config.block)
    text += f" -> {_map_text(job.ofm)}, block {_size_text(job.block_config.block)}"
    if not kernel.operation.is_elementwise:
        fields["window"] = [window.height, window.width]
        fields["stride"] = [window.stride_y, window.stride_x]
        fields["padding"] = list(job.padding)
        text += (
            f", window {window.height}x{window.width} stride {window.stride_y}x{window.stride_x}"
        )
    if job.weights:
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
