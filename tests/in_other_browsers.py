"""The viewer's main jobs in Firefox and WebKitGTK. It is outside CI: run ``make browsers``.

Playwright drives only builds of its own, so these go through WebDriver.
"""

import io
import os
import subprocess

import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from browser.server import serving
from browser.themes import build_site

DEADLINE = 30


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with serving(folder) as origin:
        build_site("furo", folder, folder / "cache", "")
        yield f"{origin}/furo/out/html"


@pytest.fixture(scope="module")
def display(program):
    """WebKitGTK has no headless mode."""
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def driver(request, program, display):
    environment = {**os.environ, "DISPLAY": display}
    if request.param == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.set_preference("network.dns.disabled", True)  # so that it reaches only the site
        started = webdriver.Firefox(
            options, webdriver.FirefoxService(program("geckodriver"), env=environment)
        )
    else:
        service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=environment)
        started = webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)
    with started:
        started.set_window_size(1280, 900)
        yield started


class Figure:
    def __init__(self, driver, name):
        self.driver, self.name = driver, name

    def all(self, selector):
        return self.driver.find_elements("css selector", f"#{self.name} {selector}")

    def one(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        return self.driver.execute_script(script, f"#{self.name} {selector}")

    def until(self, condition):
        return WebDriverWait(self.driver, DEADLINE, 0.05).until(lambda _: condition())

    def shows(self, selector, words):
        self.until(lambda: words in self.text(selector))

    def point_at(self, selector):
        """By position, since neither driver scrolls to a part of an SVG."""
        script = "scrollBy({top: arguments[0] - innerHeight / 2, behavior: 'instant'})"
        self.driver.execute_script(script, self.area(selector)["top"])
        area, actions = self.area(selector), ActionChains(self.driver, 0)
        actions.w3c_actions.pointer_action.move_to_location(
            round(area["x"] + area["width"] / 2), round(area["y"] + area["height"] / 2)
        )
        return actions

    def click(self, selector):
        self.point_at(selector).click().perform()

    def press(self, label):
        self.click(f'button[aria-label="{label}"]')

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def area(self, selector):
        return self.driver.execute_script(
            "return arguments[0].getBoundingClientRect().toJSON()", self.one(selector)
        )


@pytest.fixture
def figure(driver, site):
    def opened(page, name):
        driver.get("about:blank")
        driver.get(f"{site}/{page}")
        return Figure(driver, name)

    return opened


def test_a_module_opens_and_the_address_keeps_it(figure, driver):
    resnet = figure("models.html", "resnet")
    resnet.click('[aria-label$="layer2"]')
    resnet.shows("[aria-current]", "net.layer2 · Sequential")
    resnet.click('[aria-label^="Bottleneck, 379k"]')
    resnet.shows("[aria-current]", "net.layer2.0 · Bottleneck")
    driver.refresh()
    resnet.shows("[aria-current]", "net.layer2.0 · Bottleneck")
    driver.back()
    resnet.shows("[aria-current]", "net.layer2 · Sequential")
    driver.back()
    resnet.until(lambda: not resnet.all(".gradviz-crumb"))


def test_a_link_from_another_page_lights_its_node(figure, driver):
    resnet = figure("prose.html", "resnet")
    driver.find_element("link text", "a convolution").click()
    resnet.shows(".gradviz-card", "conv2")
    height = driver.execute_script("return innerHeight")
    resnet.until(lambda: 0 < resnet.area(".gradviz-current")["top"] < height - 20)


def test_a_match_glows_and_enter_opens_the_way(figure, driver):
    def glow():
        pixels = Image.open(io.BytesIO(driver.get_screenshot_as_png())).convert("RGB")
        return {colour: count for count, colour in pixels.getcolors(1 << 24)}.get((255, 225, 77), 0)

    resnet = figure("models.html", "resnet")
    resnet.press("Find a node")
    assert glow() == 0
    resnet.type("layer3.3.conv2")
    resnet.shows(".gradviz-count", "1 of 1")
    resnet.until(lambda: glow() > 500)
    resnet.type(Keys.ENTER)
    resnet.shows(":focus", "256→256")
    resnet.type(Keys.ARROW_DOWN)
    resnet.shows(":focus", "bn2")
    resnet.type(Keys.BACKSPACE)
    resnet.shows(":focus", "layer3")


def test_hover_shows_the_card_and_lights_the_code(figure, driver):
    small = figure("sink.html", "sink-gradients")
    small.point_at('[aria-label^="MulBackward0"]').perform()
    small.shows(".gradviz-card", "z = w * x + b")
    assert len(small.all(".gradviz-node.gradviz-faded")) == 3
    assert driver.find_elements("css selector", ".gradviz-row.gradviz-lit")


def test_the_player_steps(figure):
    small = figure("sink.html", "sink-gradients")
    for _ in range(2):
        small.press("Next step")
    small.shows(".gradviz-node.gradviz-running", "PowBackward0")


def test_dragging_pans_and_selects_no_text(figure, driver):
    resnet = figure("models.html", "resnet")
    natural = resnet.area("svg")["width"]
    for _ in range(4):
        resnet.press("Zoom in")
    assert resnet.area("svg")["width"] == pytest.approx(natural * 1.25**4, abs=2)
    start = '[aria-label$="conv3"] text'
    resnet.point_at(start).perform()
    top = resnet.area(start)["top"]
    drag = ActionChains(driver, 0).click_and_hold().move_by_offset(3, 0).move_by_offset(60, -40)
    drag.move_by_offset(60, -40).release().perform()
    assert resnet.area(start)["top"] == pytest.approx(top - 80, abs=3)
    assert driver.execute_script("return `${getSelection()}`") == ""


def test_full_screen_shows_the_whole_picture(figure, driver):
    def is_full():
        return bool(driver.find_elements("css selector", "#resnet.gradviz-full"))

    resnet = figure("models.html", "resnet")
    resnet.press("Full screen")
    resnet.until(is_full)
    resnet.until(lambda: 300 < resnet.area("svg")["bottom"] <= driver.execute_script("return innerHeight"))
    resnet.press("Exit full screen")
    resnet.until(lambda: not is_full())
