"""The options for the level of detail, on one small model."""

from contextlib import closing

import pytest
from bs4 import BeautifulSoup
from msgspec.structs import replace

from batches import run_cases
from geometry import rows, words
from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.errors import GradvizError
from gradviz_core.graph.model import Edge, Graph, Node
from gradviz_core.picture.page import PAGE
from sites import labels

TIMES, DASH = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"
LAYERS = f"layer.0{DASH}5 · Layer"
MODEL = """
class TinyAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key = nn.Linear(4, 4), nn.Linear(4, 4)
    def forward(self, x):
        return (self.query(x) @ self.key(x).t()).softmax(-1) @ x
class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.norm = TinyAttention(), nn.LayerNorm(4)
    def forward(self, x):
        return self.norm(x + self.attention(x))
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 4), nn.Linear(4, 9, bias=False)
        self.layer = nn.ModuleList(Layer() for _ in range(6))
        self.head.weight = self.embed.weight
    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layer:
            x = layer(x)
        return self.head(x)
model = Model()
logits = model(torch.arange(3))
"""
MLP = "net = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))\n"
MLP += "x = torch.ones(1, 2, requires_grad=True)\n"
CASES = {
    "model": MODEL,
    "mlp": MLP + "y = net(x).view(1).unsqueeze(0).exp()",
    "forward": MLP + "y = net[2](net[0].forward(x)) + nn.Linear(2, 1)(x)",
    "double": MLP + "(g,) = torch.autograd.grad(net(x).sum(), x, create_graph=True)\ng",
    "partly tied": "net = nn.Sequential(*[nn.Linear(4, 4) for _ in range(30)])\n"
    "net[5].weight = net[4].weight\nnet(torch.ones(1, 4))",
    "heads": "heads = nn.ModuleDict({name * 9: nn.Linear(4, n) for n, name in enumerate('abcdefg', 1)})\n"
    "x = nn.Linear(4, 4)(torch.ones(1, 4))\n{name: head(x) for name, head in heads.items()}",
    "head": "class Head(nn.Tanh): pass\nnet = nn.Sequential(Head())\n"
    "net.add_module('head', nn.Linear(2, 2))\n"
    "net(torch.ones(1, 2, requires_grad=True))",
    "long": "x = torch.ones(1, requires_grad=True)\nfor _ in range(7000):\n    x = x + 1\nx",
    "lstm": "cell, s = nn.LSTMCell(2, 2), None\n"
    "torch.stack([(s := cell(x, s))[0] for x in torch.ones(20, 1, 2)])",
}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    results = run_cases(tmp_path_factory.mktemp("detail"), CASES, pictures=False)
    return {case: result.graph for case, result in results.items()}


@pytest.fixture(scope="module")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


@pytest.fixture
def paint(graphs, renderer):
    def paint(case, **written):
        picture = renderer.picture(graphs.get(case, case), Options().updated(written))
        svg = BeautifulSoup(picture.svg, "html.parser")
        svg.footer = picture.footer
        return svg

    return paint


def outlines(svg):
    """The name of each."""
    found = (one.find("text", recursive=False) for one in svg.select(".gradviz-cluster, .gradviz-patch"))
    return sorted(text.text for text in found if text)


def titles(svg, kind="node"):
    return [box.find("text").text for box in svg.select(f".gradviz-{kind}")]


def test_a_small_graph_stays_in_full_with_its_modules_outlined(paint, graphs):
    svg = paint("mlp")
    assert len(svg.select(".gradviz-node")) == sum(node.kind != "saved" for node in graphs["mlp"].nodes)
    assert outlines(svg) == ["0 · Linear", "2 · Linear"]
    assert ["TanhBackward0", "1 · Tanh"] in labels(svg, "op")
    assert sorted(titles(svg, "leaf")) == ["bias", "bias", "weight", "weight", "x"]
    assert svg.footer == ""


def test_a_direct_forward_gets_no_outline(paint):
    svg = paint("forward", detail="full")
    assert outlines(svg) == ["Linear", "net.2 · Linear"]
    assert "net.0.weight" in titles(svg, "leaf")


def test_ops_moves_leaves_in_and_joins_reshapes(paint):
    svg = paint("mlp", detail="ops")
    assert titles(svg) == [
        "AddmmBackward0",
        "TanhBackward0",
        "AddmmBackward0",
        "View, Unsqueeze",
        "ExpBackward0",
        "y",
    ]
    assert ["AddmmBackward0", "0 · Linear", "bias (3,)", "x (1, 2)", "weight (3, 2)", "(1, 3)"] in labels(
        svg, "op"
    )
    assert svg.footer.startswith("19 nodes are folded into 6 boxes")


def test_modules_at_a_depth_count_their_own_parameters(paint):
    svg = paint("model", detail="modules")
    assert rows(svg) == [
        "tokens (3,)",
        "Embedding 9→4 embed",
        f"Layer {TIMES}6 48 params each layer.0{DASH}5",
        "Linear 4→9 head tied to embed",
        "logits (3, 9)",
    ]
    assert (words(svg.select_one(".gradviz-title")), svg.footer) == ("Model 324 parameters · 6 layers", "")
    assert labels(paint("model", depth=0), "module") == [["Model", f"Embedding, Layer {TIMES}6, Linear"]]
    deeper = paint("model", depth=2)
    assert rows(deeper, "cluster") == [f"{TIMES}6 {LAYERS} 48 params each"]
    assert ["TinyAttention", "40 params", "attention"] in labels(deeper, "module")


def test_auto_opens_one_step_of_a_repeat(paint):
    svg = paint("model")
    assert outlines(svg) == ["attention", LAYERS]
    assert titles(svg).count("LayerNorm") == 1


@pytest.mark.parametrize("pattern", ["TinyAttention", "Attention", "*.ATTENTION", "layer.?.attention"])
def test_expand_opens_every_match(paint, pattern):
    svg = paint("model", detail="modules", expand=pattern)
    assert outlines(svg) == ["attention", LAYERS]
    assert "softmax" in titles(svg)


def test_expand_takes_one_step_out_of_a_repeat(paint):
    svg = paint("model", detail="modules", expand="layer.2")
    assert outlines(svg) == ["layer.2 · Layer"]
    assert [row for row in rows(svg) if TIMES in row] == [
        f"Layer {TIMES}2 48 params each layer.0{DASH}1",
        f"Layer {TIMES}3 48 params each layer.3{DASH}5",
    ]


def test_focus_has_stubs(paint):
    svg = paint("model", focus="layer.3", detail="modules")
    assert outlines(svg) == ["model.layer.3 · Layer"]
    assert labels(svg, "input") == [["from layer.2", "(3, 4)"]]
    assert labels(svg, "output") == [["to layer.4", "(3, 4)"]]
    assert "the first of 6 calls" in paint("model", focus="Layer").footer
    assert "model.embed.weight" in titles(paint("model", focus="head"), "leaf")


@pytest.mark.parametrize("option", ["expand", "focus", "highlight"])
def test_a_pattern_that_matches_nothing_lists_near_names(paint, option):
    with pytest.raises(GradvizError, match=f'"{option}" names "atention", .* Near names: attention'):
        paint("model", **{option: "atention"})


def test_highlight_by_name_operation_and_module(paint):
    assert titles(paint("mlp", highlight="x, exp, y"), "highlight") == ["x", "ExpBackward0", "y"]
    assert titles(paint("mlp", highlight="net.2"), "highlight") == ["2 · Linear"]
    assert titles(paint("model", highlight="layer.4.norm"), "highlight") == ["LayerNorm"]
    for pattern in ("SoftmaxBackward0", "softmax"):
        assert titles(paint("model", highlight=pattern), "highlight") == ["softmax"]
    classic = paint("mlp", highlight="Tanh", theme="classic")
    assert titles(classic, "highlight") == ["TanhBackward0"]


def test_the_exact_spelling_tells_a_path_from_a_class(paint):
    assert [outlines(paint("head", focus=name)) for name in ("head", "Head")] == [
        ["net.head · Linear"],
        ["net.0 · Head"],
    ]


def test_a_tie_between_two_steps_is_not_claimed_for_the_rest(paint):
    svg = paint("partly tied")
    assert labels(svg, "module") == [[f"Linear {TIMES}30", "4→4", f"net.0{DASH}29", "steps share weights"]]
    assert svg.footer == "584 parameters, all trainable."


def test_a_wide_fan_is_made_to_fit(paint):
    assert int(paint("heads").svg["width"]) <= PAGE.widest


def test_a_double_backward_is_set_apart(paint, graphs):
    nodes = tuple(replace(node, forward_call=None) for node in graphs["double"].nodes)
    calls = tuple(replace(call, module=None, inputs=(), outputs=()) for call in graphs["double"].calls)
    older = paint(replace(graphs["double"], nodes=nodes, calls=calls, forward=None), detail="modules")
    assert {"backward pass" in lines for lines in labels(older, "node.gradviz-derived")} == {True}
    assert titles(paint("double", detail="modules"), "node.gradviz-derived") == ["grad"]
    assert "backward pass" in outlines(paint("double", detail="ops"))


def test_an_export_gets_modules_from_its_names_and_repeats_from_its_structure(paint, graphs):
    nodes = tuple(replace(node, call=None, order=None, marks=()) for node in graphs["model"].nodes)
    export = replace(graphs["model"], nodes=nodes, calls=None, forward=None)
    svg = paint(export)
    assert any(f"layer.0{DASH}5" in text and f"{TIMES}6" in text for text in rows(svg, "cluster"))
    assert "inferred" in svg.footer
    unnamed = replace(export, nodes=tuple(replace(n, name="") if n.kind == "leaf" else n for n in nodes))
    assert rows(paint(unnamed), "cluster") == [f"{TIMES}6 48 params each"]


def test_an_inferred_modules_inside_is_named_from_there(graphs, renderer):
    nodes = tuple(replace(node, call=None) for node in graphs["model"].nodes)
    live = replace(graphs["model"], nodes=nodes, calls=None, forward=None)
    inner_pictures = renderer.picture(live, Options(depth=4), inner_pictures=True).inner_pictures
    leaves = {
        name for item in inner_pictures for name in titles(BeautifulSoup(item.svg, "html.parser"), "leaf")
    }
    assert {"weight", "bias"} <= leaves
    assert not any("layer." in name for name in leaves)


def test_in_full_a_shared_leaf_is_shown_again_but_counted_once(paint):
    svg = paint("lstm", detail="full")
    assert len(svg.select(".gradviz-leaf")) == 4
    assert labels(svg, "duplicate").count(["weight_hh", "same tensor"]) == 19
    assert labels(svg, "duplicate").count(["StackBackward0", "same node"]) == 19
    renamed = labels(paint("lstm", detail="full", rename="stack: All steps"), "duplicate")
    assert renamed.count(["weight_hh", "same tensor"]) == renamed.count(["All steps", "same node"]) == 19


def test_a_picture_too_large_is_refused_with_the_option_that_helps(paint):
    with pytest.raises(GradvizError, match=r'7,003 boxes .* Set "detail" to "auto"'):
        paint("long", detail="full")
    assert f"(+ 1) {TIMES}7000" in titles(paint("long"))


def test_a_file_with_a_cycle_is_drawn_as_it_is(paint):
    graph = Graph((Node("op", "A"), Node("op", "B")), (Edge(0, 1), Edge(1, 0)))
    assert titles(paint(graph)) == ["A", "B"]


def test_equal_blocks_share_their_inner_pictures_down_to_operations(graphs, renderer):
    picture = renderer.picture(
        graphs["model"], Options(detail="modules", expand=("layer.2",)), inner_pictures=True
    )
    svgs = [BeautifulSoup(item.svg, "html.parser") for item in (picture, *picture.inner_pictures)]
    boxes = [box for svg in svgs for box in svg.select(".gradviz-module")]
    assert {int(box["data-inside"]) for box in boxes} == set(range(len(picture.inner_pictures)))
    attention = {box["data-inside"] for box in boxes if "TinyAttention" in box.find("text").text}
    assert len(attention) == 1
    assert [titles(svg, "input") for svg in svgs[1:] if "LayerNorm" in titles(svg)] == [["x"]]
    assert not any("to step" in svg.text for svg in svgs)
    inside = svgs[1 + int(*attention)]
    assert titles(inside, "op") == ["query @ keyᵀ", "softmax", "softmax @ x"]
    assert "AddmmBackward0" in titles(svgs[1 + int(inside.select_one(".gradviz-module")["data-inside"])])
