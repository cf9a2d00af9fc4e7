"""Finding one's way about the page: by links, by keyboard, and in a narrow window."""

import pytest
from playwright.sync_api import expect

import npuc
from support.builder import Net


@pytest.fixture(scope="module")
def long():
    """More rows than a table shows at once, a cascade, and a fallback."""
    net = Net()
    x = net.conv(net.conv(net.input((1, 32, 32, 4)), 32), 8, stride=4)
    for number in range(40):
        x = net.conv(x, 8, kernel=1, name=f"a/converter's/long/and/winding/name/for/layer_{number}")
    return npuc.compile(net.module(net.l2_normalize(x)), "ethos-u55-128", optimize="size")


def focused(page):
    return page.locator(":focus")


def test_all_of_a_layers_commands_are_counted_and_linked(visit, long):
    page = visit(long)
    own = [c.text for c in long.regions[0].artifact.commands() if c.sources[0].position == 1]
    expect(page.locator("#op-0-1 .commands")).to_have_text(str(len(own)))
    page.click("#op-0-1 .commands")
    seen = []
    for _ in range(groups := page.locator(".run.same").count()):
        expect(page.locator(":target")).to_be_in_viewport()
        seen += page.inner_text(":target pre").splitlines()
        page.keyboard.press("Enter")
    assert groups > 1 and seen == own
    page.check("#only input")
    assert "\n".join(page.locator("pre:visible").all_inner_texts()).splitlines() == own


@pytest.mark.parametrize(("link", "number"), [(".cause a", "#42"), ("#op-0-30 a >> nth=0", "#30")])
def test_links_lead_to_a_numbered_and_marked_node(visit, long, link, number):
    page = visit(long, 640)
    page.click(link)
    node = page.locator("a.node:target")
    expect(node).to_contain_text(number)
    expect(node).to_be_in_viewport(ratio=0.9)
    expect(node.locator("rect")).to_have_css("stroke-width", "4px")


def test_the_keyboard_reaches_all_that_hovering_gives(visit, long):
    page = visit(long)
    stops = []
    while not stops or stops[-1] != "BODY":
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.tagName"))
        assert len(stops) < 40
    for group in ("svg.graph", "svg.arena", "#operators"):
        expect(page.locator(f"{group} [tabindex='0']")).to_have_count(1)
    page.locator("svg.graph [tabindex='0']").focus()
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#tip")).to_contain_text(long.report["fallbacks"][0]["reason"])
    expect(page.locator(".traced")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.locator("#tip")).to_be_hidden()
    page.locator("svg.arena [tabindex='0']").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#tip")).to_contain_text("at offset")
    page.locator("#operators [tabindex='0']").focus()
    for key in ("ArrowRight", "PageDown", "PageDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_have_text(long.report["operators"][25]["name"])
    expect(focused(page)).to_be_in_viewport()


@pytest.mark.parametrize("width", [900, 640, 400])
def test_a_layer_is_beside_its_cycles_and_bound(visit, long, width):
    page = visit(long, width)
    sideways = ".filter(e => e.scrollWidth > e.clientWidth).length"
    assert page.evaluate(f"[...document.querySelectorAll('.scroll')]{sideways}") == 0
    operator, text = long.report["operators"][0], page.inner_text("#op-0-0").lower()
    assert all(each.lower() in text for each in (f"{operator['cycles']:,}", operator["bound"]))


def test_sorting_shows_the_top(visit, long):
    page = visit(long)
    page.locator("#op-0-42").scroll_into_view_if_needed()
    page.click("[data-sort=cycles]")
    assert page.evaluate("table.parentElement.scrollTop") == 0


def test_back_returns_to_the_row_that_was_left(visit, long):
    page = visit(long)
    page.fill("#filter", "layer_")
    link = page.locator("#op-0-40 .commands")
    link.scroll_into_view_if_needed()
    before = link.bounding_box()
    link.click()
    page.click(".run [href='#op-0-0'] >> nth=0")
    expect(page.locator("#filter")).to_have_value("")
    page.go_back()
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box() == before


@pytest.mark.parametrize("number", [0, 20, 41])
def test_a_jump_to_a_row_shows_the_headers(visit, long, number):
    page = visit(long)
    page.click(f"a.node[href='#op-0-{number}']")
    bar, header, row = (
        page.locator(each).first.bounding_box() for each in ("nav", "#operators th", ":target")
    )
    assert bar["height"] <= header["y"] <= row["y"] - header["height"] + 1
    expect(page.locator(":target")).to_be_in_viewport(ratio=0.9)


def test_a_filter_says_what_it_found(visit, long):
    page = visit(long)
    page.fill("#filter", "no such thing")
    expect(page.locator("#matches")).to_have_text("No operator matches.")
    page.fill("#filter", "cpu")
    expect(page.locator("#matches")).to_contain_text("1 of 43")
