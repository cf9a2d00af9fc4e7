"""The ways to give `run` its inputs, and the seeded ones that it makes."""

import contextlib
import itertools

import numpy as np
import pytest

import npuc
from npuc.runtime import evaluate, sample_inputs
from npuc.runtime.samples import PATTERNS
from support.builder import Net

A = np.array([[1, 2, 3]], np.int8)
B = np.array([[4, 5]], np.int8)


def echo(first="left", second="right"):
    """A model that returns its two inputs."""
    net = Net()
    a = net.input((1, 3), name=first, scale=0.5, zero_point=-1)
    b = net.input((1, 2), name=second)
    return net.module(net.reshape(a, (1, 3)), net.reshape(b, (1, 2)))


@pytest.mark.parametrize(
    "inputs",
    [
        [A, B],
        {"input_1": B, "input_0": A},
        {"right": B, "left": A},
        {"left": A, "input_1": B},
        {"arr_0": A, "arr_1": B},
        [A[0], B[0]],
        [A.tolist(), B.astype(">i4")],
    ],
)
def test_inputs_by_position_or_name(inputs, tmp_path):
    forms = [inputs]
    if isinstance(inputs, dict):
        np.savez(tmp_path / "in.npz", **inputs)
        forms.append(tmp_path / "in.npz")
    for form in forms:
        assert [each.tolist() for each in npuc.run(echo(), form)] == [A.tolist(), B.tolist()]


def test_positions_outrank_names():
    a, _ = npuc.run(echo("input_1", "input_0"), {"input_0": A, "input_1": B})
    assert np.array_equal(a, A)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (A, r"1 array given.*input_1 \('right'\) as int8\[1, 2\]"),
        ([B, B], r"expected input_0 \('left'\) as int8\[1, 3\], but got int8\[1, 2\]"),
        ([A.astype(np.uint8), B], r"as int8\[1, 3\], but got uint8.*subtract 128"),
        ([A.astype(int) * 100, B], r"as int8\[1, 3\], but got int64.* from 100 to 300"),
        ([A.astype(str), B], r"as int8\[1, 3\], but got <U"),
        ([A / 2, B], "--quantize"),
        ({"left": A}, "no array is given for input_1"),
        ({"left": A, "rihgt": B}, "no input 'rihgt'.*'right'"),
        ({"left": A, "input_0": A}, "are both input_0"),
    ],
)
def test_wrong_inputs_name_what_was_expected(inputs, message):
    with pytest.raises(npuc.InputError, match=message):
        npuc.run(echo(), inputs)


def test_the_names_that_keras_gives_are_not_taken_for_positions():
    a, b = npuc.run(echo("input_1", "input_2"), {"input_2": B, "input_1": A})
    assert (a.tolist(), b.tolist()) == (A.tolist(), B.tolist())


def test_open_inputs_that_share_a_name_take_their_own_shapes():
    net = Net()
    inputs = [net.input((1, 2), name="x", open_axes=[0]) for _ in range(2)]
    module = net.module(*(net.tanh(x, open_axes=[0]) for x in inputs))
    outputs = npuc.run(module, [B.repeat(2, axis=0), B.repeat(3, axis=0)])
    assert [each.shape for each in outputs] == [(2, 2), (3, 2)]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_any_change_to_one_byte_of_an_npz_is_read_or_refused(save, tmp_path):
    save(path := tmp_path / "in.npz", A)
    data, net = path.read_bytes(), Net()
    module = net.module(net.reshape(net.input((1, 3)), (3,)))
    for at, byte in itertools.product(range(len(data)), (1, 14, 99)):
        path.write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
        with contextlib.suppress(npuc.InputError):
            assert npuc.run(module, path)[0].tolist() == [1, 2, 3]


def test_a_shared_name_is_refused():
    with pytest.raises(npuc.InputError, match="several inputs are called 'x'"):
        npuc.run(echo("x", "x"), {"x": A, "input_1": B})


def test_quantizing_equals_the_operator():
    net = Net(0, "float32")
    real = np.linspace(-70, 70, 561, dtype=np.float32)
    stored = net.quantize(net.input(real.shape), "int8", scale=0.5, zero_point=-1)
    other = Net()
    module = other.module(other.reshape(other.input(real.shape, scale=0.5, zero_point=-1), (-1,)))
    assert np.array_equal(npuc.run(module, real, quantize=True), evaluate(stored.producer, [real]))


def test_nan_is_not_quantized():
    with pytest.raises(npuc.InputError, match="NaN"):
        npuc.run(echo(), [A * np.nan, B], quantize=True)


def test_unreadable_files_are_refused(tmp_path):
    path = tmp_path / "in.npz"
    with pytest.raises(npuc.InputError, match="cannot read"):
        npuc.run(echo(), path)
    np.savez_compressed(path, A, B)
    whole = path.read_bytes()
    for content in (b"", b"1,2,3\n", whole[:-30], whole[:70] + b"\xff" * 9 + whole[79:]):
        path.write_bytes(content)
        with pytest.raises(npuc.InputError, match=r"in\.npz"):
            npuc.run(echo(), path)


def test_an_open_dimension_takes_the_size_given():
    net = Net()
    x = net.input((1, 4), open_axes=[0])
    module = net.module(net.tanh(x, open_axes=[0]))
    assert npuc.run(module, np.zeros((3, 4), np.int8))[0].shape == (3, 4)
    assert module.main.params[0].shape == (1, 4)


def test_signatures_choose_the_function_and_name_its_inputs():
    net = Net()
    net.returns(net.tanh(net.input((1, 2)))).signature("first")
    other = net.subgraph("other")
    other.returns(other.reshape(other.input((1, 3), name="x"), (3,))).signature("second")
    assert npuc.run(net.module(), {"x": A}, signature="second")[0].tolist() == [1, 2, 3]
    with pytest.raises(npuc.InputError, match="no signature 'third'; it has 'first', 'second'"):
        npuc.run(net.module(), signature="third")


def test_each_pattern_is_what_its_name_says():
    net = Net()
    net.input((1, 40, 40, 1), zero_point=30)
    noise, smooth, low, extremes = (
        sample_inputs(net.function, pattern)[0].astype(int) for pattern in PATTERNS
    )
    assert abs(np.diff(smooth, axis=1)).mean() * 4 < abs(np.diff(noise, axis=1)).mean()
    assert np.ptp(smooth) > 100
    assert 0 < abs(low - 30).max() < 30
    assert set(extremes.flat) == {-128, 127}


def test_shapes_and_indices_are_valid():
    net = Net()
    image = net.transpose_conv(net.input((1, 3, 3, 2)), 2)
    image.producer.inputs = (net.input((4,), "int32"), *image.producer.inputs[1:])
    tokens = net.reshape(net.input((1, 200), "int32"), (200,))
    rows = net.op("GATHER", [net.random((30, 2)), tokens], (200, 2))
    _, shape, indices = sample_inputs(net.module(image, rows).main)
    assert shape.tolist() == [1, 6, 6, 2]
    assert (indices.min(), indices.max()) == (0, 29)


def test_the_name_of_an_unknown_operator_is_cut_short():
    net = Net()
    x = net.input((1, 3))
    with pytest.raises(npuc.InputError, match=r"custom operator 'x{100}':"):
        npuc.run(net.module(net.op("CUSTOM:" + "x" * 5000, [x], net.like(x))))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_samples_stay_finite_under_a_huge_scale(pattern):
    net = Net(0, "float32")
    module = net.module(net.quantize(net.input((64,)), "int8", scale=3e38))
    assert np.isfinite(sample_inputs(module.main, pattern)[0]).all()
