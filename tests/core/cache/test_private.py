"""A cache can be committed: it gives nothing of the machine away, and "never" asks nothing of the machine."""

import shutil
import subprocess

import pytest

from batches import block, run
from gradviz_core import machine
from gradviz_core.cache.checkout import Checkout
from gradviz_core.cache.key import new_secret
from gradviz_core.hashing import hash_file

LEAF = "\ntorch.ones(n, requires_grad=True)"
FILES = {
    ".gitignore": "secrets.yaml\n_built.py\n/docs/data/*.pt\nlocal.cfg\n",
    "secrets.yaml": "2",
    "lib/__init__.py": "from ._built import n",
    "lib/_built.py": "n = 2",
    "docs/data/a.txt": "2",
    "docs/data/b.pt": "2",
    "docs/data/.DS_Store": "",
    "../private/client-x.txt": "2",
    "../.netrc": "machine example.invalid password hunter2",
}
CODES = {
    "ignored": "n = int(open('../secrets.yaml').read())",
    "module": "from lib import n",
    "home": "import os\nn = int(open(os.path.expanduser('~/private/client-x.txt')).read())",
    "listing": "import os\nn = len([name for name in os.listdir('data') if name[0] != '.'])",
    "absent": "import os\nn = 2 + os.path.exists('local.cfg')",
    "library": "import netrc\nn = len(netrc.netrc().hosts) + 1",
    "tracked": "n = int(open('data/a.txt').read())",
}


def git(folder, *words):
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *words], cwd=folder, check=True
    )


def build(top, **settings):
    root = top / "docs"
    blocks = {name: block(root, code + LEAF) for name, code in CODES.items()}
    blocks["depends"] = block(root, "n = 2" + LEAF, depends="data, ../secrets.yaml")
    results = run(root, list(blocks.values()), pictures=False, path=[top], **settings).results
    return dict(zip(blocks, results, strict=True))


def ran(results):
    assert [result.problem for result in results.values() if result.problem] == []
    return [name for name, result in results.items() if result.ran_because]


def stored(top):
    return "".join(path.read_text() for path in top.glob("docs/.gradviz_cache/runs/*"))


@pytest.fixture
def top(tmp_path, monkeypatch, program):
    program("git")
    top = tmp_path / "alice/book"
    for name, text in FILES.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    (top.parent / ".netrc").chmod(0o600)
    monkeypatch.setenv("HOME", str(top.parent))
    git(top, "init", "-q")
    assert len(ran(build(top))) == len(CODES) + 1
    return top


def test_private_files_are_compared_on_their_own_machine(top):
    private = [name for name in FILES if name in ("secrets.yaml", "lib/_built.py") or name.startswith("..")]
    (top / "docs/data/a.txt").write_text("02")  # so that no public file has the hash of a private one
    assert ran(build(top)) == ["tracked", "depends"]
    secrets = [*(hash_file(top / name) for name in private), "client-x", ".netrc", "alice"]
    assert [secret for secret in secrets if secret in stored(top)] == []
    assert hash_file(top / "docs/data/a.txt") in stored(top)
    for name in ("secrets.yaml", "../private/client-x.txt", "docs/local.cfg", "docs/data/c.pt"):
        (top / name).write_text("3")
    (top / "lib/_built.py").write_text("n = 3")
    assert ran(build(top)) == ["ignored", "module", "home", "listing", "absent", "depends"]


def test_a_clone_on_another_machine_builds_under_never(top, tmp_path, monkeypatch):
    (top / "docs/.gradviz_cache/.gitignore").unlink()
    (top / "docs/data/.DS_Store").unlink()
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Docs")
    git(tmp_path, "clone", "-q", top, clone := tmp_path / "runner/work")
    shutil.rmtree(top.parent)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "runner/.cache"))
    assert ran(build(clone, execute="never")) == []
    for name in ("secrets.yaml", "lib/_built.py", "docs/local.cfg", "docs/data/c.pt"):
        (clone / name).write_text("9")
    assert ran(build(clone, execute="never")) == []
    (clone / "docs/data/new.txt").touch()
    assert [name for name, result in build(clone, execute="never").items() if result.problem] == [
        "listing",
        "depends",
    ]
    (clone / "docs/data/new.txt").unlink()
    (clone / "docs/data/a.txt").write_text("3")
    assert [name for name, result in build(clone, execute="never").items() if result.problem] == [
        "tracked",
        "depends",
    ]


def test_a_fresh_runner_that_is_given_the_folder_runs_nothing(top, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    new_secret.cache_clear()  # as in a new process
    assert ran(build(top)) == []


def test_a_clone_runs_only_what_used_private_files_and_changes_no_entry(top):
    before, cache = stored(top), top / "docs/.gradviz_cache"
    key = (cache / "local/.git/key").read_text()
    git(top, "add", "--force", "docs/.gradviz_cache")
    added = subprocess.run(["git", "ls-files"], cwd=top, capture_output=True, text=True, check=True).stdout
    assert not any(key in (top / name).read_text() for name in added.split())
    assert [name for name in added.split() if "/runs/" not in name and ".gitignore" not in name] == []

    shutil.rmtree(cache / "local")
    new_secret.cache_clear()
    results = build(top)
    assert ran(results) == ["ignored", "module", "home", "listing", "depends"]
    assert (
        results["ignored"].ran_because == "it read ../secrets.yaml, which a committed cache can't vouch for"
    )
    assert (stored(top), ran(build(top))) == (before, [])


def test_what_git_is_asked(tmp_path, program):
    program("git")
    top = tmp_path / "top"
    for folder, ignored in [(top, "*.key"), (top / "vendor", "*.tmp")]:
        folder.mkdir()
        git(folder, "init", "-q")
        (folder / ".gitignore").write_text(ignored)
    (top / "tracked.key").touch()
    git(top, "add", "-f", "tracked.key")
    (top / "link").symlink_to(tmp_path)
    private = {"a.key", ":ü b.key", "vendor/a.tmp", "link/a", "../a", ".git/HEAD"}
    assert Checkout(top).private_among({*private, "tracked.key", "a.tmp", ".config", "data/*"}) == private


def test_without_git_hidden_files_are_private(tmp_path):
    private = {"../.env", ".secrets/key", "../lib/_version.py"}
    assert Checkout(tmp_path / "docs").private_among({*private, "../lib/net.py"}) == private


def test_a_text_that_was_kept_is_known_only_here(tmp_path, monkeypatch):
    name = machine.keep("private")
    assert (machine.recall(name), machine.recall("../key")) == ("private", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert machine.recall(name) is None
