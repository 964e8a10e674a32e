"""Exploring a graph with a mouse and a finger."""

import re
from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect

from browser.reader import (
    PHONE,
    STACK,
    box,
    centre,
    code_of,
    crumbs,
    focused,
    press,
    style,
    text_centre,
    titles,
    width,
)
from browser.themes import HOSTILE
from gradviz_core import draw
from gradviz_core.api.cli import main


def gradients(figure):
    return sorted(
        figure.locator(
            ":is(.gradviz-grad, .gradviz-zero, .gradviz-alert, .gradviz-invalid):visible"
        ).all_text_contents()
    )


def test_modules_open_down_to_operations_and_the_breadcrumb_leads_back(sink):
    figure = sink.locator("#sink-modules")
    whole, note = titles(figure), figure.locator(".gradviz-notes").text_content()
    assert not any("Backward" in title for title in whole)
    box(figure, STACK).click()
    box(figure, "GELU").click()
    assert crumbs(figure) == ["Whole graph", "model.6", "model.6.mlp.1 · GELU"]
    assert "GeluBackward0" in titles(figure)
    expect(figure.locator("[data-inside]")).to_have_count(0)
    assert figure.locator(".gradviz-notes").text_content() != note
    press(figure, "model.6")
    assert crumbs(figure) == ["Whole graph", "model.6 · Block"]
    press(figure, "Whole graph")
    assert (titles(figure), figure.locator(".gradviz-notes").text_content()) == (whole, note)
    expect(figure.get_by_role("group", name="Breadcrumb")).to_be_hidden()


def test_users_text_stays_text(odd):
    figure = odd.locator("#hostile")
    figure.locator("[data-inside]").first.click()
    box(figure, "Linear").hover()
    assert HOSTILE[-20:] in figure.locator("svg").text_content()
    expect(figure.get_by_role("tooltip")).to_contain_text(HOSTILE)
    expect(odd.locator("figure img")).to_have_count(0)


def test_hover_shows_details_and_paths(sink):
    figure = sink.locator("#sink-gradients")
    card, plain = figure.get_by_role("tooltip"), style(box(figure, "b").locator("rect"), "opacity")
    box(figure, "MulBackward0").hover()
    expect(card).to_contain_text(re.compile(r"MulBackward0.*value 6.*saves.*other.*z = w \* x \+ b"))
    faded = titles(figure, ".gradviz-node.gradviz-faded")
    assert faded == ["2", "b", "target"]
    assert float(style(box(figure, "b").locator("rect"), "opacity")) < float(plain)
    assert figure.locator(".gradviz-edge.gradviz-lit").count() == figure.locator(".gradviz-edge").count() - 3
    sink.keyboard.press("Escape")
    expect(card).to_be_hidden()
    box(figure, "w").hover()
    expect(card).to_contain_text("grad 30")
    sink.mouse.move(0, 0)
    expect(card).to_be_hidden()
    expect(figure.locator(".gradviz-faded")).to_have_count(0)

    wide = sink.locator("#sink-wide")
    box(wide, "TBackward0").focus()
    expect(wide.get_by_role("tooltip")).to_contain_text(re.compile(r"shape\(.*module"))


def test_paths_pass_through_duplicates_and_not_through_saved_tensors(sink):
    duplicates = sink.locator("#sink-duplicates")
    box(duplicates, "w").focus()
    assert duplicates.locator(".gradviz-duplicate").count() > 0
    expect(duplicates.locator(".gradviz-faded")).to_have_count(0)
    kinds = sink.locator("#sink-kinds")
    box(kinds, "grown").focus()
    assert titles(kinds, ".gradviz-node.gradviz-lit") == ["ExpBackward0", "grown"]


def test_paths_pass_through_a_duplicate_that_gathers(visit, tmp_path):
    (tmp_path / "gather.py").write_text(
        "import torch\nx = torch.ones(1, requires_grad=True)\n"
        "y = torch.stack([x := x.sin().cos() for _ in range(20)]).exp()"
    )
    assert (
        main(["draw", str(tmp_path / "gather.py"), "-o", str(tmp_path / "a.html"), "--detail", "full"]) == 0
    )
    figure = visit((tmp_path / "a.html").as_uri()).locator("figure")
    figure.locator(".gradviz-output").focus()
    assert figure.locator(".gradviz-duplicate.gradviz-lit").count() == 19
    expect(figure.locator(".gradviz-faded")).to_have_count(0)


def test_a_line_of_code_lights_its_boxes(sink):
    figure = sink.locator("#sink-gradients")
    code = code_of(figure)
    code.scroll_into_view_if_needed()
    sink.mouse.move(*text_centre(code, "z = w"))
    assert titles(figure, ".gradviz-here") == ["AddBackward0", "MulBackward0"]
    sink.mouse.move(*text_centre(code, "b = torch"))
    assert titles(figure, ".gradviz-here") == []
    code.get_by_role("button").first.focus()
    sink.keyboard.press("ArrowDown")
    assert titles(figure, ".gradviz-here") == ["PowBackward0", "SubBackward0"]
    sink.keyboard.press("Enter")
    assert focused(sink).startswith("SubBackward0")


def test_lines_are_found_in_a_session_with_output(odd):
    figure = odd.locator("#session")
    box(figure, "ExpBackward0").hover()
    code = code_of(figure)
    assert centre(code.locator(".gradviz-lit"))[1] == pytest.approx(text_centre(code, "y = w")[1], abs=2)


def test_a_finger_taps_for_details_and_again_to_open(visit, address):
    page = visit(address("alabaster", "sink.html"), has_touch=True, is_mobile=True)
    figure = page.locator("#sink-modules")
    assert style(figure.get_by_role("toolbar"), "opacity") == "1"
    box(figure, STACK).tap()
    card = figure.get_by_role("tooltip")
    expect(card).to_contain_text("Tap to open")
    area = card.bounding_box()
    assert 0 <= area["x"] < area["x"] + area["width"] <= PHONE["width"]
    box(figure, STACK).tap()
    assert crumbs(figure) == ["Whole graph", "model.6 · Block"]
    figure.get_by_role("button", name="Zoom in").tap()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    top = page.evaluate("scrollY")
    assert page.evaluate("!!document.elementFromPoint(180, 400).closest('#sink-modules svg')")
    screen = page.context.new_cdp_session(page)
    for kind, y in [("Start", 400), *(("Move", y) for y in range(360, 199, -40))]:
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [{"x": 180, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("top => scrollY > top + 100", arg=top)


def test_zoom_and_pan_leave_the_wheel_to_the_page(sink):
    sink.set_viewport_size({"width": 500, "height": 900})
    figure = sink.locator("#sink-modules")
    assert style(figure.get_by_role("toolbar"), "opacity") == "0"
    natural = width(figure)
    for _ in range(6):
        press(figure, "Zoom in")
    assert style(figure.get_by_role("toolbar"), "opacity") == "1"
    press(figure, "Zoom out")
    assert width(figure) == pytest.approx(natural * 1.25**5, abs=1)

    target = box(figure, STACK)
    target.hover()
    before = width(figure)
    x, y = centre(target)
    sink.keyboard.down("Control")
    sink.mouse.wheel(0, -100)
    sink.keyboard.up("Control")
    expect(figure.locator(".gradviz-more-left, .gradviz-more-right")).to_have_count(1)
    assert width(figure) > before
    assert centre(target)[1] == pytest.approx(y, abs=2)

    x, y = centre(target)
    sink.mouse.down()
    sink.mouse.move(x - 10, y - 60, steps=3)
    sink.mouse.up()
    assert centre(target) == pytest.approx((x - 10, y - 60), abs=3)
    assert crumbs(figure) == []  # a drag is no click

    top, zoomed = sink.evaluate("scrollY"), width(figure)
    sink.mouse.wheel(0, 120)
    sink.wait_for_function("top => scrollY >= top + 119", arg=top)
    assert width(figure) == zoomed
    press(figure, "Reset zoom")
    assert width(figure) == natural


@pytest.mark.parametrize("native", [True, False])
def test_full_screen(sink, native):
    allow = "value => void Object.defineProperty(document, 'fullscreenEnabled', {value, configurable: true})"
    sink.evaluate(allow, native)
    figure = sink.locator("#sink-gradients")
    natural, height = width(figure), sink.evaluate("document.body.scrollHeight")
    press(figure, "Full screen")
    sink.wait_for_function("native => !!document.fullscreenElement === native", arg=native)
    size = sink.evaluate("({x: 0, y: 0, width: innerWidth, height: innerHeight})")
    assert figure.bounding_box() == size
    assert width(figure) > natural
    assert sink.evaluate("document.body.scrollHeight") == pytest.approx(height, abs=1)
    expect(figure.get_by_role("slider")).to_be_in_viewport()
    press(figure, "Exit full screen") if native else sink.keyboard.press("Escape")
    sink.wait_for_function("!document.fullscreenElement")
    assert width(figure) == natural


def test_find(sink):
    wide = sink.locator("#sink-wide")
    press(wide, "Find a node")
    sink.keyboard.type("MEAN")
    expect(wide.get_by_role("status")).to_have_text("1 of 1: MeanBackward0")
    expect(box(wide, "MeanBackward0")).to_be_in_viewport(ratio=0.99)
    wide.get_by_role("searchbox").fill("bias")
    sink.keyboard.press("ArrowDown")
    expect(wide.get_by_role("status")).to_contain_text("2 of 2")
    wide.get_by_role("searchbox").fill("(nothing")
    expect(wide.get_by_role("status")).to_have_text("No match")

    figure = sink.locator("#sink-modules")
    box(figure, "logits").focus()
    sink.keyboard.type("/gelub")
    assert titles(figure, ".gradviz-found") == [STACK]
    box(figure, STACK).click()
    assert titles(figure, ".gradviz-found") == ["GELU"]
    figure.get_by_role("searchbox").press("Escape")
    assert (titles(figure, ".gradviz-found"), focused(sink)) == ([], "Find a node")


def test_a_download_looks_right_on_its_own(sink, tmp_path):
    looks = """svg => [...svg.querySelectorAll("g > :is(rect, path:not(.gradviz-opens), polygon, text)")]
        .map(shape => getComputedStyle(shape))
        .map(s => [s.fill, s.stroke, s.strokeWidth, s.strokeDasharray, s.opacity, s.fillOpacity])"""
    figure = sink.locator("#sink-repeat")
    expected, note = figure.locator("svg").evaluate(looks), figure.locator(".gradviz-notes").text_content()
    font = style(figure.locator("text").first, "font-family")
    press(figure, "Next step")  # no state of the viewer goes into the file
    press(figure, "Zoom in")
    with sink.expect_download() as download:
        press(figure, "Download as SVG")
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)
    assert path.name == "sink-repeat.svg"
    assert "var(" not in path.read_text("utf-8")
    root = ElementTree.parse(path).getroot()
    assert " ".join(text.text for text in root.findall("{*}text")) == note
    assert root.find("{*}rect").get("fill") == "rgb(255, 255, 255)"
    sink.goto(path.as_uri())
    assert sink.evaluate(f"({looks})(document.documentElement)") == expected
    assert sink.evaluate("getComputedStyle(document.querySelector('text')).fontFamily") == font


def test_each_gradient_appears_at_the_step_that_computes_it(sink):
    figure = sink.locator("#sink-gradients")
    everything, seen, appeared = gradients(figure), [], []
    for _ in range(7):
        press(figure, "Next step")
        now = gradients(figure)
        for text in seen:
            now.remove(text)
        appeared.append((titles(figure, ".gradviz-node.gradviz-running"), now))
        seen += now
    assert appeared == [
        (["loss"], ["∂ 1"]),
        (["PowBackward0"], ["∂ 10"]),
        (["SubBackward0"], ["∂ 10"]),
        (["AddBackward0"], ["∂ 10", "∂ 10"]),
        (["b"], ["grad 10"]),
        (["MulBackward0"], ["∂ 30"]),
        (["w"], ["grad 30"]),
    ]
    expect(figure.get_by_role("button", name="Next step")).to_be_disabled()
    press(figure, "Previous step")
    expect(figure.get_by_role("status")).to_have_text(
        "5 of 6: MulBackward0 got 10 to w: 10 \u00d7 x = 10 \u00d7 3 = 30"
    )
    expect(sink.locator(".gradviz-row.gradviz-lit")).to_have_attribute("aria-label", re.compile(r"^Line 4 "))
    press(figure, "Show all gradients")
    assert gradients(figure) == everything
    expect(sink.locator("#sink-kinds").get_by_role("slider")).to_have_count(0)

    faults = sink.locator("#sink-faults")
    press(faults, "Next step")
    assert set(gradients(faults)) == {"value nan", "first NaN value", "arises here", "∂ 1"}


def test_playing_follows_the_engines_order(odd):
    a, b = (torch.ones(1, requires_grad=True) for _ in "ab")
    first, second = a.sin(), b.exp()
    loss = (third := first.cos()) * second
    order = []
    for tensor in (first, second, third, loss):
        name = tensor.grad_fn.name()
        tensor.grad_fn.register_prehook(lambda _, name=name: order.append(name))
    loss.backward()

    figure, shown = odd.locator("#branches"), []
    odd.evaluate("window.setInterval = tick => (window.tick = tick, 1); 0")  # the test is the clock
    press(figure, "Play the backward pass")
    while figure.get_by_role("button", name="Pause").count():
        odd.evaluate("tick()")
        shown += titles(figure, ".gradviz-op.gradviz-running")
    odd.reload()  # which gives it its clock back
    assert [name for name in shown if name != "AccumulateGrad"] == order


def test_a_file_and_a_notebook_have_the_same_viewer(visit, tmp_path):
    w = torch.ones(2, requires_grad=True)
    drawing = draw(w.sin().cos().exp())
    drawing.save(tmp_path / "graph.html")
    page = visit((tmp_path / "graph.html").as_uri())
    whole = titles(page)
    box(page.locator("figure"), "SinBackward0").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("saves")
    assert page.evaluate("performance.getEntriesByType('resource')") == []

    # As a notebook shows an output: after the page has loaded, and running its scripts each time.
    page.goto("about:blank")
    for _ in range(2):
        page.evaluate(
            "html => document.body.append(new Range().createContextualFragment(html))", drawing._repr_html_()
        )
    expect(page.get_by_role("toolbar")).to_have_count(2)
    figure = page.locator("figure").last
    assert titles(figure) == whole
    box(figure, "SinBackward0").hover()
    expect(figure.get_by_role("tooltip")).to_contain_text("saves")
    page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    assert style(figure.locator(".gradviz-leaf rect").first, "fill") == "rgb(13, 44, 79)"
