"""For ``make wine``: the main builds, in Windows' own Python and PyTorch.

Wine 8 can't load what is written in Rust, so this leaves out Zensical, and Typst with its PNG and PDF files.
"""

import os
import subprocess

import pytest

from sites import DEADLINE, REPOSITORY, Build, names, page_file, page_text, site_for

WINE = REPOSITORY / "build/wine"
ENVIRONMENT = {
    "WINEPREFIX": str(WINE / "prefix"),
    "WINEDEBUG": "-all",
    "WINEPATH": str(WINE / "python/Library/bin"),
    "WINEDLLOVERRIDES": "ucrtbase=n,b",  # Windows' own C library, since Wine 8's lacks what NumPy calls
    "KMP_AFFINITY": "disabled",  # torch's OpenMP calls a function that Wine lacks
}
CONNECT = "import sqlite3\ndatabase = sqlite3.connect('n.db')\n"
LOAD = CONNECT + "loaded = torch.ones(database.execute('select * from t').fetchone(), requires_grad=True)"
SAVE = CONNECT + "database.executescript('drop table if exists t; create table t as select %d')"
LOADER = "class Data:\n    __len__ = __getitem__ = lambda *_: 1\n"
LOADER += "list(torch.utils.data.DataLoader(Data(), num_workers=1))"


@pytest.fixture(scope="module", autouse=True)
def _end_wine():
    yield
    subprocess.run(["wineserver", "--kill"], env={**os.environ, **ENVIRONMENT}, check=False)


def python(folder, *arguments, **variables):
    # Python can't take over the streams of a Unix process unless they are pipes.
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = ["wine", WINE / "python/python.exe", *arguments]
    with subprocess.Popen(
        command, cwd=folder, env={**os.environ, **ENVIRONMENT, **variables}, **streams
    ) as run:
        try:
            status = run.wait(DEADLINE)
        finally:
            run.kill()
        # Wine's own services inherit the pipes, and may never close them.
        for pipe in (run.stdout, run.stderr):
            os.set_blocking(pipe.fileno(), False)
        return Build(
            status, *((pipe.read() or b"").decode().replace("\r", "") for pipe in (run.stdout, run.stderr))
        )


def build(site, host, blocks, **variables):
    site.write(page_file(host), page_text(host, blocks))
    arguments = ["--no-color", "docs", "out/html"] if host == "sphinx" else ["build"]
    return python(site.root.parent, "-m", host, *arguments, **variables)


@pytest.mark.parametrize("host", ["sphinx", "mkdocs"])
def test_a_site(tmp_path, host):
    site = site_for(host, tmp_path, jobs=2)
    site.write("mine.py", "n = 2")

    def blocks(size):
        return [
            ("", {"show-grads": ""}, "from mine import n\nw = torch.ones(n, requires_grad=True)\nw.sum()"),
            ("", {}, LOAD),
            ("", {"nofigs": ""}, SAVE % size),
            ("", {}, "net = torch.nn.Linear(2, 2)\ntorch.optim.SGD(net.parameters())\nnet(torch.ones(2))"),
        ]

    assert build(site, host, blocks(3)).summary == "4 ran, 0 from the cache, 0 failed"
    assert {"loaded", "w"} <= set(names(site.page(), "leaf") + names(site.page(), "output"))
    assert (
        build(site, host, blocks(3), GRADVIZ_EXECUTE="never").summary == "0 ran, 4 from the cache, 0 failed"
    )
    assert build(site, host, blocks(7)).summary == "2 ran, 2 from the cache, 0 failed"
    assert "(7,)" in site.page().text


def test_linux_can_use_the_cache(tmp_path):
    site = site_for("sphinx", tmp_path)
    site.write("data/n.txt", "2")
    build(site, "sphinx", [("", {}, "torch.ones(int(open('data/n.txt').read()), requires_grad=True)")])
    assert site.build("-E", env={"GRADVIZ_EXECUTE": "never"}).summary == "0 ran, 1 from the cache, 0 failed"


def test_failures(tmp_path):
    site = site_for("sphinx", tmp_path)
    codes = [({}, "print('one')\nprint('two')\n1 / 0"), ({}, LOADER), ({"timeout": 1}, "while True: pass")]
    log = build(site, "sphinx", [("", options, code) for options, code in codes]).warnings
    assert len(site.page().select(".gradviz-error")) == 3
    assert "  one\n  two" in log
    assert "Data is defined in a block" in log
    assert "timed out" in log


@pytest.fixture
def other_drive(tmp_path):
    """Drive Q, with a model on it."""
    (tmp_path / "q").mkdir()
    (tmp_path / "q/model.py").write_text("import torch\nw = torch.ones(2, requires_grad=True)\nw * 2")
    (tmp_path / "here").mkdir()
    python(tmp_path, "-V")  # this makes the prefix
    (link := WINE / "prefix/dosdevices/q:").symlink_to(tmp_path / "q")
    yield tmp_path / "here"
    link.unlink()


@pytest.mark.parametrize("source", ["../q/model.py", "Q:\\model.py"])
def test_the_command_line(other_drive, source):
    main = "import sys; from gradviz_core.api.cli import main; sys.exit(main())"
    done = python(other_drive, "-c", main, "draw", source, "-o", "graph.svg")
    assert done.status == 0, done.warnings
    assert "MulBackward0" in (other_drive / "graph.svg").read_text()


def test_a_block_from_another_drive(other_drive):
    site = site_for("sphinx", other_drive)
    blocks = [("Q:/model.py", {}, ""), ("", {}, "exec(open('Q:/model.py').read())\nw * 3")]
    assert build(site, "sphinx", blocks).summary == "2 ran, 0 from the cache, 0 failed"
    assert build(site, "sphinx", blocks).summary == "0 ran, 2 from the cache, 0 failed"
