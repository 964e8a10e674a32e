"""All blocks run before a page is written."""

import subprocess
import sys

from sites import DEADLINE, labels, wait_for

LEAF = "w = torch.ones({}, requires_grad=True)"


def page(*bodies):
    blocks = (
        ".. autograd-graph::\n   :timeout: 200\n\n   " + "\n   ".join(body.split("\n")) for body in bodies
    )
    return ":orphan:\n\n" + "\n\n".join(blocks) + "\n"


def test_equal_blocks_run_once_and_fail_at_their_own_lines(site):
    first = site.out / "html/a.html"
    site.write("index.rst", "Text.\n")
    site.write("a.rst", page(LEAF.format(2)))
    site.write("b.rst", page("pass\n" + LEAF.format(3), "1 / 0"))
    site.write("c.rst", page(LEAF.format(2), "1 / 0"))

    built = site.build("-W", "--keep-going")
    assert (built.status, built.summary) == (1, "3 ran, 0 from the cache, 2 failed")
    assert [line.split(": ")[0] for line in built.warnings.splitlines() if "WARNING" in line] == [
        "b.rst:12",
        "c.rst:11",
    ]
    assert [labels(site.page(name), "leaf")[0][1] for name in "abc"] == ["(2,)", "(3,)", "(2,)"]
    assert [len(site.page(name).select(".gradviz-error")) for name in "abc"] == [0, 1, 1]

    written = first.stat().st_mtime_ns
    assert site.build().summary == "0 ran, 3 from the cache, 2 failed"
    assert first.stat().st_mtime_ns == written


def test_the_build_after_a_killed_one_makes_up_for_it(site):
    site.write("index.rst", "Home\n====\n\n.. toctree::\n\n   a\n   b\n   c\n")
    site.write("a.rst", "A\n=\n")
    site.write("b.rst", "B\n=\n")
    site.write("c.rst", "Old title\n=========\n")
    assert site.build().status == 0

    site.write("logo.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>')
    site.write("a.rst", "A\n=\n\nZebra.\n\n.. image:: logo.svg\n")
    hold = site.write("hold", "")
    waits = "import os, time\nopen('begun', 'w')\nwhile os.path.exists('hold'):\n    time.sleep(0.01)\n"
    site.write("b.rst", page(waits + LEAF.format(2)) + "\nB\n=\n")
    site.write("c.rst", "New title\n=========\n")
    sphinx = subprocess.Popen(site.command(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for((site.root / "begun").exists)
    sphinx.kill()
    sphinx.wait(DEADLINE)
    hold.unlink()

    assert site.build("-W").status == 0
    assert "New title" in site.page().select_one(".toctree-wrapper").text
    assert (site.out / "html/_images/logo.svg").exists()
    assert "zebra" in (site.out / "html/searchindex.js").read_text()
    assert "no targets are out of date" in site.build().output


def test_files_that_a_block_writes_are_published(site):
    site.configure('html_static_path = ["static"]\nhtml_extra_path = ["extra"]')
    site.write("static/old.txt", "old")
    site.write("extra/other.txt", "other")
    site.write("weights.pt", "old")
    writes = (
        "for name in ('static/old.txt', 'extra/new.txt'):\n    open(name, 'w').write('new')\n"
        "torch.save(torch.ones(1), 'weights.pt')\n"
    )
    site.write("index.rst", page(writes + LEAF.format(2)) + "\n:download:`weights.pt`\n")
    assert site.build("-W").status == 0
    out = site.out / "html"
    assert [(out / name).read_text() for name in ("_static/old.txt", "new.txt")] == ["new", "new"]
    [download] = out.glob("_downloads/*/weights.pt")
    assert download.read_bytes() == (site.root / "weights.pt").read_bytes() != b"old"


def test_a_picture_gets_the_longest_timeout_of_the_blocks_that_show_it(site):
    dot = site.write(
        "dot",
        f"""
        #!{sys.executable}
        import sys, time, pygraphviz
        if "-V" in sys.argv:
            sys.exit()
        open({str(site.root / "drawing")!r}, "w")
        time.sleep(3)
        sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.read()).draw(format="json0", prog="dot"))
        """,
    )
    dot.chmod(0o755)
    site.configure(f"gradviz_dot = {str(dot)!r}\ngradviz_defaults = {{'detail': 'full'}}")
    site.write("index.rst", "Text.\n")
    site.write("a.rst", page(LEAF.format(2)).replace("200", "3"))
    waits = "import os, time\nwhile not os.path.exists('drawing'):\n    time.sleep(0.01)"
    site.write("b.rst", page(waits).replace(":timeout:", ":nofigs:\n   :timeout:"))
    site.write("c.rst", page(LEAF.format(2)))
    assert site.build("-W").status == 0
    assert [labels(site.page(name), "leaf")[0][:2] for name in "ac"] == [["w", "(2,)"]] * 2


def test_the_authors_modules_shadow_nothing_that_we_import(site):
    for name in ("types", "random", "json", "html", "graphviz", "pygraphviz", "msgspec"):
        site.write(f"lib/{name}.py", "raise SystemExit('shadowed')")
    site.write("lib/sizes.py", "N = 5")
    site.configure("import os, sys\nsys.path.insert(0, os.path.abspath('lib'))")
    site.write("index.rst", page("import sizes\n" + LEAF.format("sizes.N")))
    assert site.build("-W").warnings == ""
    assert labels(site.page(), "leaf")[0][:2] == ["w", "(5,)"]
