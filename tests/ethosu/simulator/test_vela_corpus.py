"""Calibration on real models: Vela's streams raise no alarm, and give the reference's results."""

import functools

import numpy as np
import pytest

from npuc.runtime import Session, sample_inputs
from npuc.tflite import read_model, write_model
from support.oracles import Refused, oracle, tflm
from support.shared import each, model_path
from support.vela import ACCELERATORS, U85_ACCELERATORS, vela

TINY = ("anomaly", "kws", "resnet8", "streaming_wakeword", "vww")
PATTERNS = ("noise", "smooth", "low amplitude", "extremes")

# Vela's results are not the reference's in these, so they are run but not compared.
DIFFERENT = {
    "call_once_order": "READ_VARIABLE is moved ahead of CALL_ONCE",
    "resource_variable": "READ_VARIABLE is moved ahead of CALL_ONCE",
    "ssd_mobilenet_v1_postprocess": "uint8 scales are multiplied in float32, not in double",
}
# For the U85 it also takes the operators of other subgraphs, whose memory it plans wrongly.
DIFFERENT_ON_U85 = {
    **dict.fromkeys(("while_rank1_condition", "synthetic_while_rnn"), "a loop's tensors overlap"),
    **dict.fromkeys(("call_once_order", "wakeword_okay_nabu"), "variables are not initialised"),
    "ssd_mobilenet_v1_postprocess": DIFFERENT["ssd_mobilenet_v1_postprocess"],
}
FOR_SIZE = {*ACCELERATORS[::2], "ethos-u85-128", "ethos-u85-1024"}


def assert_same(compiled, calls, expected):
    session = Session(read_model(compiled, "compiled"))
    for inputs, outputs in zip(calls, expected, strict=True):
        for index, (got, wanted) in enumerate(zip(session.invoke(inputs), outputs, strict=True)):
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got.ravel(), wanted.ravel(), rtol=1e-5, atol=1e-5)
            else:
                np.testing.assert_array_equal(got.ravel(), wanted.ravel(), f"output {index}")


@pytest.mark.parametrize("stem", [*(f"mlperf_{name}" for name in TINY), "person_detect"])
@pytest.mark.parametrize(
    ("accelerator", "optimise", "inner"),
    [
        ("ethos-u55-128", "Performance", False),
        ("ethos-u55-128", "Size", False),
        ("ethos-u55-128", "Performance", True),
        pytest.param("ethos-u85-256", "Performance", True, marks=pytest.mark.corpus),
    ],
)
def test_small_models_equal_tflm_and_so_does_every_inner_tensor(stem, accelerator, optimise, inner):
    module = read_model(model_path(stem).read_bytes(), stem)
    if inner:
        module.main.results = [op.output for op in module.main.ops]
        module.signatures.clear()
    model = write_model(module)
    calls = [sample_inputs(module.main, pattern) for pattern in PATTERNS]
    assert_same(vela(model, accelerator, optimise), calls, tflm(model, calls))


@functools.lru_cache(maxsize=1)
def reference(path):
    """The model, some calls, and their results."""
    module = read_model(path.read_bytes(), path.stem)
    if module.main.ops[-1].kind == "CUSTOM:TFLite_Detection_PostProcess":
        # Vela sets no room aside for its outputs, which have no shape in the file.
        module.main.results = list(module.main.ops.pop().inputs[:2])
    # Written anew, since TFLite Micro misreads constants that are stored after the flatbuffer.
    model = write_model(module)
    calls = [sample_inputs(module.main, pattern) for pattern in PATTERNS[:2]]
    return model, calls, oracle(model, calls)


@pytest.mark.corpus
@pytest.mark.parametrize("accelerator", [*ACCELERATORS, *U85_ACCELERATORS])
@pytest.mark.parametrize("path", each("cases/*.tflite", "models/*/seanet*", "models/*.tflite"))
def test_the_corpus_raises_no_alarm(path, accelerator):
    optimise = "Size" if accelerator in FOR_SIZE else "Performance"
    model, calls, expected = reference(path)
    try:
        compiled = vela(model, accelerator, optimise)
    except Refused as refusal:
        pytest.skip(f"Vela fails: {refusal}")
    if path.stem in (DIFFERENT_ON_U85 if accelerator in U85_ACCELERATORS else DIFFERENT):
        Session(read_model(compiled, "compiled")).invoke(calls[0])
    else:
        assert_same(compiled, calls, expected)


@pytest.mark.corpus
@pytest.mark.parametrize("path", each("models/precompiled/*.tflite"))
def test_files_from_older_releases_raise_no_alarm_and_read_no_stale_byte(path):
    module = read_model(path.read_bytes(), path.stem)
    calls = [sample_inputs(module.main, pattern) for pattern in PATTERNS]
    session = Session(module, seed=1)
    assert_same(path.read_bytes(), calls, [session.invoke(inputs) for inputs in calls])


@pytest.mark.parametrize(
    ("source", "compiled"),
    [("person_detect", "person_detect_u55"), ("yolo_fastest_face", "yolo_fastest_face_u65_256")],
)
def test_files_from_older_releases_equal_their_sources(source, compiled):
    model = model_path(source).read_bytes()
    calls = [sample_inputs(read_model(model, source).main, "smooth")]
    assert_same(model_path(f"precompiled/{compiled}").read_bytes(), calls, tflm(model, calls))
