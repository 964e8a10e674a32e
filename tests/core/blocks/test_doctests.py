"""``>>>`` examples as they stand."""

import ast
import inspect
import re
import sys
import textwrap
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

from batches import block, named, run, run_cases
from gradviz_core.blocks.block import Module

W = ">>> w = torch.ones(2, requires_grad=True)\n"
TRACEBACK = "Traceback (most recent call last):\n  ...\n"
DRAWN = {
    "output": W + ">>> print(w)\ntensor([1.,\n...\n>>> w.sin()\ntensor([0.84, 0.84])",
    "skip": W + ">>> y = w.sin()\n>>> y = download(\n...     1)  # doctest: +ELLIPSIS, +SKIP",
    "traceback": W + f">>> w.add_(1)\n{TRACEBACK}RuntimeError: a leaf\n>>> w.sin()",
    "traceback last": W + f">>> y = w.sin()\n>>> y.backward()\n{TRACEBACK}builtins.RuntimeError: grad can be",
    "prose first": "A comment, then:\n\n" + W + "\nMore prose.\n\n>>> w.sin()",
    "comment first": "# (a comment\n" + W + ">>> w.sin()  # (another",
    "prompt again": W + ">>> for _ in 'a':\n>>>     y = torch.sin(\n>>> w)",
    "underscore": W + ">>> w\ntensor([1., 1.])\n>>> print(1)\n1\n>>> _.sin()",
    "no prompt": W + ">>> y = torch.sin(\n        w)",
    "plain, with an example": 'def f(t):\n    """\n    >>> f(1)\n    """\n    return t.sin()\n'
    + W[4:]
    + "f(w)",
}
OTHER = {"another exception": W + f">>> w.sin()\n>>> wrong\n{TRACEBACK}RuntimeError: x"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("doctests"), DRAWN | OTHER)


@pytest.mark.parametrize("case", DRAWN)
def test_drawn(results, case):
    assert named(results[case], "op") == ["AccumulateGrad", "SinBackward0"]
    assert results[case].source == DRAWN[case]


def test_another_exception_than_the_expected_one_is_a_failure(results):
    problem = results["another exception"].problem
    assert (problem.message[:9], problem.place.line) == ("NameError", 3)


SETUP = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F"


def examples():
    """Give each run of lines that starts with a prompt, up to the next text that is indented less."""
    for name, value in vars(torch.nn).items():
        if inspect.isclass(value):
            for number, match in enumerate(
                re.finditer(r"^( *)>>>.*\n(?:\1.*\n|\n)*", f"{value.__doc__}\n", re.M)
            ):
                yield f"{name} {number}", value.__module__, textwrap.dedent(match[0])


def ends_with_a_graph(module, text, device):
    """Say whether the last value has a graph, by running the prompted lines without any of our code."""
    code = "\n".join(line[4:] for line in text.split("\n") if line.startswith((">>> ", "... ")))
    variables = dict(vars(sys.modules[module]))
    try:
        tree = ast.parse(f"{SETUP}\n{code}")
        last = tree.body[-1]
        value = ast.unparse(last.value.func.value if ".backward(" in ast.unparse(last) else last.value)
        with torch.device(device):
            exec(ast.unparse(tree.body[:-1]), variables)
            value = eval(value, variables)
    except Exception:
        return False
    return any(getattr(leaf, "grad_fn", None) for leaf in tree_leaves(value))


@pytest.mark.long
def test_torch_nns_own_examples(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        wanted = {
            name: (module, text)
            for name, module, text in examples()
            # These take seconds with real numbers, which the workers then use.
            if ends_with_a_graph(module, text, "meta" if re.search("3d|Transformer", name) else "cpu")
        }
    blocks = [block(tmp_path, text)._replace(module=Module(module)) for module, text in wanted.values()]
    results = dict(zip(wanted, run(tmp_path, blocks, setup=SETUP).results, strict=True))
    assert {name: result.problem.text for name, result in results.items() if not result.svg} == {}
    assert len(results) >= (40 if torch.__version__ >= "2.13" else 35)  # older ones have fewer examples
