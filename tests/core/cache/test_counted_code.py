"""Only the code that a run used counts, and all of that does."""

import random

import pytest
import torch

from batches import SETUP, block
from gradviz_core.cache.outline import outline_of
from gradviz_core.config.settings import read_settings
from gradviz_core.pipeline.batch import build

LIBRARY = """\
import torch

SCALE = 1

def size():
    return 2

def unused():
    return 1

class Net(torch.nn.Module):
    def forward(self, x):
        return x.repeat(size())

    def other(self):
        return 1
"""
X = "torch.ones(1, requires_grad=True)"


@pytest.fixture
def built(root, workers, monkeypatch):
    def built(text, cases, **settings):
        monkeypatch.delenv("PYTEST_CURRENT_TEST", raising=False)  # or each test would load torch again
        (root / "lib.py").write_text(text)
        options = [
            {"body": f"import lib\n{case}"} if isinstance(case, str) else case for case in cases.values()
        ]
        settings = read_settings({"setup": SETUP, "jobs": 2, **settings}, root, root)
        blocks = [block(root, **own) for own in options]
        return dict(zip(cases, build(blocks, settings, pictures=False, workers=workers).results, strict=True))

    return built


def ran(results):
    assert [result.problem.text for result in results.values() if result.problem] == []
    return [name for name, result in results.items() if result.ran_because]


def graphs(results):
    return {name: (result.graph, result.printed, result.source) for name, result in results.items()}


def leaf(size):
    return f"torch.ones({size}, requires_grad=True)"


LOOP = "for step in range(3000):\n    n = lib.size() if step == 2000 else n if step else 1\n"
HOOK = f"x = {X}\nx.register_hook(lambda grad: grad * lib.size())\n(2 * x).sum()"
# Each calls size() where a trace function would not hear it, or only uses its bytecode.
CALLERS = {
    "plain": f"lib.Net()({X})",
    "thread": "from concurrent.futures import ThreadPoolExecutor as Pool\n"
    + leaf("Pool().submit(lib.size).result()"),
    "long loop": LOOP + leaf("n"),
    "extra_repr": f"lib.Net.extra_repr = lambda self: str(lib.size())\n"
    f"lib.Net.forward = torch.sin\nlib.Net()({X})",
    "hook": {"body": f"import lib\n{HOOK}.backward()", "show_grads": True},
    "bytecode": leaf("eval(lib.size.__code__)"),
    "copied code": leaf("type(lib.size)(getattr(lib.size, '__code__'), {})()"),
    "file": {"source": "lib.py:Net", "body": f"Net()({X})", "include_source": True},
    "git": f"import subprocess\nsubprocess.run(['git', '--version'], capture_output=True)\nlib.Net()({X})",
    "optimizer": f"x = {X}\ntorch.optim.SGD([x]).step()\nlib.Net()(x)",
}
FORK = "import multiprocessing\nwith multiprocessing.get_context('fork').Pool(1) as pool:\n"
FORK += "    n = pool.apply(lib.size)\n"
EVERY_FUNCTION = {
    "fork": FORK + leaf("n"),
    "our backward pass": {"body": f"import lib\n{HOOK}", "show_grads": True},
}
PROGRAM = "[sys.executable, '-S', '-c', 'print(open(\"lib.py\").read().count(\"2\"))']"
WHOLE = {
    "getsource": "import inspect\n" + leaf("inspect.getsource(lib).count('2')"),
    "get_source": leaf("lib.__loader__.get_source('lib').count('2')"),
    "TorchScript": "import warnings\nwarnings.simplefilter('ignore')\n"
    + leaf("torch.jit.script(lib.size)()"),
    "torch.compile": f"torch.compile(lib.Net(), backend='eager')({X})",
    "program": "import subprocess, sys\n" + leaf(f"int(subprocess.check_output({PROGRAM}))"),
    "line number": leaf("lib.size() + lib.size.__code__.co_firstlineno"),
    "traceback": {
        "body": "import lib, sys, traceback\ntry:\n    lib.Net()(None)\nexcept Exception:\n"
        "    traceback.print_exc(file=sys.stdout)\n" + leaf("lib.size()"),
        "show_output": True,
    },
}
if not hasattr(torch.jit, "script"):
    del WHOLE["TorchScript"]


def test_what_each_edit_runs(built, program):
    program("git")
    cases = CALLERS | EVERY_FUNCTION | WHOLE | {"import": leaf("lib.SCALE")}
    text = LIBRARY
    before = built(text, cases)
    assert ran(before) == list(cases)
    for old, new, expected in [
        ("x.repeat(size())", "x.repeat(  # Why.\n\n            size( ),\n        )", [*WHOLE]),
        ("return 1", "return [3]", [*EVERY_FUNCTION, *WHOLE]),
    ]:
        text = text.replace(old, new)
        assert [name for name, own in built(text, cases, execute="never").items() if own.problem] == expected
    spared = CALLERS | {"import": cases["import"]}
    hits = built(text, spared)
    assert ran(hits) == []
    assert graphs(hits) == graphs(built(text, spared, cache_dir="fresh"))

    after = built(text.replace("return 2", "return 3"), cases)
    assert ran(after) == list(cases)[:-1]
    assert [name for name in cases if after[name].graph == before[name].graph] == ["import"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 1", "SCALE = 2"),
        ("def unused():", "def unused(a=print()):"),
        ("def unused():", "@print\ndef unused():"),
        ("def unused():", "async def unused():"),
        ("def unused():\n    return 1", "def unused():\n    yield 1"),
        ("def unused():\n    return 1", "def unused():\n    break"),
        ("def unused():\n    return 1", "def unused():\n    nonlocal SCALE"),
        ("def other(self)", "def __call__(self)"),
        ("class Net", "def size():\n    return 2\nclass Net"),
        ("return 2", "return 2.0"),
    ],
)
def test_edits_that_count_though_no_changed_body_ran(old, new):
    edited = outline_of(LIBRARY.replace(old, new))
    assert edited is None or edited.digest(["size"]) != outline_of(LIBRARY).digest(["size"])


def test_twins_and_inner_functions_count_apart(built):
    text = """\
class A:
    @property
    def n(self): return 2
    @n.setter
    def n(self, value): self.m = 3
def outer():
    def called(): return 4
    def uncalled(): return 5
    return called()
"""
    cases = {
        "getter": leaf("lib.A().n"),
        "setter": "a = lib.A()\na.n = 1\n" + leaf("a.m"),
        "inner": leaf("lib.outer()"),
    }
    built(text, cases)
    for digit, expected in zip("2345", [["getter"], ["setter"], ["inner"], []], strict=True):
        text = text.replace(digit, "7")
        assert ran(built(text, cases)) == expected


# Bodies for random functions. Each may call a later one, as {next}.
BODIES = [
    "return x.sin()",
    "x = x.cos()\nx = x.cos()\nreturn {next}(x)",
    "return {next}(x) * {next}(x.exp()).sum()",
    "if len(x) > 1:\n    return {next}(x)\nreturn x.tanh()",
    "def inner(y):\n    return {next}(y.abs())\nreturn inner(x) if len(x) > 2 else x + SHIFT",
    "for step in range(2):\n    x = x.add({next}(x).sum(), alpha=step)\nreturn x",
    "with ThreadPoolExecutor() as pool:\n    size = len(pool.submit({next}, torch.ones(3)).result())\n"
    "return x.repeat(size)",
    "return x * len(inspect.getsource({next}))",
    "return x.repeat(2)",
]
LAYOUTS = [("", ""), ("\n", "  # Note.\n\n"), ("(x)", "(\n x\n)"), (" = ", "="), ("(x):", "(x,):")]


@pytest.mark.parametrize("steps", [12, pytest.param(100, marks=pytest.mark.long)])
def test_every_hit_equals_a_fresh_run_after_random_edits(built, steps):
    choose, count = random.Random(steps), 6
    cases = {number: f"lib.f{number}({leaf(1 + number % 3)})" for number in range(count - 2)}
    cases["file"] = {"source": "lib.py:main"}
    bodies, shift, hits = [BODIES[number] for number in range(count)], 1, 0
    for _ in range(steps):
        bodies[choose.randrange(count)] = choose.choice(BODIES)
        shift += choose.random() < 0.1
        text = f"import inspect, torch\nfrom concurrent.futures import ThreadPoolExecutor\nSHIFT = {shift}\n"
        for number, body in enumerate([*bodies, BODIES[0]]):
            lines = body.format(next=f"f{min(number + 1 + number % 2, count)}").split("\n")
            text += f"def f{number}(x):\n" + "".join(f"    {line}\n" for line in lines)
        text = f"{text}def main():\n    return f2({X})\n".replace(*choose.choice(LAYOUTS))
        results = built(text, cases)
        spared = {name: case for name, case in cases.items() if name not in ran(results)}
        fresh = built(text, spared, cache_dir="fresh", execute="always")
        assert graphs(fresh).items() <= graphs(results).items(), text
        hits += len(spared)
    assert hits > steps


CHILD = "subprocess.run(['git', '--version'], capture_output=True, env={})"
COPIES = {
    "copy": "env = os.environ.copy()\nenv.pop('GIT_DIR', None)\nenv['LANG'] = 'C'\n" + CHILD.format("env"),
    "dict": CHILD.format("dict(os.environ, LANG='C')"),
    "union": CHILD.format("os.environ | {'LANG': 'C'}"),
    "variable": f"def f():\n    env = {{**os.environ}}\n    env['LANG'] = 'C'\n"
    f"    {CHILD.format('env')}\nf()",
}
READS = {
    "get": "n = int(os.environ.copy().copy().get('WIDTH', 1))",
    "in": "n += 'WIDTH' in os.environ.copy() | {}",
    "variable": f"def f():\n    env = {{**os.environ}}\n    {CHILD.format('env')}\n"
    "    return int(env.get('WIDTH', 1))\nn = f()",
}
READING_ALL = {
    "loop": "n += sum(name == 'WIDTH' for name in os.environ.copy())",
    "plain": "n = int({**os.environ.copy()}.get('WIDTH', 1))",
    "deepcopy": "import copy\nn += 'WIDTH' in copy.deepcopy(os.environ.copy())",
    "library": "import json\nn += json.dumps(os.environ.copy()).count('\"WIDTH\"')",
    "escapes": f"def f():\n    env = dict(os.environ)\n    {CHILD.format('env')}\n"
    "    return env\nn += 'WIDTH' in f()",
}


def test_a_copy_of_the_environment(sizes, monkeypatch, program):
    program("git")
    codes = [
        f"import os, subprocess\n{code}" for table in (COPIES, READS, READING_ALL) for code in table.values()
    ]
    sizes(*codes)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("JOB_NUMBER", "17")
    assert sizes(*codes) == [-1] * (len(COPIES) + len(READS)) + [1] * len(READING_ALL)
    monkeypatch.setenv("WIDTH", "2")
    assert sizes(*codes) == [-1] * len(COPIES) + [2] * (len(READS) + len(READING_ALL))
