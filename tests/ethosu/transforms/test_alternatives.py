"""Each alternative to a kernel is exact, whether or not the cost model would pick it."""

import pytest

from npuc_ethosu.ir.program import Program
from npuc_ethosu.transforms import alternatives
from npuc_ethosu.transforms.global_sums import quicker_sums
from npuc_ethosu.transforms.strips import strips_first
from npuc_ethosu.transforms.thin_convolutions import thin_convolution_alternatives
from support.builder import Net
from support.schedules import commands, cycles, scheduled


def force(monkeypatch, forms):
    """The program's only kernel becomes what `forms` makes of it."""

    def forced(program, target, npu, for_size):
        (original,) = program.kernels
        return Program(forms(original, npu.limits), program.tensors)

    monkeypatch.setattr("npuc_ethosu.pipeline.choose_alternatives", forced)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding", "count"),
    [
        ((1, 9, 12, 3), 3, 2, "SAME", 3),
        ((1, 9, 11, 3), 3, 1, "SAME", 2),
        ((1, 12, 10, 1), (10, 4), 2, "SAME", 3),
        ((1, 8, 12, 2), 5, 3, "VALID", 2),
    ],
)
def test_thin_convolutions(monkeypatch, dtype, shape, kernel, stride, padding, count):
    net = Net(dtype=dtype)
    model = net.module(net.conv(net.input(shape), 8, kernel, stride=stride, padding=padding))
    streams = set()
    for number in range(count):
        force(monkeypatch, lambda *given, n=number: list(thin_convolution_alternatives(*given))[n])
        streams.add(scheduled(model).tflite)
    assert len(streams) == count


def test_a_thin_first_layer_is_quicker_for_it(monkeypatch):
    net = Net()
    model = net.module(net.conv(net.input((1, 64, 64, 3)), 16, 3, stride=2))
    chosen = cycles(scheduled(model))
    monkeypatch.setattr(alternatives, "thin_convolution_alternatives", lambda *_: ())
    assert chosen < 0.85 * cycles(scheduled(model))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(("depth", "stride"), [(2, 1), (3, 2), (4, 1)])
def test_a_thin_depthwise_convolution_as_an_ordinary_one(monkeypatch, dtype, depth, stride):
    net = Net(dtype=dtype)
    model = net.module(net.depthwise(net.input((1, 9, 12, depth)), stride=stride))
    force(monkeypatch, lambda *given: next(thin_convolution_alternatives(*given)))
    compilation = scheduled(model)
    assert commands(compilation, "conv") and not commands(compilation, "depthwise")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding"),
    [
        ((1, 49, 10, 1), (10, 4), 2, "SAME"),
        ((1, 20, 9, 1), (7, 3), 2, "VALID"),
        ((1, 22, 5, 1), (8, 2), (3, 1), "VALID"),
        ((1, 16, 4, 2), (6, 2), (2, 1), "SAME"),
    ],
)
def test_a_narrow_input_is_copied_into_strips(monkeypatch, dtype, shape, kernel, stride, padding):
    net = Net(dtype=dtype)
    model = net.module(net.conv(net.input(shape), 8, kernel, stride=stride, padding=padding))
    force(monkeypatch, strips_first)
    for fields in commands(scheduled(model), "conv"):
        assert 1 in fields["window"]


@pytest.mark.parametrize(
    ("dtype", "size", "count"),
    [
        *((dtype, (25, 5), 2) for dtype in ("int8", "uint8", "int16")),
        ("int8", (70, 6), 2),
        ("uint8", (17, 26), 3),
        ("int16", (7, 7), 2),
    ],
)
def test_partial_sums_of_a_global_pool(monkeypatch, dtype, size, count):
    net = Net(dtype=dtype)
    model = net.module(net.average_pool(net.input((1, *size, 20)), size))
    streams = set()
    for number in range(count):
        force(monkeypatch, lambda *given, n=number: list(quicker_sums(*given))[n])
        streams.add(scheduled(model).tflite)
    assert len(streams) == count


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_a_global_pool_is_quicker_for_its_partial_sums(monkeypatch, dtype):
    net = Net(dtype=dtype)
    model = net.module(net.average_pool(net.input((1, 25, 5, 64)), (25, 5)))
    chosen = cycles(scheduled(model))
    monkeypatch.setattr(alternatives, "quicker_sums", lambda *_: ())
    assert chosen < 0.8 * cycles(scheduled(model))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_pool_is_quicker_as_a_depthwise_convolution(monkeypatch, dtype):
    net = Net(dtype=dtype)
    model = net.module(net.average_pool(net.input((1, 32, 32, 32)), 4, stride=2))
    chosen = scheduled(model)
    monkeypatch.setattr(alternatives, "is_large_sum_of_bytes", lambda _: False)
    assert commands(chosen, "depthwise") and cycles(chosen) < 0.7 * cycles(scheduled(model))


def test_a_slow_arena_is_transposed_in_the_cache():
    net = Net()
    y = net.conv(net.transpose(net.input((1, 3, 32, 32)), (0, 2, 3, 1)), 16, 3)
    compilation = scheduled(net.module(y), "ethos-u65-256")
    reading = [f for f in commands(compilation) if "ifm" in f and f["ifm"]["region"] == "arena"]
    assert (reading[0]["operation"], reading[0]["ifm"]["shape"][2]) == ("max", 32 * 32)


def test_thin_dense_rows_are_read_and_written_in_the_slow_arena():
    net = Net()
    y = net.conv(net.conv(net.input((1, 64, 64, 3)), 16, 3, stride=2), 3, 3)
    assert not commands(scheduled(net.module(y), "ethos-u65-256"), "max")
