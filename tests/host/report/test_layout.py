from itertools import combinations

import pytest

from npuc.report.html import graph_layout
from npuc.report.html.arena_map import arena_maps
from npuc.report.html.axes import Axis, LogAxis
from npuc.report.html.graph_layout import NODE_HEIGHT, NODE_WIDTH, WIDTH, draw
from support.builder import Net


def residual_network(blocks):
    net = Net()
    x = first = net.input((1, 4, 4, 4))
    for _ in range(blocks):
        x = net.add(x, net.add(net.conv(x, 4, 1), net.max_pool(x, 1)))
    return net.module(net.add(x, first), x).main


def test_every_node_has_a_place_of_its_own_on_the_page():
    function = residual_network(10)
    drawing = draw(function)
    assert len(drawing.boxes) == len(function.ops) + 3
    for box in drawing.boxes:
        assert 0 <= box.x <= WIDTH - NODE_WIDTH
        assert 0 <= box.y <= drawing.height - NODE_HEIGHT
    for a, b in combinations(drawing.boxes, 2):
        assert abs(a.x - b.x) >= NODE_WIDTH or abs(a.y - b.y) >= NODE_HEIGHT


def test_what_needs_no_input_is_drawn_beside_its_reader():
    net = Net()
    x = net.conv(net.conv(net.conv(net.input((1, 4, 4, 4)), 4), 4), 4)
    folded = net.op("RELU", [net.random((1, 4, 4, 4))])
    function = net.module(net.add(x, folded)).main
    places = {box.node: box.x for box in draw(function).boxes}
    *_, last_conv, relu, _ = function.ops
    assert places[relu] == places[last_conv]


def test_a_huge_graph_is_not_drawn(monkeypatch):
    monkeypatch.setattr(graph_layout, "_MOST_CELLS", 50)
    assert draw(residual_network(10)) is None


def test_ticks_are_round():
    assert Axis(0.44, 0, 44).ticks()[1:3] == [(10, "0.1"), (20, "0.2")]
    assert [label for _, label in Axis(74480, 0, 1).byte_ticks()][-2:] == ["48 KiB", "64 KiB"]


def test_an_axis_need_not_start_at_zero_or_be_linear():
    assert Axis(39 * 1024, 0, 8, start=31 * 1024).byte_ticks()[:2] == [(0, "31 KiB"), (1, "32 KiB")]
    ticks = {label: position for position, label in LogAxis(10, 0, 100, start=0.1).ticks()}
    assert list(ticks) == ["0.1", "0.2", "0.5", "1", "2", "5", "10"]
    assert ticks["1"] == pytest.approx(50)


def test_only_the_rows_in_use_at_the_peak_count_there():
    def buffer(name, offset, *spans):
        place = {"memory": "sram", "offset": offset, "size_bytes": 64, "spans": spans}
        return {"name": name, "role": "input", "operator": None, **place}

    peak = {"step": 1, "live_bytes": 96, "buffers": ["draining", "whole"]}
    (found,) = arena_maps(
        {
            "steps": 3,
            "memories": {
                "sram": {"planned_bytes": 128, "peak": peak, "size_bytes": None},
                "flash": {},
            },
            "buffers": [
                buffer("draining", 0, (0, 1, 0, 64), (1, 2, 32, 64)),
                buffer("whole", 64, (1, 3, 0, 64)),
                buffer("late", 0, (2, 3, 0, 64)),
            ],
        },
        operators={},
    )
    at_peak = [(shape.buffer["name"], shape.peak_bytes) for shape in found.at_peak]
    assert at_peak == [("whole", 64), ("draining", 32)]
