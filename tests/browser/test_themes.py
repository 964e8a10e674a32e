"""The kitchen sink in every theme, and the ways in which hosts deliver a page."""

import re
import subprocess

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from browser.reader import (
    PHONE,
    add_style,
    box,
    centre,
    code_of,
    crumbs,
    focused,
    press,
    source_of,
    style,
    text_centre,
    titles,
    width,
)
from browser.themes import SPHINX, THEMES
from sites import REPOSITORY

LIGHT_LEAF, DARK_LEAF = "rgb(220, 241, 255)", "rgb(13, 44, 79)"
# Each theme's own control. That of MkDocs' theme needs a CDN, so there this does what the control does.
SWITCHES = {
    "furo": "document.querySelector('.theme-toggle').click()",
    # Its versions for Sphinx 7 have no menu, and one button goes through the three modes.
    "pydata_sphinx_theme": """for (let n = 0; n < 3 && document.documentElement.dataset.mode != 'dark'; n++)
        (document.querySelector('.theme-change-button[data-mode=dark]')
            ?? document.querySelector('.theme-switch-button')).click()""",
    "material": "document.querySelector('input[data-md-color-scheme=slate]').click()",
    "zensical": "document.querySelector('input[data-md-color-scheme=slate]').click()",
    "mkdocs": "document.documentElement.dataset.bsTheme = 'dark'",
}
# axe does not judge SVG text. Behind a text are the page, the outlines around it, and its box.
LEAST_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const known = new Map();
    const luminance = (layers) => known.get(`${layers}`) ?? measure(layers);
    const measure = (layers) => {
        for (const [colour, alpha] of [["white", 1], ...layers]) {
            Object.assign(canvas, {fillStyle: colour === "none" ? "#0000" : colour, globalAlpha: alpha});
            canvas.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => value / 255)
            .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        known.set(`${layers}`, 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05);
        return known.get(`${layers}`);
    };
    const paint = (shape) => {
        const {fill, fillOpacity, opacity} = getComputedStyle(shape);
        return [fill, fillOpacity * opacity];
    };
    const ratios = [...document.querySelectorAll("figure.gradviz svg")].flatMap(svg => {
        const page = [];
        for (let up = svg; up; up = up.parentElement) page.unshift([getComputedStyle(up).backgroundColor, 1]);
        const rects = [...svg.querySelectorAll("rect")].map(rect => [rect.getBBox(), paint(rect)]);
        return [...svg.querySelectorAll("text")].map(text => {
            const x = text.getAttribute("x"), y = text.getAttribute("y");
            const holds = (r) => x > r.x && x < r.x + r.width && y > r.y && y < r.y + r.height;
            const under = rects.filter(([rect]) => holds(rect));
            const behind = [...page, ...under.map(([, layer]) => layer)];
            const a = luminance(behind), b = luminance([...behind, paint(text)]);
            return [Math.max(a / b, b / a), text.textContent];
        });
    });
    return ratios.sort((a, b) => a[0] - b[0])[0];
}"""
LABEL_MARGINS = """texts => texts.map(text => {
    const a = text.getBBox(), b = [...text.parentNode.querySelectorAll("rect")].at(-1).getBBox();
    const left = a.x - b.x, top = a.y - b.y;
    return Math.min(left, top, b.width - a.width - left, b.height - a.height - top);
})"""


def check_contrast(page):
    """With one picture partly faded, and one halfway through its backward pass."""
    page.locator("#sink-faults").get_by_role("slider").fill("1")
    box(page.locator("#sink-kinds"), "x").focus()
    ratio, text = page.evaluate(LEAST_CONTRAST)
    assert ratio >= 4.5, text


def check_the_manuals_colours(page, leaf):
    """In dark mode."""
    add_style(page, re.search(r"body \{.*", (REPOSITORY / "docs/styling.rst").read_text("utf-8"))[0])
    assert style(leaf, "fill") == "rgb(75, 0, 130)"
    page.emulate_media(media="print")
    assert style(leaf, "fill") == "rgb(230, 230, 250)"
    page.emulate_media(media="screen")


@pytest.mark.parametrize("theme", THEMES)
def test_the_kitchen_sink(visit, address, theme):
    # These two themes fetch their own search index, which file:// refuses.
    page = visit(address(theme, "sink.html", served=theme in ("zensical", "mkdocs")))
    assert page.evaluate("scrollY") == 0
    margins = page.eval_on_selector_all(":is(.gradviz-node, .gradviz-key) text", LABEL_MARGINS)
    assert len(margins) > 150
    assert min(margins) > 2

    figure = page.locator("#sink-kinds")
    box(figure, "MulBackward0").focus()
    code = code_of(figure)
    band = code.locator(".gradviz-row.gradviz-lit")
    assert centre(band)[1] == pytest.approx(text_centre(code, "whole = ")[1], abs=2)

    leaf = page.locator(".gradviz-leaf rect").first
    assert style(leaf, "fill") == LIGHT_LEAF
    assert style(page.locator(".gradviz-base rect").first, "stroke-width") == "4px"  # from the site's own CSS
    check_contrast(page)
    if theme in SWITCHES:
        page.evaluate(SWITCHES[theme])
        expect(leaf).to_have_css("fill", DARK_LEAF)
        check_contrast(page)
        check_the_manuals_colours(page, leaf)
        page.evaluate("localStorage.clear()")

    page.set_viewport_size(PHONE)
    wide = page.locator("#sink-wide")
    box(wide, "y").focus()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert wide.locator(".gradviz-view").evaluate("view => view.scrollWidth > 3 * view.clientWidth")
    scales = page.eval_on_selector_all("figure.gradviz svg", "all => all.map(svg => svg.getScreenCTM().a)")
    assert 12 * min(scales) > 9.95


def is_beside(left, right):
    a, b = left.bounding_box(), right.bounding_box()
    return a["x"] + a["width"] <= b["x"] + 1 and abs(a["y"] - b["y"]) < 50


def is_above(upper, lower):
    a, b = upper.bounding_box(), lower.bounding_box()
    return a["y"] + a["height"] <= b["y"] + 1


@pytest.fixture(params=["furo", "pydata_sphinx_theme", "material", "zensical"])
def placed(request, visit, address):
    page = visit(address(request.param, "placed.html", served=True))
    page.set_viewport_size({"width": 1400, "height": 800})
    return page


def test_code_is_beside_its_picture_where_both_fit(placed):
    beside, above = placed.locator("#beside"), placed.locator("#above")
    assert is_beside(code_of(beside), beside)
    assert is_above(code_of(above), above)
    placed.mouse.move(*text_centre(code_of(beside), "y = w"))
    assert titles(beside, ".gradviz-here") == ["ExpBackward0"]
    box(beside, "w").focus()
    for _ in range(6):
        placed.keyboard.press("+")
    assert width(beside) > beside.bounding_box()["width"]
    assert is_beside(code_of(beside), beside)
    placed.set_viewport_size(PHONE)
    assert is_above(code_of(beside), beside)


@pytest.mark.parametrize("theme", ["alabaster", "furo", "pydata_sphinx_theme", "material", "zensical"])
def test_a_left_and_a_right_figure_make_a_row_with_one_size_of_text(visit, address, theme):
    page = visit(address(theme, "placed.html", served=True))
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        for names in ("left", "right"), ("first", "second"):
            left, right = (page.locator(f"#{name}") for name in names)
            assert is_beside(left, right)
            assert left.bounding_box()["y"] == pytest.approx(right.bounding_box()["y"], abs=1)
            assert is_above(right, page.get_by_role("heading", name="Next"))
        assert is_beside(code_of(page.locator("#first")), code_of(page.locator("#second")))
        scales = page.eval_on_selector_all(".gradviz-side svg", "all => all.map(svg => svg.getScreenCTM().a)")
        assert scales == pytest.approx([1] * 4, abs=0.01)
    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE)
    assert is_above(page.locator("#left"), page.locator("#right"))


def test_pydata_prints_what_follows_a_figure_that_went_to_the_next_page(visit, address, program):
    pdf = visit(address("pydata_sphinx_theme", "placed.html")).pdf(format="A4")
    assert subprocess.check_output([program("pdftotext"), "-", "-"], input=pdf).count(b"Words.") == 2


def test_pydata_prints_its_footer_after_the_last_figure(visit, address, program):
    page = visit(address("pydata_sphinx_theme", "reading.html"))
    page.emulate_media(media="print")
    pdf = page.pdf(format="A4")
    text = subprocess.check_output([program("pdftotext"), "-layout", "-", "-"], input=pdf)
    assert text.index(b"Created using") > text.rindex(b"features")


def test_quartos_dark_theme_and_the_manuals_own_rule_can_be_read(sink):
    rule = re.search(
        r"``(\.gradviz-output rect \{.*?\})``", (REPOSITORY / "docs/styling.rst").read_text("utf-8")
    )
    add_style(sink, f"{rule[1]} .quarto-dark, .quarto-dark div {{ background: #222 }}")
    check_contrast(sink)
    sink.evaluate("document.body.className = 'quarto-dark'")
    assert style(sink.locator(".gradviz-leaf rect").first, "fill") == DARK_LEAF
    check_contrast(sink)


def test_a_wide_figure_in_a_cell_or_an_argument_scrolls_by_itself(placed):
    placed.set_viewport_size(PHONE)
    assert placed.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for figure in [placed.locator("#cell"), *placed.locator("#argument").all()]:
        area = figure.bounding_box()
        assert 100 < area["width"] <= PHONE["width"] - area["x"]
        assert figure.locator(".gradviz-view").evaluate("view => view.scrollWidth > 2 * view.clientWidth")


@pytest.mark.parametrize("theme", ["material", "zensical"])
def test_previews_and_code_annotations(visit, address, theme):
    page = visit(address(theme, "index.html", served=True))
    page.get_by_role("link", name="A preview").hover()
    expect(page.locator("[role=dialog] #cell .gradviz-leaf rect")).to_have_css("fill", LIGHT_LEAF)

    page = visit(address(theme, "placed.html", served=True))
    figure, code = page.locator("#annotated"), page.locator(".gradviz-pair:has(#annotated) pre")
    code.scroll_into_view_if_needed()
    page.mouse.click(*centre(code.locator(".md-annotation__index")))
    expect(code.get_by_text("A weight")).to_be_visible()
    box(figure, "ExpBackward0").focus()
    assert centre(code.locator(".gradviz-lit"))[1] == pytest.approx(text_centre(code, "y = w")[1], abs=2)


def test_a_picture_is_not_black_before_its_stylesheet_comes(sink):
    sink.evaluate("[...document.styleSheets].forEach(sheet => sheet.disabled = true)")
    assert style(sink.locator(".gradviz-leaf rect").first, "fill") == "none"
    sink.reload()


@pytest.mark.parametrize("theme", ["furo", "pydata_sphinx_theme"])
def test_sphinxs_search_quotes_and_marks_only_the_prose(visit, address, theme):
    page = visit(address(theme, "search.html?q=ExpBackward0", served=True))
    result = page.locator("#search-results li", has=page.locator("a[href^=placed]"))
    expect(result.locator(".context")).to_contain_text("The prose on ExpBackward0")
    if theme == "furo":  # PyData marks nothing
        result.locator("a").click()
        expect(page.locator("p > .highlighted")).to_have_text("ExpBackward0")
        expect(page.locator("svg .highlighted")).to_have_count(0)


def test_a_site_restyles_through_properties(sink):
    names = sink.evaluate(
        "[...document.body.computedStyleMap().keys()].filter(name => name.startsWith('--gradviz-'))"
    )
    add_style(sink, "body {" + "".join(f"{name}: rgb(1, 2, 3);" for name in names) + "}")
    for mode in ("light", "dark"):
        sink.evaluate("mode => document.body.dataset.theme = mode", mode)
        paints = sink.eval_on_selector_all(
            ".gradviz-graph:not(.gradviz-classic) :is(rect, path, polygon, text)",
            "all => all.map(shape => getComputedStyle(shape)).flatMap(style => [style.fill, style.stroke])",
        )
        assert set(paints) == {"rgb(1, 2, 3)", "none"}


def test_the_system_counts_only_where_the_site_follows_it_and_print_is_light(sink):
    colours = """[...document.body.computedStyleMap()].filter(([name]) => name.startsWith("--gradviz-"))
        .map(([name, value]) => `${name} ${value}`).sort()"""
    light = sink.evaluate(colours)
    sink.emulate_media(color_scheme="dark")
    assert sink.evaluate(colours) == light
    sink.evaluate("document.body.dataset.theme = 'auto'")
    automatic = sink.evaluate(colours)
    sink.evaluate("document.body.dataset.theme = 'light'")
    assert sink.evaluate(colours) == light
    sink.evaluate("document.body.dataset.theme = 'dark'")
    assert sink.evaluate(colours) == automatic
    assert [name.split()[0] for name in set(light) & set(automatic)] == ["--gradviz-font"]
    sink.emulate_media(media="print")
    assert sink.evaluate(colours) == light


def test_kinds_of_box_differ_by_more_than_colour(sink):
    looks = sink.evaluate("""() => ["op", "leaf", "input", "saved", "output", "base", "module"].map(kind => {
        const box = document.querySelector(`.gradviz-${kind}:not(.gradviz-quiet, .gradviz-highlight)`);
        const {rx, strokeWidth, strokeDasharray} = getComputedStyle(box.querySelector("rect"));
        return `${rx} ${strokeWidth} ${strokeDasharray} ${!!box.querySelector("path:not(.gradviz-opens)")}`;
    })""")
    assert len(set(looks)) == 7


def test_print_has_whole_pictures_and_no_controls(sink):
    box(sink.locator("#sink-gradients"), "x").focus()
    sink.emulate_media(media="print")
    expect(sink.locator("figure.gradviz :is(button, input, [role=tooltip]):visible")).to_have_count(0)
    wide = sink.locator("#sink-wide")
    assert width(wide) <= wide.bounding_box()["width"]
    assert style(box(sink.locator("#sink-gradients"), "b").locator("rect"), "opacity") == "1"


def test_the_page_is_complete_without_the_script(visit, address):
    url = address("alabaster", "sink.html")
    live, still = visit(url), visit(url, java_script_enabled=False)
    assert titles(still) == titles(live)
    expect(still.locator("figure.gradviz :is(button, .gradviz-opens)")).to_have_count(0)
    assert (
        live.locator(".gradviz-opens").count()
        == live.locator("[data-inside]:not(.gradviz-layer)").count()
        > 0
    )
    expect(still.get_by_role("img", name="from w and b through 4 operations")).to_be_visible()
    assert (
        "saves: result" in box(still.locator("#sink-kinds"), "ExpBackward0").locator("title").text_content()
    )


@pytest.mark.parametrize("theme", ["alabaster", "material", "zensical"])
def test_only_a_page_with_a_graph_gets_the_assets_and_gets_them_once(address, theme):
    def assets(page):
        soup = BeautifulSoup(source_of(address(theme, page)), "html.parser")
        ours = re.compile(r"gradviz\.(css|js)|gradviz-viewer")
        return [
            sum(bool(ours.search(str(tag))) for tag in soup.select(tags))
            for tags in (":is(link, style):not(noscript *)", "script")
        ]

    # Material keeps the stylesheet for instant navigation.
    assert (assets("index.html"), assets("odd.html")) == ([theme == "material", 0], [1, 1])


def test_under_a_content_security_policy(visit, address):
    page = visit(address(SPHINX[-1], "sink.html?csp", served=True))
    figure = page.locator("#sink-modules")
    box(figure, "Linear").click()
    assert "AddmmBackward0" in titles(figure)
    before = width(figure)
    press(figure, "Zoom in")
    assert width(figure) > before
    with page.expect_download() as download:
        press(figure, "Download as SVG")
    assert "AddmmBackward0" in download.value.path().read_text("utf-8")


@pytest.mark.parametrize(("theme", "start"), [("material", "index.html?csp"), ("zensical", "index.html")])
def test_instant_navigation_and_a_tab_that_starts_hidden(visit, address, theme, start):
    page = visit(address(theme, start, served=True))
    page.wait_for_function("() => performance.getEntries().some(({name}) => name.endsWith('sitemap.xml'))")
    page.evaluate("window.neverReloaded = true")
    page.get_by_role("link", name="To the sink").click()
    figure = page.locator("#sink-modules")
    expect(figure.get_by_role("toolbar")).to_have_count(1)
    box(figure, "Linear").click()
    assert "AddmmBackward0" in titles(figure)

    page.get_by_role("link", name="To the oddities").click()
    expect(page.locator("#hostile").get_by_role("toolbar")).to_have_count(1)
    figure = page.locator("#sink-gradients")
    expect(figure).to_be_hidden()
    page.locator("label", has_text="Hidden").click()
    box(figure, "PowBackward0").hover()
    expect(figure.get_by_role("tooltip")).to_contain_text("exponent")
    code = code_of(figure)
    assert centre(code.locator(".gradviz-lit"))[1] == pytest.approx(text_centre(code, "loss")[1], abs=2)
    expect(page.locator("#sink-wide .gradviz-more-right")).to_have_count(1)
    assert page.evaluate("window.neverReloaded")


READERS_THEMES = ["furo", "pydata_sphinx_theme", "material", "zensical"]
IS_UNCOVERED = """element => {
    const {left, top, right, bottom} = element.getBoundingClientRect();
    const x = (left + right) / 2;
    return [top + 3, bottom - 3].every(y => element.contains(document.elementFromPoint(x, y)));
}"""


def wait_until_uncovered(element):
    element.page.wait_for_function(IS_UNCOVERED, arg=element.element_handle(), timeout=10_000)


@pytest.mark.parametrize("theme", READERS_THEMES)
def test_links_light_their_node_and_the_address_keeps_the_open_module(visit, address, theme):
    page = visit(address(theme, "prose.html", served=True))
    if theme not in SPHINX:
        page.wait_for_function(
            "() => performance.getEntries().some(({name}) => name.endsWith('sitemap.xml'))"
        )
    page.evaluate("window.neverReloaded = true")
    page.get_by_role("link", name="a convolution").click()
    figure, here = page.locator("#resnet"), page.locator("#resnet [aria-current]")
    expect(here).to_have_text("net.layer3 · Sequential")
    assert focused(page).endswith("256→256, conv2")
    wait_until_uncovered(figure.locator(".gradviz-current"))
    page.keyboard.press("Enter")
    expect(here).to_have_text("net.layer3.3.conv2 · Conv2d")
    assert page.url.endswith("#resnet:net.layer3.3.conv2/")

    page.get_by_role("link", name="a block").click()
    expect(here).to_have_text("net.layer2.0 · Bottleneck")
    wait_until_uncovered(here)
    box(figure, "relu").focus()
    page.keyboard.press("Backspace")
    expect(here).to_have_text("net.layer2 · Sequential")
    page.go_back()
    expect(here).to_have_text("net.layer2.0 · Bottleneck")
    assert page.evaluate("!!window.neverReloaded") == (theme not in SPHINX)
    page.reload()
    expect(here).to_have_text("net.layer2.0 · Bottleneck")
    wait_until_uncovered(here)


@pytest.mark.parametrize("theme", READERS_THEMES)
def test_on_a_phone_the_trail_the_tools_and_the_match_stay_in_sight(visit, address, theme):
    page = visit(address(theme, "models.html", served=True), has_touch=True, is_mobile=True)
    figure = page.locator("#resnet")
    figure.get_by_role("button", name="layer4").tap()
    page.touchscreen.tap(*centre(figure.get_by_text("Tap to open")))
    expect(figure.locator("[aria-current]")).to_have_text("net.layer4 · Sequential")
    assert len(crumbs(figure)) == 2
    if theme == "furo":  # it comes a frame after the page has scrolled up
        expect(page.locator("html")).to_have_class(re.compile("show-back-to-top"))
    for control in figure.locator(".gradviz-bar button:visible").all():
        wait_until_uncovered(control)

    figure.get_by_role("button", name="Whole graph").tap()
    figure.get_by_role("button", name="Find a node").tap()
    page.set_viewport_size({**PHONE, "height": 400})  # the keyboard
    page.keyboard.type("avgpool")
    wait_until_uncovered(figure.locator(".gradviz-current"))
    assert figure.get_by_role("searchbox").evaluate(IS_UNCOVERED)
