"""TFLite_Detection_PostProcess."""

from __future__ import annotations

from npuc.c import Argument, Code
from npuc.ir import Op, Value
from npuc_reference_cpu.c.common import Bindings, c_type, is_float, require, use
from npuc_reference_cpu.parameters.detection import detection

_BOX_BYTES = 20  # of an npuc_box


def _table(value: Value, first: int = 0) -> Argument:
    """An `npuc_table`."""
    scale, zero_point = (1.0, 0) if is_float(value) else (value.scale, value.zero_point)
    return c_type(value), value.shape[-1], first, scale, zero_point


def postprocess(op: Op, code: Code) -> None:
    options = detection(op)
    encodings, scores, anchors = op.operands
    boxes, slots = scores.shape[1], op.outputs[1].type.elements
    each = 1 if options.use_regular_nms else options.max_classes_per_detection
    each = min(each, options.num_classes)
    sizes = [value.type.elements for value in op.outputs]
    fits = sizes == [4 * slots, slots, slots, 1] and slots >= options.max_detections * each
    require(fits, "outputs that cannot hold the detections")
    require(encodings.shape[1] == anchors.shape[0] == boxes, "inputs of different lengths")
    use(code, "detection")
    record = code.record(
        "npuc_detection_params",
        boxes=boxes,
        classes=options.num_classes,
        slots=slots,
        encodings=_table(encodings),
        scores=_table(scores, scores.shape[-1] - options.num_classes),
        anchors=_table(anchors),
        divisors=options.scales,
        max_detections=options.max_detections,
        classes_per_detection=each,
        detections_per_class=options.detections_per_class,
        by_class=options.use_regular_nms,
        least_score=options.nms_score_threshold,
        most_overlap=options.nms_iou_threshold,
    )
    code.call("npuc_detect", record, *op.operands, *op.outputs, code.scratch(boxes * _BOX_BYTES))


BINDINGS: Bindings = {"CUSTOM:TFLite_Detection_PostProcess": postprocess}
