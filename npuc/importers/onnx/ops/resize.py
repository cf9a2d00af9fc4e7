"""Resize and Upsample.

ONNX has many ways to place the samples. They are worked out here, and the IR's own resize is used
where it samples the same places.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from npuc import limits
from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, NotImportableError, importable
from npuc.importers.onnx.ops.layers import matrix_product
from npuc.importers.onnx.ops.movement import distinct_axes, gather
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import Array, DType, Op, Value, attrs, windows
from npuc.ir.checks import check_size
from npuc.ir.shapes import require

_OPTIONS = (
    attrs.ResizeOptions(),
    attrs.ResizeOptions(half_pixel_centers=True),
    attrs.ResizeOptions(align_corners=True),
)
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
# An error of this much in both places moves an 8-bit result by half a step at most.
_MOST_SHIFT = 1 / 1024
# A weight of this many steps fits the four filters that a layer may be split into.
_MOST_DENOMINATOR = 4 * 127


@rule("Resize", "Upsample")
def _resize(graph: Graph, node: Node) -> Value:
    x, mode = node.input(0), node.text("mode", "nearest")
    importable(mode in ("nearest", "linear"), f"in the mode {mode!r}")
    importable(not node.int("antialias", 0), "with antialias")
    importable(
        node.text("keep_aspect_ratio_policy", "stretch") == "stretch", "with an aspect ratio"
    )
    sizes, scales = _sizes(node)
    places = [
        _places(node, *each).clip(0, each[0] - 1)
        for each in zip(x.shape, sizes, scales, strict=True)
    ]
    if mode == "nearest":
        is_old = node.type == "Upsample" or node.opset < 11
        for axis, scale in enumerate(scales):
            usual = ("ceil" if scale < 1 else "floor") if is_old else "round_prefer_floor"
            name = node.text("nearest_mode", usual)
            require(name in _ROUNDINGS, f"has the nearest_mode {name!r}")
            places[axis] = _ROUNDINGS[name](places[axis])
    moving = [at for at, n in enumerate(x.shape) if not np.array_equal(places[at], np.arange(n))]
    if not moving:
        return x
    if len(x.shape) in (3, 4) and moving[0] >= 2:
        image = graph.to_channels_last(x)
        if y := _native(graph, image, mode, [*places[2:], np.zeros(1)][:2]):
            return graph.to_channels_first(y, len(x.shape))
    is_channels_last = len(x.shape) == 4 and {1, 2}.issuperset(moving)
    if is_channels_last and (y := _native(graph, x, mode, places[1:3])):
        return y
    y = x
    for axis in moving:
        if mode == "nearest":
            y = gather(graph, y, axis, places[axis].astype(int).tolist())
        else:
            y = _blend(graph, y, axis, places[axis])
    graph.images.update([y] if x in graph.images else [])
    return y


def _sizes(node: Node) -> tuple[list[int], list[float]]:
    shape = node.input(0).shape
    require(shape and all(shape), f"has an input of {list(shape)}")
    axes = distinct_axes(node.ints("axes", range(len(shape))), len(shape))
    sizes, scales = list(shape), [1.0] * len(shape)
    if node.optional(3) and node.input(3).type.elements:
        given = node.needed(3, "sizes")
        require(len(given) == len(axes), f"has the sizes {given}")
        for axis, size in zip(axes, given, strict=True):
            sizes[axis], scales[axis] = size, size / shape[axis]
    else:
        index = 1 if node.type == "Upsample" or node.opset < 11 else 2
        has_input = node.optional(index) is not None
        factors = (
            node.array(index, "scales").ravel().tolist() if has_input else node.floats("scales")
        )
        is_sound = len(factors) == len(axes) and all(map(math.isfinite, factors))
        require(is_sound, f"has the scales {factors[:8]}")
        for axis, factor in zip(axes, factors, strict=True):
            sizes[axis], scales[axis] = (
                int(np.clip(np.float32(factor) * shape[axis], 0, 2**40)),
                factor,
            )
    require(min(sizes) > 0, f"gives the shape {sizes}")
    check_size(tuple(sizes), DType.FLOAT32)
    return sizes, scales


def _places(node: Node, length: int, size: int, scale: float) -> Array:
    """Where in the input each output lies. Single precision decides ties as ONNX Runtime does."""
    is_old = node.type == "Upsample" or node.opset < 11
    mode = node.text("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    outputs, factor = np.arange(size, dtype=np.float32), np.float32(scale)
    if scale == 1:
        return outputs
    match mode:
        case "asymmetric":
            return outputs / factor
        case "align_corners":
            return np.asarray(outputs * (length - 1) / max(size - 1, 1))
        case "pytorch_half_pixel" if size == 1:
            return outputs
        case "half_pixel" | "pytorch_half_pixel":
            return (outputs + 0.5) / factor - 0.5
        case "half_pixel_symmetric":
            return (length - size / scale) / 2 + (outputs + 0.5) / factor - 0.5
        case "tf_half_pixel_for_nn":
            return (outputs + 0.5) / factor
    raise NotImportableError(f"with {mode!r} coordinates")


def _native(graph: Graph, image: Value, mode: str, places: list[Array]) -> Value | None:
    kind = "RESIZE_NEAREST_NEIGHBOR" if mode == "nearest" else "RESIZE_BILINEAR"
    size = [len(each) for each in places]
    result = Value("", replace(image.type, shape=(image.shape[0], *size, image.shape[3])))

    def sampled(options: attrs.ResizeOptions, axis: int) -> Array:
        trial = Op(kind, (image,), (result,), options)
        if mode == "nearest":
            return windows.nearest_positions(trial, axis)
        return (windows.bilinear_positions(trial, axis) / 1024).clip(0, image.shape[axis] - 1)

    for options in _OPTIONS:
        if all(abs(sampled(options, at + 1) - places[at]).max() <= _MOST_SHIFT for at in (0, 1)):
            return graph.add(kind, (image, graph.constant(size)), options)
    return None


def _blend(graph: Graph, x: Value, axis: int, places: Array) -> Value:
    """Linear interpolation as a dense layer along one axis, with weights that are fractions."""
    importable(x.dtype is DType.FLOAT32, f"by such factors on {x.dtype}")
    importable(len(places) <= limits.WINDOW, f"by such factors to over {limits.WINDOW:,} elements")
    graph.reserve((x.shape[axis], len(places)), DType.FLOAT64)
    fractions = (Fraction(float(each)).limit_denominator(_MOST_DENOMINATOR) for each in places)
    parts = min(math.lcm(*(each.denominator for each in fractions)), _MOST_DENOMINATOR)
    distances = np.abs(np.arange(x.shape[axis])[:, None] * parts - np.rint(places * parts))
    weights = graph.dequantized(np.maximum(parts - distances, 0).astype(np.int32), 1 / parts)
    y = matrix_product(graph, graph.move_axis(x, axis, -1), weights)
    return graph.move_axis(y, -1, axis)
