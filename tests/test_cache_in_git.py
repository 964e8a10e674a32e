"""A committed cache in a real repository with branches, by the manual's own commands."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from contextlib import closing
from pathlib import Path
from string import Template

import pytest
import yaml
from bs4 import BeautifulSoup

from batches import SETUP, block
from gradviz_core.api.cli import main
from gradviz_core.config.settings import read_settings
from gradviz_core.pipeline.batch import WorkerPools, build
from sites import DEADLINE, REPOSITORY, Site, labels, page_text

MANUAL = (REPOSITORY / "docs/ci.rst").read_text()
MODELS = """
import torch

def fpn():
    w = torch.ones(2, requires_grad=True)
    return w + w.exp()

def unet():
    return torch.ones(3, requires_grad=True).sin()

def mlp():
    return torch.ones(4, requires_grad=True).tanh()
"""
PAGE = [("lib:fpn", {"name": "fpn"}, ""), ("lib:unet", {}, ""), ("lib.py:mlp", {}, "")]
LEAF = "torch.ones(6, requires_grad=True).abs()"
NEVER = {"GRADVIZ_EXECUTE": "never"}


def quoted(start):
    """Give the manual's code block whose content has this line."""
    blocks = re.findall(r"code-block:: \w+\n(?:   :.*\n)*\n((?:   .*\n|\n)+)", MANUAL)
    return next(textwrap.dedent(text) for text in blocks if start in text)


def shell(folder, script, **env):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **env}
    env |= {
        f"GIT_{role}_{key}": "a@example.invalid"
        for role in ("AUTHOR", "COMMITTER")
        for key in ("NAME", "EMAIL")
    }
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True, timeout=DEADLINE
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_two_branches_and_a_pull_request(tmp_path, program):
    program("git")
    site = Site(tmp_path / "repo/docs")
    top, recipe = site.root.parent, quoted("rm -f") + "git add -A\ngit commit -qm Edit\n"
    site.write("../.gitignore", "runs/\n*.json\n*.svg\nbuild/\nout/\n__pycache__/\n")
    site.write("lib.py", MODELS)
    site.write("index.rst", page_text("sphinx", PAGE))
    shell(top, f"git init -qb main\n{recipe}git checkout -qb one")

    edit(site.root / "lib.py", "w + w.exp()", "w * w.exp()  # A gate.")
    assert "1 ran, 2 from the cache" in shell(top, recipe)
    touched = shell(top, "git diff --no-renames --name-only main -- docs/.gradviz_cache").split()
    assert [path.split("/")[2] for path in touched] == ["pictures", "pictures", "runs", "sites"]
    assert "/index-rst-fpn-" in touched[-1]
    changed = re.findall(r"(?m)^[-+]\t.*", shell(top, f"git diff main -- {touched[2]}"))
    assert max(map(len, changed)) < 250
    assert [line[0] for line in changed if re.search('"name":"(add|mul)"', line)] == ["-", "+"]

    shell(top, "git checkout -qb two main")
    edit(site.root / "lib.py", ".tanh()", ".relu()")
    site.write("index.rst", page_text("sphinx", [("", {}, "torch.ones(5, requires_grad=True).cos()"), *PAGE]))
    assert "2 ran, 2 from the cache" in shell(top, recipe)
    shell(top, f"git merge -q --no-edit one\ngit clone -q . {tmp_path / 'runner'}")

    *_, step = yaml.safe_load(quoted("autograd-graph diff"))["jobs"]["figures"]["steps"]
    summary = tmp_path / "summary"
    given = {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": str(summary), "RUNNER_TEMP": str(tmp_path)}
    assert "0 ran, 4 from the cache, 0 failed" in shell(tmp_path / "runner", step["run"], **given)
    assert summary.read_text().splitlines() == [
        "### 3 figures changed",
        "",
        "- `index.rst, a figure`: added",
        "- `index.rst, fpn`: add became mul",
        "- `index.rst, lib.py:mlp`: tanh became relu",
    ]

    # The last pictures, after an edit to a module and one to a block.
    edit(site.root / "lib.py", ".sin()", ".abs()")
    edit(site.root / "index.rst", ".cos()", ".log()")
    built = site.build("-W", "--keep-going", env=NEVER)
    assert (built.status, built.warnings.count("This block has to run")) == (1, 2)
    figures = site.page().select("figure")
    marked = [labels(figure, "op")[-1] for figure in figures if figure.select(".gradviz-outdated")]
    assert (marked, site.page().select(".gradviz-error")) == ([["CosBackward0"], ["SinBackward0"]], [])
    assert site.build(env=NEVER, builder="latex").warnings.count("This block has to run") == 2
    assert next((site.out / "latex").glob("*.tex")).read_text().count("Out of date") == 2
    assert shell(top, "git status --porcelain docs/.gradviz_cache") == ""


def gitlab_variables(branch, default):
    def slug(name):
        return re.sub("[^0-9a-z]", "-", name.lower())[:63].strip("-")

    return {
        "CI_COMMIT_REF_NAME": branch,
        "CI_COMMIT_REF_SLUG": slug(branch),
        "CI_COMMIT_REF_PROTECTED": str(branch == default).lower(),
        "CI_DEFAULT_BRANCH": default,
        "CI_DEFAULT_BRANCH_SLUG": slug(default),
    }


def gitlab_keys(cache, variables):
    """Give the keys that a developer's job tries, as in https://docs.gitlab.com/ci/caching/#cache-key-names.

    It saves its cache under the first.
    """
    is_protected = variables["CI_COMMIT_REF_PROTECTED"] == "true" and not cache.get("unprotect")
    keys = [cache.get("key", "default"), *cache.get("fallback_keys", ())]
    suffix = "protected" if is_protected else "non_protected"
    return [f"{Template(key).substitute(variables)}-{suffix}" for key in keys]


def run_gitlab_job(job, origin, clone, variables, archives):
    """Do a runner's part: clone, restore the first cache that is there, run the script and save the cache."""
    branch, keys = variables["CI_COMMIT_REF_NAME"], gitlab_keys(job["cache"], variables)
    shell(origin, f"git clone -q --depth 1 -b {branch} {origin.as_uri()} {clone.as_posix()}")
    for archive in [archives / key for key in keys if (archives / key).is_file()][:1]:
        shutil.unpack_archive(archive, clone, "zip")
    install, *commands = job["script"]
    assert install.startswith("pip install")  # The tests have these packages, and no network.
    output = shell(clone, "\n".join(commands), CI_PROJECT_DIR=str(clone), **variables)
    with zipfile.ZipFile(archives / keys[0], "w") as archive:
        for folder in job["cache"]["paths"]:
            for path in (clone / folder).rglob("*"):
                archive.write(path, path.relative_to(clone))
    return output


def test_gitlab_hits_from_an_unprotected_branch(tmp_path, program):
    program("git")
    job, default = yaml.safe_load(quoted("fallback_keys"))["docs"], "Release/2.x"
    site = Site(tmp_path / "origin/docs")
    origin, archives = site.root.parent, tmp_path / "archives"
    archives.mkdir()
    # The hash of a variable is private, so its key must come with the cache.
    reader = "import os\ntorch.ones(int(os.environ['WIDTH']), requires_grad=True).cos()"
    copier = "import os, subprocess\nsubprocess.run(['git', '--version'], env=os.environ.copy())\n"
    site.write("lib.py", MODELS)
    site.write("index.rst", page_text("sphinx", [*PAGE, ("", {}, reader), ("", {}, copier + LEAF)]))
    shell(origin, f"git init -qb {default}\ngit add -A\ngit commit -qm Start\ngit checkout -qb fix/gate")
    edit(site.root / "lib.py", "w + w.exp()", "w * w.exp()")
    edit(site.root / "index.rst", ".cos()", ".cos()  # A comment.")
    shell(origin, "git commit -qam Edit")

    def run(branch, clone, **own):
        variables = gitlab_variables(branch, default) | {"WIDTH": "3", **own}
        return run_gitlab_job(job, origin, tmp_path / clone, variables, archives)

    first = run(default, "builds/a/0/project", CI_JOB_ID="1", CI_RUNNER_ID="7", PROTECTED_TOKEN="secret")
    assert "5 ran, 0 from the cache, 0 failed" in first
    (saved,) = os.listdir(archives)
    second = run(
        "fix/gate", "other/builds/project", CI_JOB_ID="2", CI_RUNNER_ID="8", CI_MERGE_REQUEST_IID="1"
    )
    assert "1 ran, 4 from the cache, 0 failed" in second
    page = BeautifulSoup(
        (tmp_path / "other/builds/project/public/index.html").read_text("utf-8"), "html.parser"
    )
    assert labels(page.select_one("#fpn"), "op")[-1] == ["MulBackward0"]
    assert len(set(os.listdir(archives)) - {saved}) == 1

    for needed in ("unprotect", "fallback_keys"):
        cache = {name: value for name, value in job["cache"].items() if name != needed}
        written, tried = (gitlab_keys(cache, gitlab_variables(own, default)) for own in (default, "fix/gate"))
        assert written[0] not in tried


@pytest.fixture(scope="module")
def workers():
    with closing(WorkerPools()) as pools:
        yield pools


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    (root := tmp_path_factory.mktemp("project") / "docs").mkdir()
    return root


@pytest.fixture
def cached(root, workers, tmp_path, monkeypatch):
    """Give a function that builds blocks, and gives their results and a copy of the cache."""

    def cached(*blocks, part="", **settings):
        monkeypatch.delenv("PYTEST_CURRENT_TEST", raising=False)  # or each test would load torch again
        settings = read_settings({"setup": SETUP, **settings}, root, root)
        results = build(blocks, settings, workers=workers, part=part).results
        return results, shutil.copytree(settings.cache_dir, tmp_path / str(len(os.listdir(tmp_path))))

    shutil.rmtree(root / ".gradviz_cache", ignore_errors=True)
    return cached


def diff(capsys, *words):
    status = main(["diff", *map(str, words)])
    out, err = capsys.readouterr()
    return status, (out + err).splitlines()


A = "a = torch.ones(2, requires_grad=True)\nloss = a.sin().sum()"
B = "net = nn.Linear(2, 3)\nx = torch.randn(1, 2)\ny = net(x).relu()"
C = "left, right = torch.ones(2, 4, requires_grad=True)\ndot = left @ right"


def test_lines_of_two_runs_never_make_a_valid_entry(root, cached):
    own, texts = block(root, "import lib\nlib.f(lib.g(torch.ones(1, requires_grad=True)))"), []
    for f, g in (("cos", "abs"), ("sin", "log")):
        (root / "lib.py").write_text(f"def f(x):\n    return x.{f}()\ndef g(x):\n    return x.{g}()")
        cached(own)
        (entry,) = root.glob(".gradviz_cache/runs/*")
        texts.append(entry.read_text().split("\n"))
    ours, theirs = texts
    differing = [number for number, pair in enumerate(zip(ours, theirs, strict=True)) if pair[0] != pair[1]]
    assert len(differing) > 5
    for number in differing:
        for most, other in ((ours, theirs), (theirs, ours)):
            entry.write_text("\n".join([*most[:number], other[number], *most[number + 1 :]]))
            assert "is damaged" in cached(own, execute="never")[0][0].problem.message
    entry.write_text("\n".join(ours))
    assert "lib.py changed" in cached(own, execute="never")[0][0].problem.message


def test_each_edited_block_shows_its_own_last_picture(root, cached):
    first, _ = cached(*(block(root, code) for code in (A, B, C)))
    edited = [
        block(root, "import math\nother = math.pi * torch.zeros(7, 7).requires_grad_()"),
        block(root, C.replace("@", "*"), expect="mul"),
        block(root, B.replace("relu", "tanh")),
    ]
    results, _ = cached(*edited, execute="never")
    assert [result.svg for result in results] == ["", first[2].svg, first[1].svg]
    assert all("has to run" in result.problem.message for result in results)


def test_pruning_keeps_two_blocks_with_one_name(root, cached):
    blocks = [block(root, code, name="twice") for code in (A, B)]
    cached(*blocks)
    assert main(["cache", "prune", str(root)]) == 0
    assert [result.problem for result in cached(*blocks, execute="never")[0]] == [None, None]


def test_what_is_a_change(root, cached, capsys, monkeypatch):
    _, old = cached(block(root, A), block(root, B, name="net"), block(root, C, caption="Dot"))
    # They move, get comments and other captions, and another version records them.
    monkeypatch.setattr("gradviz_core.cache.dependencies.version_of", lambda distribution: "99")
    moved = [
        block(root, C),
        block(root, f"# New\n{B}", name="net"),
        block(root, f"\n# New\n{A}", page="other"),
    ]
    _, new = cached(*moved)
    assert (
        '"torch": "99"' in next(path for path in new.glob("runs/*") if "dot" in path.read_text()).read_text()
    )
    assert diff(capsys, old, new) == (0, [])
    _, with_latex = cached(*moved, part="latex")
    assert diff(capsys, old, with_latex) == (0, [])

    _, new = cached(block(root, A.replace("sin", "cos")), block(root, B, name="net", direction="right"))
    expected = [
        "index.rst, Dot: removed",
        'index.rst, net: the option "direction" was set',
        "index.rst, the figure of loss: sin became cos",
    ]
    assert diff(capsys, old, new) == (1, expected)
    _, failed = cached(block(root, A.replace("sin", "cos")), block(root, "1 / 0", name="net"))
    assert diff(capsys, new, failed) == (1, ["index.rst, net: its block now fails"])


def test_the_reports_keep_names_as_text(root, cached, capsys, tmp_path):
    title = "<script>x</script> `a` @all \x1b[2J"
    _, old = cached(block(root, B, caption=title), block(root, C))
    _, new = cached(block(root, B.replace("relu", "tanh"), caption=title))
    label = "index.rst, " + title.replace("\x1b", r"\x1b")
    assert diff(capsys, old, new, "-o", tmp_path / "a.md")[1][0] == f"{label}: relu became tanh"
    assert f"- `` {label} ``: relu became tanh\n" in (tmp_path / "a.md").read_text()

    assert diff(capsys, old, new, "-o", tmp_path / "a.html")[0] == 1
    page = BeautifulSoup((tmp_path / "a.html").read_text(), "html.parser")
    assert (page.h2.text, page.main.select("script, .gradviz-error, [src]")) == (label, [])
    changed, removed = page.select("figure")
    assert [box[0] for box in labels(changed, "only")] == ["ReluBackward0", "TanhBackward0"]
    assert (removed.figcaption.text, ["DotBackward0"] in labels(removed, "op")) == ("Before", True)


def test_a_figure_of_a_saved_graph_and_two_files(root, cached, capsys):
    caches = []
    for number in (1, 3):
        shutil.copy(REPOSITORY / f"tests/data/graph_v{number}.json", root / "saved.json")
        caches.append(cached(block(root, source="saved.json"))[1])
    status, (line,) = diff(capsys, *caches)
    assert (status, line.partition(": ")[0]) == (1, "index.rst, saved.json")

    shutil.copy(root / "saved.json", root / "same.json")
    assert diff(capsys, root / "same.json", root / "saved.json") == (0, [])
    first = (REPOSITORY / "tests/data/graph_v1.json").read_text()
    (root / "saved.json").write_text(first.replace("SigmoidBackward0", "TanhBackward0"))
    expected = 1, ["saved.json: sigmoid became tanh"]
    assert diff(capsys, REPOSITORY / "tests/data/graph_v1.json", root / "saved.json") == expected


def test_trouble(root, cached, capsys, tmp_path):
    _, old = cached(block(root, A, name="a"), block(root, B, name="b"))
    _, new = cached(block(root, A, name="a"), block(root, B.replace("relu", "tanh"), name="b"))
    entry = next(path for path in new.glob("runs/*") if "SinBackward0" in path.read_text())
    edit(entry, "SinBackward0", "CosBackward0")
    status, (change, error) = diff(capsys, old, new)
    assert (status, change) == (2, "index.rst, b: relu became tanh")
    assert f"index.rst, a can't be compared, because its cache entry is damaged ({entry})" in error

    next(new.glob("sites/*/*")).write_text("<<<<<<< HEAD")
    (tmp_path / "empty").mkdir()
    for words, message in [
        ([new], ".json is damaged. Build the site"),
        ([tmp_path / "empty"], "There is no graph cache in"),
        ([tmp_path / "nothing"], "There is no"),
        ([entry], "is a folder"),
        ([REPOSITORY / "tests/data/site_v3/cache"], "up to format 3"),
        ([old, "-o", "a.pdf"], "End it with .html or .md"),
        ([old, "-o", entry / "a.md"], "can't be written"),
    ]:
        status, (error,) = diff(capsys, old, *words)
        assert (status, message in error) == (2, True), error
