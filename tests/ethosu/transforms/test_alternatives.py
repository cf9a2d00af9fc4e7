"""Each alternative to a kernel is exact, whether or not the cost model would pick it."""

import pytest

from npuc_ethosu.transforms import alternatives, thin_convolutions
from support.builder import Net
from support.schedules import commands, cycles, scheduled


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

        def forced(program, target, npu, for_size, number=number):
            (original,) = program.kernels
            program.kernels = list(
                thin_convolutions.thin_convolution_alternatives(original, npu.limits)
            )[number]
            return program

        monkeypatch.setattr("npuc_ethosu.pipeline.choose_alternatives", forced)
        streams.add(scheduled(model).tflite)
    assert len(streams) == count


def test_a_thin_first_layer_is_quicker_for_it(monkeypatch):
    net = Net()
    model = net.module(net.conv(net.input((1, 64, 64, 3)), 16, 3, stride=2))
    chosen = cycles(scheduled(model))
    monkeypatch.setattr(alternatives, "thin_convolution_alternatives", lambda *_: ())
    assert chosen < 0.85 * cycles(scheduled(model))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("size", [(25, 5), (70, 6)])
def test_a_global_pool_sums_its_columns_first(dtype, size):
    net = Net(dtype=dtype)
    x = net.conv(net.input((1, *size, 16)), 64, 1)
    compilation = scheduled(net.module(net.average_pool(x, size)))
    rows = [fields["window"][0] for fields in commands(compilation, "depthwise")]
    assert sum(rows) == size[0]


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
