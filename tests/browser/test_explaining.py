"""The player's words and buttons, and the panels of a comparison."""

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

from browser.reader import box, press
from gradviz_core import draw, record


@pytest.fixture
def show(visit, tmp_path):
    def open_drawing(drawing):
        drawing.save(tmp_path / "figure.html")
        return visit((tmp_path / "figure.html").as_uri()).locator("figure")

    return open_drawing


def status(figure):
    return figure.locator(".gradviz-status")


def test_a_double_backward_starts_at_the_slope(show):
    x = torch.tensor(4.0, requires_grad=True)
    with record():
        y = x**3
        (slope,) = torch.autograd.grad(y, x, create_graph=True)
        slope.backward()
    figure = show(draw((y, slope), show_grads=True))
    press(figure, "Next step")
    expect(status(figure)).to_have_text("Start at slope with ∂ 1")


def test_an_opened_module_keeps_the_step_and_shows_the_gradient_to_its_input(show):
    net = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1))
    figure = show(draw(net, torch.ones(1, 2), show_grads=True, detail="modules"))
    for _ in range(2):
        press(figure, "Next step")
    outside = status(figure).text_content()
    assert outside.startswith("1 of 3: Linear got ∂ [[1]] to Tanh: ∂ [[")

    figure.locator(".gradviz-node.gradviz-running").click()
    expect(figure.get_by_role("button", name="Show all gradients")).to_be_enabled()
    figure.get_by_role("slider").fill("1")
    expect(status(figure)).to_contain_text("to in: ∂ @ ")
    expect(figure.locator(".gradviz-edge-input .gradviz-grad")).to_be_visible()
    figure.get_by_role("slider").fill("0")
    expect(figure.locator(".gradviz-edge-input .gradviz-grad")).to_be_hidden()

    press(figure, "Whole graph")
    expect(status(figure)).to_have_text("Start at output with ∂ [[1]]")
    press(figure, "Next step")
    box(figure, "Tanh").click()
    press(figure, "Whole graph")
    expect(status(figure)).to_have_text(outside)


def test_next_stays_under_the_pointer_while_the_page_scrolls(show):
    def chain(x):
        for name in ["sin", "exp", "cos", "tanh", "neg", "abs", "sqrt"] * 3:
            x = getattr(x, name)()
        return x

    figure = show(draw(chain, torch.tensor(1.0, requires_grad=True), show_grads=True, detail="full"))
    page, button = figure.page, figure.get_by_role("button", name="Next step")
    page.evaluate("document.body.style.paddingBottom = '100vh'")
    button.evaluate("button => button.scrollIntoView({block: 'center'})")
    button.hover()
    place, start = button.bounding_box(), page.evaluate("scrollY")
    for _ in range(18):
        page.mouse.down()
        page.mouse.up()
        assert button.bounding_box() == pytest.approx(place, abs=1)
        running = figure.locator(".gradviz-node.gradviz-running").bounding_box()
        assert 0 < running["y"] < place["y"] - running["height"]
    expect(status(figure)).to_contain_text("17 of ")
    assert page.evaluate("scrollY") < start - 500


def test_panels_have_one_scale_in_a_row_and_in_a_column(show):
    w = torch.ones(3, requires_grad=True)
    figure = show(draw(compare={"<i>a</i>": w.exp(), "b": torch.stack([w.exp(), w.sin(), w.cos()])}))
    expect(figure.locator(".gradviz-panel > p").first).to_have_text("<i>a</i>")
    for width, is_row in ((1000, True), (600, True), (480, False), (400, False), (320, False)):
        figure.page.set_viewport_size({"width": width, "height": 800})
        # The viewer hears of a new size only in the next frame.
        figure.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        first, second = (box(panel, "w").bounding_box() for panel in figure.locator(".gradviz-panel").all())
        assert first["width"] == pytest.approx(second["width"], abs=0.5)
        assert (abs(first["y"] - second["y"]) < 1) == is_row
        assert figure.page.evaluate("document.documentElement.scrollWidth") == width


def test_a_float_that_stands_alone_is_filled_by_its_picture(show):
    figure = show(draw(torch.ones(3, requires_grad=True).exp(), align="left", width="400px"))
    assert figure.locator("svg").bounding_box()["width"] == 400
    press(figure, "Zoom out")
    assert figure.locator("svg").bounding_box()["width"] == pytest.approx(320, abs=1)
