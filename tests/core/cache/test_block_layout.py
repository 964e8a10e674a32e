"""A block's own comments and layout count only if its run could see them."""

import io
import json
import random
import tokenize

import pytest
import torch

from batches import SETUP, block, picture
from gradviz_core.blocks.block import Block, Example, Module
from gradviz_core.blocks.context import plan
from gradviz_core.blocks.doctests import example_code
from gradviz_core.cache.addresses import code_address
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.pipeline.batch import build

W = "w = torch.ones(2, requires_grad=True)\n"


@pytest.fixture
def built(root, workers, monkeypatch):
    def built(blocks, pictures=False, **settings):
        monkeypatch.delenv("PYTEST_CURRENT_TEST", raising=False)  # or each test would load torch again
        settings = read_settings({"setup": SETUP, "jobs": 2, **settings}, root, root)
        results = build(list(blocks.values()), settings, pictures=pictures, workers=workers).results
        return dict(zip(blocks, results, strict=True))

    return built


def ran(results):
    assert [result.problem.text for result in results.values() if result.problem] == []
    return [name for name, result in results.items() if result.ran_because]


def shown(results):
    return {name: (own.graph, own.printed, own.remark, own.source, own.svg) for name, own in results.items()}


def relaid(code, choose):
    """Give the code with random spaces, quotes, comments and line breaks."""
    lines = code.split("\n")
    depth, inserts = 0, []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
        if token.type == tokenize.NEWLINE and token.string:
            inserts.append((token.start, choose.choice(["", "  # Note", "\n", "\n# torch.compile(w)\n"])))
        elif depth and token.type in (tokenize.OP, tokenize.NAME, tokenize.NUMBER):
            inserts.append((token.end, choose.choice(["", "", " ", "\n", "  # Why\n  "])))
    for (number, column), text in reversed(inserts):
        lines[number - 1] = lines[number - 1][:column] + text + lines[number - 1][column:]
    return choose.choice(["", "# Top\n\n"]) + "\n".join(lines).replace("'", choose.choice("'\""))


def leaf(size):
    return f"torch.ones({size}, requires_grad=True)"


def printing(code):
    return {"body": f"import sys\n{code}\n{leaf(1)}", "show_output": True}


SPARED = {
    "plain": {"body": W + "y = w.sin() * (w.cos() + 1)\ny = y.exp()\ny = y.exp()\ny.sum()"},
    "values": {"body": W + "y = (w * 3).sum()\ny.backward()", "show_values": True, "show_grads": True},
    "printed": {"body": W + "print('sum', w.sum().item())\nw.tanh()", "show_output": True},
    "no last value": {"body": W + "a, b = (w.sin(), w.cos())\nprint('done')"},
    "comprehension": {"body": W + "ys = [(w * k).sin() for k in range(3) if k]\ntorch.stack(ys).sum()"},
    "view": {"body": W + "v = w.exp().clone()[:1].view(-1)\nv += (w[:1] if len(w) else w)\nv.sum()"},
    "class": {
        "body": "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.layers = nn.ModuleList([nn.Linear(2, 2) for _ in range(3)])\n"
        "    def forward(self, x):\n        for layer in self.layers:\n"
        "            x = x + torch.relu(layer(x))\n        return x\nNet()(torch.ones(1, 2))",
        "detail": "modules",
    },
    "training": {
        "body": W + "for step in range(200):\n    rate = (0.1 if step < 9 else min(0.01, 1 / step))\n"
        "    loss = (w * w).sum()\n    loss.backward()\n    with torch.no_grad():\n"
        "        w -= (rate * w.grad)\n    w.grad = None",
    },
    "error": {"body": W + "w.sin() @ torch.ones(3)", "raises": "RuntimeError"},
    "seed": {
        "body": "torch.manual_seed(3)\nprint(1)\ntorch.rand(2, requires_grad=True)",
        "show_output": True,
    },
    "writer": {"body": W + "torch.save(w, 'w.out')\nw.sin()"},
    "earlier": {
        "body": W + "def f(t):\n    return (t.sin() + t.cos())\nh = f(w)",
        "context": "",
        "nofigs": "",
    },
    "later": {"body": "f(h).sum()", "context": ""},
}
SEEING = {
    "getsource": {"body": "import inspect\ndef f():\n    pass  # A\n" + leaf("len(inspect.getsource(f))")},
    "line number": {"body": "import sys\n" + leaf("sys._getframe().f_lineno")},
    "stack": {"body": "import inspect\n" + leaf("inspect.stack()[0][2]")},
    "traceback": {"body": "import traceback\n" + leaf("traceback.extract_stack()[-1][1]")},
    "a module looks": {"body": "import looking\n" + leaf("looking.line()")},
    "shown traceback": printing("import traceback\ntraceback.print_stack(limit=1, file=sys.stdout)"),
    "shown warning": printing("import warnings\nsys.stderr = sys.stdout\nwarnings.warn('x')"),
    "shown code": printing("print(str(compile).split()[0], str(sys._getframe()).partition(',')[2])"),
    "shown log": printing(
        "import logging\nlogging.basicConfig(stream=sys.stdout, format='%(lineno)d')\nlogging.error('')"
    ),
    "error": {"body": "import sys\nraise ValueError(sys._getframe())", "raises": "ValueError"},
}
if hasattr(torch.jit, "script"):
    SEEING["TorchScript"] = {
        "body": "import warnings\nwarnings.simplefilter('ignore')\n@torch.jit.script\ndef f(n):\n"
        "    # type: (int) -> int\n    return n\n" + leaf("f(2)")
    }


@pytest.mark.parametrize("steps", [3, pytest.param(40, marks=pytest.mark.long)])
def test_no_layout_runs_a_block_and_each_hit_equals_a_fresh_run(root, built, steps):
    def blocks(lay_out):
        (root / "script.py").write_text(lay_out(f"{W}h = (w.sin() * 2)\n"))
        cases = SPARED | {"file": {"source": "script.py", "body": "h = (w.sin() * 2) + h\nh.sum()"}}
        return {
            name: block(root, **case | {"body": lay_out(case["body"])}, include_source=True)
            for name, case in cases.items()
        }

    assert len(ran(built(blocks(str)))) == len(SPARED) + 1
    choose = random.Random(steps)
    for step in range(steps):
        edited = blocks(lambda code: relaid(code, choose))
        setup = relaid(SETUP, choose)
        hits = built(edited, True, setup=setup, execute="never" if step % 2 else "auto")
        assert ran(hits) == []
        assert shown(hits) == shown(built(edited, True, setup=setup, cache_dir="fresh", execute="always"))


def test_the_text_counts_where_the_run_can_see_it(root, built):
    def blocks(top, comment):
        edited = {
            name: case | {"body": top + case["body"].replace("# A", comment)} for name, case in SEEING.items()
        }
        return {name: block(root, **case) for name, case in edited.items()}

    (root / "looking.py").write_text("import sys\ndef line():\n    return sys._getframe(1).f_lineno")
    first, second = blocks("", "# A"), blocks("# Top\n", "# Longer")
    before = built(first)
    assert ran(before) == list(SEEING)
    assert all(result.is_outdated for result in built(second, execute="never").values())
    after = built(second)
    assert ran(after) == list(SEEING)
    same = [name for name in SEEING if shown(before)[name][:2] == shown(after)[name][:2]]
    assert same in ([], ["TorchScript"])
    # Two texts of one code each keep their own entry.
    both = built(first | {f"{name} too": own for name, own in second.items()})
    assert ran(both) == []
    assert list(shown(both).values()) == [*shown(before).values(), *shown(after).values()]


def test_a_block_that_comes_to_see_its_text_and_then_ceases_to(root, built):
    def size(top, returned):
        (root / "lib.py").write_text(f"import sys\ndef size():\n    return {returned}")
        (result,) = built({"": block(root, f"{top}import lib\n" + leaf("lib.size()"))}).values()
        return result.graph.nodes[0].shape[0] * (1 if result.ran_because else -1)

    line = "sys._getframe(1).f_lineno"
    assert [size("", 7), size("#\n", 7)] == [7, -7]
    assert [size("", line), size("", line), size("#\n", line)] == [2, -2, 3]
    assert [size("", 8), size("", 8), size("#\n", 8)] == [8, -8, -8]


def rows_of(result):
    return {box.find("text").text: box["data-rows"] for box in picture(result).select("[data-rows]")}


def test_boxes_follow_their_statements_through_sessions_magics_and_notebooks(root, built):
    def blocks(note, prose):
        cells = [f"%matplotlib inline\n{note}{W}", f"%time y = w.sin()\n{note}y.cos()"]
        cells = [{"cell_type": "code", "source": cell} for cell in cells]
        (root / "a.ipynb").write_text(json.dumps({"cells": cells}))
        (root / "session.py").write_text(f"{prose}>>> {W}>>> y = w.sin()\n")
        session = f">>> {W}{prose}>>> y = w.sin()\n>>> 1 / 0\nTraceback (most recent call last):\n"
        session += f"ZeroDivisionError\n\n{prose}>>> y.cos()"
        cases = {
            "session": {"body": session},
            "magic": {"body": f"%matplotlib inline\n{W}{note}%time y = w.sin()\ny.cos(\n{note})"},
            "notebook": {"source": "a.ipynb"},
            "session and body": {"source": "session.py", "body": f"{note}y.cos()"},
        }
        return {name: block(root, **case, include_source=True) for name, case in cases.items()}

    def rows(results):
        return [(own["SinBackward0"], own["CosBackward0"]) for own in map(rows_of, results.values())]

    assert rows(built(blocks("", ""), True)) == [("1", "6"), ("2", "3 4"), ("3", "4"), ("1", "3")]
    hits = built(blocks("# Note\n", "Prose.\n\n"), True, execute="never")
    assert rows(hits) == [("3", "10"), ("3", "4 5 6"), ("4", "6"), ("3", "6")]


def example(root, docstring):
    code = Example("Net", example_code(docstring), None)
    return Block(Place("lib.py"), "api", root, module=Module("lib"), example_of="lib.Net", example=code)


def test_an_example_in_a_docstring(root, built):
    def blocks(note):
        call = f">>> net = Net(){note}\n>>> net.other(torch.ones(2)){note}\n"
        return {"drawn": example(root, call), "failed": example(root, f">>> Net(){note}.nothing")}

    code = "import torch\nclass Net(torch.nn.Module):\n    def other(self, x):\n        return x.sin().cos()"
    (root / "lib.py").write_text(code)
    built(blocks(""))
    edited = {"drawn": blocks("  # net(x)")["drawn"], "failed": blocks(" ")["failed"]}
    after = built(edited)
    assert ran(after) == ["failed"]  # Its line is stored.
    assert shown(after) == shown(built(edited, cache_dir="fresh"))
    assert "SinBackward0" in [node.name for node in after["drawn"].graph.nodes]


RAISING = "Traceback (most recent call last):\nKeyError\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("y = 1", "y = 1.0"),
        ("y = 'a b'", "y = 'a  b'"),
        ("f'{y=}'", "f'{y = }'"),
        ("def f():\n    'A'", "def f():\n    'B'"),
        ("y", "y\n'Text'"),
        ("if y:\n    f()\n    g()", "if y:\n    f()\ng()"),
        ("a = f()\nb = g()", "a = f(); b = g()"),
        ("(a, b) = f()", "(a,\n b) = f()"),
        (">>> f()\n>>> g()", ">>> f()  # doctest: +SKIP\n>>> g()"),
        (f">>> f()\n{RAISING}>>> g()", f">>> f()\n>>> g()\n{RAISING}"),
        ("%cd a", "%cd b"),
        ("y = (", "y = (  # Note"),
    ],
)
def test_edits_that_are_more_than_layout(root, first, second):
    settings = read_settings({}, root, root)
    contexts, problems = plan(list(enumerate([block(root, first), block(root, second)])), settings)
    assert not problems
    assert len({code_address(context, settings) for context in contexts}) == 2


@pytest.mark.parametrize("second", [">>> f()\n\n>>> Net()", ">>> f()  # xdoctest: +SKIP\n>>> Net()"])
def test_edits_to_an_example_that_are_more_than_layout(root, second):
    settings = read_settings({}, root, root)
    contexts, _ = plan(
        list(enumerate([example(root, ">>> f()\n>>> Net()"), example(root, second)])), settings
    )
    assert len({code_address(context, settings) for context in contexts}) == 2
