"""What every generation demands of a window, and of the alignment of addresses."""

from __future__ import annotations

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import FeatureMap, Lattice
from npuc_ethosu.simulator.operations import Window

_ALIGNMENT = 16
_MAX_STRIDE = 3


def check_window(window: Window, is_pool: bool) -> None:
    for axis in (window.rows, window.columns):
        if axis.stride > _MAX_STRIDE:
            raise CommandError(f"the stride is {axis.stride}, above the limit of {_MAX_STRIDE}")
        if (axis.span - 1) % axis.dilation:
            raise CommandError(f"a dilated kernel cannot span {axis.span} elements")
        if is_pool and axis.dilation > 1:
            raise CommandError("a pool cannot be dilated")


def check_windows_see_input(window: Window) -> None:
    for axis in (window.rows, window.columns):
        if max(axis.pad_before, axis.pad_after) >= axis.span:
            raise CommandError("a window holds nothing but padding")


def check_map_alignment(name: str, feature_map: FeatureMap) -> None:
    if feature_map.brick_stride is None:
        alignment, second_stride = feature_map.element.size_bytes, feature_map.column_stride
    else:
        alignment, second_stride = _ALIGNMENT, feature_map.brick_stride
    bases = [tile.address for tile in feature_map.tiles]
    for value in (*bases, feature_map.row_stride, second_stride):
        if value % alignment:
            raise CommandError(
                f"a base or stride of the {name}, {value}, is not aligned to {alignment} bytes"
            )


def check_stream_alignment(name: str, stream: Lattice) -> None:
    if stream.address % _ALIGNMENT or stream.counts[-1] % _ALIGNMENT:
        raise CommandError(
            f"the address {stream.address} or length {stream.counts[-1]} of {name} "
            f"is not aligned to {_ALIGNMENT} bytes"
        )
