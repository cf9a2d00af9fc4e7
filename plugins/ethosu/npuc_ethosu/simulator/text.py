"""Feature maps, extents and windows as they appear in a listing."""

from __future__ import annotations

from collections.abc import Iterator

from npuc_ethosu.simulator.maps import INTERNAL, FeatureMap, Lattice
from npuc_ethosu.simulator.operations import Control, Window

_REGION_NAMES = {0: "const", 1: "arena", 2: "fast"}


def window_fields(window: Window) -> Iterator[str]:
    rows, columns, upscale = window
    yield f"kernel={rows.size}x{columns.size}"
    if (rows.stride, columns.stride) != (1, 1):
        yield f"stride={rows.stride}x{columns.stride}"
    if (rows.dilation, columns.dilation) != (1, 1):
        yield f"dilation={rows.dilation}x{columns.dilation}"
    if any(window.padding):
        yield f"pad={','.join(map(str, window.padding))}"
    if upscale:
        yield f"upscale={upscale.name.lower()}"


def control_text(op: Control) -> str:
    return "" if op.name == "STOP" else str(op.value)


def map_text(feature_map: FeatureMap) -> str:
    first, *others = feature_map.tiles
    text = f"({feature_map.size} {feature_map.element} "
    text += _address(feature_map.region, first.address)
    for rows, columns, address in others:
        text += f" [{rows.start},{columns.start}]={address:#x}"
    if feature_map.brick_stride is None:
        text += f" NHWC y{feature_map.row_stride} x{feature_map.column_stride}"
    else:
        text += f" NHCWB16 y{feature_map.row_stride} c{feature_map.brick_stride}"
    return f"{text} zp{feature_map.zero_point})" if feature_map.zero_point else f"{text})"


def lattice_text(lattice: Lattice, internal_name: str = "shram") -> str:
    region, address, counts, strides = lattice
    repeats = "".join(
        f"{n} every {s} of " for n, s in zip(counts, strides[:-1], strict=False) if n > 1
    )
    start = f"{internal_name}+{address:#x}" if region == INTERNAL else _address(region, address)
    return f"{start}[{repeats}{counts[-1]}]"


def _address(region: int, address: int) -> str:
    return f"{_REGION_NAMES.get(region, f'region{region}')}+{address:#x}"
