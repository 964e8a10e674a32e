# ruff: noqa: RUF001 (the sign for times)
import pytest
import torch
import torch.nn.functional as F
from bs4 import BeautifulSoup

from gradviz_core import draw, record
from gradviz_core.recording.observers import chain_rule

UNARY = (
    "neg clone reciprocal sqrt rsqrt exp expm1 log log1p sin cos tan atan sinh cosh abs round floor ceil sign"
)
# Each takes two matrices of 3 by 3, with positive elements.
CALLS = [
    *(lambda a, b, name=name: getattr(a, name)() for name in UNARY.split()),
    *(
        lambda a, b, f=f: f(a - 1)
        for f in (F.tanh, F.sigmoid, F.relu, F.leaky_relu, F.elu, F.softplus, F.silu, F.gelu)
    ),
    *(
        torch.add,
        torch.sub,
        torch.mul,
        torch.div,
        torch.pow,
        torch.maximum,
        torch.minimum,
        torch.mm,
        F.mse_loss,
    ),
    lambda a, b: torch.add(a, b[0], alpha=3),
    lambda a, b: torch.ops.aten.add.Scalar(a, 2) - torch.ops.aten.sub.Scalar(b, 2),
    lambda a, b: (1 - a) ** 3 * 2**b,
    lambda a, b: torch.ops.aten.mul.Scalar(a, 2) + torch.ops.aten.div.Scalar(b, 2),
    lambda a, b: a.log2() + a.log10() + a.exp2() + a.erf() + a.trunc() + (b / 2).asin() * (b / 2).acos(),
    lambda a, b: a.clamp(0.8, 1.2) + a.clamp(min=1) + b.clamp_min(1) * b.clamp_max(1.2) + F.hardtanh(b),
    lambda a, b: a.masked_fill(b > 1, 0),
    lambda a, b: torch.where(a > 1, a, b),
    lambda a, b: torch.addmm(a[0], a, b.t(), beta=2, alpha=3),
    lambda a, b: torch.bmm(a[None], b[None]),
    lambda a, b: torch.mv(a, b[0]).dot(b[1]),
    lambda a, b: a.sum(-1) * b.mean(0) * a.mean(1, keepdim=True) * a.sum() * b.mean(),
]


def graph_of(call):
    a, b = ((torch.rand(3, 3) + 0.5).requires_grad_() for _ in "ab")
    with record():
        result = call(a, b)
        result.backward(torch.randn_like(result))
    return draw(result, show_grads=True)._graph


def rows(code, **options):
    variables = {"torch": torch, "draw": draw, "options": options}
    with record():
        exec(code, variables)
    svg = eval("draw(loss, show_grads=True, labels='forward', **options)", variables)._repr_svg_()
    boxes = BeautifulSoup(svg, "html.parser").select(".gradviz-node")
    tips = {
        box.find("text").get_text(): box.title.get_text().split("\n") if box.title else [] for box in boxes
    }
    lines = {
        box.find("text").get_text(): [text.get_text() for text in box.select("text")][1:] for box in boxes
    }
    return {name: [row for row in tip if row.startswith(("got", "to "))] for name, tip in tips.items()}, lines


def test_every_rule_gives_torchs_own_gradient():
    """Look for each rule on its edge, where it stands only if it gave that gradient."""
    torch.manual_seed(0)
    tried = set()
    for graph in map(graph_of, CALLS):
        for at, node in enumerate(graph.nodes):
            if rules := chain_rule.RULES.get(node.name):
                on_edges = [edge.rule for edge in graph.edges if edge.head == at and edge.kind == "flow"]
                assert all(on_edges), node.name
                tried.update((node.name, rule) for rule in rules[: len(on_edges)])
    assert {name for name, _ in tried} == set(chain_rule.RULES)
    assert {rule for _, rule in tried} == {rule for rules in chain_rule.RULES.values() for rule in rules}


def test_a_rule_that_does_not_hold_is_not_kept(monkeypatch):
    monkeypatch.setitem(chain_rule.RULES, "SinBackward0", ("grad * sin(self)",))
    for call in (lambda a, b: a.sin(), lambda a, b: F.gelu(a * 2, approximate="tanh")):
        graph = graph_of(call)
        assert [
            edge.rule
            for edge in graph.edges
            if graph.nodes[edge.head].name[:3] in ("Sin", "Gel") and edge.kind == "flow"
        ] == [""]


SCALARS = "a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(-3.0, requires_grad=True)\n"


def test_numbers_for_scalars():
    said, lines = rows(SCALARS + "loss = a * b / 5", show_values=True)
    assert said["mul"] == ["got: 0.2", "to a: 0.2 × b = 0.2 × -3 = -0.6", "to b: 0.2 × a = 0.2 × 2 = 0.4"]
    assert said["div"] == ["got: 1", "to mul: 1 / 5 = 0.2"]
    assert (lines["mul"], lines["div"]) == (["value -6"], ["by 5", "value -1.2"])


def test_factors_are_written_on_the_box_if_no_other_shows_them():
    said, lines = rows(SCALARS + "loss = a * b**2")
    assert said["pow"][1] == "to b: 2 × 2 × b^(2 - 1) = 2 × 2 × (-3)^(2 - 1) = -12"
    assert (lines["mul"], lines["pow"]) == (["by 9", "a = 2"], ["exponent 2", "b = -3"])


@pytest.mark.parametrize("options", [{}, {"detail": "full"}, {"hide": "AccumulateGrad", "detail": "full"}])
def test_gradients_that_add_up(options):
    said, _ = rows(SCALARS + "loss = a**2 + 5 * a", **options)
    assert said["mul"][1] == "to a: 1 × 5 = 5"
    assert ["got: 5 + 4 = 9"] in said.values()


def test_shapes_for_products_and_reductions_and_no_formula_for_the_rest():
    code = "x, w = torch.ones(8, 4), torch.ones(4, 2, requires_grad=True)\nloss = (x @ w).cumsum(0).mean()"
    said, _ = rows(code)
    assert said["mm"][1] == "to w: xᵀ @ ∂, in shapes (8, 4)ᵀ @ (8, 2) = (4, 2), gives norm 6.36"
    assert (
        said["mean"][1]
        == "to cumsum: expand(∂) / 16, in shapes expand(scalar) / 16 = (8, 2), gives norm 0.25"
    )
    assert said["cumsum"] == ["got: norm 0.25", "to mm: norm 1.26"]


def test_a_pass_that_only_made_a_graph_is_no_start():
    x = torch.tensor(4.0, requires_grad=True)
    with record():
        y = x**3
        (slope,) = torch.autograd.grad(y, x, create_graph=True)
        slope.backward()
    graph = draw((y, slope), show_grads=True)._graph
    seeded = [
        graph.nodes[edge.head].name
        for edge in graph.edges
        if edge.grad and graph.nodes[edge.head].kind == "output"
    ]
    assert seeded == ["slope"]


def test_a_linear_layer_is_told_by_its_weight():
    said, _ = rows("net, x = torch.nn.Linear(3, 2), torch.ones(4, 3, requires_grad=True)\nloss = net(x)")
    assert [row.partition(", in shapes")[0] for row in said["linear"][2:]] == [
        "to x: ∂ @ net.weight",
        "to net.weightᵀ: xᵀ @ ∂",
    ]
