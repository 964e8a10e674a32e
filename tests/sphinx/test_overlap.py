"""Pages are written while the blocks of later pages still run."""

import signal
import subprocess

from sites import DEADLINE, is_running, labels, wait_for

LEAF = "w = torch.ones({}, requires_grad=True)"


def page(*bodies):
    blocks = (
        ".. autograd-graph::\n   :timeout: 200\n\n   " + "\n   ".join(body.split("\n")) for body in bodies
    )
    return ":orphan:\n\n" + "\n\n".join(blocks) + "\n"


def test_a_page_waits_only_for_its_own_blocks(site):
    first = site.out / "html/a.html"
    site.write("index.rst", "Text.\n")
    site.write("a.rst", page(LEAF.format(2)))
    waits = f"import os, time\nwhile not os.path.exists({str(first)!r}):\n    time.sleep(0.01)\n"
    site.write("b.rst", page(waits + LEAF.format(3), "1 / 0"))
    site.write("c.rst", page(LEAF.format(2), "1 / 0"))  # twins, of one that works and of one that fails

    built = site.build("-W", "--keep-going")
    assert (built.status, built.summary) == (1, "3 ran, 0 from the cache, 2 failed")
    assert [line.split(": ")[0] for line in built.warnings.splitlines() if "WARNING" in line] == [
        "b.rst:14",
        "c.rst:11",
    ]
    assert [labels(site.page(name), "leaf")[0][1] for name in "abc"] == ["(2)", "(3)", "(2)"]
    assert [len(site.page(name).select(".gradviz-error")) for name in "abc"] == [0, 1, 1]

    written = first.stat().st_mtime_ns
    assert site.build().summary == "0 ran, 3 from the cache, 2 failed"
    assert first.stat().st_mtime_ns == written


def test_ctrl_c_in_sphinx_s_own_work_ends_the_runs(site):
    site.configure(
        """
        import time
        gradviz_jobs = 1

        def setup(app):
            app.connect("html-page-context", lambda *_: time.sleep(9999))
        """
    )
    site.write("index.rst", "Text.\n")
    loop = (
        "import os\nopen('draft', 'w').write(str(os.getpid()))\nos.rename('draft', 'pid')\nwhile True: pass"
    )
    site.write("later.rst", page(loop, "open('queued', 'w')").replace("200", "9999"))
    sphinx = subprocess.Popen(
        site.command(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    wait_for((site.root / "pid").exists)
    sphinx.send_signal(signal.SIGINT)
    assert sphinx.wait(DEADLINE) != 0
    assert not is_running((site.root / "pid").read_text())
    assert not (site.root / "queued").exists()
