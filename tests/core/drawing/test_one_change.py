"""Any one change to a model is marked, where it is and nowhere else.

A random model is a few blocks of steps, each step one of ``CHANGES`` in its first form. The other panel has
one step in its second form. The step is also highlighted, which tells where a mark may be.
"""

import random
from contextlib import closing

import pytest

from batches import run_cases
from geometry import extent, parsed
from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer

PRELUDE = """
from collections import OrderedDict
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
class Step(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)
    def forward(self, x):
        return self.function(self, x)
class Tanh2(nn.Tanh):
    pass
def two(function, **more):
    return Step(function, a=nn.Linear(8, 8), b=nn.Linear(8, 8), **more)
def chain(s, x):
    return s.b(s.a(x).sin())
def tied(step):
    step.b.weight = step.a.weight
    return step
def frozen(layer, name):
    getattr(layer, name).requires_grad_(False)
    return layer
def attention(heads):
    return Step(lambda s, x: s.attn(x, x, x)[0], attn=nn.MultiheadAttention(8, heads))
def masked(mask):
    return Step(lambda s, x: x * mask(torch.ones(4, 8)))
def gated(first, second):
    return Step(lambda s, x: (p := s.a(x).chunk(2, -1))[first] * p[second].exp(), a=nn.Linear(8, 16))
def model(*blocks):
    torch.manual_seed(0)
    named = OrderedDict(embed=nn.Linear(3, 8))
    for name, steps in zip(("early", "middle", "late"), blocks):
        named[name] = nn.Sequential(OrderedDict(zip("pqr", steps())))
    return nn.Sequential(named)
x = torch.ones(2, 4, 3)
"""
COPIED = """
import copy
other = copy.deepcopy(one)
def run(net):
    torch.manual_seed(0)
    return net(x).sum()
"""
# Each takes and gives a tensor of shape (2, 4, 8).
CHANGES = {
    "heads": ("attention(2)", "attention(8)"),
    "dilation": ("nn.Conv1d(4, 4, 3, padding=1)", "nn.Conv1d(4, 4, 3, padding=2, dilation=2)"),
    "groups": ("nn.Conv1d(4, 4, 1)", "nn.Conv1d(4, 4, 1, groups=2)"),
    "pool": ("nn.MaxPool1d(3, 1, 1)", "nn.MaxPool1d(5, 1, 2)"),
    "bias": ("nn.Linear(8, 8)", "nn.Linear(8, 8, bias=False)"),
    "slope": ("nn.LeakyReLU(0.1)", "nn.LeakyReLU(0.2)"),
    "approximation": ("nn.GELU()", "nn.GELU('tanh')"),
    "activation": ("nn.SiLU()", "nn.Mish()"),
    "mode": ("nn.BatchNorm1d(4)", "nn.BatchNorm1d(4).eval()"),
    "tie": ("two(chain)", "tied(two(chain))"),
    "frozen bias": ("nn.Linear(8, 8)", "frozen(nn.Linear(8, 8), 'bias')"),
    "other frozen": ("frozen(nn.Linear(8, 8), 'weight')", "frozen(nn.Linear(8, 8), 'bias')"),
    "order": ("two(lambda s, x: s.a(x) - s.b(x))", "two(lambda s, x: s.b(x) - s.a(x))"),
    "weight first": (
        "Step(lambda s, x: x - s.w, w=nn.Parameter(torch.ones(8)))",
        "Step(lambda s, x: s.w - x, w=nn.Parameter(torch.ones(8)))",
    ),
    "number": ("Step(lambda s, x: x * 2 + 3)", "Step(lambda s, x: x * 3 + 2)"),
    "dimension": ("Step(lambda s, x: x.softmax(1))", "Step(lambda s, x: x.softmax(2))"),
    "padding": (
        "Step(lambda s, x: F.pad(x, (1, 1), 'reflect')[..., :8])",
        "Step(lambda s, x: F.pad(x, (1, 1), 'replicate')[..., :8])",
    ),
    "slice": ("Step(lambda s, x: x + x[:, :1])", "Step(lambda s, x: x + x[:, 3:])"),
    "transpose": (
        "Step(lambda s, x: x.reshape(4, 4, 4).transpose(0, 1).reshape(2, 4, 8).exp())",
        "Step(lambda s, x: x.reshape(4, 4, 4).transpose(0, 2).reshape(2, 4, 8).exp())",
    ),
    "half": ("gated(0, 1)", "gated(1, 0)"),
    "skip": (
        "two(lambda s, x: s.b(h := s.a(x.cos())) + h)",
        "two(lambda s, x: s.b(s.a(h := x.cos())) + h)",
    ),
    "twice": ("two(lambda s, x: (h := s.a(x)) * h)", "two(lambda s, x: s.a(x) * 2)"),
    "new step": ("two(chain)", "two(lambda s, x: s.b(s.a(x).sin().erf()))"),
    "checkpoint": ("two(chain)", "two(lambda s, x: checkpoint(chain, s, x, use_reentrant=False))"),
    "epsilon": ("nn.LayerNorm(8)", "nn.LayerNorm(8, eps=0.1)"),
    "dropout": ("nn.Dropout(0.1)", "nn.Dropout(0.5)"),
    "class": ("nn.Tanh()", "Tanh2()"),
    "own setting": ("two(chain, window=3)", "two(chain, window=5)"),
    "unused weight": ("two(chain)", "two(chain, spare=nn.Linear(2, 2))"),
    "mask": ("masked(torch.tril)", "masked(torch.triu)"),
    "type": (
        "Step(lambda s, x: x.half().exp().float())",
        "Step(lambda s, x: x.bfloat16().exp().float())",
    ),
}
WAYS = {"fitted": {}, "closed": {"depth": 1}, "open": {"depth": 5}, "operations": {"detail": "ops"}}
SEEDS = 2


def changed_model(change, seed):
    """The code of two models, and the path of the step in which they differ."""
    rng = random.Random(f"{change} {seed}")
    blocks = [[CHANGES[rng.choice(sorted(CHANGES))][0] for _ in range(rng.randint(1, 3))] for _ in range(3)]
    block = rng.randrange(3)
    step = rng.randrange(len(blocks[block]))
    code = PRELUDE
    for name, form in zip(("one", "other"), CHANGES[change], strict=True):
        blocks[block][step] = form
        code += f"{name} = model({', '.join('lambda: [' + ', '.join(steps) + ']' for steps in blocks)})\n"
    return code, f"{('early', 'middle', 'late')[block]}.{'pqr'[step]}"


def run_changes(folder, seeds):
    cases = {(change, seed): changed_model(change, seed)[0] for change in CHANGES for seed in seeds}
    results = run_cases(folder, cases, pictures=False, compare="{'A': one(x), 'B': other(x)}")
    assert [result.problem.text for result in results.values() if result.problem] == []
    return {case: result.graph for case, result in results.items()}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    return run_changes(tmp_path_factory.mktemp("changes"), range(SEEDS))


@pytest.fixture(scope="module")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


def marks(svg):
    return svg.select(".gradviz-only, .gradviz-differs, .gradviz-edge-only")


def is_within(inner, outer):
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def check(graph, path, way, renderer):
    plain = renderer.picture(graph, Options(**WAYS[way]))
    assert any(marks(parsed(panel.svg)) for panel in plain.panels), plain.message
    assert "No difference" not in plain.message

    lit = renderer.picture(graph, Options(highlight=(path,), **WAYS[way]))
    panels = [parsed(panel.svg) for panel in lit.panels]
    assert any(map(marks, panels)), lit.message
    for svg in panels:
        places = [extent(part) for part in svg.select(".gradviz-highlight")]
        for part in marks(svg):
            if {"gradviz-op", "gradviz-module", "gradviz-cluster"} & set(part["class"]):
                assert any(is_within(extent(part), place) for place in places), (path, lit.message)


def ways_for(change):
    # An operation picture has nothing of how a constant was made, and a small model gets one by default.
    return ["closed", "open"] if change == "mask" else list(WAYS)


@pytest.mark.parametrize("change", CHANGES)
def test_the_change_is_marked_and_nothing_else_is(graphs, renderer, change):
    for number, way in enumerate(ways_for(change)):
        seed = number % SEEDS
        check(graphs[change, seed], changed_model(change, seed)[1], way, renderer)


@pytest.mark.long
def test_the_same_in_many_more_models(tmp_path, renderer):
    for (change, seed), graph in run_changes(tmp_path, range(SEEDS, SEEDS + 4)).items():
        for way in ways_for(change):
            check(graph, changed_model(change, seed)[1], way, renderer)


def test_with_no_change_nothing_is_marked_whatever_is_shown(tmp_path, renderer):
    cases = {seed: changed_model("heads", seed)[0] + COPIED for seed in range(6)}
    shown = dict.fromkeys(["show_values", "show_grads", "show_memory", "show_attrs"], True)
    written = {name.replace("_", "-"): "" for name in shown}
    results = run_cases(tmp_path, cases, pictures=False, compare="run(one), run(other)", **written)
    for result in results.values():
        for way in ({"depth": 2}, {"detail": "ops"}):
            picture = renderer.picture(result.graph, Options(**shown, **way))
            assert picture.message.startswith("No difference in what is drawn.")
            assert not any(marks(parsed(panel.svg)) for panel in picture.panels)
