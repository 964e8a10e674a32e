"""A browser window, and the things that a reader does in it."""

import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

STACK = "Block ×6"  # noqa: RUF001
WIDE, PHONE = {"width": 1000, "height": 800}, {"width": 375, "height": 700}
_OUTSIDE = re.compile(r"^https?://(?!127\.0\.0\.1:)")
# A third of the cost of loading it again. The viewers start anew, as under instant navigation.
_RESTORE = """(html) => {
    const body = document.createElement("body");
    body.innerHTML = html;
    history.replaceState(null, "", location.pathname);
    document.body.replaceWith(body);
    scrollTo(0, 0);
}"""


class Reader:
    def __init__(self, browser, **device):
        self._size = PHONE if device.get("has_touch") else WIDE
        self._complaints = []
        self._page = browser.new_page(viewport=self._size, **device)
        self._page.add_init_script("history.scrollRestoration = 'manual'")
        self._page.on("pageerror", lambda error: self._complaints.append(error.stack))
        self._page.on("dialog", lambda dialog: (self._complaints.append("a dialog"), dialog.dismiss()))
        self._page.on("console", lambda line: line.type == "error" and self._complaints.append(line.text))
        self._page.on("request", lambda sent: _OUTSIDE.match(sent.url) and self._complaints.append(sent.url))

    def open(self, url):
        page = self._page
        page.set_viewport_size(self._size)
        page.emulate_media(media="screen", color_scheme="light", reduced_motion="reduce")
        page.mouse.move(0, 0)
        if url == page.url.partition("#")[0] and (body := _plain_body(url)):
            page.evaluate(_RESTORE, body)
        else:
            page.goto(url)
        return page

    def take_complaints(self):
        complaints, self._complaints = self._complaints, []
        return complaints


def _plain_body(url):
    """Of a page whose theme needs no script to set it up. Tests change nothing outside its body."""
    return url.startswith("file:") and "/alabaster/" in url and source_of(url).partition("<body>")[2]


def settle(page):
    """Waits out the few frames in which the viewer and the theme may still scroll."""
    page.evaluate("async () => { for (let n = 0; n < 5; n++) await new Promise(requestAnimationFrame) }")


def add_style(page, css):
    page.evaluate("css => document.body.appendChild(document.createElement('style')).append(css)", css)


def source_of(file_url):
    return Path(url2pathname(urlparse(file_url).path)).read_text("utf-8")


def box(figure, name):
    """The first box with that title."""
    title = figure.page.locator("text:first-of-type", has_text=re.compile(f"^{re.escape(name)}$"))
    return figure.locator(".gradviz-node", has=title).first


def titles(figure, selector=".gradviz-node"):
    return sorted(figure.locator(f"{selector} > text:first-of-type").all_text_contents())


def crumbs(figure):
    return figure.locator(".gradviz-crumb").all_text_contents()


def press(figure, label):
    figure.get_by_role("button", name=label, exact=True).click()


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")


def style(element, name):
    return element.evaluate("(element, name) => getComputedStyle(element).getPropertyValue(name)", name)


def width(figure):
    return figure.locator("svg").bounding_box()["width"]


def centre(element):
    area = element.bounding_box()
    return area["x"] + area["width"] / 2, area["y"] + area["height"] / 2


def text_centre(code, words):
    """Where the words are on the screen, whatever elements a highlighter has cut them into."""
    return code.evaluate(
        """(code, words) => {
            const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT), range = new Range();
            let at = code.textContent.indexOf(words);
            while (walker.nextNode().length <= at) at -= walker.currentNode.length;
            range.setStart(walker.currentNode, at);
            range.setEnd(walker.currentNode, at + 1);
            const {x, y, width, height} = range.getBoundingClientRect();
            return [x + width / 2, y + height / 2];
        }""",
        words,
    )


def code_of(figure):
    return figure.locator("xpath=preceding::pre[1]")
