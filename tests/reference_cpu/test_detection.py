"""TFLite_Detection_PostProcess."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import npuc
from support.builder import Net
from support.compare import assert_equals
from support.oracles import litert, tflm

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


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 1, "nms_score_threshold": 0.8},
    ],
    ids=str,
)
@pytest.mark.parametrize(("interpreter", "dtype"), [(tflm, "float32"), (litert, "uint8")])
def test_detections_equal_the_oracles(interpreter, dtype, changes):
    assert_equals(interpreter, *detector(dtype, **changes), calls=2)


def test_unused_slots_are_zero():
    net, *outputs = detector("float32", nms_score_threshold=0.98)
    boxes, _, scores, (count,) = npuc.run(net.module(*outputs))
    assert 0 < count < MOST
    assert (scores[0, : int(count)] >= 0.98).all()
    assert not boxes[0, int(count) :].any()


def test_missing_options_are_named():
    with pytest.raises(npuc.InputError, match="options"):
        net, *outputs = detector("float32", options=bytes(flexbuffers.Dumps({"y_scale": 1.0})))
        npuc.run(net.module(*outputs))
