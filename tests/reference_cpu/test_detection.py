"""TFLite_Detection_PostProcess."""

import pytest
from flatbuffers import flexbuffers

import npuc
from support.compare import assert_equals
from support.detection import MOST, detector
from support.oracles import litert, tflm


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
