"""Isolation, seeds, contexts and faults, with forked and with spawned workers."""

import os
import signal
import subprocess

import pytest
import torch

from batches import block, named, run, run_cases
from gradviz_core.processes import pool
from sites import DEADLINE, is_running, wait_for

W = "w = torch.ones(3, requires_grad=True)\n"
# The leaf's shape shows the numbers that were drawn.
RANDOM = """
import random, numpy
sizes = int(torch.randint(1, 99, ())), random.randint(1, 99), numpy.random.randint(1, 99), hash("a") % 99
torch.empty(sizes, requires_grad=True, device="cpu")
"""
DATASET = "class Data:\n    __len__ = lambda self: 1\n    __getitem__ = lambda self, index: 1\n"
CASES = {
    "random": RANDOM,
    "seed": (RANDOM, {"seed": 7}),
    "first": (
        "import math\nmath.left = 1\ntorch.set_grad_enabled(False)\nn = 5",
        {"context": "a", "nofigs": True},
    ),
    "between": "import math\nassert not hasattr(math, 'left') and 'n' not in dir()\n" + W + "w * 2",
    "second": ("torch.ones(n, requires_grad=True)", {"context": "a"}),
    "prints": "print('chatter')\n" + W + "w * 2",
    "segfault": "print('before')\nimport ctypes\nctypes.string_at(0)",
    "_exit": "import os\nos._exit(3)",
}
FAULTS = {
    "loop": ("print('looping')\nwhile True:\n    pass", {"timeout": "0.5s"}),
    "exit": "import sys\nsys.exit(0)",
    "input": "input()",
    "flood": "for i in range(200_000):\n    print('line', i, 'x' * 20)\n1 / 0",
    "pickle": "import pickle\nclass P: pass\npickle.loads(pickle.dumps(P()))\n" + W + "w * 2",
    "script": "@torch.jit.script\ndef f(x):\n    return x.sin()\n" + W + "f(w)",
    "thread": "import threading, time\nthreading.Thread(target=time.sleep, args=[999], daemon=True).start()\n"
    + W
    + "w * 2",
    "spawn": "import multiprocessing\nwith multiprocessing.get_context('spawn').Pool(1) as pool:\n"
    "    pool.apply(abs, [1])\n" + W,
    "line ends": "print('\\x1b[1mone\\x1b[0m', end='\\r\\n')\nprint('10%', '100%', sep='\\r')\n1 / 0",
    "loader": DATASET
    + "list(torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context='spawn'))",
    "forked loader": DATASET
    + "list(torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context='fork'))\n"
    + W,
    "pool": "import multiprocessing as m\ndef f(x): pass\nm.get_context('forkserver').Pool(1).map(f, [1])",
    "executor": "import concurrent.futures as c, multiprocessing as m\n"
    + DATASET
    + "c.ProcessPoolExecutor(1, m.get_context('spawn')).submit(len, Data()).result()",
    "return": "return 1",
    "warning": "import warnings\nwarnings.warn('careful')\n1 / 0",
    "draws": ("print('from the first')\n" + RANDOM, {"context": "b"}),
    "goes on": (RANDOM, {"context": "b"}),
    "seeded again": (RANDOM, {"context": "b", "seed": 0}),
    "undrawn": ("k = 1", {"context": "b"}),
    "fails": ("print('from the last')\nk.x", {"context": "b"}),
    "skipped": (W, {"context": "b"}),
}


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("forked"), CASES | FAULTS)


def shape(result):
    return result.graph.nodes[0].shape


def test_spawn_gives_what_fork_gives(forked, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "FORK", False)
    for name, result in run_cases(tmp_path, CASES).items():
        assert (result.graph, result.svg) == (forked[name].graph, forked[name].svg)
        assert (result.problem and result.problem.text) == (
            forked[name].problem and forked[name].problem.text
        )


def test_seeds(forked):
    assert shape(forked["random"]) == shape(forked["draws"]) == shape(forked["seeded again"])
    for other in ("seed", "goes on"):
        assert all(a != b for a, b in zip(shape(forked["random"])[:3], shape(forked[other]), strict=False))


def test_only_a_context_shares_state(forked):
    assert shape(forked["second"]) == (5,)
    assert named(forked["between"], "op") == ["AccumulateGrad", "MulBackward0"]


@pytest.mark.parametrize("case", ["pickle", "script", "thread", "prints", "spawn", "forked loader"])
def test_ordinary_python_works(forked, case):
    if case == "script" and not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    assert named(forked[case], "leaf") == ["w"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("segfault", ["killed by SIGSEGV", "before"]),
        ("_exit", ["exited with status 3"]),
        ("loop", ["timed out after 0.5 s", '"timeout"', "looping"]),
        ("exit", ["SystemExit", "Remove the call"]),
        ("input", ["input()"]),
        ("flood", ["ZeroDivisionError", "[...]", "line 199999"]),
        ("line ends", ["  one\n  100%"]),
        ("loader", ["Data is defined in a block", "num_workers=0", "index.rst:4"]),
        ("pool", ["f is defined in a block"]),
        ("executor", ["Data is defined in a block"]),
        ("return", ["'return' outside function", "return 1\n    ^"]),
        ("warning", ["index.rst:2: UserWarning: careful"]),
        ("undrawn", ["nothing to draw"]),
        ("fails", ["'int' object has no attribute 'x'", "from the last"]),
        ("skipped", ["Skipped"]),
    ],
)
def test_faults(forked, case, expected):
    text = forked[case].problem.text
    assert [part for part in expected if part in text] == expected
    assert len(text) < 6000
    assert "from the first" not in text


def test_memory_limit_on_a_python_without_prlimit(tmp_path):
    """Some builds from conda-forge lack it. A worker is still used again once the limit is lifted."""
    (tmp_path / "sitecustomize.py").write_text("import resource\nvars(resource).pop('prlimit', None)")
    code = "import os, resource\nassert not hasattr(resource, 'prlimit')\n"
    code += "torch.ones(0, os.getpid(), {}, requires_grad=True)"
    blocks = [block(tmp_path, code.format(number)) for number in (1, 2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        first, second = run(tmp_path, blocks, memory_limit=100, start_method="spawn", jobs=1).results
    assert shape(first)[1] == shape(second)[1]


def test_memory_limit(tmp_path):
    blocks = [block(tmp_path, f"torch.ones({n}, requires_grad=True)") for n in ("10**6", "10**8")]
    small, large = run(tmp_path, blocks, memory_limit=100).results
    assert shape(small) == (10**6,)
    assert '"memory_limit" setting from 100 MB' in large.problem.message


@pytest.mark.skipif(not pool.FORK, reason="needs fork")
def test_workers_are_parallel_children_of_one_process(tmp_path):
    # Each waits for the other, so neither ends unless both run at once. A file would be a race.
    port = f"import os, socket, time\nport, name = socket.socket(socket.AF_UNIX), '\\0meet-{os.getpid()}'\n"
    waits = "port.bind(name)\nport.listen()\nport.accept()\n"
    calls = "while port.connect_ex(name):\n    time.sleep(0.01)\n"
    parent = "torch.ones(0, os.getppid(), requires_grad=True)"
    report = run(tmp_path, [block(tmp_path, port + meet + parent) for meet in (waits, calls)], jobs=2)
    assert report.summary == "2 ran, 0 from the cache, 0 failed"
    first, second = map(shape, report.results)
    assert first == second != (0, os.getpid())


# Its memory keeps it from ending at once.
HEAVY = "import os\nballast = b'x' * 2**29\n"


@pytest.mark.skipif(not pool.FORK, reason="reads /proc")
def test_with_one_job_a_worker_is_gone_before_the_next_starts(tmp_path):
    first = HEAVY + "open('pid', 'w').write(str(os.getpid()))\n" + W
    second = "import os\nassert not os.path.exists('/proc/' + open('pid').read())\n" + W
    report = run(tmp_path, [block(tmp_path, first), block(tmp_path, second)], pictures=False, jobs=1)
    assert report.summary == "2 ran, 0 from the cache, 0 failed"


@pytest.mark.skipif(not pool.FORK, reason="reads /proc")
def test_no_process_outlives_a_finished_build(tmp_path):
    code = HEAVY + (
        "import subprocess\ndaemon = subprocess.Popen(['sleep', '9999'], start_new_session=True)\n"
        "open('pids', 'w').write(f'{os.getpid()} {os.getppid()} {daemon.pid}')\n" + W
    )
    assert not run(tmp_path, [block(tmp_path, code)], pictures=False, jobs=2).results[0].problem
    assert list(map(is_running, (tmp_path / "pids").read_text().split())) == [False] * 3


@pytest.mark.skipif(not pool.FORK, reason="reads /proc")
@pytest.mark.parametrize("fork", [True, False])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_stopped_build(site, how, fork):
    site.configure(f"import gradviz_core.processes.pool\ngradviz_core.processes.pool.FORK = {fork}")
    site.write(
        "index.rst",
        """
        .. autograd-graph::
           :timeout: 9999

           import os, subprocess, sys
           child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(9999)"])
           with open("draft", "w") as file:
               print(os.getpid(), os.getppid(), child.pid, file=file)
           os.rename("draft", "pids")
           while True:
               pass
        """,
    )
    sphinx = subprocess.Popen(
        site.command(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    wait_for((site.root / "pids").exists)
    pids = (site.root / "pids").read_text().split()
    assert all(map(is_running, pids))
    sphinx.send_signal(how)
    assert sphinx.wait(DEADLINE) != 0
    wait_for(lambda: not any(map(is_running, pids)))
