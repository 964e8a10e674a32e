"""The rules of a model picture's layout, on random networks of each kind that a rule is about."""

import random
from contextlib import closing

import pytest

from batches import run_cases
from geometry import (
    against_the_flow,
    along,
    aside,
    corners,
    crossings,
    extent,
    faults,
    has_curves,
    middle,
    parsed,
)
from gradviz_core.config.options import Options
from gradviz_core.drawing.layout.diagram import DiagramBox
from gradviz_core.drawing.layout.errors import LayoutError
from gradviz_core.drawing.layout.grid import layout
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.picture.page import PAGE

DIRECTIONS = ["down", "up", "right", "left"]
PRELUDE = """
class Block(nn.Module):
    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            self.add_module(name, part)
    def forward(self, *given):
        return self.run(self, *given)

class Join(nn.Linear):
    def forward(self, *parts):
        return super().forward(torch.cat(parts))
"""
# Each level has a width of its own, so that nothing folds into a repeat.
HALVES = """
def run(s, state):
    for name, part in s.named_children():
        x, *kept = state
        if isinstance(part, Block):
            state = part(state)
        elif name.startswith("down"):
            state = [x := part(x), x, *kept]
        else:
            state = [part(x, kept.pop(0)) if name.startswith("up") else part(x), *kept]
    return state

def made(part):
    if isinstance(part, list):
        return f"of_{{made(part[0])[0]}}", Block(run, **dict(map(made, part)))
    at = int(part[-1])
    if part.startswith("up"):
        return part, Join(2 * at + 7, at + 3)
    return part, nn.Linear(at + 2, at + 3)

made({parts})[1]([torch.ones(2)])[0]
"""
RECURSIVE = """
def level(at):
    inner = level(at + 1) if at + 1 < {levels} else nn.Linear(at + 3, at + 4)
    skip = Block(lambda s, x: getattr(s, f"up{{at}}")(s.inner(x), x), inner=inner,
                 **{{f"up{{at}}": Join(2 * at + 7, at + 3)}})
    return Block(lambda s, x: s.skip(getattr(s, f"down{{at}}")(x)), skip=skip,
                 **{{f"down{{at}}": nn.Linear(at + 2, at + 3)}})
level(0)(torch.ones(2))
"""
NO_U = {
    "residuals in residuals": """
def block(depth):
    inner = block(depth - 1) if depth else nn.Tanh()
    run = lambda s, x: x + s.last(s.inner(s.first(x)))
    return Block(run, first=nn.Linear(3, 3), inner=inner, last=nn.Linear(3, 3, bias=False))
nn.Sequential(nn.Linear(2, 3), block(2))(torch.ones(2))
""",
    "dense": """
x, sizes = [nn.Linear(2, 1)(torch.ones(2))], [1]
for at in range(6):
    x.append(Join(sum(sizes[-4:]), at + 2)(*x[-4:]))
    sizes.append(at + 2)
x[-1]
""",
    "a loss on the input": """
x = torch.ones(2)
code = nn.Linear(3, 4)(nn.Linear(2, 3)(x))
again = nn.Linear(5, 2)(nn.Linear(4, 5)(code))
penalized = nn.Linear(6, 2)(Join(6, 6)(again, code))
torch.dist(penalized, x)
""",
}


def grouped(rng, parts):
    """The same layers, with random runs of them in modules of their own."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(parts) - 1)
        end = rng.randint(start + 2, len(parts))
        if end - start < len(parts):
            parts = [*parts[:start], parts[start:end], *parts[end:]]
    return parts


def u_net(seed):
    rng, levels = random.Random(seed), 2 + seed % 3
    downs, ups = [f"down{at}" for at in range(levels)], [f"up{at}" for at in reversed(range(levels))]
    if seed < 2:
        return levels, PRELUDE + RECURSIVE.format(levels=levels)
    first = [*downs, f"bottom{levels}"]
    parts = [first, ups] if seed < 4 else [*grouped(rng, first), *grouped(rng, ups)]
    return levels, PRELUDE + HALVES.format(parts=parts)


def branches(seed):
    """Branches of random lengths from one or two inputs, joined in another order than they ran in."""
    rng = random.Random(seed)
    count, lines = rng.randint(2, 4), ["x, y = torch.ones(2), torch.ones(2)", "parts = {}"]
    order = rng.sample(range(count), count)
    for at in range(count):
        layers = ", ".join(["nn.Tanh()", "nn.Linear(2, 2)"][: rng.randint(0, 2)])
        lines.append(f"parts['b{at}'] = nn.Sequential({layers}); parts['e{at}'] = nn.Linear(2, {at + 3})")
    sources = ["x"] * (count - 1) + ["xy"[seed % 2]]
    ends = ", ".join(f"s.e{at}(s.b{at}({sources[order.index(at)]}))" for at in range(count))
    lines += [
        f"def run(s, x, y):\n    ends = [{ends}]",
        f"    return s.head(torch.cat([ends[at] for at in {order}]))",
        f"Block(run, head=nn.Linear({sum(range(3, count + 3))}, 1), **parts)(x, y)",
    ]
    return order, PRELUDE + "\n".join(lines)


TWO_INPUTS = """
def run(s, user, item):
    product = s.a(user) * s.b(item)
    return torch.cat([product, s.mlp(torch.cat([s.c(user), s.d(item)]))])
user, item = torch.ones(2), torch.ones(3)
layers = dict(a=nn.Linear(2, 4), b=nn.Linear(3, 4), c=nn.Linear(2, 5), d=nn.Linear(3, 5))
out, target = Block(run, mlp=nn.Linear(10, 1), **layers)(user, item), torch.ones(5)
torch.dist(out, target)
"""
TOWERS = """
source, target = torch.ones(3, 4), torch.ones(2, 4)
nn.Transformer(4, 2, 2, 2, 8)(source, target)
"""
CELL = """
class Cell(nn.ModuleList):
    def forward(self, x):
        states, layers = [x], iter(self)
        for _ in range(8):
            states.append(sum(next(layers)(state) for state in states))
        return torch.cat(states[1:])
Cell(nn.Linear(2, 2) for _ in range(36))(torch.ones(2))
"""
STEPS = """
h, xs = torch.ones(2), [torch.ones(3) for _ in range(3)]
for cell, x in zip([nn.RNNCell(3, 2), nn.GRUCell(3, 2), nn.RNNCell(3, 2, bias=False)], xs):
    h = cell(x, h)
h
"""
CONDITIONED = """
class Level(nn.Linear):
    def forward(self, x, time, skip=0):
        return super().forward(x + skip) * time.sum()
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.clock, self.middle = nn.Linear(1, 2), Level(5, 5)
        for at in range(3):
            self.add_module(f"down{at}", Level(2 + at, 3 + at))
            self.add_module(f"up{at}", Level(3 + at, 2 + at))
    def forward(self, x, t):
        time, skips = self.clock(t), []
        for at in range(3):
            skips.append(x := getattr(self, f"down{at}")(x, time))
        x = self.middle(x, time)
        for at in (2, 1, 0):
            x = getattr(self, f"up{at}")(x, time, skips.pop())
        return x
Net()(torch.ones(2), torch.ones(1))
"""
U_NETS, BRANCHES = [u_net(seed) for seed in range(9)], [branches(seed) for seed in range(8)]


@pytest.fixture(scope="module")
def draw(tmp_path_factory):
    cases = {code: code for _, code in (*U_NETS, *BRANCHES)} | {name: PRELUDE + NO_U[name] for name in NO_U}
    cases |= {"two inputs": PRELUDE + TWO_INPUTS, "towers": TOWERS, "cell": CELL, "steps": STEPS}
    cases["conditioned"] = CONDITIONED
    results = run_cases(tmp_path_factory.mktemp("arrangement"), cases, pictures=False)

    def drawn(case, direction, depth=9, is_curved=False, timeout=600):
        assert results[case].problem is None, results[case].problem.text
        options, page = Options(depth=depth, direction=direction, timeout=timeout), PAGE.with_width(2000)
        svg = parsed(renderer.picture(results[case].graph, options, page=page).svg)
        assert has_curves(svg) if is_curved else faults(svg, direction) == []
        return svg

    with closing(Renderer()) as renderer:
        yield drawn


def named(svg, name):
    (found,) = (one.parent for one in svg.select(".gradviz-name") if one.text.split(".")[-1] == name)
    return found


def start_of(element, direction):
    left, top, right, bottom = extent(element)
    return min(along((left, top), direction), along((right, bottom), direction))


def inputs_are_first(svg, direction):
    first = min(start_of(one, direction) for one in svg.select(".gradviz-node"))
    return {start_of(one, direction) for one in svg.select(".gradviz-input")} == {first}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", range(len(U_NETS)))
def test_nested_skips_make_a_u_however_the_modules_are_nested(draw, seed, direction):
    levels, code = U_NETS[seed]
    svg = draw(code, direction)
    boxes = svg.select(".gradviz-node")
    downs, ups = ([named(svg, f"{arm}{at}") for at in range(levels)] for arm in ("down", "up"))
    for arm in (downs, ups):
        places = [along(middle(one), direction) for one in arm]
        assert places == sorted(set(places))
    for down, up in zip(downs, ups, strict=True):
        assert aside(middle(down), direction) < aside(middle(up), direction)
        (skip,) = svg.select(f'[data-ends="{boxes.index(down)} {boxes.index(up)}"]')
        assert len({along(point, direction) for point in corners(skip)}) == 1
    assert inputs_are_first(svg, direction)
    assert crossings(svg) == 0


@pytest.mark.parametrize("direction", ["right", "left"])
def test_a_u_that_runs_across_has_its_tags_and_their_source_beside_it(draw, direction):
    svg = draw("conditioned", direction, depth=1)
    tags = [middle(one) for one in svg.select(".gradviz-duplicate")]
    for at in range(3):
        down, up = (middle(named(svg, f"{arm}{at}")) for arm in ("down", "up"))
        above, below = sorted(
            y for x, y in tags if abs(x - down[0]) < 12 and y > middle(named(svg, "clock"))[1]
        )
        assert above < down[1] < up[1] < below
    assert extent(named(svg, "clock"))[3] < extent(named(svg, "down0"))[1]
    assert inputs_are_first(svg, direction)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("case", NO_U)
def test_nothing_else_makes_a_u(draw, case, direction):
    assert against_the_flow(draw(case, direction), direction) == []


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", range(len(BRANCHES)))
def test_branches_stand_in_the_order_of_the_arguments(draw, seed, direction):
    order, code = BRANCHES[seed]
    svg = draw(code, direction)
    assert sorted(order, key=lambda at: aside(middle(named(svg, f"e{at}")), direction)) == order
    assert crossings(svg) == 0
    assert inputs_are_first(svg, direction)
    assert against_the_flow(svg, direction) == []


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_inputs_stand_in_the_first_row_and_what_they_feed_in_the_next(draw, direction):
    svg = draw("two inputs", direction)
    layers = [named(svg, name) for name in "abcd"]
    assert len(svg.select(".gradviz-input")) == 3
    assert inputs_are_first(svg, direction)
    assert sorted(layers, key=lambda one: aside(middle(one), direction)) == layers
    assert len({start_of(one, direction) for one in layers}) == 1
    assert against_the_flow(svg, direction) == []


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_encoder_feeds_the_decoder_beside_it_with_the_flow(draw, direction):
    svg = draw("towers", direction, depth=3)
    encoder, decoder = (middle(one) for one in svg.select(".gradviz-cluster.gradviz-stacked"))
    assert aside(encoder, direction) < aside(decoder, direction)
    assert inputs_are_first(svg, direction)
    assert against_the_flow(svg, direction) == []


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_steps_of_a_loop_stand_in_line_with_each_input_beside_its_step(draw, direction):
    svg = draw("steps", direction)
    cells = [middle(one) for one in svg.select(".gradviz-recurrent")]
    first, *inputs = sorted(map(middle, svg.select(".gradviz-input")), key=lambda at: along(at, direction))
    assert len({aside(point, direction) for point in (first, *cells)}) == 1
    for cell, given in zip(cells, inputs, strict=True):
        assert abs(along(cell, direction) - along(given, direction)) <= 6
        assert aside(given, direction) < aside(cell, direction)


def test_a_densely_joined_cell_is_routed_within_the_budget_and_graphviz_stands_in_beyond_it(
    draw, monkeypatch
):
    monkeypatch.setattr(layout, "_STEPS_FOR_EACH", 0)
    monkeypatch.setattr(layout, "_STEPS", 100_000)
    draw("cell", "down", depth=None)
    monkeypatch.setattr(layout, "_STEPS", 100)
    draw("cell", "down", depth=None, is_curved=True)


def test_the_timeout_stops_the_routing_with_an_error_and_never_with_another_picture(draw):
    with pytest.raises(LayoutError, match=r'Routing the edges did not finish .* raise the "timeout"'):
        draw("cell", "down", depth=None, timeout=1e-6)


def test_a_box_that_cannot_be_narrow_enough_is_as_narrow_as_it_can_be():
    box = DiagramBox((240, 20), wraps=((240, (240, 20)), (140, (140, 34))))
    assert [box.size_within(width) for width in (300, 200, 120)] == [(240, 20), (140, 34), (140, 34)]
