"""TFLite_Detection_PostProcess: decodes an SSD's boxes and drops those that overlap better ones."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, Op, Value
from npuc_reference_cpu.checks import BYTES, FLOAT, require, require_type
from npuc_reference_cpu.kernels.common import Kernels
from npuc_reference_cpu.parameters.detection import Detection, detection


def postprocess(op: Op, *operands: Array) -> list[Array]:
    """Slots past the number found hold zeros, where TFLite Micro leaves whatever was there."""
    require(op, (len(op.operands), len(op.outputs)) == (3, 4), "other than 3 inputs and 4 outputs")
    options = detection(op)
    encodings, scores, anchors = (
        _real(op, *pair) for pair in zip(op.operands, operands, strict=True)
    )
    ((encodings,), (scores,)) = encodings, scores
    background = scores.shape[1] - options.num_classes
    require(op, background in (0, 1), f"{scores.shape[1]} scores for {options.num_classes} classes")
    boxes, scores = _decode(encodings, anchors, options), scores[:, background:]
    choose = _by_class if options.use_regular_nms else _by_best_class
    chosen, classes = choose(boxes, scores, options)
    found = boxes[chosen], classes, scores[chosen, classes], np.array([len(chosen)])
    return [_filled(value, part) for value, part in zip(op.outputs, found, strict=True)]


def _real(op: Op, value: Value, array: Array) -> Array:
    if require_type(op, FLOAT | BYTES, value) in FLOAT:
        return array
    return (array.astype(np.float32) - value.zero_point) * np.float32(value.scale)


def _filled(value: Value, part: Array) -> Array:
    slots = np.zeros(value.type.elements, np.float32)
    slots[: part.size] = part.ravel()
    return slots


def _decode(encodings: Array, anchors: Array, options: Detection) -> Array:
    """From offsets and log sizes, relative to anchors, to top, left, bottom and right."""
    offsets = encodings[:, :4].astype(np.float64) / options.scales
    centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
    return np.hstack([centres - halves, centres + halves])


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def _suppress(boxes: Array, scores: Array, options: Detection, most: int) -> Array:
    """The positions of the best boxes that do not overlap a better one."""
    order = _best_first(scores)
    rest = order[scores[order] >= np.float32(options.nms_score_threshold)]
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    kept: list[int] = []
    while rest.size and len(kept) < most:
        best, rest = rest[0], rest[1:]
        kept.append(best)
        near = np.maximum(boxes[best, :2], boxes[rest, :2])
        far = np.minimum(boxes[best, 2:], boxes[rest, 2:])
        shared = np.maximum(far - near, 0).prod(axis=1)
        overlap = shared / (areas[best] + areas[rest] - shared)
        rest = rest[~(overlap > np.float32(options.nms_iou_threshold))]
    return np.array(kept, np.int64)


def _by_best_class(boxes: Array, scores: Array, options: Detection) -> tuple[Array, Array]:
    kept = _suppress(boxes, scores.max(axis=1), options, options.max_detections)
    classes = _best_first(scores[kept])[:, : options.max_classes_per_detection]
    return kept.repeat(classes.shape[1]), classes.ravel()


def _by_class(boxes: Array, scores: Array, options: Detection) -> tuple[Array, Array]:
    kept = [_suppress(boxes, column, options, options.detections_per_class) for column in scores.T]
    chosen = np.concatenate(kept)
    classes = np.repeat(np.arange(len(kept)), [len(each) for each in kept])
    best = _best_first(scores[chosen, classes])[: options.max_detections]
    return chosen[best], classes[best]


KERNELS: Kernels = {"CUSTOM:TFLite_Detection_PostProcess": postprocess}
