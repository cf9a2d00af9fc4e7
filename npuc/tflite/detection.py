"""The output shapes of SSD's post-processing operator, which older converters leave out."""

from __future__ import annotations

import struct

from npuc.ir import DType, Op, Shape
from npuc.ir.attrs import CustomOptions
from npuc.ir.checks import check_size
from npuc.ir.shapes import MalformedError, require

DETECTION = "CUSTOM:TFLite_Detection_PostProcess"


def detection_shapes(op: Op) -> list[Shape]:
    """Of the boxes, classes, scores and count; nothing if the file gives them."""
    if all(value.shape for value in op.outputs):
        return []
    from flatbuffers import flexbuffers

    try:
        options = flexbuffers.GetRoot(op.attrs_as(CustomOptions).options).AsMap
        count = options["max_detections"].AsInt * options["max_classes_per_detection"].AsInt
    except (AssertionError, LookupError, OverflowError, TypeError, ValueError, struct.error):
        # FlexBuffers has no error of its own.
        raise MalformedError("has options that do not give the number of detections") from None
    require([value.dtype for value in op.outputs] == [DType.FLOAT32] * 4, "needs 4 float outputs")
    check_size((1, count, 4), DType.FLOAT32)
    return [(1, count, 4), (1, count), (1, count), (1,)]
