import pytest

from batches import named, run_cases

W = "w = torch.ones(3, requires_grad=True)\n"
# The code, its outputs, and its leaves.
CASES = {
    "module": ("fc = nn.Linear(3, 1)\n" + W + "y = fc(w)", ["y"], ["fc.bias", "fc.weight", "w"]),
    "outermost module": (
        "first = nn.Linear(1, 1, bias=False)\nnet = nn.Sequential(first, nn.ReLU())\nnet(torch.ones(1))",
        ["output"],
        ["net.0.weight"],
    ),
    "module with no variable": ("y = nn.Sequential(nn.PReLU())(torch.ones(1))", ["y"], ["0.weight"]),
    "list": (W + "[w.sin(), None, w.cos(), 3]", ["[0]", "[2]"], ["w"]),
    "tuple of variables": (W + "a = w.sin()\nb = w.cos()\nalias = b\na, alias", ["a", "alias"], ["w"]),
    "held tuple": (W + "out = w.sin(), (w.cos(), w.tan())", ["out[0]", "out[1][0]", "out[1][1]"], ["w"]),
    "unpacked": (W + "low, (high, _) = w.min(), (w.max(), w.sum())", ["high", "low"], ["w"]),
    "dict": (
        W + "y = w.sin()\n{'fit': y, 'aux': {'l2': w.norm()}, 'all': [w.cos()]}",
        ["all[0]", "aux.l2", "fit"],
        ["w"],
    ),
    "one tensor, two keys": (W + "y = w.sin()\ndict(a=y, b=y)", ["a, b"], ["w"]),
    "unpacked containers": (
        W + "out, state = w.sin(), (w.cos(), {'c': w.tan()})",
        ["out", "state[0]", "state[1].c"],
        ["w"],
    ),
    "a key with a comma": (W + "{'mean, scaled': w * 2, (1, 2): w * 3}", ["(1, 2)", "mean, scaled"], ["w"]),
    "frozen since": ("f = nn.PReLU()\ny = f(torch.ones(1))\nf.requires_grad_(False)\ny", ["y"], ["f.weight"]),
    "dataclass": (
        W
        + "import dataclasses as d\n@d.dataclass\nclass Out:\n    logits: object\n    n: int\nOut(w * 2, 1)",
        ["logits"],
        ["w"],
    ),
    "named tuple": (
        W + "import collections\ncollections.namedtuple('P', 'x y')(w * 2, w * 3)",
        ["x", "y"],
        ["w"],
    ),
    "torch's result type": (W + "w.sort()", ["indices", "values"], ["w"]),
    "a field of a result": (W + "w.sort().values", ["values"], ["w"]),
    "a key of a result": (W + "dict(loss=w.sum())['loss']", ["loss"], ["w"]),
    "a field that is another variable": (W + "loss = w.sum()\ndict(loss=w * 2)['loss']", ["output"], ["w"]),
    "backward on a field": (W + "out = dict(loss=w.sum())\nout['loss'].backward()", ["out.loss"], ["w"]),
    "a transpose is no field": (W + "w[None].T", ["output"], ["w"]),
    "user containers": (
        "from collections import UserDict, UserList\n"
        "a = UserDict(x=torch.ones(1, requires_grad=True))\n"
        "b = UserList([torch.ones(1, requires_grad=True)])\n"
        "a['x'] * b[0]",
        ["output"],
        ["a.x", "b[0]"],
    ),
    "holds itself": (W + "out = [w.sin()]\nout.append(out)\nout", ["out[0]"], ["w"]),
    "list of leaves": (
        "ps = [torch.ones(1, requires_grad=True) for _ in 'ab']\nfor p in ps:\n    pass\nsum(ps)",
        ["output"],
        ["ps[0]", "ps[1]"],
    ),
    "plain object": (
        "class Neuron:\n    def __init__(self):\n        self.gain = torch.ones(1, requires_grad=True)\n"
        "n = Neuron()\nn.gain * 2",
        ["output"],
        ["n.gain"],
    ),
    "bound again": ("x = torch.ones(1, requires_grad=True)\nx = x.sin()\ny = x.cos()", ["y"], ["x"]),
    "locals": (
        "def make():\n    fc = nn.Linear(3, 1, bias=False)\n    "
        + W
        + "    score = fc(w)\n    return score\nmake()",
        ["score"],
        ["fc.weight", "w"],
    ),
    "the caller's name wins": (
        "def fresh():\n    t = torch.ones(1, requires_grad=True)\n    return t\n"
        "def use(u):\n    return u * 2\n"
        "def main():\n    gain = fresh()\n    return use(gain)\nmain()",
        ["output"],
        ["gain"],
    ),
    "forward's x is not the output": (
        "class Net(nn.Module):\n    def forward(self, x):\n        x = x.sin()\n        return x\n"
        + W
        + "Net()(w)",
        ["output"],
        ["w"],
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("names"), {name: case[0] for name, case in CASES.items()})


@pytest.mark.parametrize("case", CASES)
def test_names(results, case):
    outputs = sorted(name or "output" for name in named(results[case], "output"))
    assert (outputs, named(results[case], "leaf")) == CASES[case][1:]
