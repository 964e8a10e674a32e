"""In a real environment that has everything but torch."""

import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from sites import DEADLINE, REPOSITORY, names

PAGE = """
.. autograd-graph::

   w = torch.ones(3, requires_grad=True)
   w.sum()
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not path.name.startswith(("torch", "functorch", "numpy")):
            (packages / path.name).symlink_to(path)
    return folder / "bin/python"


def test_it_says_how_to_install_torch(site, python):
    site.write("index.rst", PAGE)
    build = site.build(python=python)
    assert build.status == 0
    assert "index.rst:1: WARNING: PyTorch is not installed" in build.warnings
    assert "pip install torch" in build.warnings
    assert "ModuleNotFoundError" in site.page().select_one(".gradviz-error").text


def test_a_site_builds_from_its_cache_in_another_folder(site, python):
    site.write("index.rst", PAGE)
    site.build()
    site.root = site.root.rename(site.root.with_name("moved"))
    site.out = site.out.with_name("out2")
    site.write("index.rst", PAGE.replace("::", "::\n   :direction: right"))
    build = site.build("-W", python=python, env={"GRADVIZ_EXECUTE": "never"})
    assert (build.status, build.summary) == (0, "0 ran, 1 from the cache, 0 failed")
    assert names(site.page(), "leaf") == ["w"]


def test_a_saved_graph_is_drawn(tmp_path, python):
    command = [python, "-c", "import sys, gradviz_core.api.cli as c; sys.exit(c.main())", "draw"]
    source = REPOSITORY / "tests/data/graph_v1.json"
    subprocess.run([*command, source, "-o", tmp_path / "a.svg"], check=True, timeout=DEADLINE)
    assert "SigmoidBackward0" in (tmp_path / "a.svg").read_text()


def test_two_graphs_are_compared(tmp_path, python):
    command = [python, "-c", "import sys, gradviz_core.api.cli as c; sys.exit(c.main())", "diff"]
    old, new = REPOSITORY / "tests/data/graph_v1.json", tmp_path / "new.json"
    new.write_text(old.read_text().replace("Sigmoid", "Tanh"))
    done = subprocess.run(
        [*command, old, new, "-o", tmp_path / "a.html"], capture_output=True, timeout=DEADLINE
    )
    assert (done.returncode, done.stdout.strip()) == (1, b"new.json: sigmoid became tanh")
    assert "TanhBackward0" in (tmp_path / "a.html").read_text()
