import pytest

import npuc
from npuc.backend import Pass
from npuc.hookspecs import hookimpl
from npuc.ir import Device
from npuc.ir.visitor import rewrite
from support.backends import (
    Accelerator,
    assert_exact,
    backends_of,
    installed,
    kinds,
    matrix_engine,
    target,
)
from support.builder import Net

DENSE = "FULLY_CONNECTED"
CPU = "reference_cpu"


def layers():
    net = Net()
    x = net.dense(net.input((1, 8)), 8, name="stem/dense[0]")
    x = net.dense(net.dense(x, 8, name="head/first"), 8, name="head/second")
    return net.module(net.softmax(x, name="scores"))


def loop():
    net = Net()

    def condition(net, n, x):
        return net.op("LESS", [n, net.constant([2])], net.tensor((1,), "bool"))

    def body(net, n, x):
        x = net.dense(x, 8, name="inner0")
        x = net.dense(x, 8, name="inner1", zero_point=net.function.params[1].zero_point)
        return net.op("ADD", [n, net.constant([1])]), x

    start = net.op("MUL", [net.input((1,), "int32"), net.constant([0])])
    outer = net.dense(net.input((1, 8)), 8, name="outer")
    return net.module(net.while_loop([start, outer], condition, body)[1])


def pinned(module, pins, mode="shared-sram"):
    plugins = Accelerator("a", DENSE), Accelerator("b", DENSE)
    with installed(*plugins, extra=f"placement: [{pins}]", mode=mode) as board:
        compilation = npuc.compile(module, board)
        assert_exact(compilation)
        return compilation


@pytest.mark.parametrize(
    ("pins", "backends"),
    [
        (f"{{op: {DENSE}, backend: b}}", ["b", "b", "b", CPU]),
        (f"{{name: head/first, backend: {CPU}}}", ["a", CPU, "a", CPU]),
        ("{name: 'head/*', backend: b}", ["a", "b", "b", CPU]),
        ("{name: 'stem/dense[0]', backend: b}", ["b", "a", "a", CPU]),
        (f"{{op: {DENSE}, name: 's*', backend: b}}", ["b", "a", "a", CPU]),
        (f"{{op: {DENSE}, backend: b}}, {{name: '*second', backend: a}}", ["b", "b", "a", CPU]),
    ],
)
def test_pins_move_just_what_they_match_and_the_last_wins(pins, backends):
    assert backends_of(pinned(layers(), pins)) == backends


def test_a_pinned_operator_is_reported_as_such():
    causes = pinned(layers(), f"{{name: 'head/*', backend: {CPU}}}").report["fallbacks"]
    assert [(cause["pinned"], len(cause["operators"])) for cause in causes] == [
        (True, 2),
        (False, 1),
    ]


def test_a_body_inherits_the_pin_of_its_loop_unless_it_has_its_own():
    report = pinned(loop(), f"{{name: inner1, backend: b}}, {{op: WHILE, backend: {CPU}}}").report
    placed = {op["name"]: op["backend"] for op in report["operators"] if op["kind"] == DENSE}
    assert placed == {"outer": "a", "inner0": CPU, "inner1": "b"}


def test_an_inherited_pin_that_cannot_hold_names_the_line_of_the_loops_pin():
    with pytest.raises(npuc.InputError, match=r"board.yaml:7: LESS .* is pinned to a, which"):
        pinned(loop(), "{name: outer, backend: a},\n  {op: WHILE, backend: a}")


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ("{op: SOFTMAX, backend: a}", r"board.yaml:6: SOFTMAX 'scores'.* kind: it lacks SOFTMAX"),
        ("{op: ADD, backend: a}", "board.yaml:6: .*matches nothing.* no ADD"),
        ("{name: head/frist, backend: a}", "matches nothing.*the nearest is 'head/first'"),
        ("{op: SOFTMAX, memory: flash}", "board.yaml:6: .*pinned to flash.* only in sram"),
    ],
)
def test_a_pin_that_cannot_hold_is_an_error(pins, message):
    with pytest.raises(npuc.InputError, match=message):
        pinned(layers(), pins)


def test_a_tensor_pinned_to_the_arena_is_out_of_reach_of_the_cache():
    compilation = pinned(layers(), "{name: head/first, memory: dram}", mode="dedicated-sram")
    assert [value.name for value in compilation.regions[0].outputs] == ["head/first", "head/second"]


def test_passes_see_the_pins():
    seen = {}

    class Looks:
        NPUC_API = 1

        @hookimpl
        def npuc_passes(self):
            def look(op, rw):
                seen[op.output.name] = rw.device_of(op.output).backend

            return [Pass("look", lambda module, options: rewrite(module, look))]

    plugin = Accelerator("a", DENSE, rewrites=("look",))
    pin = f"placement: [{{op: WHILE, backend: {CPU}}}]"
    with npuc.registry.using(looks=Looks()), installed(plugin, extra=pin) as board:
        npuc.compile(loop(), board)
    assert (seen["outer"], seen["inner0"]) == (None, CPU)


def test_every_value_between_operators_has_a_device():
    main = pinned(layers(), "{name: head/second, backend: b}").module.main
    values = [*main.params, *(op.output for op in main.ops)]
    assert [value.device for value in values] == [Device(b, "sram") for b in (None, "a", "b", CPU)]


def test_a_backend_that_reaches_the_arena_gets_no_copies():
    assert kinds(pinned(layers(), "").regions[0].function) == [DENSE] * 3


def test_copies_come_only_where_a_memory_is_out_of_reach():
    net = Net()
    x = net.input((1, 8))
    hidden = net.dense(x, 8)
    module = net.module(net.dense(hidden, 4), net.dense(x, 4), net.softmax(hidden))
    with matrix_engine():
        compilation = npuc.compile(module, target("{name: matrix}", local="{bytes_per_cycle: 16}"))
        assert_exact(compilation)
    region = compilation.regions[0].function
    moves = [(op.input(0).device.memory, op.output.device.memory) for op in region.ops]
    assert kinds(region) == ["COPY", *[DENSE, "COPY"] * 3]
    assert moves == [("sram", "local"), *[("local", "local"), ("local", "sram")] * 3]


def test_a_pin_chooses_among_the_memories_that_a_backend_reaches():
    plugin = Accelerator("a", DENSE, reaches=lambda _: ["sram", "dram"], copies=True)
    with installed(plugin, extra="placement: [{name: 'head/*', memory: dram}]") as board:
        region = npuc.compile(layers(), board).regions[0].function
    placed = [(op.kind, op.output.device.memory) for op in region.ops]
    assert placed == [(DENSE, "sram"), (DENSE, "dram"), (DENSE, "dram"), ("COPY", "sram")]
