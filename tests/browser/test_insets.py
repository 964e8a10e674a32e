"""A reader uses an inset as any other part of the picture."""

import re

import pytest
from playwright.sync_api import expect

from browser.reader import crumbs, focused, press


def frames(figure):
    return [frame.bounding_box() for frame in figure.locator(".gradviz-surround > rect").all()]


def stage(figure):
    return figure.locator("svg > .gradviz-node", has_text="layer3").bounding_box()


@pytest.fixture
def resnet(visit, address):
    return visit(address("alabaster", "models.html")).locator("#resnet")


def test_find_goes_to_the_box_in_an_inset_which_opens(resnet):
    press(resnet, "Find a node")
    resnet.get_by_role("searchbox").fill("layer3.2.conv2")
    expect(resnet.locator(".gradviz-count")).to_have_text("1 of 1: net.layer3.2.conv2")
    glow, box = (
        resnet.locator(f".gradviz-inset .gradviz-{name}").bounding_box() for name in ("glow", "current")
    )
    assert glow["y"] == pytest.approx(box["y"], abs=6)
    resnet.page.keyboard.press("Enter")
    assert focused(resnet.page).endswith("256→256, conv2")
    resnet.page.keyboard.press("Enter")
    assert crumbs(resnet) == ["Whole graph", "net.layer3.2.conv2 · Conv2d"]
    resnet.page.keyboard.press("Backspace")
    expect(resnet.locator(".gradviz-inset :focus")).to_contain_text("conv2")


def test_the_arrow_keys_go_through_the_overview_and_then_each_inset(resnet):
    resnet.locator("svg > .gradviz-output").focus()
    resnet.page.keyboard.press("ArrowDown")
    assert resnet.locator(":focus").get_attribute("aria-description").startswith("In inset A")
    resnet.page.keyboard.press("ArrowUp")
    assert focused(resnet.page).startswith("logits")
    resnet.page.keyboard.press("End")
    assert resnet.locator(":focus").get_attribute("aria-description").startswith("In inset B")


def test_insets_stack_on_a_phone_and_not_on_paper(visit, address):
    page = visit(address("furo", "models.html"), has_touch=True)
    figure = page.locator("#resnet")
    expect(figure.locator(".gradviz-inset").first).to_have_attribute("transform", re.compile("translate"))
    first, second = frames(figure)
    assert stage(figure)["y"] < first["y"] < first["y"] + first["height"] < second["y"]
    assert all(part["x"] >= 0 and part["x"] + part["width"] <= 375 for part in (stage(figure), first))
    page.emulate_media(media="print")
    page.wait_for_function("!document.querySelector('#resnet .gradviz-inset').transform.baseVal[0].matrix.f")
    assert max(frame["x"] for frame in frames(figure)) > stage(figure)["x"] + stage(figure)["width"]
