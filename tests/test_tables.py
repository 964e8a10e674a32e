"""The table of layers is each host's own table."""

import json
import re
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from sites import DEADLINE, MarkdownSite, page_file, page_text, site_for

CODE = """\
net = torch.nn.Sequential()
for name, width in {"stem_50%": 4, "a|b": 6, "zebra": 8}.items():
    net.add_module(name, torch.nn.Linear(width, width + 2))
    net.add_module(f"norm{width}", torch.nn.LayerNorm(width + 2) if width % 4 else torch.nn.Tanh())
net(torch.ones(1, 4))"""
BLOCKS = [
    ("", {"table": "", "show-flops": "", "depth": "1"}, CODE),
    ("", {"table": "", "nofigs": "", "depth": "1", "caption": "The *layers*", "name": "layers"}, CODE),
]
LAYERS = ["stem_50%", "norm4", "a|b", "norm6", "zebra", "norm8", "Total"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("cache"))

    def build(host, blocks=BLOCKS, **how):
        site = site_for(host, tmp_path_factory.mktemp(host), cache_dir=cache)
        if host == "mkdocs":
            settings = json.dumps({"setup": "import torch", "cache_dir": cache})
            site.configure(f"plugins: [search, gradviz: {settings}]")
        if host == "sphinx":
            with (site.root / "conf.py").open("a") as conf:
                conf.write('\nproject, version, copyright = "site", "1", "none"\n')
        site.write(page_file(host), page_text(host, blocks))
        strict = ["--strict"] if isinstance(site, MarkdownSite) else ["-W", "--keep-going"]
        return site, site.build(*strict, **how)

    return build


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", pytest.param("zensical", marks=pytest.mark.long)])
def test_a_page_has_real_tables_that_search_finds(built, host):
    site, done = built(host)
    assert done.status == 0, done.warnings
    page = site.page()
    tables = page.select("table.gradviz-table")
    assert [[cell.text for cell in table.select("td:first-child")] for table in tables] == [LAYERS] * 2
    assert [cell.text for cell in tables[0].select("tr.gradviz-total td")][3:5] == ["192", "304"]
    assert len(page.select("svg.gradviz-graph")) == 1
    assert page.select_one("#layers")
    assert page.select_one("caption em, .gradviz-table-caption em").text == "layers"
    assert page.text.count("2 for a multiply-add") == 2
    (index,) = (
        path
        for path in (site.out / "html").rglob("search*.js*")
        if re.search(r"index|search\.json", path.name)
    )
    assert "zebra" in index.read_text("utf-8")


@pytest.mark.parametrize("host", ["sphinx", "mkdocs"])
def test_a_lone_table_gets_the_stylesheet_and_needs_a_graph(built, host):
    site, done = built(host, [BLOCKS[1], ("", {"table": "", "nofigs": "", "caption": "Lost"}, "x = 1")])
    assert '"table" needs a graph' in done.warnings
    assert len(site.page().select("table.gradviz-table")) == 1
    assert site.page().select_one('link[href*="gradviz.css"]')


def test_epub(built):
    site, done = built("sphinx", builder="epub")
    assert done.status == 0, done.warnings
    with zipfile.ZipFile(site.out / "epub/site.epub") as book:
        tables = ElementTree.fromstring(book.read("index.xhtml")).findall(".//{*}table")
    assert [["".join(row[0].itertext()) for row in table.find("{*}tbody")] for table in tables] == [
        LAYERS
    ] * 2


def test_latex(built, program):
    site, done = built("sphinx", builder="latex")
    assert done.status == 0, done.warnings
    folder = site.out / "latex"
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "site.tex"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, timeout=DEADLINE)
    assert ran.returncode == 0, ran.stdout[-2000:]
    assert "Overfull" not in (folder / "site.log").read_text(errors="replace")
    text = subprocess.check_output([program("pdftotext"), "-layout", folder / "site.pdf", "-"], text=True)
    assert len(re.findall(r"zebra +Linear 8.10 +\(1, 10\) +90 +160 +53%", text)) == 2
    assert "Table 1: The layers" in text
