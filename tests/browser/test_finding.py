"""Finding one's way in ResNet-50: Find, the breadcrumb, cards, the address, and links."""

import pytest
from playwright.sync_api import expect

from browser.reader import box, centre, crumbs, focused, press, titles, width
from gradviz_core.picture.names import matching_rows

# The lines on which each run of letters and digits lies.
BROKEN_WORDS = r"""card => {
    const walker = document.createTreeWalker(card, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) for (const {0: word, index} of walker.currentNode.data.matchAll(/\w+/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, index);
        range.setEnd(walker.currentNode, index + word.length);
        if (range.getClientRects().length > 1) broken.push(word);
    }
    return broken;
}"""


@pytest.fixture
def resnet(visit, address):
    return visit(address("alabaster", "models.html")).locator("#resnet")


def find(figure, text):
    if not figure.get_by_role("searchbox").is_visible():
        press(figure, "Find a node")
    figure.get_by_role("searchbox").fill(text)
    return figure.locator(".gradviz-count").text_content()


def test_find_opens_the_way_to_any_path(resnet):
    ways = {
        "layer3.0": ("net.layer3 · Sequential", "Bottleneck, stride 2, 1.51M, layer3.0"),
        "layer3.0.conv2": ("net.layer3.0 · Bottleneck", "/2, 256→256, conv2"),
        "layer3.3": ("net.layer3 · Sequential", "Bottleneck, 1.12M each"),
        "fc.weight": ("net.fc · Linear", "weight, (1000, 2048)"),
        "layer4.0.conv1": ("net.layer4.0 · Bottleneck", "1024→512, conv1"),
        "layer4.1.bn3.bias": ("net.layer4.1.bn3 · BatchNorm2d", "bias, (2048,)"),
    }
    for path, (place, label) in ways.items():
        assert find(resnet, path) == f"1 of 1: net.{path}"
        resnet.page.keyboard.press("Enter")
        assert crumbs(resnet)[-1] == place
        assert focused(resnet.page).endswith(label)
    expect(resnet.get_by_role("tooltip")).to_contain_text("net.layer4.1.bn3.bias")
    expect(resnet.locator(".gradviz-notes")).to_contain_text(
        "step 1 of 2, but the picture is that of step 2 of 2"
    )


def test_find_puts_exact_names_first_and_steps_through_all(resnet):
    assert find(resnet, "conv2") == "1 of 53: net.layer3.2.conv2"  # the one that an inset shows
    assert find(resnet, "flatten") == "1 of 1: flatten, not drawn"
    assert find(resnet, "layer2.1.downsample") == "1 of 1: net.layer2.1.downsample, not drawn"  # an Identity
    assert find(resnet, "downsample") == "1 of 4: net.layer2.0.downsample"
    assert resnet.locator(".gradviz-glow").count() == 4  # a box in an inset, and three stages
    places = []
    for _ in range(3):
        press(resnet, "Next match")
        places.append(crumbs(resnet)[-1])
    assert places == [f"net.layer{number}.0 · Bottleneck" for number in (1, 3, 4)]
    find(resnet, "layer2.?.bn1")
    for key in ("Enter", "/", "Enter", "Enter"):
        resnet.page.keyboard.press(key)
    assert crumbs(resnet)[-1] == "net.layer2.1.bn1 · BatchNorm2d"


def test_find_picks_what_options_pick(resnet):
    names = resnet.locator("gradviz-viewer").get_attribute("data-names")
    for pattern in (
        "Bottleneck",
        "*.downsample",
        "LAYER[23].[!0].bn?",
        "layer4.*.weight",
        "Norm2d",
        "fc.bias",
    ):
        paths = {row.path for row in matching_rows(pattern, names) if not row.is_left_out}
        first = find(resnet, pattern).partition(": ")[2]
        found = resnet.get_by_role("searchbox").evaluate(
            """(field, count) => Array.from({length: count}, () => {
                const name = field.parentNode.lastChild.textContent.split(": ")[1];
                field.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown"}));
                return name;
            })""",
            len(paths),
        )
        assert first in paths
        assert set(found) == paths, pattern


def test_the_card_and_the_download_have_the_full_path(resnet):
    page = resnet.page
    for path in ("layer2.0", "layer3.0"):  # whose batch norms have one class, and so one picture
        find(resnet, f"{path}.bn1")
        page.keyboard.press("Enter")
        card = resnet.get_by_role("tooltip")
        expect(card).to_contain_text(f"modulenet.{path}.bn1")
    expect(card).to_contain_text("track_running_stats=True")
    assert card.evaluate(BROKEN_WORDS) == []
    with page.expect_download() as download:
        press(resnet, "Download as SVG")
    assert download.value.suggested_filename == "resnet-net.layer3.0.svg"


def test_a_step_of_a_loop_says_which_it_is_and_back_closes_it(resnet):
    loop = resnet.page.locator("#loop")
    loop.locator("[data-inside]").first.click()
    remark = "This is step 30 of 30. A leaf's grad is the total of all its uses."
    expect(loop.locator(".gradviz-notes")).to_contain_text(remark)
    resnet.page.go_back()
    expect(loop.locator(".gradviz-crumb")).to_have_count(0)


def test_a_box_that_is_no_module_has_an_address_too(sink):
    figure = sink.locator("#sink-modules")
    figure.locator(".gradviz-stacked[data-inside]").click()
    box(figure, "GELU").click()
    repeat = sink.locator("#sink-repeat")
    repeat.locator("[data-inside]").first.click()
    trail, inside = crumbs(repeat), titles(repeat)
    sink.reload()
    expect(repeat.locator(".gradviz-crumb")).to_have_text(trail)
    assert titles(repeat) == inside
    sink.go_back()
    expect(figure.locator("[aria-current]")).to_contain_text("GELU")
    assert crumbs(repeat) == []


def test_a_link_opens_a_closed_figure_and_works_without_the_script(visit, address):
    page = visit(address("alabaster", "prose.html"))
    page.get_by_role("link", name="a variable").click()
    expect(page.locator("#fig-small .gradviz-current")).to_be_in_viewport()
    assert focused(page) == "ExpBackward0, grown"
    still = visit(address("alabaster", "prose.html"), java_script_enabled=False)
    still.get_by_role("link", name="a convolution").click()
    still.wait_for_url("**/models.html#*")
    assert still.locator("#resnet").bounding_box()["y"] == pytest.approx(0, abs=20)


def test_a_link_looks_in_every_panel(resnet):
    page = resnet.page
    page.get_by_role("link", name="the cosine").click()
    expect(page.locator("#pair .gradviz-panel").last.locator(".gradviz-current")).to_be_focused()
    assert titles(page, ".gradviz-found") == ["CosBackward0"]
    page.get_by_role("link", name="the shortcuts").click()
    expect(resnet.locator(".gradviz-inset .gradviz-current").first).to_contain_text("downsample")
    assert page.locator("#pair .gradviz-found").count() == 0


def test_a_late_scroll_to_the_anchor_keeps_the_node_in_sight(resnet):
    resnet.page.get_by_role("link", name="the head").click()
    expect(box(resnet, "Linear")).to_be_focused()
    resnet.page.evaluate("document.querySelector(':target').scrollIntoView()")  # as Zensical does
    expect(box(resnet, "Linear")).to_be_in_viewport()


def test_resetting_the_zoom_keeps_the_place(resnet):
    for _ in range(5):
        press(resnet, "Zoom in")
    middle = resnet.get_by_role("button", name="layer2")
    middle.evaluate("box => box.scrollIntoView({block: 'center'})")
    middle.evaluate("box => box.focus({preventScroll: true})")
    resnet.page.mouse.click(*centre(resnet.get_by_role("button", name="Reset zoom")))
    assert centre(middle)[1] == pytest.approx(400, abs=5)


def test_full_screen_shows_all_and_escape_does_one_thing(resnet):
    page = resnet.page
    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate(
        "void Object.defineProperty(document, 'fullscreenEnabled', {value: false, configurable: true})"
    )
    natural = width(resnet)
    resnet.get_by_role("button", name="avgpool").hover()
    press(resnet, "Full screen")
    expect(resnet.locator("svg")).to_be_in_viewport(ratio=0.999)
    assert width(resnet) < natural
    resnet.get_by_role("button", name="layer2").click()
    page.mouse.move(0, 0)
    resnet.get_by_role("button", name="Zoom in").focus()
    page.keyboard.press("Escape")
    assert (resnet.locator(".gradviz-full").count(), len(crumbs(resnet))) == (0, 2)
    expect(box(resnet, "input")).to_be_in_viewport()
    page.keyboard.press("Escape")
    assert crumbs(resnet) == []
