"""The rules for what gets drawn."""

import pytest

from batches import named, picture, run_cases
from sites import labels

W = "w = torch.ones(3, requires_grad=True)\n"
AB = W + "a = w.sin()\nb = w.cos()\n"
SIN, COS = ["AccumulateGrad", "SinBackward0"], ["AccumulateGrad", "CosBackward0"]
BOTH = ["AccumulateGrad", "CosBackward0", "SinBackward0"]

DRAWN = {
    "output option": ((AB + "b", {"output": "a"}), SIN),
    "output expression": ((W, {"output": "w.cos()"}), COS),
    "expression": (AB + "a", SIN),
    "assignment": (AB + "c = a", SIN),
    "annotated": (AB + "c: object = a", SIN),
    "to an item": (AB + "d = {}\nd['k'] = a", SIN),
    "augmented": (AB + "a += 1", ["AccumulateGrad", "AddBackward0", "SinBackward0"]),
    "backward": (AB + "a.backward(torch.ones(3))\nprint(w.grad)", SIN),
    "backward, then a gradient": (AB + "torch.autograd.backward([a], [torch.ones(3)])\nw.grad", SIN),
    "backward, then a leaf": (AB + "a.backward(torch.ones(3))\nw", SIN),
    "the last value before backward": (AB + "a.backward(torch.ones(3))\nb", COS),
    "grad is not backward": (AB + "torch.autograd.grad(a, w, torch.ones(3))\nprint()", COS),
    "print": (AB + "print(b)", COS),
    "print of another": (AB + "print(a)", BOTH),
    "print of what led to it": (W + "a = w.sin()\nb = a.cos()\nprint(a, b)", BOTH),
    "shape": (AB + "b.shape", COS),
    "last bound, not last made": (AB + "c = a\nprint()", SIN),
    "a branch not taken": (AB + "if not w.numel():\n    a = w.tan()", COS),
    "loop": (W + "for f in (torch.cos, torch.sin):\n    y = f(w)", SIN),
    "with": (AB + "with torch.enable_grad():\n    a", SIN),
    "an update under no_grad": (AB + "with torch.no_grad():\n    w -= 1", COS),
    "backward on a temporary": (W + "w.sin().backward(torch.ones(3))\nb = w.cos()\nprint(b)", SIN),
    "timed": ("!pip install torch\n" + W + "%time y = w.sin()", SIN),
    "main guard": (W + "def main():\n    return w.sin()\nif __name__ == '__main__':\n    main()", SIN),
    "prompts": (">>> " + W + ">>> for _ in 'a':\n...     y = w.sin()\n>>> y\ntensor([0.8415,\n...])", SIN),
    "magic": ("%matplotlib inline\n" + W + "w.sin()", SIN),
    "exported magic": (
        "get_ipython().run_line_magic('matplotlib', 'inline')\n"
        + W
        + "if True:\n    get_ipython().system('pip install torch')\nw.sin()",
        SIN,
    ),
    "torchviz": (AB + "import torchviz\ntorchviz.make_dot(a, {'w': w}, True, True)", SIN),
    "make_dot": (AB + "from gradviz_core import make_dot\ndot = make_dot(a, {'w': w})", SIN),
    "leaf": (AB + "w", []),
}
REFUSED = {
    "module": (AB + "net = nn.ReLU()\nnet", 5, "net is a module (ReLU)", "net(x)"),
    "method": (AB + "b.mean", 4, "mean is a method", "Add ()"),
    "backward uncalled": (AB + "b.backward", 4, "backward is a method", "backward()"),
    "function": ("def make():\n    pass\nmake", 3, "make is a function", "make()"),
    "no grad": (AB + "torch.ones(2)", 4, "no_grad(), inference_mode() or detach()", "allow-empty"),
    "no_grad": (W + "with torch.no_grad():\n    y = w * 2", 3, "under torch.no_grad()", "outside"),
    "inference": (
        W + "with torch.inference_mode():\n    y = w * 2\ny",
        4,
        "under torch.inference_mode()",
        "outside",
    ),
    "integers": (AB + "b.argmax()", 4, "torch.int64", "floating-point"),
    "no_grad after a graph": (AB + "with torch.no_grad():\n    y = w * 2", 5, "no_grad()", "allow-empty"),
    "output is None": ((AB, {"output": "w.grad"}), 0, "no value", "Give the"),
    "draw": (W + "from gradviz_core import draw\ndraw(w * 2)", 3, "Drawing", "Remove the draw() call"),
    "no tensor": ("n = 3", 1, "type int", "nofigs"),
    "too deep": (W + "v = w * 2\nfor _ in range(101):\n    v = [v]\nv", 5, "100 levels", "flatter"),
    "stale view": (W + "y = w * 2\na, b, c = y.unbind()\ny.mul_(2)\na", 5, "refuses", "clone()"),
    "other digraph": (
        "import graphviz\ngraphviz.Digraph(body=['a -> b'])",
        2,
        "not an autograd graph",
        "tensor",
    ),
}
OTHER = {"empty": ("y = torch.ones(2) * 2", {"allow_empty": True})}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    cases = {name: case[0] for name, case in (DRAWN | REFUSED).items()}
    return run_cases(tmp_path_factory.mktemp("choose"), cases | OTHER)


@pytest.mark.parametrize("case", DRAWN)
def test_drawn(results, case):
    assert named(results[case], "op") == DRAWN[case][1]
    assert named(results[case], "leaf") == ["w"]


@pytest.mark.parametrize("case", REFUSED)
def test_refused(results, case):
    _, line, cause, advice = REFUSED[case]
    problem = results[case].problem
    assert cause in problem.message
    assert advice in problem.message
    assert problem.place.line == line


def test_allow_empty(results):
    assert labels(picture(results["empty"]), "node") == [["y", "(2,)", "no graph"]]
