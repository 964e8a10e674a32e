"""Whole jobs of a reader: a backward pass by touch, Back, links, comparisons, downloads and full screen."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from browser.reader import box, centre, crumbs, focused, press, settle
from sites import REPOSITORY, Site

PHONE = {"has_touch": True, "is_mobile": True}
# In CI, one theme that leaves the history and the scrolling to the browser, and one that does not.
THEMES = [
    "furo",
    "material",
    *(
        pytest.param(name, marks=pytest.mark.long)
        for name in ("alabaster", "pydata_sphinx_theme", "zensical")
    ),
]
# What each of the manual's links lights: the last crumb, the box, and the remark on it.
MANUALS_LINKS = {
    "links-net:blocks.1.act": (
        "net.blocks · Sequential",
        "GELU, act",
        "net.blocks.1.act is number 2 of the 2 drawn as one",
    ),
    "links-net:features": ("", "features", ""),
    "links-net:stem/": ("net.stem · Linear", "", ""),
    "chain-rule:pow": ("", "pow, value 25", ""),
    "chain-rule:sub": ("", "sub, value 5", ""),
    "chain-rule:add": ("", "add, z = 7", ""),
    "chain-rule:mul": ("", "mul, value 6", ""),
    "chain-rule:w": ("", "w, value 2, grad 30", ""),
    "detach:fixed": ("", "fixed, value 6, gradient stops here", ""),
    "no-grad:teacher": ("", "teacher", ""),
    "frozen:net.1": ("", "1 · Linear", ""),
    "frozen:net.0": ("", "0 · Linear", ""),
    "vanishing:net.0": ("", "Linear, 16→16, grad norm 0.000317", ""),
    "nan:sqrt": ("", "sqrt, length = 0, first infinite gradient", ""),
}
FOLLOW_EACH_LINK = """async () => {
    const seen = {}, text = (selector) => document.querySelector(selector)?.textContent ?? "";
    for (const link of document.querySelectorAll("p > a[href^='#'][href*=':']")) {
        link.click();
        await new Promise(done => setTimeout(done, 20));
        const lit = [...document.querySelectorAll(".gradviz-found")].map(box => box.ariaLabel);
        const said = [text("[aria-current=location]"), lit, text(".gradviz-remark:not(:empty)")];
        seen[link.hash.slice(1)] = said;
    }
    return seen;
}"""
IS_IN_SIGHT = """element => {
    const {left, top, right, bottom} = element.getBoundingClientRect();
    const player = element.closest("figure").querySelector(".gradviz-player").getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight && (bottom <= player.top || top >= player.bottom);
}"""


def overlap(first, second):
    a, b = first.bounding_box(), second.bounding_box()
    sides = ("x", "width"), ("y", "height")
    return all(a[at] < b[at] + b[size] - 1 and b[at] < a[at] + a[size] - 1 for at, size in sides)


def scales(figure):
    return figure.locator("svg").evaluate_all("all => all.map(svg => svg.getScreenCTM().a)")


def downloaded_texts(figure):
    with figure.page.expect_download() as download:
        figure.get_by_role("button", name="Download as SVG").last.click()
    root = ElementTree.parse(download.value.path()).getroot()
    return " ".join("".join(text.itertext()) for text in root.findall(".//{*}text"))


@pytest.fixture
def reading(visit, address):
    return visit(address("alabaster", "reading.html"))


@pytest.mark.parametrize("theme", THEMES)
def test_a_finger_goes_through_a_whole_pass_and_pauses_it(visit, address, theme):
    page = visit(address(theme, "reading.html", served=True), **PHONE)
    page.set_viewport_size({"width": 375, "height": 667})
    figure = page.locator("#chain")
    button, slider = figure.get_by_role("button", name="Next step"), figure.get_by_role("slider")
    last = int(slider.get_attribute("max"))
    button.evaluate("button => button.scrollIntoView({block: 'end', behavior: 'instant'})")
    settle(page)
    place = centre(button)
    for turn in range(last + 1):
        page.touchscreen.tap(*place)  # a finger does not follow the button
        expect(slider).to_have_value(str(turn))
        settle(page)
        assert centre(button) == pytest.approx(place, abs=2)
        assert figure.locator(".gradviz-node.gradviz-running").first.evaluate(IS_IN_SIGHT), turn

    page.evaluate("void (window.setInterval = tick => (window.tick = tick, 1))")  # the test is the clock
    play = centre(figure.get_by_role("button", name="Play the backward pass"))
    page.touchscreen.tap(*play)
    expect(slider).to_have_value("0")
    page.evaluate("for (let turn = 0; turn < 5; turn++) tick()")
    settle(page)
    page.touchscreen.tap(*play)
    expect(figure.get_by_role("button", name="Play the backward pass")).to_be_in_viewport()
    expect(slider).to_have_value("5")


def test_on_a_phone_a_card_speaks_of_taps_and_leaves_the_next_boxes_free(visit, address):
    page = visit(address("alabaster", "models.html#resnet:maxpool"), **PHONE)
    figure = page.locator("#resnet")
    card, current = figure.get_by_role("tooltip"), figure.locator(".gradviz-current")
    expect(card).to_contain_text("Tap to open")
    expect(card).to_be_in_viewport(ratio=1)
    assert not any(
        overlap(card, near) for near in (current, figure.get_by_role("button", name="layer1").first)
    )

    figure.get_by_role("button", name="Find a node").tap()
    page.keyboard.type("avgpool\n")
    expect(card).to_contain_text(re.compile("avgpool.*Tap to open"))
    page.keyboard.press("ArrowDown")  # so there is a keyboard after all
    expect(card).to_contain_text("Enter opens it")


@pytest.mark.parametrize("theme", THEMES)
def test_back_returns_to_the_sentence_and_to_the_box(visit, address, theme):
    page = visit(address(theme, "models.html", served=True))
    resnet, loop = page.locator("#resnet"), page.locator("#loop")
    page.get_by_role("link", name="a block").click()
    expect(resnet.locator("[aria-current]")).to_have_text("net.layer2.0 · Bottleneck")
    settle(page)
    link = page.get_by_role("link", name="the cosine")
    link.evaluate("link => link.scrollIntoView({block: 'start', behavior: 'instant'})")
    page.evaluate("scrollBy({top: -200, behavior: 'instant'})")
    settle(page)
    place = centre(link)
    page.mouse.click(*place)
    expect(page.locator("#pair .gradviz-current")).to_be_focused()
    settle(page)
    page.go_back()
    expect(page.locator("#pair .gradviz-current")).to_have_count(0)
    settle(page)
    assert centre(link) == pytest.approx(place, abs=2)
    assert crumbs(resnet)[-1] == "net.layer2.0 · Bottleneck"

    folded = loop.locator("[data-inside]").first
    folded.evaluate("box => (box.scrollIntoView({block: 'center', behavior: 'instant'}), box.focus())")
    settle(page)
    place, name = centre(folded), focused(page)
    page.keyboard.press("Enter")
    expect(loop.locator(".gradviz-crumb")).to_have_count(2)
    page.go_back()
    expect(loop.locator(".gradviz-crumb")).to_have_count(0)
    settle(page)
    assert (centre(folded), focused(page)) == (pytest.approx(place, abs=2), name)
    page.go_forward()
    expect(loop.locator(".gradviz-crumb")).to_have_count(2)
    assert crumbs(resnet)[-1] == "net.layer2.0 · Bottleneck"


@pytest.mark.long
@pytest.mark.parametrize("theme", ["alabaster", "furo", "pydata_sphinx_theme", "material", "zensical"])
def test_back_from_another_page_returns_to_the_sentence(browser, address, theme):
    with browser.new_page() as page:  # whose browser restores its scrolling, unlike a Reader's
        page.goto(address(theme, "models.html#resnet:layer2.0/", served=True))
        here, link = page.locator("#resnet [aria-current]"), page.get_by_role("link", name="the head")
        expect(here).to_be_in_viewport()
        page.wait_for_load_state("networkidle")
        link.evaluate("link => link.scrollIntoView({block: 'center', behavior: 'instant'})")
        link.evaluate("link => link.href = 'reading.html#dense:conv2'")
        settle(page)
        place = centre(link)
        page.mouse.click(*place)
        expect(page.locator("#dense .gradviz-current")).to_be_visible()
        page.go_back()
        expect(here).to_have_text("net.layer2.0 · Bottleneck")
        page.wait_for_load_state("networkidle")
        settle(page)
        assert centre(link) == pytest.approx(place, abs=2)


def test_back_to_the_whole_model_keeps_the_focus_after_a_reload(reading):
    figure = reading.locator("#dense")
    box(figure, "BatchNorm2d").press("Enter")
    reading.reload()
    expect(figure.locator(".gradviz-crumb")).to_have_count(2)
    reading.go_back()
    expect(box(figure, "BatchNorm2d")).to_be_focused()


def test_each_link_in_the_manual_lights_what_its_text_says(visit, tmp_path):
    site, docs = Site(tmp_path / "docs"), REPOSITORY / "docs"
    pages = [
        path for path in docs.glob("*.rst") if re.search(r"(?<!`):gradviz:node:", path.read_text("utf-8"))
    ]
    shutil.copytree(docs, site.root, dirs_exist_ok=True)
    with (site.root / "conf.py").open("a") as conf:
        conf.write(f"root_doc, include_patterns = {pages[0].stem!r}, {[path.name for path in pages]}\n")
    assert site.build().status == 0
    seen = {}
    for path in pages:
        seen |= visit((site.out / f"html/{path.stem}.html").as_uri()).evaluate(FOLLOW_EACH_LINK)
    assert seen.keys() == MANUALS_LINKS.keys()
    for target, (crumb, lit, remark) in seen.items():
        expected_crumb, words, expected_remark = MANUALS_LINKS[target]
        assert (crumb, remark) == (expected_crumb, expected_remark), target
        assert [words in label for label in lit] == [True] * bool(words), (target, lit)


def test_a_found_layer_has_its_own_sizes(reading):
    figure = reading.locator("#dense")
    press(figure, "Find a node")
    for path, channels in {"3.conv1.weight": 40, "11.conv1.weight": 104, "0.conv1": 16}.items():
        figure.get_by_role("searchbox").fill(f"layers.{path}")
        reading.keyboard.press("Enter")
        assert crumbs(figure)[-1] == f"block.layers.{path.removesuffix('.weight')} · Conv2d"
        expect(box(figure, "weight")).to_contain_text(f"(32, {channels}, 1, 1)")
        expect(box(figure, "in")).to_contain_text(f"(1, {channels}, 8, 8)")
        expect(figure.locator(".gradviz-notes")).not_to_contain_text("but the picture")
    press(figure, "Whole graph")
    figure.get_by_role("searchbox").press("Escape")
    box(figure, "Conv2d").click()
    assert crumbs(figure)[-1] == "block.layers.11.conv1 · Conv2d"


def test_opened_panels_keep_one_scale_and_a_reload_opens_the_same(reading):
    figure = reading.locator("#panels")
    first, second = figure.locator(".gradviz-panel").all()
    box(second, "Linear").click()
    reading.reload()
    expect(second.locator(".gradviz-crumb")).to_have_count(2)
    assert crumbs(first) == []
    box(first, "Tanh").click()
    trails = crumbs(first), crumbs(second)
    reading.reload()
    expect(figure.locator(".gradviz-crumb")).to_have_count(4)
    assert (crumbs(first), crumbs(second)) == trails
    for width in (1000, 700, 400):
        reading.set_viewport_size({"width": width, "height": 800})
        settle(reading)
        one, other = scales(figure)
        assert one == pytest.approx(other, abs=0.005)
        assert 10 / 12 - 0.005 < one < 1.005


def test_a_download_has_the_notes_the_error_and_every_panel(reading):
    assert "1. The slope is 10." in downloaded_texts(reading.locator("#chain"))
    message = reading.locator("#raised p.gradviz-raised").text_content()
    assert message in downloaded_texts(reading.locator("#raised"))
    figure = reading.locator("#panels")
    summary = figure.locator("> .gradviz-notes").text_content()
    assert re.search(f"^plain .*Tanh.* wider .*Sigmoid.*{re.escape(summary)}$", downloaded_texts(figure))


@pytest.mark.parametrize("theme", THEMES)
def test_full_screen_has_the_notes_the_error_and_every_panel(visit, address, theme):
    page = visit(address(theme, "reading.html", served=True))
    page.evaluate(
        "void Object.defineProperty(document, 'fullscreenEnabled', {value: false, configurable: true})"
    )
    parts = {"raised": "p.gradviz-raised", "panels": ".gradviz-panel > p, .gradviz-notes:not(:empty)"}
    for name, texts in {**parts, "chain": "li.gradviz-note"}.items():
        figure = page.locator(f"#{name}")
        page.keyboard.press("Escape")
        figure.get_by_role("button", name="Full screen", exact=True).first.click()
        settle(page)
        assert figure.bounding_box() == pytest.approx(
            {"x": 0, "y": 0, **page.viewport_size}, abs=15
        )  # a scrollbar
        for part in figure.locator(f"svg, {texts}").all():
            expect(part).to_be_in_viewport(ratio=0.99)
        assert max(scales(figure)) - min(scales(figure)) < 0.005

    page.set_viewport_size({"width": 375, "height": 667})
    settle(page)
    place = centre(figure.get_by_role("button", name="Next step"))
    for _ in range(4):
        page.mouse.click(*place)
    expect(figure.get_by_role("slider")).to_have_value("3")
    assert not overlap(figure.locator(".gradviz-status"), figure.locator(".gradviz-notes"))
    expect(figure.locator("svg")).to_be_in_viewport(ratio=0.99)
