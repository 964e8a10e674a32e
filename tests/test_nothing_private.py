"""A built site and its cache hold no secret that the author did not ask to show."""

import pytest

from sites import page_file, page_text, site_for

MODULE = '''
import torch

def fetch(token):
    return torch.ones(2)

def embed(w):
    h = w * fetch("FAKE-STRING") * fetch(f"{len('FAKE-NESTED')}")  # FAKE-COMMENT
    return h.exp() * fetch("""
        FAKE-LONG""").sum() * w

def build():
    """FAKE-DOCSTRING"""
    return embed(torch.ones(2, requires_grad=True))
'''
FAILS = """
import logging, os
logging.warning("fetching %s", os.environ["TOKEN"])
torch.load(os.path.expanduser("~/FAKE-FOLDER/w.pt"))
"""
BLOCKS = [
    (
        "",
        {"context": "", "nofigs": ""},
        "import private\nh = v + private.fetch('FAKE-NOFIGS')\n{'https://a.invalid/?FAKE-KEY': h}",
    ),
    ("", {"context": "", "include-source": ""}, "out = private.embed(h).to('cpu').sum()  # shown"),
    ("private:build", {"detail": "modules"}, ""),
    ("", {}, FAILS),
]


@pytest.mark.parametrize("host", ["sphinx", "mkdocs", "zensical"])
def test_hidden_code_and_errors_stay_out(tmp_path, host):
    setup = "import torch\nv = torch.ones(2, requires_grad=True).sin() * len('FAKE-SETUP')"
    site = site_for(host, tmp_path, setup=setup, path=[str(tmp_path / "src")])
    site.write("../src/private.py", MODULE)
    site.write(page_file(host), page_text(host, BLOCKS))
    built = site.build(env={"TOKEN": "FAKE-TOKEN"})
    assert built.summary == "3 ran, 0 from the cache, 1 failed"
    assert ("FAKE-TOKEN" in built.warnings, "FAKE-FOLDER" in built.warnings) == (True, True)

    published = [path for path in (site.out / "html").rglob("*.*") if "_sources" not in path.parts]
    for path in [*published, *tmp_path.glob("**/.gradviz_cache/**/*")]:
        if path.is_file():
            assert (b"FAKE" in path.read_bytes(), bytes(tmp_path) in path.read_bytes()) == (False, False), (
                path
            )
    tooltips = [title.text for title in site.page().select("svg title")]
    assert any('private.py: h = w * fetch("…") * fetch("…")' in text for text in tooltips)
    assert any("to('cpu').sum()  # shown" in text for text in tooltips)
    assert (
        site.page()
        .select_one(".gradviz-error")
        .text.endswith("FileNotFoundError. The build's log has the details.")
    )


def test_showing_a_functions_code_runs_nothing(site):
    site.write("private.py", MODULE)
    for options, summary in [({}, "1 ran, 0"), ({"include-source": ""}, "0 ran, 1")]:
        site.write("index.rst", page_text("sphinx", [("private:build", options, "")]))
        assert site.build().summary.startswith(summary)
    assert "FAKE-DOCSTRING" in site.page().select_one(".highlight").text


WRITES = """
import os
if not os.path.exists("data"):
    os.mkdir("data")
    torch.save(1, "data/licensed.pt")
    open("data/README.md", "w").write("# Licence")
    os.system("echo > from-a-program.txt")
    os.mkdir("report")
    open("report/index.html", "w").write("<img src=plot.png>")
    open("report/plot.png", "w").close()
for name in ("loss.svg", "linked.csv", "log.txt"):
    open(name, "w").write("1")
w = torch.ones({}, requires_grad=True)
"""


def test_mkdocs_publishes_only_the_written_files_that_a_page_refers_to(tmp_path):
    site = site_for("mkdocs", tmp_path)
    site.write("own.txt", "")
    site.write("other.md", '<a href="../linked.csv">Table</a> <a href="../report/">Report</a>')
    blocks = [[("", {}, WRITES.format(n))] for n in (1, 1, 2)]
    for number, page in enumerate(
        [*blocks, []]
    ):  # a first build, one from the cache, an edit, and no block at all
        site.write("index.md", page_text("mkdocs", page) + "![Loss](loss.svg)")
        site.build(env={"XDG_CACHE_HOME": str(tmp_path / f"home{number}")})  # as in a container
        published = {path.name for path in (site.out / "html").rglob("*")}
        assert published.isdisjoint(["data", "log.txt", "from-a-program.txt"])
        assert {"own.txt", "loss.svg", "linked.csv", "plot.png"} <= published
    site.write("log.txt", "Now it is the author's.")
    site.build()
    assert (site.out / "html/log.txt").exists()
