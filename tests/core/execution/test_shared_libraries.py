"""A library is loaded once for the contexts that import it, and none of them can tell."""

import os
import signal
from contextlib import closing

import pytest

from batches import SETUP, block
from gradviz_core.blocks.context import plan
from gradviz_core.config.settings import read_settings
from gradviz_core.execution.reruns import Rerun
from gradviz_core.execution.sharing.sure_imports import sure_imports
from gradviz_core.pipeline.batch import WorkerPools, build
from gradviz_core.processes import pool
from sites import is_running, wait_for

pytestmark = pytest.mark.skipif(not pool.FORK, reason="needs fork")

LOADED_BY = "import os\nloaded_by = os.getpid()\n"
REMEMBERS_MUCH = """
import collections, functools, numpy, random, torch
def read(path):
    with open(path) as file:
        return int(file.read())
unlimited, limited = functools.cache(read), functools.lru_cache(read)
def counter(count=0):
    def step(seen=[]):
        nonlocal count
        count += 1
        step.calls += 1
        seen.append(0)
        queue.append(0)
        return count, step.calls, len(seen), len(queue)
    step.calls = 0
    return step
step, queue, weight = counter(), collections.deque(), torch.ones(())
generators = random.Random(0), torch.Generator(), numpy.random.RandomState(0), numpy.random.default_rng(0)
def numbers():
    a, b, c, d = generators
    return a.randint(1, 99), int(torch.randint(1, 99, (), generator=b)), c.randint(1, 99), d.integers(1, 99)
"""
LIBRARIES = {
    "heavy/__init__.py": LOADED_BY
    + "import importlib\nn = 1\n"
    + "def __getattr__(name):\n    if not name.isupper():\n        raise AttributeError(name)\n"
    + "    return importlib.import_module(f'heavy.model_{name.lower()}')",
    "heavy/core.py": LOADED_BY,
    "heavy/model_a.py": LOADED_BY + "from . import core\nn = 2",
    "heavy/model_b.py": LOADED_BY + "from .core import loaded_by as core_loaded_by\nimport extra\nn = 3",
    "heavy/patch.py": "import heavy\nheavy.n = 9",
    "extra.py": "",
    "threaded.py": LOADED_BY
    + "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=True).start()",
    "keeps_a_file.py": LOADED_BY + "file = open(__file__)",
    "draws.py": LOADED_BY + "import torch\nn = int(torch.randint(1, 999, ()))",
    "has_plugins.py": LOADED_BY + "from mine import n",
    "configured.py": LOADED_BY + "n = 1 + os.path.exists('configured.cfg') + int(os.getenv('MORE', 0))",
    "probes.py": LOADED_BY + "import tempfile\n"
    "found = [os.path.exists(path) for path in ('/proc', '/etc', tempfile.gettempdir(), '/', os.getcwd())]",
    "optional.py": LOADED_BY + "try:\n    from speedups import n\nexcept ImportError:\n    n = 1",
    "remembers.py": LOADED_BY
    + "folder = os.getcwd()\ndef n():\n    return int(open(folder + '/n.txt').read())",
    "sets_more.py": "import os\nos.environ['MORE'] = '3'",
    "remembers_much.py": LOADED_BY + REMEMBERS_MUCH,
    "crashes.py": "import os\nos.abort()",
    "loads_a_layer.py": "import sys\nevents = [1] if sys.gettrace() else []\nfrom layer import y",
    "demo.py": "import torch\nnet = torch.nn.Linear(2, 1)\ny = net(torch.ones(2))",
    "raises.py": "import extra\nraise ImportError",
}


class Project:
    def __init__(self, folder, workers):
        self.root, self.workers = folder / "docs", workers
        self.path = [folder / "src", folder / "site-packages"]
        files = {"src/mine.py": "n = 4", "src/uses_heavy.py": "import heavy", "docs/n.txt": "5"}
        files["src/layer.py"] = "import torch\ny = torch.ones(2, requires_grad=True).exp()"
        files |= {"docs/other/configured.cfg": "", "docs/other/speedups.py": "n = 6"}
        files |= {"docs/heavy.core.rst": "", "docs/heavy/index.md": ""}  # pages, which hide no module
        for name, text in LIBRARIES.items():
            top = name.partition("/")[0]
            info = f"site-packages/{top.removesuffix('.py')}-1.dist-info"
            files[f"site-packages/{name}"], files[f"{info}/RECORD"] = text, f"{top},,\n"
            files[f"{info}/METADATA"] = f"Name: {top.removesuffix('.py')}\nVersion: 1\n"
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def settings(self, cache="cache", **more):
        written = {"setup": SETUP, "path": self.path, "jobs": 2, "execute": "always", "cache_dir": cache}
        return read_settings(written | more, self.root, self.root.parent)

    def results(self, cases, cache="cache", **settings):
        """Build the cases. Each is code, the expressions to show, and perhaps a page."""
        blocks = [
            block(self.root, f"{code}\nimport os\ntorch.ones([{shown}], requires_grad=True)", "", *page)
            for code, shown, *page in cases
        ]
        return build(blocks, self.settings(cache, **settings), pictures=False, workers=self.workers).results

    def entries(self, cache):
        return {path.name: path.read_text() for path in self.root.parent.glob(f"{cache}/runs/*")}

    def shapes(self, *cases):
        results = self.results(cases)
        assert [result.problem.text for result in results if result.problem] == []
        return [result.graph.nodes[0].shape for result in results]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"), WorkerPools())


@pytest.fixture
def fresh(project):
    with closing(project.workers):
        yield project


def shared(*modules):
    return ", ".join(f"int({module}.loaded_by != os.getpid())" for module in modules)


def test_what_contexts_have_in_common_is_loaded_once(fresh):
    assert fresh.shapes(
        ("from heavy import A\nimport heavy.core", shared("heavy", "heavy.core", "A")),
        ("import heavy as h\nb = h.B", shared("h", "h.core", "b")),
        ("import uses_heavy", shared("uses_heavy.heavy") + ", int('core' in vars(uses_heavy.heavy))"),
        ("import sys", "int('heavy' in sys.modules)"),
    ) == [(1, 1, 0), (1, 1, 0), (1, 0), (0,)]


def test_only_a_library_is_imported_untraced(fresh):
    code = "import loads_a_layer as lib\ntry:\n    import raises\nexcept ImportError:\n    z = lib.y.sin()"
    (result,) = build(
        [block(fresh.root, f"{code}\nz.repeat(len(lib.events) + 1)")], fresh.settings(), pictures=False
    ).results
    graph = result.graph
    assert graph.nodes[0].shape == (2,)
    assert [graph.lines[node.line].text for node in graph.nodes if node.line is not None] == [
        "z.repeat(len(lib.events) + 1)",
        "z = lib.y.sin()",
        "y = torch.ones(2, requires_grad=True).exp()",
    ]


def test_a_graph_that_a_library_makes_as_it_loads_is_recorded_whole(fresh):
    (result,) = build(
        [block(fresh.root, "from demo import y\ny.sin()")], fresh.settings(), pictures=False
    ).results
    assert ([call.kind for call in result.graph.calls], result.graph.gaps) == (["Linear"], ())


def test_each_entry_is_what_it_would_be_alone(fresh, monkeypatch):
    random = "int(torch.randint(1, 99, ()))"
    cases = [
        (f"{code}\ncopy = {copy}", *rest)
        for copy in range(2)
        for code, *rest in [
            ("import heavy", f"heavy.n, {random}"),
            ("import heavy.patch", "heavy.n"),
            ("from heavy import A", "A.n"),
            ("from heavy import B", "B.n"),
            ("import draws", f"draws.n, {random}"),
            ("import has_plugins", "has_plugins.n"),
        ]
    ]
    fresh.results(cases, cache="together")
    fresh.workers.close()
    monkeypatch.setattr("gradviz_core.execution.sharing.shared_libraries._MOST_BRANCHES", 0)
    fresh.results(cases, cache="alone")
    together, alone = fresh.entries("together"), fresh.entries("alone")
    assert together == alone
    assert (len(alone), sum('"extra"' in text for text in alone.values())) == (12, 2)


def test_what_a_fork_would_spoil_is_not_shared(fresh):
    names = ["threaded", "keeps_a_file", "draws", "has_plugins"]
    cases = [
        (f"import {name}, heavy  # {copy}", shared(name, "heavy")) for name in names for copy in range(2)
    ]
    assert fresh.shapes(*cases) == [(0, 1)] * 8


def test_a_library_that_asks_about_the_systems_folders_is_shared(fresh):
    assert fresh.shapes(*[(f"import probes  # {copy}", shared("probes")) for copy in range(2)]) == [(1,)] * 2


def test_a_library_that_looks_at_its_surroundings(fresh):
    expected = {
        ("import configured", "configured.n, " + shared("configured")): (1, 1),
        ("import configured", "configured.n", "other/index"): (2,),
        ("import os\nos.environ['MORE'] = '2'\nimport configured", "configured.n"): (3,),
        ("import sets_more, configured", "configured.n"): (4,),
        ("import optional", "optional.n, " + shared("optional")): (1, 1),
        ("import optional", "optional.n", "other/index"): (6,),
        ("import remembers", "remembers.n()"): (5,),
        ("import remembers", "remembers.n() + 1"): (6,),
    }
    assert fresh.shapes(*expected) == list(expected.values())


def test_code_that_has_written_is_not_run_again_for_a_library(fresh):
    log = "with open('{}.log', 'a') as log:\n    log.write('x')"
    cases = [
        ("import remembers\nn = remembers.n()\n" + log.format("after"), "n"),
        ("import remembers\n" + log.format("before"), "remembers.n()"),
    ]
    after, before = fresh.results(cases)
    assert [(fresh.root / f"{name}.log").read_text() for name in ("after", "before")] == ["x", "x"]
    assert (after.graph.nodes[0].shape, after.log) == ((5,), [Rerun.SHARED_LIBRARY.said()])
    assert 'Put os.chdir(".") on a line before the import' in before.problem.message


def test_a_spawned_worker_forgets_what_a_library_remembered(fresh):
    shown = ["m.unlimited('n' + end)", "m.limited('n' + end)", "*m.step()", "0, *m.numbers()"]
    shown.append("int(m.weight.add_(1))")
    cases = [
        (f"import remembers_much as m\nend = '.txt'\ncopy = {n}", expression)
        for expression in shown
        for n in range(2)
    ]
    for method in ("auto", "spawn"):
        fresh.results(cases, cache=method, start_method=method, jobs=1)
    assert fresh.entries("spawn") == fresh.entries("auto")
    assert len(fresh.entries("spawn")) == len(cases)


def test_a_server_that_dies_costs_no_block(fresh):
    results = fresh.results([("import crashes", "1"), ("import crashes", "2")])
    assert ["killed by SIGABRT" in result.problem.message for result in results] == [True, True]
    cases = [("import heavy", f"{n}, 0, heavy.loaded_by") for n in (1, 2)]
    server = fresh.shapes(*cases)[0][2]
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not is_running(server))
    assert server not in [shape[2] for shape in fresh.shapes(*cases)]


def test_closing_ends_every_server(fresh):
    cases = [(f"import heavy\nfrom heavy import A  # {n}", "0, heavy.loaded_by, A.loaded_by") for n in (1, 2)]
    servers = fresh.shapes(*cases)[0][1:]
    assert list(map(is_running, servers)) == [True, True]
    fresh.workers.close()
    assert list(map(is_running, servers)) == [False, False]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import math, heavy.core as c\nx = c.f(c.g.h)", ["heavy.core", "heavy.core:f", "heavy.core:g.h"]),
        ("torch.manual_seed(1)\nclass A: pass\nimport uses_heavy", ["heavy"]),
        ("import heavy\nf = lambda: heavy.A\nx = 0 and heavy.B\nheavy = 1\nheavy.C", ["heavy"]),
        ("if False:\n    import heavy\ndef f():\n    import heavy", []),
        ("load_dotenv()\nimport heavy", []),
        ("def prepare(): pass\ndone = prepare()\nimport heavy", []),
        ("import extra\nextra.setting = 1\nimport heavy", ["extra"]),
        ("import missing\nimport heavy", []),
        ("import heavy\n(", []),
    ],
)
def test_sure_imports(project, code, expected):
    settings = project.settings()._replace(setup="")
    (context,), _ = plan([(0, block(project.root, code))], settings)
    released = set(map(str, project.path[1].iterdir()))
    assert list(sure_imports(context, "", settings.import_path, released)) == expected
