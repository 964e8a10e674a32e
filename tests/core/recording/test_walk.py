"""What the walk shows that torchviz can't, through real workers."""

import pytest

from batches import named, picture, run_cases
from sites import labels, names

W = "w = torch.ones(3, requires_grad=True)\n"
HALVE = """
class Halve(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t, scale):
        result = t * scale
        ctx.save_for_backward(t, None, scale, result)
        return result

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[2], None

half = torch.tensor(0.5)
"""
CASES = {
    "twice": W + "square = w * w",
    "results": W + "a, _, c = w.unbind()\nc / a",
    "view": W + "whole = w.sin()\npart = whole[1:]",
    "view of leaf": W + "w[1:]",
    "in-place view": W + "y = w.clone()\ny[:2].mul_(2)\ny",
    "beside": W + "{'loss': w.sum(), 'steps': torch.tensor([1, 2])}",
    "attrs": (W + "w.unsqueeze(-1).sum((-1, -2))", {"show_attrs": True}),
    "cut": (W + "w.view(1, 1, 1, 1, 3).mean()", {"show_attrs": True, "max_attr_chars": 8}),
    "freed": W + "data = torch.ones(2, 3)\nloss = (data @ w.exp()).sum()\nloss.backward()\nloss",
    "freed list": W + "loss = w[torch.tensor([0, 2])].sum()\nloss.backward()\nloss",
    "retained": W + "loss = w.exp().sum()\nloss.backward(retain_graph=True)\nloss",
    "training": W + "for _ in range(3):\n    loss = (w * w).sum()\n    loss.backward()\n    w.data -= 0.1",
    "changed": W + "y = w.tanh()\ny.add_(1)",
    "changed leaf": W + "y = w.sin()\nwith torch.no_grad():\n    w += 1\ny",
    "custom": W + HALVE + "y = Halve.apply(w, half)",
    "custom freed": W + HALVE + "y = Halve.apply(w, half).sum()\ny.backward()",
    "custom changed": W + HALVE + "y = Halve.apply(w, half)\nhalf += 1\ny",
    "custom result changed": W + HALVE + "y = Halve.apply(w, half)\ny += 1",
    "reentrant": W + "import torch.utils.checkpoint as c\nc.checkpoint(torch.sin, w, use_reentrant=True)",
    "compiled": "net = torch.compile(nn.Linear(2, 2), backend='aot_eager')\n"
    "net(torch.ones(2, 2)).sum().backward()",
    "long": (W + "y = w\nfor _ in range(60_000):\n    y = y.neg()\ny.sum().backward()", {"nofigs": True}),
    "long, freed": W + "y = w\nfor _ in range(60_000):\n    y = y.neg()\ny.sum().backward()\n"
    "y = w.sum()\ny.backward()",
    "threads": "import threading\nouts = []\ndef work(n):\n"
    "    outs.append(torch.ones(n, requires_grad=True).exp().sum())\n    outs[-1].backward()\n"
    "for n in (2, 7, 4):\n    t = threading.Thread(target=work, args=[n])\n"
    "    t.start()\n    t.join()\nouts[1]",
    # These three fail if we keep alive what the code has dropped.
    "resized": W + "def train():\n    for _ in range(3):\n        (w * w).sum().backward()\n"
    "        w.data, w.grad = torch.ones(len(w) + 1), None\ntrain()",
    "resized after long": W + "for _ in range(1500):\n    w.sin().sum().backward()\n"
    "w.data, w.grad = torch.ones(2), None\nw.sum().backward()",
    "deleted": W + "import weakref\ndef f():\n    t = w * 2\n    ref = weakref.ref(t)\n    del t\n"
    "    assert ref() is None\n    return w.sum()\nf()",
    "own locals": W + "def f(n):\n    given = locals()\n    m = 1\n    return w[: given['n'] + m]\nf(1)",
    "saved view": W + "head = w[:2]\nhead.sin()",
    "chain": (W + "y = w\nfor _ in range(1200):\n    y = y.cos()", {"detail": "full"}),
    "jagged": "rows = [torch.ones(2, 3), torch.ones(1, 3)]\n"
    "t = torch.nested.nested_tensor(rows, layout=torch.jagged, requires_grad=True)\nt.sin()",
    "strided nested": "t = torch.nested.nested_tensor([torch.ones(2), torch.ones(1)], requires_grad=True)"
    "\nt.relu()",
    "sparse": "s = torch.eye(2).to_sparse().requires_grad_()\ntorch.sparse.mm(s, torch.ones(2, 4))",
    "meta": "nn.Linear(4096, 4096, device='meta')(torch.ones(1, 4096, device='meta'))",
    # In each pair, the second block fails if drawing the first had an effect.
    "checkpoint": (
        W + "from torch.utils.checkpoint import checkpoint\nruns = []\n"
        "y = checkpoint(lambda t: runs.append(0) or t.exp(), w, use_reentrant=False)",
        {"context": "checkpoint"},
    ),
    "after checkpoint": (
        "assert runs == [0]\ny.sum().backward()\nassert runs == [0, 0]",
        {"context": "checkpoint"},
    ),
    "hooks": (
        W + HALVE + "seen = []\n"
        "with torch.autograd.graph.saved_tensors_hooks(lambda t: t, lambda t: seen.append('unpack') or t):\n"
        "    y = Halve.apply(w.sin(), half)\n"
        "class Spy(torch.overrides.TorchFunctionMode):\n"
        "    def __torch_function__(self, f, types, args=(), kwargs=None):\n"
        "        seen.append(f)\n"
        "        return f(*args, **(kwargs or {}))\n"
        "y.register_hook(seen.append)\nstate = torch.get_rng_state()\nSpy().__enter__()\ny",
        {"context": "hooks"},
    ),
    "after hooks": (
        "assert seen == [], seen\nassert w.grad is None\nassert state.equal(torch.get_rng_state())\ny",
        {"context": "hooks"},
    ),
    "swap": "a, b = torch.ones(1, requires_grad=True), torch.ones(2, requires_grad=True)\n"
    "torch.utils.swap_tensors(a, b)\na.sum()",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("walk"), CASES, show_saved=True)


@pytest.mark.parametrize(
    ("case", "kind", "expected"),
    [
        ("twice", "leaf", [["w", "(3,)", "saved as self, other"]]),
        ("twice", "saved", []),
        ("view", "base", [["whole", "(3,)", "base of part"]]),
        ("view of leaf", "leaf", [["w", "(3,)", "base of output"]]),
        ("view of leaf", "base", []),
        ("in-place view", "opaque", [["CopySlices", "in-place change of a view"]]),
        ("beside", "output", [["loss", "scalar"], ["steps", "(2,)", "no graph"]]),
        (
            "freed",
            "saved",
            [
                ["data", "(2, 3)", "saved as self", "freed by backward"],
                ["result", "(3,)", "freed by backward"],
            ],
        ),
        ("freed list", "saved", [["indices[0]", "(2,)", "freed by backward"]]),
        ("retained", "saved", [["result", "(3,)"]]),
        ("training", "leaf", [["w", "(3,)", "saved as self, other", "reference freed by backward"]]),
        ("changed", "saved", [["result", "(3,)", "changed in place"]]),
        ("changed leaf", "leaf", [["w", "(3,)", "saved as self", "changed in place"]]),
        ("custom", "leaf", [["w", "(3,)", "in saved_tensors[0]"]]),
        ("custom", "saved", [["half", "scalar", "in saved_tensors[2]"]]),
        ("custom", "output", [["y", "(3,)", "in saved_tensors[3]"]]),
        ("custom freed", "leaf", [["w", "(3,)", "in saved_tensors[0]", "reference freed by backward"]]),
        ("custom changed", "changed", [["half", "scalar", "in saved_tensors[2]", "changed in place"]]),
        ("custom result changed", "changed", [["saved_tensors[3]", "(3,)", "changed in place"]]),
        ("reentrant", "opaque", [["CheckpointFunctionBackward", "contents hidden until backward"]]),
        ("compiled", "opaque", [["CompiledFunctionBackward", "contents hidden by compile"]]),
        ("checkpoint", "saved", [["result", "held by a hook"]]),
        ("strided nested", "output", [["output", "saved as result"]]),
        ("sparse", "output", [["output", "(2, 4)"]]),
        ("meta", "leaf", [["bias", "(4096,)"], ["weight", "(4096, 4096)"]]),
        ("long, freed", "output", [["y", "scalar"]]),
        ("saved view", "saved", [["head", "(2,)", "saved as self"]]),
        ("threads", "saved", [["result", "(7,)", "freed by backward"]]),
        ("resized", "leaf", [["w", "(5,)", "saved as self, other", "reference freed by backward"]]),
        ("resized after long", "leaf", [["w", "(2,)"]]),
        ("deleted", "leaf", [["w", "(3,)"]]),
        ("own locals", "output", [["output", "(2,)"]]),
        ("swap", "leaf", [["a", "(2,)"]]),
    ],
)
def test_boxes(results, case, kind, expected):
    assert labels(picture(results[case]), kind) == expected


def test_an_input_used_twice_has_two_edges(results):
    graph = results["twice"].graph
    ends = [(graph.nodes[e.tail].name, graph.nodes[e.head].name) for e in graph.edges if e.kind == "flow"]
    assert ends.count(("AccumulateGrad", "MulBackward0")) == 2


def test_edges_say_which_result_they_carry(results):
    edges = [edge.output_nr for edge in results["results"].graph.edges if edge.output_nr is not None]
    assert edges == [2, 0]
    assert [e for e in labels(picture(results["results"]), "edge") if e] == [
        ["output 0", "scalar"],
        ["output 2", "scalar"],
    ]


def test_an_output_with_no_graph_stands_alone(results):
    graph = results["beside"].graph
    alone = [node.name for node in graph.nodes].index("steps")
    assert all(alone not in (edge.tail, edge.head) for edge in graph.edges)


def test_negative_attributes(results):
    lines = [line for box in labels(picture(results["attrs"]), "op") for line in box]
    assert {"dim: -1", "dim: (-1, -2)"} <= set(lines)


def test_a_cut_attribute_is_whole_in_the_tooltip(results):
    svg = picture(results["cut"])
    assert ["MeanBackward0", "self_sym_numel: 3", "self_sym_sizes: (1, 1..."] in labels(svg, "op")
    tooltips = [row for title in svg.select(".gradviz-op title") for row in title.text.split("\n")]
    assert "self_sym_sizes: (1, 1, 1, 1, 3)" in tooltips


def test_chains_deeper_than_any_stack(results):
    assert named(results["long"], "op").count("NegBackward0") == 60_000
    assert names(picture(results["chain"]), "op").count("CosBackward0") == 1200


def test_symbolic_sizes(results):
    assert labels(picture(results["jagged"]), "output") == [["output", "(2, j1, 3)"]]


def test_a_compiled_module_keeps_its_names(results):
    assert named(results["compiled"], "leaf") == ["net.bias", "net.weight"]


@pytest.mark.parametrize("case", ["after checkpoint", "after hooks"])
def test_looking_has_no_effect(results, case):
    assert named(results[case], "leaf") == ["w"]
