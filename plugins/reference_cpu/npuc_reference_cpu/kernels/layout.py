"""Operators that rearrange, join, pad or make tensors. Shapes are static, as in TFLite Micro."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc.ir.attrs import BlockOptions, ConcatenationOptions, MirrorPadOptions, PackOptions
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import QUANTIZED, require, require_scales, require_shape
from npuc_reference_cpu.kernels.common import Kernels, clamped_result, integers
from npuc_reference_cpu.parameters.scaling import single


def reshape(op: Op, x: Array, _shape: Array | None = None) -> Array:
    return x.reshape(op.output.shape)


def transpose(op: Op, x: Array, permutation: Array) -> Array:
    return x.transpose(integers(op, permutation))


def concatenation(op: Op, *parts: Array) -> Array:
    require(op, op.activation == "NONE", "a fused activation")
    rescaled = [_in_output_scale(op, *pair) for pair in zip(op.operands, parts, strict=True)]
    axis = op.attrs_as(ConcatenationOptions).axis
    return np.concatenate([np.atleast_1d(part) for part in rescaled], axis)


def _in_output_scale(op: Op, value: Value, part: Array) -> Array:
    """Only uint8 parts may be rescaled; those of other types are copied."""
    result = op.output
    same = (value.scale, value.zero_point) == (result.scale, result.zero_point)
    if same or result.dtype is not DType.UINT8:
        return part
    require_scales(op, value, result)
    gain = single(value) * (1 / single(result))
    scaled = part.astype(np.float32) * gain + np.float32(-value.zero_point) * gain
    return clamped_result(op, fixed.round_away(scaled) + result.zero_point)


def pack(op: Op, *parts: Array) -> Array:
    return np.stack(parts, op.attrs_as(PackOptions).axis)


def _margins(op: Op, x: Array, amounts: Array) -> list[list[int]]:
    margins: list[list[int]] = np.reshape(integers(op, amounts), (x.ndim, 2)).tolist()
    require_shape(op, (size + sum(margin) for size, margin in zip(x.shape, margins, strict=True)))
    require(op, amounts.min(initial=0) >= 0, "negative padding")
    return margins


def _real_zero(value: Value) -> int:
    return value.zero_point if value.dtype in QUANTIZED else 0


def pad(op: Op, x: Array, amounts: Array, filler: Array | None = None) -> Array:
    value = _real_zero(op.output) if filler is None else filler.item()
    return np.pad(x, _margins(op, x, amounts), constant_values=value)


def mirror_pad(op: Op, x: Array, amounts: Array) -> Array:
    margins = _margins(op, x, amounts)
    reflects = op.attrs_as(MirrorPadOptions).mode == "REFLECT"
    return np.pad(x, margins, "reflect" if reflects else "symmetric")


def space_to_depth(op: Op, x: Array) -> Array:
    block = op.attrs_as(BlockOptions).block_size
    batch, height, _, depth = x.shape
    require(op, block > 0, f"a block size of {block}")
    return x.reshape(batch, height // block, block, -1, block, depth).swapaxes(2, 3)


def depth_to_space(op: Op, x: Array) -> Array:
    block = op.attrs_as(BlockOptions).block_size
    require(op, block > 0, f"a block size of {block}")
    return x.reshape(*x.shape[:3], block, block, -1).swapaxes(2, 3)


def _as_image(op: Op, x: Array, block: Array, margins: Array) -> tuple[Array, list[int], Array]:
    """The operands of a batch rearrangement, with a width of 1 added where they have none."""
    sizes, edges = integers(op, block), np.reshape(integers(op, margins), (-1, 2))
    require(op, min(sizes) > 0 and edges.min() >= 0, "a block below 1 or a negative margin")
    if x.ndim == 3:
        return x[:, :, None], [*sizes, 1], np.vstack([edges, [0, 0]])
    return x, sizes, edges


def space_to_batch(op: Op, x: Array, block: Array, amounts: Array) -> Array:
    x, (rows, columns), edges = _as_image(op, x, block, amounts)
    margins = [[0, 0], *edges.tolist(), [0, 0]]
    padded = pad(op, x, np.array(margins))
    batch, height, _, depth = padded.shape
    tiles = padded.reshape(batch, height // rows, rows, -1, columns, depth)
    return tiles.transpose(2, 4, 0, 1, 3, 5)


def batch_to_space(op: Op, x: Array, block: Array, crops: Array) -> Array:
    x, (rows, columns), ((top, bottom), (left, right)) = _as_image(op, x, block, crops)
    _, height, width, depth = x.shape
    tiles = x.reshape(rows, columns, -1, height, width, depth).transpose(2, 3, 0, 4, 1, 5)
    image = tiles.reshape(-1, height * rows, width * columns, depth)
    return image[:, top : height * rows - bottom, left : width * columns - right]


def tile(op: Op, x: Array, multiples: Array) -> Array:
    counts = integers(op, multiples)
    require_shape(op, map(math.prod, zip(x.shape, counts, strict=True)))
    return np.tile(x, counts)


def broadcast_to(op: Op, x: Array, _shape: Array) -> Array:
    return np.broadcast_to(x, op.output.shape)


def broadcast_args(op: Op, left: Array, right: Array) -> Array:
    return np.array(np.broadcast_shapes(integers(op, left), integers(op, right)), left.dtype)


def fill(op: Op, _shape: Array, filler: Array) -> Array:
    return np.full(op.output.shape, filler.item(), filler.dtype)


def range_(op: Op, start: Array, limit: Array, delta: Array) -> Array:
    """Each element is the one before it plus `delta`, so the roundings of floats add up."""
    require(op, delta.item(), "a step of 0")
    require_shape(op, [np.ceil((limit - start) / delta).item()])
    steps = np.full(op.output.type.elements, delta.item(), delta.dtype)
    steps[:1] = start.item()
    return np.cumsum(steps, dtype=steps.dtype)


KERNELS: Kernels = {
    "BATCH_TO_SPACE_ND": batch_to_space,
    "BITCAST": lambda op, x: x.ravel().view(op.output.dtype.numpy),
    "BROADCAST_ARGS": broadcast_args,
    "BROADCAST_TO": broadcast_to,
    "CONCATENATION": concatenation,
    "DEPTH_TO_SPACE": depth_to_space,
    "EXPAND_DIMS": reshape,
    "FILL": fill,
    "MIRROR_PAD": mirror_pad,
    "PACK": pack,
    "PAD": pad,
    "PADV2": pad,
    "RANGE": range_,
    "RANK": lambda op, x: np.array(x.ndim, op.output.dtype.numpy),
    "RESHAPE": reshape,
    "SHAPE": lambda op, x: np.array(x.shape, op.output.dtype.numpy),
    "SPACE_TO_BATCH_ND": space_to_batch,
    "SPACE_TO_DEPTH": space_to_depth,
    "SQUEEZE": reshape,
    "TILE": tile,
    "TRANSPOSE": transpose,
    "ZEROS_LIKE": lambda _op, x: np.zeros_like(x),
}
