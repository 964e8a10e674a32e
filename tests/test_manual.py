"""The manual's own pages."""

import ast
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from bs4 import BeautifulSoup

from released import OPTIONS, SETTINGS
from sites import DEADLINE, REPOSITORY, Site


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("manual") / "docs")
    shutil.copytree(
        REPOSITORY / "docs", site.root, dirs_exist_ok=True
    )  # with the cache of "make demo", if any
    build = site.build("-W")
    assert (build.status, build.warnings) == (0, "")
    return site


def test_the_gallery_has_torchvizs_nodes_and_edges(manual, tmp_path):
    classic = Site(tmp_path / "docs")
    shutil.copytree(manual.root, classic.root, dirs_exist_ok=True)
    # torchviz has no counts on record for the large models.
    gallery = (classic.root / "gallery.rst").read_text()
    classic.write("gallery.rst", re.sub(r"(?s)\nResNet-50\n.*(?=\nAlexNet\n)", "", gallery))
    with (classic.root / "conf.py").open("a") as conf:
        conf.write('gradviz_defaults = {"detail": "full", "theme": "classic"}\n')
        conf.write('root_doc, include_patterns, suppress_warnings = "gallery", ["gallery.rst"], ["ref"]\n')
        conf.write("gradviz_autodoc = []\n")
    assert classic.build("-W").status == 0
    counts = {
        figure["id"]: (len(figure.select(".gradviz-node")), len(figure.select(".gradviz-edge")))
        for figure in classic.page("gallery").select("figure[id^=gallery]")
    }
    assert counts == {
        "gallery-mlp": (14, 13),
        "gallery-mlp-saved": (18, 17),
        "gallery-mlp-double": (25, 27),
        "gallery-alexnet": (60, 59),
        "gallery-alexnet-double": (89, 112),
        "gallery-lstm": (25, 27),
    }


def test_the_teachers_figures_have_their_words_in_ten_lines_of_options(manual):
    claims = {
        "add-and-norm": {"Add & Norm": 5, "Feed forward": 2, "Multi-head attention": 3},
        "attention": {f"{name} (B, T, C) → (B, H, T, dk)": 1 for name in "QKV"},
        "gates": {"Forget gate": 1, "Input gate": 1, "Output gate": 1, "\N{GREEK SMALL LETTER SIGMA}": 3},
        "three-steps": {"tanh": 3} | dict.fromkeys(["h0", "h1", "h2", "h3", "x1", "x2", "x3"], 1),
        "pre-activation": {"Weight": 4, "BN": 4, "ReLU": 4},
    }
    page, source = manual.page("gallery"), (manual.root / "gallery.rst").read_text()
    for name, counts in claims.items():
        texts = [text.text for text in page.select(f"#gallery-{name} svg text")]
        assert {text: texts.count(text) for text in counts} == counts
        options = source.partition(f"   :name: gallery-{name}\n")[0].rpartition(".. autograd-graph::")[2]
        assert len(options.splitlines()[1:]) <= 10


def test_the_reference_has_every_option_and_setting(manual):
    terms = manual.page("reference").select("article dt")
    entries = {term.text: term.find_next("dd").text.strip() for term in terms}
    assert list(entries) == [*OPTIONS, *SETTINGS]
    assert entries["show-saved"] == "Flag. Draw the tensors saved for backward."
    assert entries["timeout"].endswith("Default: 60.")
    assert "Default" not in entries["caption"]


def test_the_page_of_errors_quotes_real_messages(manual):
    packages = ("gradviz_core", "mkdocs_gradviz", "sphinx_gradviz")
    trees = [ast.parse(path.read_text()) for name in packages for path in (REPOSITORY / name).rglob("*.py")]
    texts = [
        str(node.value).lower() for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    ]
    quotes = [" ".join(code.text.split()).lower() for code in manual.page("errors").select("article dt code")]
    assert len(quotes) > 50
    assert [quote for quote in quotes if not any(quote in text for text in texts)] == []


def test_the_tutorials_figures_say_what_its_text_does(manual):
    page = manual.page("tutorial")
    claims = {
        "chain-rule": ["grad 30", "grad 10", "value 25"],
        "two-uses": ["∂ 6", "∂ 5", "grad 11"],
        "detach": ["grad 24", "grad 12", "value 36", "gradient stops here"],
        "in-place": ["changed in place", "backward fails here"],
        "twice": ["freed by backward", "backward fails here"],
        "slice": ["grad [5, 10, 0]"],
        "custom": ["grad 0", "grad 1"],
        "second-derivative": ["value 48", "grad 24"],
        "checkpoint": ["keeps 1 MiB", "keeps 64 KiB"],
        "nan": ["first infinite gradient"],
    }
    for name, expected in claims.items():
        assert set(expected) <= {text.text for text in page.select(f"figure#{name} svg text")}, name


def test_the_page_on_api_docs_gets_its_figure_from_the_setting(manual):
    texts = {text.text for text in manual.page("api-docs").select("dl.py figure.gradviz svg text")}
    assert {"logits", "target", "weight"} <= texts


def test_the_users_pages_have_under_20_000_words():
    assert 10_000 < sum(len(path.read_text().split()) for path in REPOSITORY.glob("docs/*.rst")) < 20_000


def test_the_readme_links_to_every_page_and_no_link_is_dead():
    readme, changelog = (
        set(re.findall(r"]\((docs/[^)#]*)", (REPOSITORY / name).read_text()))
        for name in ("README.md", "CHANGELOG.md")
    )
    pages = {
        path.relative_to(REPOSITORY).as_posix()
        for folder in ("docs", "docs/contributing")
        for path in (REPOSITORY / folder).glob("*.rst")
    }
    assert readme - {"docs/readme.svg"} == pages - {"docs/index.rst"}
    assert changelog <= pages


def test_the_contributors_pages_name_real_files_and_quote_their_own_picture(manual):
    folder = REPOSITORY / "docs/contributing"
    text = "".join(
        (folder / f"{name}.rst").read_text() for name in ("architecture", "changing", "reasons", "testing")
    )
    paths = re.findall(r"``(\w+/[\w/.]*)``", text)
    assert len(paths) > 40
    roots = REPOSITORY / "gradviz_core", REPOSITORY
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []

    page = manual.page("contributing/architecture")
    quoted = BeautifulSoup(page.select_one(".highlight-xml").text, "html.parser").g
    (drawn,) = (box for box in page.select("#architecture-example .gradviz-node") if box.find(string="fc"))
    assert (drawn["class"], drawn["data-inside"]) == (quoted["class"], quoted["data-inside"])
    assert [text.text for text in drawn.select("text")] == [text.text for text in quoted.select("text")]


def test_the_readmes_picture_is_what_its_block_draws(tmp_path):
    block = re.search(
        r"```rst\n\.\. autograd-graph::\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S
    )[1]
    (tmp_path / "block.py").write_text(textwrap.dedent(block))
    command = [
        sys.executable,
        "-c",
        "import gradviz_core.api.cli as c; c.main()",
        "draw",
        "block.py",
        "-o",
        "a.svg",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=DEADLINE)
    fresh, committed = (
        re.findall(r">([^<]+)</text>", path.read_text())
        for path in (tmp_path / "a.svg", REPOSITORY / "docs/readme.svg")
    )
    assert fresh == committed != []
