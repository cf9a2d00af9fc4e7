import math
from pathlib import Path

import numpy as np
import pytest

import npuc
from npuc_ethosu.simulator.driver import run_payload
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.drop_in import U55, npuc_vela, real_vela, summary, write_cnn
from support.oracles import tflm
from support.recurrent import lstm
from support.shared import model_path, shared_path

RAW = "--output-format=raw"
SYSTEMS = [U55, ("--accelerator-config=ethos-u65-256",), ("--accelerator-config=ethos-u85-256",)]


def compiled(*flags, model="model.tflite"):
    status, _, err = npuc_vela(model, RAW, *flags)
    assert status == 0, err
    return np.load("output/model_vela.npz", allow_pickle=True)


def assert_like_velas(ours, *flags, model="model.tflite"):
    real_vela(model, RAW, *flags)
    velas = np.load("vela/model_vela.npz", allow_pickle=True)
    assert list(ours) == list(velas)
    for key in ours:
        assert (ours[key].dtype.kind, ours[key].shape) == (velas[key].dtype.kind, velas[key].shape)
        assert ours[key].dtype == velas[key].dtype or key.endswith("_data"), key
        if key.endswith(("_region", "_elem_size", "put_shape", "_quantization")):
            assert repr(ours[key]) == repr(velas[key]), key


def assert_exact(arrays, model="model.tflite"):
    """Run it as ExecuTorch's runtime would, with nothing but the arrays."""
    noise = np.random.default_rng(0)
    scratch, fast = (
        noise.integers(256, size=arrays[key][0], dtype=np.uint8)
        for key in ("scratch_shape", "scratch_fast_shape")
    )

    def tensors(kind):
        keys = (f"{kind}_{field}" for field in ("offset", "shape", "elem_size"))
        return [
            scratch[offset : offset + math.prod(shape) * size].view(f"i{size}")
            for offset, shape, size in zip(*(arrays[key] for key in keys), strict=True)
        ]

    for state, entry in zip(tensors("variable"), arrays["variable_quantization"], strict=True):
        state[:] = entry["zero_point"][0] if state.itemsize == 1 else 0
    calls, results = sampled_calls(npuc.load(model), 3), []
    weights = np.frombuffer(arrays["weight_data"].tobytes(), np.uint8)
    for inputs in calls:
        for tensor, given in zip(tensors("input"), inputs, strict=True):
            tensor[:] = given.ravel()
        run_payload(arrays["cmd_data"].tobytes(), [weights, scratch, fast])
        results.append([tensor.copy() for tensor in tensors("output")])
    if model.endswith(".tosa"):
        assert_same(results, run_calls(npuc.load(model), calls))
    else:
        assert_same(results, tflm(Path(model).read_bytes(), calls))


@pytest.mark.parametrize("flags", SYSTEMS, ids=["u55", "u65", "u85"])
def test_the_arrays_are_velas_and_run_exactly(flags):
    write_cnn()
    arrays = compiled(*flags)
    assert_like_velas(arrays, *flags)
    assert_exact(arrays)
    stored = "off_chip_flash" if flags is U55 else "dram"
    size_bytes = arrays["cmd_data"].nbytes + arrays["weight_data"].nbytes
    size_bytes += 0 if flags is U55 else arrays["scratch_size"]
    assert float(summary()[f"{stored}_memory_used"]) * 1024 == size_bytes


@pytest.mark.parametrize("flags", SYSTEMS[:2], ids=["u55", "u65"])
def test_state_is_listed_and_lasts_in_the_scratch_region(flags):
    net = Net()
    Path("model.tflite").write_bytes(net.tflite(lstm(net, net.input((1, 2, 7)), 6)))
    arrays = compiled(*flags)
    assert sorted(arrays["variable_elem_size"]) == [1, 2]
    assert_exact(arrays)


def test_state_is_described_as_by_vela_which_repeats_it_for_each_step():
    Path("model.tflite").write_bytes(model_path("mnist_lstm").read_bytes())
    ours = compiled(*U55)
    real_vela("model.tflite", RAW, *U55)
    velas = np.load("vela/model_vela.npz", allow_pickle=True)
    for field in ("shape", "elem_size", "region", "offset", "quantization"):
        key = f"variable_{field}"
        assert ours[key].dtype == velas[key].dtype
        assert field == "offset" or set(map(repr, ours[key])) == set(map(repr, velas[key]))


def test_inputs_and_outputs_keep_the_models_order_and_shapes():
    net = Net()
    a, unused, b = net.input((1, 4, 4, 8)), net.input((1, 300)), net.input((128,))
    product = net.mul(net.reshape(b, a.shape), a)
    Path("model.tflite").write_bytes(net.tflite(net.reshape(net.tanh(product), (8, 16)), product))
    arrays = compiled(*U55)
    assert arrays["input_shape"][:, 4:].tolist() == [[4, 8], list(unused.shape), [1, 128]]
    assert_exact(arrays)


def test_what_executorch_reads_loads_without_pickle_and_keeps_to_the_budget():
    write_cnn()
    assert compiled(*U55)["scratch_shape"][0] > 12000
    compiled(*U55, "--sram=12000")
    arrays = np.load("output/model_vela.npz", allow_pickle=False)
    assert isinstance(arrays["scratch_shape"][0], np.int64)
    assert arrays["scratch_shape"][0] <= 12000
    assert all(arrays[key] is not None for key in arrays if not key.endswith("_quantization"))


def test_an_operator_on_the_cpu_is_named_and_nothing_is_written():
    status, _, err = npuc_vela(write_cnn(), RAW, *U55, "--ignore-ops=MAX_POOL_2D")
    assert (status, err.count("\n")) == (1, 1)
    assert "needs the whole model to be one NPU region, but in model MAX_POOL_2D would run" in err
    assert not Path("output").exists()


@pytest.mark.parametrize("flags", SYSTEMS[:2], ids=["u55", "u65"])
def test_a_tosa_file_gives_velas_arrays(flags):
    source = shared_path("frontends/converted_mlperf_kws.tosa")
    Path("model.tosa").write_bytes(source.read_bytes())
    arrays = compiled(*flags, model="model.tosa")
    assert_like_velas(arrays, *flags, model="model.tosa")
    assert_exact(arrays, "model.tosa")
    for column in "nn_macs", "total_original_weights":
        assert summary()[column] == summary("vela")[column]
