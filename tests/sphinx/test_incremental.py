"""Ordinary builds, with no -E, keep the pages true."""

import shutil

from sites import labels

PAGE = ".. autograd-graph:: model.py\n"
# Every way that Python has to start a process raises an audit event.
NO_PROCESSES = """
import os, sys

def forbid(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn") and "NO_PROCESSES" in os.environ:
        os._exit(9)

sys.addaudithook(forbid)
"""


def size(site, builder="html"):
    return labels(site.page(builder=builder), "leaf")[0][1]


def test_a_second_build_starts_no_worker(site):
    site.configure(NO_PROCESSES)
    site.write("index.rst", PAGE)
    site.write("model.py", "w = torch.ones(2, requires_grad=True)")
    assert site.build(env={"NO_PROCESSES": "1"}).status == 9
    site.build()
    page = site.out / "html/index.html"
    first, written = page.read_bytes(), page.stat().st_mtime_ns

    assert site.build(env={"NO_PROCESSES": "1"}).status == 0
    assert page.stat().st_mtime_ns == written
    shutil.rmtree(site.out)
    assert site.build(env={"NO_PROCESSES": "1"}).status == 0
    assert page.read_bytes() == first


def test_a_page_follows_the_files_that_it_uses(site):
    site.write("index.rst", PAGE)
    site.write("model.py", "from sizes import N\nw = torch.ones(N, requires_grad=True)")
    site.build()
    assert site.page().select(".gradviz-error")

    site.write("sizes.py", "N = 2")
    site.build()
    site.build(builder="dirhtml")
    assert (size(site), size(site, "dirhtml")) == ("(2,)", "(2,)")

    site.write("sizes.py", "N = 3")
    assert "index.rst:1: ran because sizes.py changed" in site.build("-v").output
    site.build(builder="dirhtml")  # shares the doctrees, and finds the cache fresh
    assert (size(site), size(site, "dirhtml")) == ("(3,)", "(3,)")

    site.configure('gradviz_defaults = {"theme": "classic"}')
    assert site.build().summary == "0 ran, 1 from the cache, 0 failed"
    assert site.page().select(".gradviz-classic")


def test_a_builder_that_runs_nothing_shows_the_edited_source(site):
    site.write("index.rst", PAGE + "   :include-source:\n")
    for name in ("before", "after"):
        site.write("model.py", f"{name} = torch.ones(2, requires_grad=True)")
        assert site.build("-W", builder="text").status == 0
        assert f"{name} = torch" in (site.out / "text/index.txt").read_text()
    assert "no targets are out of date" in site.build(builder="text").output


def test_a_removed_page_is_forgotten(site):
    site.write("index.rst", "Text.\n")
    gone = site.write("gone.rst", ":orphan:\n\n" + PAGE)
    assert "There is no file" in site.build().warnings
    gone.unlink()
    assert site.build("-W").status == 0


def test_a_build_of_one_named_page_leaves_the_others_to_the_next_build(site):
    site.write("index.rst", PAGE)
    other = site.write("other.rst", ":orphan:\n\nText.\n")
    for number, files in [(2, []), (3, [other]), (3, [])]:
        site.write("model.py", f"w = torch.ones({number}, requires_grad=True)")
        assert site.build(*files).status == 0
    assert size(site) == "(3,)"


def test_a_warm_build_imports_nothing_for_running_or_drawing(site):
    site.configure("import atexit, sys\natexit.register(lambda: print('loaded:', *sys.modules))")
    site.write("index.rst", PAGE)
    site.write("model.py", "w = torch.ones(2, requires_grad=True)")
    site.build()
    loaded = set(site.build("-E").output.partition("loaded:")[2].split())
    assert "gradviz_core.cache.store" in loaded
    assert loaded.isdisjoint(["torch", "msgspec", "typst", "graphlib", "graphviz", "pygraphviz"])
    assert "gradviz_core.execution.client" not in loaded
