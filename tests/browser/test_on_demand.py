"""A page with many models holds only what shows. What a click opens is loaded then, also from file://."""

import re

import pytest
from playwright.sync_api import expect

from browser.reader import box, crumbs, press
from sites import page_file, page_text, site_for

NET = """
from torch import nn
layers = [nn.TransformerEncoderLayer(8, 2, 16) for _ in range(2)]
net = nn.Sequential(nn.Linear(4, 8), *layers, nn.Linear(8, 2))
net(torch.ones(3, 1, 4))
"""
FIGURES = 12
FILES = "html/*/gradviz/????????-*.js"


@pytest.fixture(scope="module", params=["sphinx", pytest.param("mkdocs", marks=pytest.mark.long)])
def site(request, tmp_path_factory):
    host = request.param
    site = site_for(host, tmp_path_factory.mktemp("heavy"))
    if host == "mkdocs":  # whose own theme loads files from other sites
        with (site.root.parent / "mkdocs.yml").open("a") as config:
            config.write("\ntheme: {name: material, font: false}")
    site.write(page_file(host), page_text(host, [("", {}, NET)]))
    site.write(page_file(host, "zoo/all"), page_text(host, [("", {}, NET)] * FIGURES))
    assert site.build().status == 0
    site.host = host
    site.heavy = site.out / "html" / ("zoo/all.html" if host == "sphinx" else "zoo/all/index.html")
    return site


def test_only_a_heavy_page_is_taken_apart(site):
    light, heavy = site.page(), site.page("zoo/all")
    assert (len(light.select("gradviz-viewer template")), light.select("[data-on-demand]")) == (1, [])
    assert (heavy.select("gradviz-viewer template"), len(heavy.select("[data-on-demand]"))) == ([], FIGURES)
    whole, shown = (len(str(page.select_one("gradviz-viewer"))) for page in (light, heavy))
    assert shown < whole / 3


def test_a_click_a_search_and_an_address_each_load_it(site, visit):
    page = visit("about:blank")
    requests = []
    page.on(
        "request", lambda sent: re.search(r"gradviz/\w{8}-\w+\.js", sent.url) and requests.append(sent.url)
    )
    page = visit(site.heavy.as_uri())
    first, second, *_ = page.locator("figure.gradviz").all()
    expect(first.get_by_role("toolbar")).to_be_attached()
    assert requests == []

    box(first, "Linear").click()
    expect(box(first, "AddmmBackward0")).to_be_visible()
    assert (len(requests), crumbs(first)[-1]) == (1, "net.0 · Linear")
    opened = page.url

    second.hover()
    press(second, "Find a node")
    page.keyboard.type("1.norm2")
    expect(second.locator(".gradviz-count")).to_contain_text("net.1.norm2")
    assert page.locator("[data-on-demand]").count() == FIGURES - 2

    visit("about:blank")
    expect(box(visit(opened).locator("figure.gradviz").first, "AddmmBackward0")).to_be_visible()


def test_a_file_that_is_missing_is_told_and_tried_again(site, visit, readers):
    (path,) = site.out.glob(FILES)
    visit("about:blank")
    figure = visit(site.heavy.as_uri()).locator("figure.gradviz").first
    hidden = path.rename(path.with_suffix(".gone"))
    box(figure, "Linear").click()
    expect(figure.get_by_role("alert")).to_have_text("The inside of this figure can't be loaded.")
    hidden.rename(path)
    assert len(readers().take_complaints()) == 1
    box(figure, "Linear").click()
    expect(box(figure, "AddmmBackward0")).to_be_visible()
    assert figure.get_by_role("alert").count() == 0


def test_a_page_that_gets_light_leaves_no_files(site):
    site.write(page_file(site.host, "zoo/all"), page_text(site.host, [("", {}, NET)]))
    assert site.build().status == 0
    assert list(site.out.glob(FILES)) == []
