"""Narrow pixels and edge rows are exact wherever they apply, and are taken where they pay."""

import pytest

from npuc_ethosu.ir.program import Program
from npuc_ethosu.transforms.window_forms import edge_rows, one_row, some_rows, with_narrow_pixels
from support.builder import Net
from support.schedules import commands, cycles, scheduled

DTYPES = ["int8", "uint8", "int16"]
IN_SRAM = "ethos-u55-128-sram-only"


def force(monkeypatch, forms):
    """Every kernel with weights becomes what `forms` makes of it."""

    def forced(program, target, npu, for_size):
        parts = [forms(k, npu.limits) if k.weights else [k] for k in program.kernels]
        return Program([kernel for each in parts for kernel in each], program.tensors)

    monkeypatch.setattr("npuc_ethosu.pipeline.pack_windows", forced)


def unpacked(monkeypatch, model, *target):
    force(monkeypatch, lambda kernel, limits: [kernel])
    return scheduled(model, *target)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize(
    ("depth", "kernel", "options"),
    [
        (16, 3, {}),
        (24, 3, {"padding": "VALID"}),
        (32, (3, 2), {"stride": (2, 1)}),
        (48, 5, {"dilation": (2, 1)}),
    ],
)
def test_narrow_pixels(monkeypatch, dtype, target, depth, kernel, options):
    net = Net(dtype=dtype)
    model = net.module(net.conv(net.input((1, 11, 7, depth)), 8, kernel, **options))
    force(monkeypatch, lambda kernel, limits: [with_narrow_pixels(kernel, limits)])
    for fields in commands(scheduled(model, target), "conv"):
        assert fields["ifm"]["shape"][2] < depth


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layer", ["conv", "depthwise"])
@pytest.mark.parametrize(
    ("height", "kernel", "options", "windows"),
    [
        (6, 3, {}, [2, 3, 2]),
        (7, 5, {}, [3, 4, 5, 4, 3]),
        (8, 3, {"stride": 2}, [3, 2]),
        (9, 3, {"dilation": 2}, [2, 2, 3, 2, 2]),
        (3, (7, 2), {}, [3, 7, 3]),
    ],
)
def test_edge_rows(monkeypatch, dtype, layer, height, kernel, options, windows):
    def split(kernel, limits):
        top, bottom = edge_rows(kernel)
        inner = some_rows(kernel, range(len(top), kernel.ofm.shape.height - len(bottom)))
        first, last = ([one_row(kernel, row) for row in rows] for rows in (top, bottom[::-1]))
        return [*first, inner, *last]

    net = Net(dtype=dtype)
    x = net.input((1, height, 9, 20))
    y = (
        net.conv(x, 8, kernel, **options)
        if layer == "conv"
        else net.depthwise(x, kernel, **options)
    )
    force(monkeypatch, split)
    found = commands(scheduled(net.module(y), IN_SRAM), layer)
    assert sorted(fields["window"][0] for fields in found) == sorted(windows)


def test_windows_of_few_channels_are_quicker_for_narrow_pixels(monkeypatch):
    net = Net()
    model = net.module(net.conv(net.conv(net.input((1, 48, 48, 16)), 16), 16))
    assert cycles(scheduled(model)) < 0.9 * cycles(unpacked(monkeypatch, model))


def test_a_short_map_is_quicker_for_its_edge_rows(monkeypatch):
    net = Net()
    model = net.module(net.conv(net.input((1, 5, 24, 64)), 64))
    chosen = cycles(scheduled(model, IN_SRAM))
    assert chosen < 0.9 * cycles(unpacked(monkeypatch, model, IN_SRAM))


def test_size_splits_no_layer():
    net = Net()
    model = net.module(net.conv(net.input((1, 5, 24, 64)), 64))
    found = commands(scheduled(model, IN_SRAM, optimize="size"), "conv")
    assert {tuple(fields["window"]) for fields in found} == {(3, 3)}
