"""The options of TFLite_Detection_PostProcess, which are a FlexBuffers map."""

from __future__ import annotations

import struct
from typing import NamedTuple

from flatbuffers import flexbuffers

from npuc.errors import InputError
from npuc.ir import Op
from npuc.ir.attrs import CustomOptions
from npuc_reference_cpu.checks import label, require

# FlexBuffers has no error of its own: these are what its reader raises on damage.
_DAMAGE = (AssertionError, IndexError, KeyError, OverflowError, TypeError, ValueError, struct.error)


class Detection(NamedTuple):
    max_detections: int
    max_classes_per_detection: int
    detections_per_class: int
    num_classes: int
    use_regular_nms: bool
    nms_score_threshold: float
    nms_iou_threshold: float
    scales: tuple[float, ...]  # of y, x, height and width


def detection(op: Op) -> Detection:
    try:
        stored = flexbuffers.GetRoot(op.attrs_as(CustomOptions).options).AsMap
        keys = {key.AsKey for key in stored.Keys}
        per_class = stored["detections_per_class"].AsInt if "detections_per_class" in keys else 100
        options = Detection(
            stored["max_detections"].AsInt,
            stored["max_classes_per_detection"].AsInt,
            per_class,
            stored["num_classes"].AsInt,
            "use_regular_nms" in keys and stored["use_regular_nms"].AsBool,
            stored["nms_score_threshold"].AsFloat,
            stored["nms_iou_threshold"].AsFloat,
            tuple(stored[f"{name}_scale"].AsFloat for name in "yxhw"),
        )
    except _DAMAGE as error:
        raise InputError(f"the options of {label(op)} are damaged or incomplete") from error
    require(op, min(options[:4]) > 0, "a count of detections or classes below 1")
    return options
