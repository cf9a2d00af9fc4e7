"""The page's figures: whose they are, that they add up, and what would change them."""

import re

import pytest
from playwright.sync_api import expect

import npuc
from npuc.report.html.page import page as page_text
from support.builder import Net
from support.shared import each, model_path
from support.stateful import accumulator, counted_loop

U55, U85 = "ethos-u55-128", "ethos-u85-256"


def number(text):
    return int(re.search(r"-?\d[\d,]*", text)[0].replace(",", ""))


def numbers(page, selector):
    return [number(text) for text in page.locator(selector).all_text_contents() if text.strip()]


def residual():
    net = Net()
    x = net.conv(net.input((1, 48, 48, 3)), 16, name="first")
    x = net.add(x, net.conv(x, 16, name="second"), name="sum")
    return net.module(net.l2_normalize(net.conv(x, 8, stride=4, name="third"), name="tail"))


def check_sums(compilation):
    text = page_text(compilation)
    ledgers = re.findall(r'data-memory="(\w+)">(.*?)</table>(.*?)(?=<h[23])', text, re.S)
    assert "sram" in [name for name, _, _ in ledgers] or not compilation.sizes["sram"]
    for name, ledger, below in ledgers:
        *parts, total = map(number, re.findall(r'<td class="number">([^<]*)', ledger))
        assert sum(parts) == total == compilation.sizes[name]
        if held := re.findall(r'held">([^<]*)', below):
            assert sum(map(number, held)) == parts[0]


def check_owners(compilation):
    """Against the commands, which say who loads and writes where, and against the source."""
    report = compilation.report
    ops = {s[:2]: op for f in compilation.source.functions for op in f.ops for s in op.sources}
    places = {"weights": set(), "work": set()}
    for command in (c for region in compilation.regions for c in region.artifact.commands()):
        role = "weights" if command.fields["operation"] == "dma" else "work"
        place = command.fields["destination" if role == "weights" else "ofm"]
        places[role] |= {(source[:2], place.get("address", -1)) for source in command.sources}
    inputs = {
        v.name or f"tensor {v.source[1]}" for f in compilation.source.functions for v in f.params
    }
    for buffer in (b for b in report["memory"]["buffers"] if b["spans"]):
        role, name, owner = buffer["role"], buffer["name"], tuple(buffer["operator"] or ())
        if role == "input":
            assert name in inputs, buffer
        elif role == "state":
            assert any(map(is_state, ops[owner].operands)), buffer
        elif role == "output":
            outputs = ops[owner].outputs
            assert any(value.name in (name, "") for value in outputs), buffer
        elif report_of(report, owner)["on"] == "npu":
            span = range(buffer["offset"], buffer["offset"] + buffer["size_bytes"])
            assert any(who == owner and at in span for who, at in places[role]), buffer


def is_state(value):
    maker = value.producer and value.producer.kind
    return value.is_variable or maker in ("VAR_HANDLE", "READ_VARIABLE")


def report_of(report, owner):
    return next(op for op in report["operators"] if (op["subgraph"], op["position"]) == owner)


@pytest.mark.corpus
@pytest.mark.parametrize("target", [U55, U85])
@pytest.mark.parametrize("path", each("models/*.tflite"))
def test_the_corpus_adds_up_and_has_the_right_owners(path, target):
    compilation = npuc.compile(path, target)
    check_sums(compilation)
    check_owners(compilation)


@pytest.mark.parametrize("target", [U55, U85])
@pytest.mark.parametrize("cut", [{}, {"cut_before": "first"}])
def test_owners_and_sums(visit, target, cut):
    compilation = npuc.compile(residual(), target, **cut)
    check_sums(compilation)
    check_owners(compilation)
    page = visit(compilation)
    expect(page.locator("#op-0-3")).to_contain_text("third")
    assert "--optimize size" in page.inner_text("#advice")
    assert sum(numbers(page, "#operators tbody td:nth-child(6)")) == compilation.cycles
    for setting in compilation.report["unconfirmed"]:
        expect(page.locator("#unconfirmed")).to_contain_text(setting["meaning"])


def test_weights_belong_to_the_layer_that_reads_them(visit):
    page = visit(npuc.compile(model_path("wakeword_okay_nabu"), U55))
    tips = page.eval_on_selector_all(".buffer", "all => all.map(each => each.dataset.tip)")
    owners = {tip.split(":")[0] for tip in tips if "weights of model/stream_4/concat\n" in tip}
    assert owners == {"#42 CONV_2D"}


def test_unnamed_tensors_have_owners(visit):
    module = residual()
    for op in module.main.ops:
        op.output.name = ""
    page = visit(npuc.compile(module, U55))
    expect(page.locator(".arena g.buffer")).to_have_count(1)  # the input
    expect(page.locator(".buffer[data-tip^='#3 CONV_2D: output']")).to_have_count(1)


def test_state_is_accounted_for(visit):
    net = Net()
    compilation = npuc.compile(net.module(accumulator(net, net.input((1, 160)))), U55)
    check_sums(compilation)
    assert numbers(visit(compilation), ".ledger tr:has-text('State') .number") == [160]


def test_an_arena_over_the_limit_is_warned_of(visit):
    least = npuc.compile(residual(), U55, optimize="size").arena_bytes
    compilation = npuc.compile(residual(), U55, optimize="size", sram=least + 80)
    page, needed = visit(compilation), compilation.report["summary"]["tflm_arena_bytes"]
    expect(page.locator(".caution")).to_contain_text(f"{needed - least - 80:,} bytes over")
    assert numbers(page, "#reserve .number") == [needed, least]


def test_what_keeps_tflite_micro_from_running_it_is_shown(visit):
    net = Net()
    x = net.input((1, 8))
    compilation = npuc.compile(
        net.module(net.op("TILE", [x, [1, 2]], net.like(x, (1, 16)))), "reference-cpu"
    )
    (obstacle,) = compilation.report["tflm"]["obstacles"]
    expect(visit(compilation).locator(".caution")).to_contain_text(obstacle)


def test_the_advice_is_what_those_options_give(visit):
    page = visit(npuc.compile(residual(), U55))
    streamed = npuc.compile(residual(), U55, optimize="size", stream_input=True)
    truth = {
        "--optimize size": npuc.compile(residual(), U55, optimize="size"),
        "--optimize size --stream-input": streamed.for_c,
        "--cut-after third": npuc.compile(residual(), U55, cut_after="third"),
    }
    assert page.locator("#advice code").all_text_contents() == list(truth)
    for row, other in zip(page.locator("#advice tbody tr").all(), truth.values(), strict=True):
        shown = [number(text) for text in row.locator(".number").all_inner_texts()]
        assert shown[:3] == [other.sizes["sram"], other.cycles, len(other.tflite)]
    expect(visit(streamed).locator(".caution")).to_contain_text(f"{streamed.for_c.cycles:,} cycles")


def test_figures_are_explained(visit):
    net = Net()
    x = net.logistic(net.dense(counted_loop(net, net.input((1, 16)), 3), 16))
    compilation = npuc.compile(net.module(x), U55)
    page, report = visit(compilation), compilation.report
    expect(page.locator("#cycles")).to_contain_text("Each subgraph counts once")
    expect(page.locator("#op-0-2 .bound")).to_have_text("counted with #1")
    assert all(page.locator("#bounds .note").all_inner_texts())
    weights, commands = (
        sum(op[k] for op in report["operators"]) for k in ("flash_bytes", "command_bytes")
    )
    assert 0 <= report["flash"]["payload_bytes"] - commands <= 48 * len(compilation.regions)
    assert sum(numbers(page, "#operators tr:has(.npu0) td:nth-child(5)")) == weights + commands
