"""Changes that are easy to miss make a block run, and its own writing does not."""

import json
import subprocess
import sys
import zipfile

import pytest

from batches import block, run
from gradviz_core.execution.reruns import Rerun

QUESTIONS = [
    "os.path.exists(name)",
    "os.path.isfile(name)",
    "os.path.lexists(name)",
    "os.access(name, os.R_OK)",
    "pathlib.Path(name).exists()",
    "pathlib.Path(name).is_file()",
    "os.path.isdir(name + 's')",
]


def test_a_file_that_was_asked_about_appears(root, sizes):
    codes = [
        f"import os, pathlib\nname = 'data/%s' % 'ckpt'.lower()\nn += {question}" for question in QUESTIONS
    ]
    assert sizes(*codes) + sizes(*codes) == [1] * len(codes) + [-1] * len(codes)
    (root / "data/ckpt").touch()
    (root / "data/ckpts").mkdir()
    assert sizes(*codes) == [2] * len(codes)
    (root / "data/ckpt").write_text("What is in it does not count.")
    assert sizes(*codes) == [-2] * len(codes)
    (root / "data/ckpt").unlink()
    assert sizes(*codes) == [1] * (len(codes) - 1) + [-2]


def test_a_size_that_was_asked_for(root, sizes):
    for text in ("12", "123"):
        (root / "data/a").write_text(text)
        assert sizes("import os\nn = os.path.getsize('data/A'.lower())") == [len(text)]


def test_a_url_that_was_asked_about_is_not_stored(root, sizes):
    sizes(
        "import os, pathlib\nurl = 'http://a.invalid/FAKE'\nos.path.exists(url), pathlib.Path(url).exists()"
    )
    assert "FAKE" not in next(root.glob(".gradviz_cache/runs/*")).read_text()


@pytest.mark.parametrize("folder", ["data", "new"])
def test_a_folder_that_is_made_and_then_listed(root, sizes, folder):
    code = f"import os\nos.makedirs({folder!r}, exist_ok=True)\nn += len(os.listdir({folder!r}))\n"
    code += f"torch.save(1, '{folder}/own.pt')"
    assert sizes(code) + sizes(code) == [1, -1]
    (root / folder / "theirs").touch()
    assert sizes(code) + sizes(code) == [3, -3]


KEPT = {
    "exists": "import os\nif not os.path.exists('n'):\n    open('n', 'w').write('2')",
    "glob": "import glob\nif not glob.glob('n*'):\n    open('n', 'w').write('2')",
    "x": "import contextlib\nwith contextlib.suppress(FileExistsError):\n    open('n', 'x').write('2')",
    "a+": "with open('n', 'a+') as file:\n    file.tell() or file.write('2')",
}


@pytest.mark.parametrize("how", KEPT)
def test_a_file_that_the_block_wrote_once_is_edited(root, sizes, how):
    code = KEPT[how] + "\nn = int(open('n').read())"
    assert sizes(code) + sizes(code) == [2, -2]
    (root / "n").write_text("5")
    assert sizes(code) + sizes(code) == [5, -5]


def test_a_checkpoint_that_the_block_resumes_from_is_no_reason_to_go_on(root, sizes):
    code = "import os\nif os.path.exists('n.pt'):\n    n = torch.load('n.pt')\nn += 1\ntorch.save(n, 'n.pt')"
    assert sizes(code) + sizes(code) + sizes(code + " ; 0") + sizes(code + " ; 0") == [2, -2, 3, -3]


@pytest.mark.parametrize(
    ("name", "start", "size"), [("a.u8", b"\1", 4), ("a.bin", b"a", 4), ("a.txt", b"a", -3)]
)
def test_a_carriage_return_counts_except_in_text(root, sizes, name, start, size):
    code = f"n = len(open({name!r}, 'rb').read())"
    (root / name).write_bytes(start + b"\nb")
    sizes(code)
    (root / name).write_bytes(start + b"\r\nb")
    assert sizes(code) == [size]


def test_a_new_variable_in_a_copy_of_the_environment(sizes, monkeypatch):
    code = "import os\nn = int(os.environ.copy().get('WIDTH', 3))"
    assert sizes(code) + sizes(code) == [3, -3]
    monkeypatch.setenv("WIDTH", "4")
    assert sizes(code) == [4]


def test_a_package_that_setup_py_installs_again(root, sizes):
    site, source = root.parent / "site-packages", root.parent / "source"
    source.mkdir()
    site.mkdir()
    (source / "setup.py").write_text("import setuptools\nsetuptools.setup(name='toy', py_modules=['toy'])")
    for n in (2, 55):
        (source / "toy.py").write_text(f"n = {n}")
        places = [f"--install-lib={site}", f"--prefix={source}", f"--record={source}/files"]
        command = [sys.executable, "setup.py", "install", "--force", "--single-version-externally-managed"]
        subprocess.run([*command, *places], cwd=source, check=True, capture_output=True)
        assert sizes("from toy import n", path=[site]) + sizes("from toy import n", path=[site]) == [n, -n]


def test_a_zipped_egg_that_is_installed_again(root, sizes, tmp_path_factory):
    egg = tmp_path_factory.mktemp("site") / "toy.egg"
    for n in (2, 3):
        with zipfile.ZipFile(egg, "w") as archive:
            archive.writestr("toy.py", f"n = {n}")
        assert sizes("from toy import n", path=[egg]) == [n]


def test_a_file_that_a_spawned_loader_read(root, sizes):
    (root / "mine.py").write_text("def read(batch):\n    return int(open('data/' + 'n').read())")
    loader = (
        "torch.utils.data.DataLoader([0], num_workers=1, collate_fn=read, multiprocessing_context='spawn')"
    )
    for n in (2, 3):
        (root / "data/n").write_text(str(n))
        assert sizes(code := f"from mine import read\n(n,) = {loader}") == [n]
    assert sizes(code, execute="never") == [-3]


def test_the_project_is_the_checkout(tmp_path):
    root = tmp_path / ".jenkins/job/docs/source"
    root.mkdir(parents=True)
    top = root.parents[1]
    (top / "pyproject.toml").touch()
    (top / "lib.py").write_text("n = int(open(__file__.replace('.py', '.cfg')).read())")
    blocks = [block(root, "from lib import n\ntorch.ones(n, requires_grad=True)")]
    (top / "lib.cfg").write_text("3")
    run(root, blocks, path=[top])
    (top / "lib.cfg").write_text("4")
    assert "lib.cfg changed" in run(root, blocks, path=[top], execute="never").results[0].problem.message
    assert run(root, blocks, path=[top]).results[0].graph.nodes[0].shape == (4,)


def test_two_blocks_that_use_one_file_outside_the_project(results, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("elsewhere") / "model.pt")
    own = f"import time\ntorch.save({{}}, {path!r})\ntime.sleep(0.5)\nn = torch.load({path!r})"
    first, second = (results(own.format(2), own.format(3)) for _ in range(2))
    assert [result.graph.nodes[0].shape for result in first + second] == [(2,), (3,)] * 2
    assert [line.startswith(Rerun.RACE.said()[:-1]) for result in first for line in result.log] == [True] * 2
    assert [result.ran_because for result in second] == ["", ""]


def test_blocks_that_add_to_one_log_run_once(root, sizes):
    add = "import time\nopen('log', 'a').write('{}')\ntime.sleep(0.3)"
    sizes(add.format("a"), add.format("b"))
    assert sorted((root / "log").read_text()) == ["a", "b"]


@pytest.mark.parametrize(
    ("old", "new"),
    [('"shape":[3]', '"shape":[7]'), ('"printed": "3"', '"printed": "7"'), ('"data/n"', '"data/m"')],
)
def test_an_entry_that_was_edited_is_damaged(root, old, new):
    for name in "mn":
        (root / "data" / name).write_text("3")
    code = "n = int(open('data/n').read())\nprint(n)\ntorch.ones(n, requires_grad=True)"
    blocks = [block(root, code, show_output=True)]
    run(root, blocks, pictures=False)
    (entry,) = root.glob(".gradviz_cache/runs/*")
    clean = entry.read_text()
    formatted = json.dumps(json.loads(clean), indent=2, sort_keys=True)
    for text, is_damaged in [
        (clean.replace(old, new), True),
        (json.dumps(json.loads(clean.replace(old, new)), indent=2), True),
        (formatted, False),
    ]:
        entry.write_text(text)
        problem = run(root, blocks, pictures=False, execute="never").results[0].problem
        assert ("its cache entry is damaged" in problem.message) if is_damaged else problem is None


def test_a_picture_that_was_edited_is_damaged(root):
    blocks = [block(root, "torch.ones(3, requires_grad=True).exp()")]
    (first,) = run(root, blocks).results
    (picture,) = root.glob(".gradviz_cache/pictures/*")
    picture.write_text(picture.read_text().replace("(3,)", "(7,)"))
    assert run(root, blocks).results[0].svg == first.svg


def test_clearing_away_an_old_file_is_no_reason_to_run_again(root, sizes):
    (root / "old").touch()
    code = "import os\nname = 'OLD'.lower()\nif os.path.exists(name):\n    os.remove(name)"
    assert sizes(code) + sizes(code) == [1, -1]


@pytest.mark.parametrize(
    "code",
    [
        "os.makedirs('logs', exist_ok=True)\nn += len(os.listdir('logs'))\nos.mkdir(f'logs/{n}')\n"
        "torch.save(n, f'logs/{n}/last.pt')",
        "torch.save(1, f'data/{time.time_ns()}.pt')\nn = len(glob.glob('data/*.pt'))",
    ],
)
def test_blocks_that_add_to_one_folder_and_list_it_run_once(root, sizes, code):
    first, second = (f"import glob, os, time\n{code}  # {number}" for number in range(2))
    assert sizes(first, second, jobs=1) + sizes(first, second, jobs=1) == [1, 2, -1, -2]
    assert sizes(first, second + " edited", jobs=1) == [-1, 3]
    # The second lists what the first has added.
    assert sizes(first + " edited", second + " edited", jobs=1) == [4, 5]
    assert sizes(first + " edited", second + " edited", jobs=1) == [-4, -5]


def test_a_writer_does_not_run_again_for_what_a_later_block_saves(root, sizes):
    codes = "import os\nopen('log', 'w').close()\nn += os.path.exists('best.pt')", "torch.save(1, 'best.pt')"
    assert sizes(*codes, jobs=1) + sizes(*codes, jobs=1) == [1, 1, -1, -1]


def test_a_file_that_joblib_read(root, sizes):
    # Only the child works out the file's name.
    code = "import joblib\ncall = joblib.delayed(eval)('open(chr(110)).read()')\n"
    for n in (2, 3):
        (root / "n").write_text(str(n))
        assert sizes(code + "n = int(joblib.Parallel(2)([call])[0])") == [n]
