from pathlib import Path

import numpy as np

import npuc as package
from support.builder import Net
from support.commands import npuc

IMAGE = np.random.default_rng(0).integers(-128, 128, (1, 24, 24, 4), np.int8)


def test_run_saves_what_the_api_returns():
    np.savez("in.npz", image=IMAGE)
    (expected,) = package.run("model.tflite", IMAGE)
    status, out, _ = npuc("run", "model.tflite", "-i", "in.npz", "-o", "new/out.npz")
    assert status == 0
    assert " ".join(map(str, expected.flat)) in out
    assert np.array_equal(np.load("new/out.npz")["output_0"], expected)
    assert npuc("run", "model.tflite", "-i", "in.npz", "-o", "out.npy").status == 0
    assert np.array_equal(np.load("out.npy"), expected)


def test_float_input_is_quantized_only_on_request():
    np.save("real.npy", IMAGE.astype(np.float32) / 50)
    status, _, err = npuc("run", "model.tflite", "-i", "real.npy")
    assert status == 2
    assert "int8" in err and "--quantize" in err
    assert npuc("run", "model.tflite", "-i", "real.npy", "--quantize").status == 0


def test_run_overwrites_neither_the_model_nor_its_input():
    np.savez("in.npz", IMAGE)
    for output in ("in.npz", "model.tflite"):
        before = Path(output).read_bytes()
        assert npuc("run", "model.tflite", "-i", "in.npz", "-o", output).status == 2
        assert Path(output).read_bytes() == before


def test_two_outputs_do_not_fit_a_npy():
    net = Net()
    x = net.input((1, 4))
    net.save(Path("two.tflite"), net.dense(x, 2), net.dense(x, 3))
    assert "use a .npz" in npuc("run", "two.tflite", "-o", "out.npy").err


def test_verify_passes_on_the_compiled_model_and_fails_on_another():
    npuc("compile", "model.tflite", "-t", "ethos-u55-128")
    assert npuc("verify", "-q", "model.tflite", "build/model_npuc.tflite") == (0, "", "")

    other = package.load("model.tflite")
    weights = other.main.ops[-1].inputs[1]
    weights.data = np.flip(weights.data)
    Path("other.tflite").write_bytes(package.compile(other, "ethos-u55-128").tflite)
    status, out, _ = npuc("verify", "-q", "model.tflite", "other.tflite")
    assert status == 1
    assert "output" in out


def test_verifying_a_source_against_itself_warns_even_when_quiet():
    status, out, err = npuc("verify", "-q", "model.tflite", "model.tflite")
    assert (status, out) == (0, "")
    assert err.startswith("npuc: warning: neither model is compiled")
