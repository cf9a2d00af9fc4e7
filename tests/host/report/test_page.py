"""The HTML report, in a real browser."""

import pytest
from playwright.sync_api import expect

import npuc
from support.builder import Net
from support.shared import case_path, model_path

NAMES = [
    "</script><script>throw 'ran'</script>",
    '"><img src=missing.png onerror=alert(1)>',
    "{{ 7 * 7 }} &amp; <!-- \u91cd\u307f",
]


@pytest.fixture(scope="module")
def mixed():
    net = Net()
    x = net.conv(net.input((1, 16, 16, 4), name=NAMES[0]), 8, kernel=1, name=NAMES[1])
    x = net.conv(net.l2_normalize(x, name=NAMES[2]), 32, name="heavy")
    return npuc.compile(net.module(x), "ethos-u55-128")


def test_names_stay_text(visit, mixed):
    page = visit(mixed)
    for name in NAMES:
        assert name in page.inner_text("body")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_a_fallback_has_its_own_colour_and_leads_to_its_reason(visit, mixed):
    page = visit(mixed)
    (cause,) = mixed.report["fallbacks"]
    fills = page.eval_on_selector_all("a.node rect", "r => r.map(e => getComputedStyle(e).fill)")
    assert fills[0] == fills[2] != fills[1]
    page.hover("a.node.cpu")
    expect(page.locator("#tip")).to_contain_text(cause["reason"])
    page.click("a.node.cpu")
    expect(page.locator(":target")).to_contain_text(cause["remedy"])


def test_the_peak_is_marked_and_its_tensors_named(visit, mixed):
    page = visit(mixed)
    peak = mixed.report["memory"]["memories"]["sram"]["peak"]
    assert sorted(page.locator(".at-peak .name").all_text_contents()) == sorted(peak["buffers"])
    expect(page.locator(".peak-text")).to_contain_text(f"{peak['live_bytes']:,}")


def test_a_buffer_is_labelled_with_its_operator_and_leads_to_it(visit, mixed):
    page = visit(mixed)
    assert "#2 Conv: heavy" in page.locator(".arena .label").all_text_contents()
    page.click(".buffer[data-tip^='#2 CONV_2D: output']")
    expect(page.locator(":target")).to_have_id("op-0-2")


def test_the_room_left_under_a_near_limit_is_shown(visit, mixed):
    least = npuc.compile(mixed.source, "ethos-u55-128", optimize="size").arena_bytes
    limited = npuc.compile(mixed.source, "ethos-u55-128", optimize="size", sram=least + 48)
    expect(visit(limited).locator(".arena")).to_contain_text("the limit leaves 48 bytes")


def test_pointing_at_an_operator_traces_its_wires_alone(visit, mixed):
    page = visit(mixed)
    page.hover("a.node.cpu")
    traced = "wires => wires.map(wire => wire.classList.contains('traced'))"
    assert page.eval_on_selector_all(".wires path", traced) == [False, True, True, False, False]


def test_operators_sort_and_filter(visit, mixed):
    page = visit(mixed)
    rows = page.locator("#operators tbody tr:visible")
    page.click("[data-sort=cycles]")
    heavy = mixed.report["operators"][2]
    for text in ("heavy", f"{heavy['cycles']:,}", heavy["bound"]):
        expect(rows.first).to_contain_text(text, ignore_case=True)
    page.fill("#filter", "l2_norm")
    expect(rows).to_have_count(1)


def test_operators_and_commands_lead_to_each_other(visit, mixed):
    page = visit(mixed)
    page.click("#op-0-2 .commands")
    expect(page.locator(":target pre")).to_be_in_viewport()
    page.fill("#filter", "nothing has this name")
    page.click(":target a >> nth=0")
    expect(page.locator("#op-0-2")).to_be_in_viewport()


@pytest.mark.parametrize("target", ["reference-cpu", "ethos-u65-256"])
def test_other_kinds_of_target(visit, mixed, target):
    page = visit(npuc.compile(mixed.source, target))
    expect(page.locator("a.node")).to_have_count(3)


def test_awkward_names(visit):
    compilation = npuc.compile(case_path("awkward_names"), "ethos-u55-128")
    shown = visit(compilation).locator(".name").all_text_contents()
    names = [op.output.name for op in compilation.source.main.ops]
    assert {name for name in names if name.isprintable()} <= set(shown)


@pytest.mark.corpus
def test_movenet_fits_a_few_screens(visit):
    compilation = npuc.compile(model_path("movenet_lightning"), "ethos-u55-128")
    page = visit(compilation)
    expect(page.locator("a.node")).to_have_count(len(compilation.report["operators"]))
    assert page.locator("svg.graph").bounding_box()["height"] < 1600
