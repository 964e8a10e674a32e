"""Files that native code reads, and files that one block writes and another reads."""

import json
import sqlite3
from contextlib import closing

import pytest
import torch
from safetensors.torch import save_file

from gradviz_core.execution.tracking.path_arguments import _texts


def save_weights(path, n):
    save_file({"w": torch.ones(n)}, path)


OPEN = """
import os, pathlib, types
from safetensors import safe_open
from safetensors.torch import load_file
folder, stem = "data", "w"
paths = {"best": [os.sep.join([folder, stem + ".st"])]}
config = types.SimpleNamespace(paths=paths)
class Slots:
    __slots__ = ["path"]
    computed = property(lambda self: folder + "/w.st")
slots = Slots()
slots.path = paths["best"][0]
"""
ARGUMENTS = [
    "'data/w.st'",
    "f'{folder}/{stem}.st'",
    "folder + '/%s.st' % stem",
    "'{}/w.st'.format(folder)",
    "os.path.join(folder, 'w.st')",
    "pathlib.Path(folder).joinpath('w.st')",
    "os.path.join(os.path.dirname(folder + '/x'), 'w.st')",
    "str(pathlib.Path(folder, 'x', 'y').resolve().parents[1] / 'w.st')",
    "'/'.join([folder, 'w.x']).replace('.x', '.st')",
    "*paths.get('best')",
    "slots.path",
    "slots.computed",
    "filename=config.paths['best'][0]",
]


def test_the_ways_to_name_a_file_for_native_code(root, sizes):
    codes = [f"{OPEN}n = len(safe_open(\n    {path}, framework='pt').get_tensor('w'))" for path in ARGUMENTS]
    codes.append(OPEN + "n = len(load_file(paths['best'].pop())['w'])")
    codes.append(OPEN + "import functools\nf = functools.partial(safe_open, framework='pt')\n")
    codes[-1] += "n = len(f(slots.path).get_tensor('w'))"
    (root / "mine.py").write_text(
        OPEN + "def size(path):\n    with safe_open(path, 'pt') as f:\n        return len(f.get_tensor('w'))"
    )
    codes.append("import mine\nn = mine.size(mine.paths['best'].pop())")
    for n, expected in [(2, 2), (2, -2), (3, 3)]:
        save_weights(root / "data/w.st", n)
        assert sizes(*codes) == [expected] * len(codes)


def save_database(path, n):
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"create table t as select {n}")


def save_table(path, n):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"x": [0] * n}), path)


def save_hdf5(path, n):
    import h5py

    with h5py.File(path, "w") as file:
        file["x"] = [0] * n


FORMATS = {
    "sqlite3": (
        save_database,
        "import sqlite3\nc = sqlite3.connect(f'file:{path}?mode=ro', uri=True)\n"
        "(n,) = c.execute('select * from t').fetchone()",
    ),
    "torch.jit": (
        lambda path, n: torch.jit.script(torch.nn.Linear(1, n)).save(path),
        "n = len(torch.jit.load(path).bias)",
    ),
    "torch.export": (
        lambda path, n: torch.export.save(torch.export.export(torch.nn.Linear(1, n), (torch.ones(1),)), path),
        "n = len(torch.export.load(path).state_dict['bias'])",
    ),
    "pyarrow": (save_table, "import pyarrow.parquet\nn = len(pyarrow.parquet.read_table(path))"),
    "cython": (
        save_table,
        "import pyarrow.parquet as p, pyarrow\nn = len(p.read_table(pyarrow.memory_map(path)))",
    ),
    "h5py": (save_hdf5, "import h5py\nn = len(h5py.File(path)['x'])"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("library", FORMATS)
def test_formats(root, sizes, library):
    if library == "torch.jit" and not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    save, code = FORMATS[library]
    for n in (2, 3):
        save(root / "data/a.pt2", n)
        assert sizes(f"path = '/'.join(['data', 'a.pt2'])\n{code}") == [n]


def test_a_parquet_dataset(root, sizes):
    code = "import pyarrow.parquet\nn = len(pyarrow.parquet.read_table('data'))"
    for name, rows, expected in [("a", 2, 2), ("a", 2, -2), ("a", 3, 3), ("b", 1, 4)]:
        save_table(root / f"data/{name}.parquet", rows)
        assert sizes(code) == [expected]


def test_a_library_that_is_given_a_folder(root, sizes):
    site = root.parent / "site-packages"
    (site / "hub-1.dist-info").mkdir(parents=True)
    (site / "hub-1.dist-info/METADATA").write_text("Name: hub\nVersion: 1\n")
    (site / "hub-1.dist-info/RECORD").write_text("hub.py,,\n")
    (site / "hub.py").write_text(
        "from safetensors.torch import load_file\n"
        "def from_pretrained(folder):\n    return load_file(folder + '/w.st')['w']"
    )
    for n in (2, 3):
        save_weights(root / "data/w.st", n)
        assert sizes("import hub\nn = len(hub.from_pretrained('data'))", path=[site]) == [n]


def test_a_file_that_is_read_late_in_a_long_loop(root, sizes):
    read = "n = len(safe_open(f'data/{i}.st', 'pt').get_tensor('w'))"
    step = "torch.ones(1, requires_grad=True).sum().backward()"
    codes = [
        f"{OPEN}for i in range(40):\n    {read}",
        f"{OPEN}for i in range(80):\n    {read}\n    {step}",
        f"{OPEN}def read(i):\n    {read}\n    return n\n"
        f"for i in range(80):\n    m = read(i)\n    n = m if i == 39 else n\n    {step}",
    ]
    for i in range(80):
        save_weights(root / f"data/{i}.st", 2)
    assert sizes(*codes) == [2, 2, 2]
    save_weights(root / "data/39.st", 3)
    assert sizes(*codes) == [3, 2, 3]


def test_a_file_that_is_read_between_a_loop_and_the_next_torch_call(root, sizes):
    read = "len(safe_open(f'{folder}/w.st', 'pt').get_tensor('w'))"
    short, long = (f"k = [i for i in range({turns})]\n" for turns in (100, 50_000))
    codes = [
        f"{OPEN}def read():\n    return {read}\n{short}n = read()",
        f"{OPEN}def read():\n    {long}    return safe_open(folder + '/w.st', 'pt')\n"
        "n = len(read().get_tensor('w'))",
        f"{OPEN}{long}path = folder + '/w.st'\nn = len(load_file(path)['w'])",
    ]
    for n in (2, 3):
        save_weights(root / "data/w.st", n)
        assert sizes(*codes) == [n] * 3


def test_names_that_are_only_handled_are_no_input(root, sizes):
    code = (
        "import os, pathlib\nnames = []\nfor path in pathlib.Path('data').iterdir():\n"
        "    name = str(path)\n    names.append(name)\n    print(name, os.path.splitext(name), path.suffix)"
    )
    for text, expected in [("a", 1), ("b", -1)]:
        (root / "data/a.txt").write_text(text)
        assert sizes(code) == [expected]


# Each is slow to write, so that a reader beside it is too early.
KINDS = {
    "torch": ("torch.save({}, 'n.out')", "n = torch.load('n.out')"),
    "native": (
        "from safetensors.torch import save_file\nsave_file(dict(w=torch.ones({})), 'n.out')",
        "from safetensors.torch import load_file\nn = len(load_file('n.out')['w'])",
    ),
    "sqlite3": (
        "import sqlite3\nc = sqlite3.connect('n.out')\n"
        "c.executescript('drop table if exists t; create table t as select {}')",
        "import sqlite3\n(n,) = sqlite3.connect('n.out').execute('select * from t').fetchone()",
    ),
    "optional": (
        "open('n.out', 'w').write('{}')",
        "import os\nn = int(open('n.out').read()) if os.path.exists('n.out') else 9",
    ),
}


def writer(n, kind="torch"):
    return "import time\ntime.sleep(0.1)\n" + KINDS[kind][0].format(n)


@pytest.mark.parametrize("order", [1, -1], ids=["writer first", "reader first"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_reader_sees_what_the_writer_wrote(root, sizes, kind, order):
    def built(n, more="", **settings):
        return sizes(*[writer(n, kind), KINDS[kind][1] + more][::order], **settings)[::order]

    assert built(2) == [1, 2]
    assert built(2) == [-1, -2]
    assert built(3) == [1, 3]
    (root / "n.out").unlink()  # as in a fresh checkout
    assert built(3) == built(3, execute="never") == [-1, -3]
    assert built(3, "\nn += 1") == [1, 4]
    assert built(3, "\nn += 2") == [-1, 5]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_chain_against_the_page_order(sizes, jobs):
    codes = [f"n = torch.load('{i + 1}.out') + 1\ntorch.save(n, '{i}.out')" for i in range(3)]
    for n in (1, 5):
        assert sizes(*codes, f"torch.save({n}, '3.out')", jobs=jobs) == [n + 3, n + 2, n + 1, 1]


def test_each_reader_gets_the_nearest_writer_before_it(sizes):
    read = KINDS["torch"][1]
    assert sizes(writer(2), read, writer(3), read + " + 1") == [1, 2, 1, 4]
    assert sizes(writer(2), read, writer(3), read + " + 1") == [-1, -2, -1, -4]
    assert sizes(writer(2), read + " * 3", writer(3), read + " + 1") == [1, 6, -1, -4]


def test_two_blocks_that_use_one_name_for_their_own_files(sizes):
    own = "import time\ntorch.save({}, 'own.pt')\ntime.sleep(0.2)\nn = torch.load('own.pt')"
    assert sizes(own.format(2), own.format(3)) == [2, 3]
    assert sizes(own.format(2), own.format(4)) == [-2, 4]


def test_a_database_that_a_later_block_updates(sizes):
    update = "import sqlite3\nsqlite3.connect('n.out').executescript('insert into t select * from t')\n"
    update += "(n,) = sqlite3.connect('n.out').execute('select sum(x) from t').fetchone()"
    for n, expected in [(2, [1, 4]), (2, [-1, -4]), (3, [1, 6])]:
        assert sizes(writer(f"{n} as x", "sqlite3"), update) == expected


def test_a_listing_sees_what_another_block_wrote(root, sizes):
    codes = "import glob\nn += len(glob.glob('data/*.pt'))", "torch.save(1, 'data/a.pt')"
    assert sizes(*codes) == [2, 1]
    (root / "data/a.pt").unlink()
    assert sizes(*codes) == [2, 1]


def test_a_download_that_the_author_replaces(root, sizes):
    codes = "import os\nif not os.path.exists('n.out'):\n    torch.save(2, 'n.out')", KINDS["torch"][1]
    assert sizes(*codes) == [1, 2]
    torch.save(3, root / "n.out")
    assert sizes(*codes) == [1, 3]


def test_never_refuses_a_reader_of_other_contents(root, sizes, results):
    read = KINDS["torch"][1]
    sizes(writer(2), read)
    sizes(writer(3))
    assert "n.out changed" in results(writer(3), read, execute="never")[1].problem.message


def test_blocks_that_keep_changing_each_others_files(root, results):
    for name in "ab":
        torch.save(0, root / name)
    built = results("torch.save(torch.load('a') + 1, 'b')", "torch.save(torch.load('b') + 1, 'a')")
    assert 'Give them the same "context"' in built[0].problem.message


def test_text_that_names_no_file_is_not_stored(root, sizes):
    sizes("torch.nn.Identity('s3cret.token')")
    (entry,) = root.glob(".gradviz_cache/runs/*")
    assert "s3cret" not in json.dumps(json.loads(entry.read_text())["used"])


def test_a_path_late_in_a_mixed_list_is_seen(tmp_path):
    assert list(_texts([[*range(100), "a.h5", None, tmp_path], [[1, 2]] * 100])) == ["a.h5", str(tmp_path)]
