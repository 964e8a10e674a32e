"""What the panels of a comparison share stands at one height, in random networks with random edits.

Each layer has a name of its own and each function is used once, so the text of a box tells which it is.
"""

import random
from collections import Counter
from contextlib import closing
from itertools import count

import pytest

from batches import run_cases
from geometry import box, extent, faults, has_curves, middle, parsed, words
from gradviz_core.config.options import Options
from gradviz_core.drawing.layout.common_ranks import common_ranks
from gradviz_core.drawing.layout.diagram import Diagram, DiagramBox, DiagramEdge
from gradviz_core.drawing.renderer import Renderer

FUNCTIONS = (
    "sin cos exp tanh sigmoid abs neg erf atan sinh cosh asinh expm1 erfc sinc log1p sqrt tan log acos"
)
JOINS = "add mul sub div maximum minimum atan2 hypot logaddexp fmax fmin pow"
PRELUDE = """
class Net(nn.Module):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps
        for kind, name, *parts in steps:
            if kind in ("layer", "block"):
                self.add_module(name, Net(*parts) if parts else nn.Linear(2, 2))
            elif kind != "function":
                self.add_module(name + "_side", Net(parts[0]))
    def forward(self, x):
        for kind, name, *_ in self.steps:
            if kind == "join":
                x = getattr(torch, name)(x, getattr(self, name + "_side")(x))
            elif kind == "head":
                heads.append(getattr(self, name + "_side")(x))
            else:
                x = getattr(torch if kind == "function" else self, name)(x)
        return x
def run(steps):
    heads.clear()
    return [Net(steps)(x), *heads]
x, heads = torch.ones(1, 2, requires_grad=True), []
"""
U = """
class U(nn.Module):
    def __init__(self, skips, extra=None):
        super().__init__()
        self.skips, self.extra = skips, extra
        for name, size in zip("down0 down1 down2 bottom up2 up1 up0".split(), range(2, 9)):
            self.add_module(name, nn.Conv1d(2, 2, 2 * size + 1, padding=size))
    def forward(self, x):
        a = self.down0(x)
        b = self.down1(self.extra(a) if self.extra else a)
        c = self.down2(b)
        x = self.bottom(c)
        x = self.up2(x.hypot(c) if self.skips else x)
        x = self.up1(x.minimum(b) if self.skips else x)
        return self.up0(x.maximum(a) if self.skips else x)
x = torch.ones(1, 2, 4)
"""
WAYS = {
    "modules": {"detail": "modules", "depth": 9},
    "modules sideways": {"detail": "modules", "depth": 9, "direction": "right"},
    "operations": {"detail": "ops"},
    "operations upwards": {"detail": "full", "direction": "up", "show-saved": ""},
    "classic": {"detail": "full", "theme": "classic"},
}


class Networks:
    def __init__(self, seed):
        self._rng, self._numbers = random.Random(seed), count()
        self._names = {
            kind: self._rng.sample(names.split(), len(names.split()))
            for kind, names in (("function", FUNCTIONS), ("join", JOINS))
        }

    def step(self, depth):
        kind = self._rng.choice(["layer", "function", *["join", "join", "block", "head"] * bool(depth)])
        kind = kind if self._names.get(kind, True) else "layer"
        name = self._names[kind].pop() if kind in self._names else f"{kind}{next(self._numbers)}x"
        return (kind, name) if kind in ("layer", "function") else (kind, name, self.steps(depth - 1))

    def steps(self, depth):
        return [self.step(depth) for _ in range(self._rng.randint(1 + depth // 2, 2 + depth // 2))]

    def edited(self, steps):
        """With one step inserted, removed or replaced, at any depth."""
        at = self._rng.randrange(len(steps))
        if len(steps[at]) > 2 and self._rng.random() < 0.6:
            new = [(*steps[at][:2], self.edited(steps[at][2]))]
        else:
            other = self.step(1)
            new = self._rng.choice(
                [[other, steps[at]], [steps[at], other], [other], *[[]] * (len(steps) > 1)]
            )
        return [*steps[:at], *new, *steps[at + 1 :]]


def comparison(*networks):
    titled = ", ".join(f"'{at}': panels[{at}]" for at in range(len(networks)))
    return f"{PRELUDE}panels = [run(steps) for steps in {networks}]", {"compare": f"{{{titled}}}"}


def random_comparison(seed):
    networks = Networks(seed)
    first = [("layer", "stem"), *networks.steps(2)]
    return comparison(first, *(networks.edited(first) for _ in range(1 + seed % 2)))


def functions(names):
    return [("function", name) for name in names.split()]


SEEDS = range(10)
CASES = {seed: random_comparison(seed) for seed in SEEDS} | {
    "opposite": comparison(*map(functions, ("sin log cos", "sin log exp cos", "sin exp log cos"))),
    "early head": comparison(
        *(
            [("layer", "stem"), ("head", "head", functions("sin")), *functions(names)]
            for names in ("cos exp tanh erf", "cos exp abs tanh erf")
        )
    ),
    "in a block": comparison(
        *(
            [*functions(names), ("block", "block", [("layer", "first"), ("function", "tanh")])]
            for names in ("sin", "sin cos exp erf")
        )
    ),
    "two parts": (
        "w, v = torch.ones(2, requires_grad=True), torch.ones(3, requires_grad=True)",
        {"compare": "[w.sin().cos().exp(), v.tanh()], [w.sin().erf().cos().exp(), v.tanh()]"},
    ),
    "saved": (
        "t = torch.ones(2, requires_grad=True) + 1",
        {"compare": "t * t.neg().neg(), t * t.sin().neg()"},
    ),
    "u": (U + "a, b = U(True), U(True, lambda a: a.tanh().sin().cos())", {"compare": "a(x), b(x)"}),
    "u and line": (U + "a, b = U(True), U(False)", {"compare": "a(x), b(x)"}),
}


def graphs_of(root, cases):
    return {name: one.graph for name, one in run_cases(root, cases, False, **{"show-saved": ""}).items()}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    return graphs_of(tmp_path_factory.mktemp("levels"), CASES)


@pytest.fixture(scope="module")
def draw():
    def panels(graph, way):
        return [parsed(one.svg) for one in renderer.picture(graph, Options().updated(WAYS[way])).panels]

    with closing(Renderer()) as renderer:
        yield panels


def spreads(panels, axis=1):
    """How far apart each box stands, of those that are unmarked and are once in each panel."""
    places = []
    for panel in panels:
        boxes = [
            (words(one), one) for one in panel.select(".gradviz-node:not(.gradviz-only, .gradviz-saved)")
        ]
        counts = Counter(text for text, _ in boxes)
        places.append({text: middle(one)[axis] for text, one in boxes if counts[text] == 1})
    shared = set.intersection(*map(set, places))
    return {text: max(one[text] for one in places) - min(one[text] for one in places) for text in shared}


def off_level(panels, axis=1):
    found = spreads(panels, axis)
    assert found
    return {text for text, spread in found.items() if spread > 1}  # a rect's corner is rounded to a pixel


def check(panels, way):
    assert off_level(panels, axis=int("sideways" not in way)) == set()
    if way == "modules":
        assert not any(map(has_curves, panels))
        assert [fault for panel in panels for fault in faults(panel)] == []


@pytest.mark.parametrize("way", WAYS)
def test_shared_boxes_are_level(graphs, draw, way):
    for seed in SEEDS if way == "modules" else SEEDS[-4:]:
        check(draw(graphs[seed], way), way)


@pytest.mark.long
def test_shared_boxes_are_level_in_many_more(tmp_path, draw):
    for graph in graphs_of(tmp_path, {seed: random_comparison(seed) for seed in range(10, 150)}).values():
        for way in WAYS:
            check(draw(graph, way), way)


@pytest.mark.parametrize("way", ["modules", "operations"])
def test_in_opposite_orders_the_box_that_all_have_is_level(graphs, draw, way):
    check(draw(graphs["opposite"], way), way)


def test_a_box_that_moved_past_the_others_is_the_only_one_off_level():
    chain = Diagram((DiagramBox((56, 28)),) * 4, tuple(DiagramEdge(at, at + 1) for at in range(3)))
    steps = [[{(step, 0)} for step in order] for order in ((0, 1, 2, 3), (1, 2, 3, 0))]
    (first, second), _ = common_ranks([chain, chain], steps, is_upright=True)
    assert first[1:] == second[:3]


@pytest.mark.parametrize("way", ["modules", "operations", "classic"])
def test_parts_that_no_edge_joins(graphs, draw, way):
    check(draw(graphs["two parts"], way), way)


def test_a_saved_tensor_that_one_panel_uses_earlier(graphs, draw):
    one, other = (panel.select(".gradviz-saved") for panel in draw(graphs["saved"], "operations upwards"))
    assert len(one) == 2
    assert sorted(middle(at)[1] for at in one) == pytest.approx(sorted(middle(at)[1] for at in other), abs=1)


def test_a_short_branch_ends_early(graphs, draw):
    for panel in draw(graphs["early head"], "operations"):
        assert middle(box(panel, "SinBackward0"))[1] == pytest.approx(
            middle(box(panel, "CosBackward0"))[1], abs=1
        )


def test_an_outline_moves_down_with_its_boxes(graphs, draw):
    short, long = (
        extent(panel.select(".gradviz-cluster")[-1]) for panel in draw(graphs["in a block"], "modules")
    )
    assert short[1::2] == long[1::2]


def test_the_skips_of_a_u_stay_level(graphs, draw):
    panels = draw(graphs["u"], "modules")
    check(panels, "modules")
    for panel in panels:
        assert (
            extent(box(panel, "down1"))[1]
            == extent(next(one for one in panel.select(".gradviz-node") if "minimum" in words(one)))[1]
        )


def test_a_u_is_not_bent_beside_a_straight_line(graphs, draw):
    check(draw(graphs["u and line"], "modules"), "modules")
