"""A model of one TFLite_Detection_PostProcess."""

import numpy as np
from flatbuffers import flexbuffers

from support.builder import Net

BOXES, CLASSES, MOST = 60, 4, 7


def detector(dtype, options=None, **changes):
    net = Net(3, dtype)
    scaling = {"scale": 1 / 256, "zero_point": 0} if dtype == "uint8" else {}
    centres, sizes = net.rng.uniform(0.3, 0.7, (BOXES, 2)), net.rng.uniform(0.1, 0.5, (BOXES, 2))
    anchors = np.hstack([centres, sizes]) / scaling.get("scale", 1)
    inputs = [
        net.input((1, BOXES, 4)),
        net.input((1, BOXES, CLASSES + 1), **scaling),
        net.constant(anchors, dtype, **scaling),
    ]
    settings = {
        "max_detections": MOST,
        "max_classes_per_detection": 1,
        "num_classes": CLASSES,
        "nms_score_threshold": -1.0,
        "nms_iou_threshold": 0.3,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    options = options or bytes(flexbuffers.Dumps(settings | changes))
    shapes = (1, MOST, 4), (1, MOST), (1, MOST), (1,)
    outputs = [net.tensor(shape, "float32") for shape in shapes]
    return net, *net.op("CUSTOM:TFLite_Detection_PostProcess", inputs, outputs, options=options)
