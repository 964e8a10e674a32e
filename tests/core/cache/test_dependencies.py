"""Inputs besides the files that a run opens: installed builds, import locations, variables and listings."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from batches import block, run
from gradviz_core.hashing import hash_bytes
from sites import REPOSITORY


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/docs").mkdir(parents=True)
    return tmp_path / "project/docs"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def build(root, *codes, options=None, **settings):
    """Give the ``n`` that each code sets, and why it ran."""
    blocks = [block(root, f"{code}\ntorch.ones(n, requires_grad=True)", **options or {}) for code in codes]
    results = run(root, blocks, pictures=False, **settings).results
    assert [result.problem for result in results if result.problem] == []
    return [(result.graph.nodes[0].shape[0], result.ran_because or None) for result in results]


def sizes_that_ran(outcomes):
    return [size if reason else None for size, reason in outcomes]


def install(site, n, *, by_name=False):
    """Install version 1 of "toy", with pip, from a wheel."""
    wheel = site.parent / "toy-1-py3-none-any.whl"
    files = {
        "toy.py": f"n = {n}",
        "toy-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy\nVersion: 1\n",
        "toy-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [f"{name},sha256={hash_bytes(text.encode())},{len(text)}" for name, text in files.items()]
    files["toy-1.dist-info/RECORD"] = "\n".join([*rows, "toy-1.dist-info/RECORD,,"])
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    shutil.rmtree(site, ignore_errors=True)
    what = ["--find-links", wheel.parent, "toy"] if by_name else [wheel]
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--quiet", "--no-index", "--target", site]
    subprocess.run([*pip, "--disable-pip-version-check", *what], check=True)


@pytest.mark.parametrize("by_name", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_wheel_that_is_built_again_at_the_same_version(root, by_name):
    site = root.parent / "site-packages"
    outcomes = []
    for n in (2, 2, 33):
        install(site, n, by_name=by_name)
        outcomes += build(root, "from toy import n", path=[site])
    assert outcomes[1:] == [(2, None), (33, "another build of toy 1 is installed")]


def test_an_import_that_now_finds_the_authors_module(root):
    site, checkout = root.parent / "site-packages", root.parent / "checkout"
    install(site, 2)
    write(checkout / "toy.py", "n = 3")
    codes = "from toy import n", "import colorsys\nn = getattr(colorsys, 'n', 1)"
    assert sizes_that_ran(build(root, *codes, path=[site])) == [2, 1]
    assert sizes_that_ran(build(root, *codes, path=[site])) == [None, None]
    assert build(root, *codes, path=[checkout, site]) == [
        (3, "toy is now imported from another place"),
        (1, None),
    ]
    assert sizes_that_ran(build(root, *codes, path=[site])) == [2, None]
    write(root / "toy.py", "n = 4")
    write(root / "colorsys.py", "n = 5")
    assert sizes_that_ran(build(root, *codes, path=[site])) == [4, 5]


def test_a_release_that_gives_way_to_an_editable_install(root):
    site, checkout = root.parent / "site-packages", root.parent / "checkout"
    install(site, 2)
    write(checkout / "toy.py", "n = 3")
    assert sizes_that_ran(build(root, "from toy import n", path=[site, checkout])) == [2]
    (site / "toy.py").unlink()
    write(site / "toy-1.dist-info/direct_url.json", json.dumps({"dir_info": {"editable": True}}))
    assert sizes_that_ran(build(root, "from toy import n", path=[site, checkout])) == [3]


def test_environment_variables(root, monkeypatch):
    write(root / "mine.py", "import os\nn = int(os.getenv('WIDTH', 1))")
    codes = [
        "import os\nn = int(os.environ.get('WIDTH', 1))",
        "from mine import n",
        "import os\nn = 1 + ('WIDTH' in os.environ)",
        "import os\nn = len(os.path.expandvars('$WIDTH'))",
        "import gettext\ngettext.find('none')\nn = 1",  # reads LANGUAGE for itself
    ]
    assert sizes_that_ran(build(root, *codes)) == [1, 1, 1, 6, 1]
    monkeypatch.setenv("WIDTH", "3")
    monkeypatch.setenv("LANGUAGE", "fr")
    assert [size for size, _ in build(root, *codes, execute="never")] == [1, 1, 1, 6, 1]
    outcomes = build(root, *codes)
    assert sizes_that_ran(outcomes) == [3, 3, 2, 1, None]
    assert outcomes[0][1] == "the environment variable WIDTH changed"
    assert sizes_that_ran(build(root, *codes)) == [None] * 5
    monkeypatch.setenv("WIDTH", "40")
    assert sizes_that_ran(build(root, *codes)) == [40, 40, 2, 2, None]


def test_an_entry_is_the_same_whatever_a_secret_is(root, monkeypatch):
    entries = []
    for token in ("swordfish", "blackbird"):
        monkeypatch.setenv("TOKEN", token)
        assert sizes_that_ran(build(root, "import os\nn = len(os.environ['TOKEN'])")) == [9]
        entries += [path.read_text() for path in root.glob(".gradviz_cache/runs/*")]
        files = [path for path in root.glob(".gradviz_cache/**/*") if path.is_file()]
        assert not any(token in path.read_text() for path in files)
    assert entries[0] == entries[1]


def test_compiled_code_can_still_read_a_variable(root):
    code = (
        "import os\n@torch.compile(backend='eager', fullgraph=True)\n"
        "def f(x):\n    return x * int(os.environ.get('SCALE', '3'))\nn = int(f(torch.ones(())))"
    )
    assert sizes_that_ran(build(root, code)) == [3]


def test_a_folder_that_was_listed_gains_a_file(root):
    data = root.parent / "data [1]"
    write(data / "a.bin")
    lists = ["os.listdir(d)", "os.scandir(d)", "Path(d).iterdir()", "next(os.walk(d))[2]"]
    globs = [
        "glob.glob('*.bin', root_dir=d)",
        "glob.glob(glob.escape(d) + '/*.bin')",
        "Path(d).glob('*.bin')",
    ]
    start = "import glob, os\nfrom pathlib import Path\nd = '../data [1]'\n"
    codes = [f"{start}n = len(list({call}))" for call in (*lists, *globs, "Path(d).rglob('*.bin')")]
    assert sizes_that_ran(build(root, *codes)) == [1] * 8
    assert sizes_that_ran(build(root, *codes)) == [None] * 8
    write(data / "notes.txt")
    assert sizes_that_ran(build(root, *codes)) == [2] * 4 + [None] * 4
    write(data / "b.bin")
    assert sizes_that_ran(build(root, *codes)) == [3] * 4 + [2] * 4
    write(data / "inner/c.bin")
    assert sizes_that_ran(build(root, *codes))[4:] == [None, None, None, 3]
    moved = root.parent.rename(root.parent.with_name("moved")) / "docs"
    assert sizes_that_ran(build(moved, *codes, execute="never")) == [None] * 8


def test_listings_that_are_no_input(root):
    write(root / "mine.py", "n = 2")
    codes = [
        "import importlib.metadata\nlist(importlib.metadata.distributions())\nfrom mine import n",
        "import os, shutil\nos.mkdir('own')\ntorch.save(1, 'own/a')\nn = len(os.listdir('own'))\n"
        "shutil.rmtree('own')",
        "import pkgutil\nn = len(list(pkgutil.iter_modules(['../site-packages'])))",
    ]
    write(root.parent / "site-packages/a.py")
    build(root, *codes)
    write(root / "new.rst")
    write(root.parent / "site-packages/b.py")
    assert build(root, *codes) == [(2, None), (1, None), (1, None)]


def test_depends_follows_a_symlinked_folder(root):
    write(root.parent / "store/a.bin", "1")
    (root / "data").mkdir()
    (root / "data/linked").symlink_to(root.parent / "store")
    (root.parent / "store/circle").symlink_to(root / "data")
    build(root, "n = 1", options={"depends": "data"})
    write(root.parent / "store/a.bin", "2")
    assert build(root, "n = 1", options={"depends": "data"}) == [(1, "data/linked/a.bin changed")]


def test_an_editable_installs_metadata_is_no_input(root):
    source = root.parent / "src"
    write(source / "mine.py", "from importlib.metadata import version\nn = int(version('mine'))")
    write(source / "mine.egg-info/PKG-INFO", "Name: mine\nVersion: 2\n")
    build(root, "from mine import n", path=[source])
    shutil.rmtree(source / "mine.egg-info")  # git ignores it
    assert build(root, "from mine import n", path=[source], execute="never") == [(2, None)]


def test_a_standard_library_that_sysconfig_names_through_a_symlink(root, tmp_path, monkeypatch):
    """Set Python up as Homebrew does."""
    (tmp_path / "opt").symlink_to(sysconfig.get_path("stdlib"))
    write(
        tmp_path / "brew/sitecustomize.py",
        "import sysconfig\nreal = sysconfig.get_path\n"
        f"link = {str(tmp_path / 'opt')!r}\n"
        "sysconfig.get_path = lambda n, *a, **k: link if 'stdlib' in n else real(n, *a, **k)",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "brew"), prepend=":")
    code = "import colorsys, sysconfig\nn = 1 + sysconfig.get_path('stdlib').endswith('opt')"
    assert sizes_that_ran(build(root, code)) == [2]
    (entry,) = root.glob(".gradviz_cache/runs/*")
    used = json.loads(entry.read_text())["used"]
    assert used["modules"] == used["files"] == {}


def test_a_timeout_is_no_part_of_the_address(root):
    build(root, "n = 2")
    assert build(root, "n = 2", options={"timeout": 90}, execute="never") == [(2, None)]


def test_an_entry_whose_address_holds_a_timeout_outlives_a_change_of_it(root):
    shutil.copytree(REPOSITORY / "tests/data/site_v1", root, dirs_exist_ok=True)
    for timeout in (90, 120):
        blocks = [
            block(root, "n = int(open('size.txt').read())", context="", nofigs=True, depends="*.txt"),
            block(root, "from model import build\nbuild(n)", context="", timeout=timeout),
        ]
        report = run(root, blocks, execute="never", cache_dir="cache")
        assert report.summary == "0 ran, 2 from the cache, 0 failed"
