"""Register fields that every generation encodes alike. Registers go by Arm's names here."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from npuc.ir import DType
from npuc_ethosu.arch.jobs import FeatureMap, KernelJob
from npuc_ethosu.arch.units import ALIGNMENT
from npuc_ethosu.arch.words import StreamError
from npuc_ethosu.ir.program import Upscale, Window
from npuc_ethosu.ir.shape import Access

_Code = TypeVar("_Code")

BRICKS_BIT = 1 << 6  # of the three precision registers
IFM_SIZE_SHIFT, OFM_SIZE_SHIFT = 2, 1  # where they hold log2 of an element's bytes
PART_KERNEL_FIRST_BIT = 1 << 2  # of KERNEL_STRIDE
UPSCALES = (Upscale.NONE, Upscale.NEAREST, Upscale.ZEROS)  # by their values in IFM_UPSCALE
TO_TABLES_BIT = 1 << 8  # of a DMA's region
TABLE_REGION = TO_TABLES_BIT | 3

MAP_FIELDS = (
    "REGION",
    "BASE0",
    "BASE2",
    "WIDTH0_M1",
    "HEIGHT0_M1",
    "STRIDE_Y",
    "STRIDE_X",
    "STRIDE_C",
)
# Tiles 1 and 3 are never used, and other registers only by some layouts.
SELDOM_READ_FIELDS = ("BASE1", "BASE2", "BASE3", "HEIGHT1_M1", "STRIDE_X", "STRIDE_C")


def keeps_strides(job: KernelJob) -> bool:
    """Whether its commands take longer to fetch than its one pixel to compute, as in a softmax."""
    kernel, (height, width, _) = job.kernel, job.ofm.shape
    return height == width == 1 and kernel.weights is None and not kernel.operation.is_whole


def map_registers(
    feature_map: FeatureMap, codes: Sequence[_Code], current: Mapping[_Code, int]
) -> dict[_Code, int]:
    """Those that are read, of the `codes` that stand for `MAP_FIELDS`.

    One row or pixel may as well be part of a larger tensor, so it keeps `current` strides that
    could be such a tensor's.
    """
    region, base, wrap_base, width, height, stride_y, stride_x, stride_c = codes
    shape, wrap_rows = feature_map.shape, feature_map.wrap_rows
    registers = {region: feature_map.region, base: feature_map.address}
    if wrap_rows < shape.height:
        registers[wrap_base] = feature_map.wrap_address
    registers[width] = shape.width - 1
    registers[height] = min(wrap_rows, shape.height) - 1
    registers[stride_y] = feature_map.stride_y
    if feature_map.bricks:
        registers[stride_c] = feature_map.stride_c
    else:
        registers[stride_x] = feature_map.stride_x
    if shape.height == 1 and _could_enclose(current.get(stride_y, 0), feature_map.stride_y):
        registers[stride_y], pitch = current[stride_y], current.get(stride_x, 0)
        is_pixel = shape.width == 1 and not feature_map.bricks
        if is_pixel and pitch <= current[stride_y] and _could_enclose(pitch, feature_map.stride_x):
            registers[stride_x] = pitch
    return registers


def _could_enclose(stride: int, own: int) -> bool:
    """Whether it is no shorter, and as well aligned."""
    return 0 < own <= stride and stride % math.gcd(own, ALIGNMENT) == 0


def precision_bits(dtype: DType, size_shift: int, bricks: bool) -> int:
    is_signed = dtype.limits[0] < 0
    return is_signed | (dtype.size_bytes.bit_length() - 1) << size_shift | bricks * BRICKS_BIT


def access_of(precision: int, size_shift: int, stride_x: int, depth: int) -> Access:
    element_bytes, bricks = 1 << (precision >> size_shift & 3), bool(precision & BRICKS_BIT)
    return Access(element_bytes, bricks, not bricks and stride_x == depth * element_bytes)


def stride_bits(window: Window, part_kernel_first: bool) -> int:
    """The value of KERNEL_STRIDE."""
    x, y = window.stride_x - 1, window.stride_y - 1
    strides = x & 1 | (y & 1) << 1 | (x >> 1) << 6 | (y >> 1) << 9
    dilations = (window.dilation_x - 1) << 3 | (window.dilation_y - 1) << 4
    return strides | dilations | part_kernel_first * PART_KERNEL_FIRST_BIT


def window_of(height_m1: int, width_m1: int, bits: int, upscale: int) -> Window:
    """From KERNEL_HEIGHT_M1, KERNEL_WIDTH_M1, KERNEL_STRIDE and IFM_UPSCALE."""
    if upscale >= len(UPSCALES):
        raise StreamError(f"the command stream has the unknown upscaling mode {upscale}")
    dilation_y, dilation_x = 1 + (bits >> 4 & 1), 1 + (bits >> 3 & 1)
    return Window(
        height=height_m1 // dilation_y + 1,
        width=width_m1 // dilation_x + 1,
        stride_y=1 + (bits >> 1 & 1 | bits >> 8 & 2),
        stride_x=1 + (bits & 1 | bits >> 5 & 2),
        dilation_y=dilation_y,
        dilation_x=dilation_x,
        upscale=UPSCALES[upscale],
    )
