import os
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from browser.reader import Reader
from browser.server import serving
from browser.themes import build_site
from sites import REPOSITORY

_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # For speed: no emulated GPU, and no new process for each page.
    "--disable-gpu",
    "--disable-site-isolation-trials",
    "--process-per-site",
]


@pytest.fixture(scope="session")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """Gives the URL of a theme's page, and builds the theme's site on first use."""
    folder, base = tmp_path_factory.mktemp("themes"), tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with serving(folder) as origin:

        @cache
        def built(theme):
            build_site(theme, folder, shared / "themes-cache", f"{origin}/{theme}/out/html/")
            return f"{theme}/out/html"

        yield (
            lambda theme, page, served=False: f"{origin if served else folder.as_uri()}/{built(theme)}/{page}"
        )


@pytest.fixture(scope="session")
def readers(browser):
    """One window for each kind of device, kept from test to test."""
    return cache(lambda **device: Reader(browser, **device))


@pytest.fixture
def visit(readers):
    """Opens a URL. The test fails on any console error, and on any request that leaves the site."""
    used = set()

    def open_page(url, **device):
        reader = readers(**device)
        used.add(reader)
        return reader.open(url)

    yield open_page
    assert [complaint for reader in used for complaint in reader.take_complaints()] == []


@pytest.fixture
def sink(visit, address):
    """The kitchen sink from file://, in the theme that loads fastest."""
    return visit(address("alabaster", "sink.html"))


@pytest.fixture
def odd(visit, address):
    return visit(address("alabaster", "odd.html"))


@pytest.fixture(scope="session")
def node_module():
    """Finds a file that npm installed. Without it a test skips, except in CI."""

    def find(name):
        path = REPOSITORY / "node_modules" / name
        if not path.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing: run npm ci")
        return path

    return find
