"""A context leaves on disk what the same code leaves as a script."""

import gzip
import venv
import zipfile

import pytest

from batches import run_cases

LEAF = "\ntorch.ones(1, requires_grad=True)"
# Each is to leave "kept" in the file of its own name.
CASES = {
    "csv": "import csv\nwriter = csv.writer(open('csv', 'w'), lineterminator='')\nwriter.writerow(['kept'])",
    "cycle": "held = [open('cycle', 'w')]\nheld.append(held)\nheld[0].write('kept')",
    "module": "import mine\nmine.log.write('kept')",
    "handlers": "import atexit\nlog = open('handlers', 'w')\natexit.register(log.write, 'pt')\n"
    "atexit.register(lambda: 1 / 0)\natexit.register(log.write, 'ke')\n"
    "atexit.unregister(atexit.register(lambda: log.write('no')))",
    "finalizer": "text = 'kept'\nclass Saver:\n    def __del__(self):\n"
    "        with open('finalizer', 'w') as file:\n            file.write(text)\nsaver = Saver()",
    "thread": "import threading\nthreading.Timer(0.3, lambda: open('thread', 'w').write('kept')).start()",
    "pool": "import concurrent.futures, time\npool = concurrent.futures.ThreadPoolExecutor()\n"
    "pool.submit(lambda: time.sleep(0.3) or open('pool', 'w').write('kept'))",
    "logging": "import logging.handlers\ntarget = logging.FileHandler('logging')\ntarget.terminator = ''\n"
    "log = logging.Logger('mine')\nlog.addHandler(logging.handlers.MemoryHandler(9, target=target))\n"
    "log.warning('kept')",
}
OTHERS = {
    "gzip": "import gzip\nfile = gzip.open('gzip', 'wt')\nfile.write('kept')",
    "zip": "import zipfile\narchive = zipfile.ZipFile('zip', 'w')\narchive.writestr('a', 'kept')",
    "hdf5": "import h5py\nfile = h5py.File('hdf5', 'w')\nfile['a'] = [1, 2]",
    "temporary": "import os, tempfile\nfolder = tempfile.TemporaryDirectory(dir='.', prefix='scratch')",
    "failed": "file = open('failed', 'w')\nfile.write('kept')\n1 / 0",
}


@pytest.fixture(scope="module", params=["auto", "spawn"])
def built(tmp_path_factory, request):
    root = tmp_path_factory.mktemp("endings")
    (root / "mine.py").write_text("log = open('module', 'w')")
    cases = {name: code + LEAF for name, code in (CASES | OTHERS).items()}
    forever = "import threading\nthreading.Thread(target=threading.Event().wait, name='idle').start()"
    cases["forever"] = forever + LEAF, {"timeout": 2}
    return root, run_cases(root, cases, pictures=False, start_method=request.param)


@pytest.mark.parametrize("name", [*CASES, "failed"])
def test_what_was_written_is_kept(built, name):
    root, results = built
    assert ((root / name).read_text(), bool(results[name].problem)) == ("kept", name == "failed")


def test_files_that_need_an_ending_get_it(built):
    import h5py

    root, _ = built
    assert gzip.decompress((root / "gzip").read_bytes()) == zipfile.ZipFile(root / "zip").read("a") == b"kept"
    with h5py.File(root / "hdf5") as file:
        assert list(file["a"]) == [1, 2]
    assert list(root.glob("scratch*")) == []


def test_a_thread_that_never_ends_costs_no_picture(built):
    result = built[1]["forever"]
    assert (result.problem, ['"idle" was still running' in line for line in result.log]) == (None, [True])


def test_a_child_on_another_python_keeps_its_own_library(tmp_path):
    venv.create(tmp_path / "other")
    python = str(tmp_path / "other/bin/python")
    code = "import importlib.util as u; print(*(bool(u.find_spec(name)) for name in ('pytest', 'sites')))"
    child = f"import subprocess\nprint(subprocess.check_output([{python!r}, '-c', {code!r}], text=True))"
    # The folder of the tests stands for one that conf.py has added.
    assert run_cases(tmp_path, {"": child + LEAF}, show_output=True)[""].printed == "False True"
