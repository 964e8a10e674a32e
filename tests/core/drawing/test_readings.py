"""What pictures say of inputs, values, gradients, flags and memory."""

import pytest
import torch

from batches import picture, run, run_cases, snippet
from gradviz_core import draw, graph_json
from gradviz_core.problem import GradvizError
from sites import labels

ALL = {"show-inputs": "", "show-values": "", "show-grads": ""}
LINE = """
w, b = torch.tensor(2.0, requires_grad=True), torch.tensor(1.0, requires_grad=True)
x, target = torch.tensor(3.0), torch.tensor(2.0)
z = w * x + b
loss = (z - target) ** 2
"""
DEEP = "net = nn.Sequential(*[m for _ in range({}) for m in (nn.Linear(8, 8), nn.Sigmoid())])\n"
DEEP += "loss = net(torch.ones(4, 8)).sum()"
SQRT = "x = torch.zeros(2, requires_grad=True)\n"
CASES = {
    "line": (LINE, ALL),
    "forward": (
        LINE + "nn.Linear(1, 1)(loss.view(1, 1))",
        {"labels": "forward", "legend": "", "detail": "full"},
    ),
    "reversed": (LINE, {"arrows": "backward"}),
    "reversed inputs": (LINE, {"arrows": "backward", "show-inputs": ""}),
    "plain": LINE,
    "flags": (LINE + "z.retain_grad()\nloss.backward()", {"show-flags": ""}),
    "detach": (LINE + "fixed = z.detach()\nloss * fixed", {"show-inputs": ""}),
    "zero": (LINE + "w.round() + b", {"show-grads": ""}),
    "seed": (SQRT + "x.exp()", {"show-grads": ""}),
    "nan": (SQRT + "(x**2).sum().sqrt() + 1", {"show-grads": ""}),
    "nan value": (SQRT + "(x - 1).log().sum()", {"show-values": ""}),
    "nan in a loop": (
        SQRT + "for n in range(300):\n    x = (x * (n != 200) + 0).sqrt() + 1\nx.sum()",
        {"show-grads": ""},
    ),
    "broken": (SQRT + "y = x.exp()\ny += 1\ny.sum()", {"show-grads": ""}),
    "vanishing": (DEEP.format(6), {"show-grads": ""}),
    "vanished": (DEEP.format(40), {"show-grads": ""}),
    "memory": (DEEP.format(2), {"show-memory": "", "detail": "modules"}),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("readings"), CASES)


def texts(result, selector):
    return [text.text for text in picture(result).select(selector)]


def test_the_chain_rule_on_numbers(results):
    svg = picture(results["line"])
    assert labels(svg, "leaf") == [["b", "value 1", "grad 10"], ["w", "value 2", "grad 30"]]
    assert labels(svg, "input") == [["2"], ["target", "value 2"], ["x", "value 3"]]
    assert labels(svg, "output") == [["loss", "value 25"]]
    assert ["AddBackward0", "z = 7"] in labels(svg, "op")
    assert sorted(texts(results["line"], ".gradviz-edge text")) == ["∂ 1", *["∂ 10"] * 4, "∂ 30"]


def test_forward_labels_and_the_legend(results):
    assert {"mul", "add", "sub", "pow", "linear"} <= set(texts(results["forward"], ".gradviz-op text"))
    assert texts(results["forward"], ".gradviz-key text") == ["leaf", "operation", "output"]


def test_backward_arrows_point_up_and_move_nothing(results):
    def directions(svg):
        arrows = (
            [float(p.split(",")[1]) for p in arrow["points"].split()] for arrow in svg.select("polygon")
        )
        return {tip > (left + right) / 2 for left, tip, right in arrows}

    forward, backward = picture(results["plain"]), picture(results["reversed"])
    assert (directions(forward), directions(backward)) == ({True}, {False})
    assert forward.select("rect") == backward.select("rect")


def test_no_backward_arrow_leads_to_an_input(results):
    edges = picture(results["reversed inputs"]).select(".gradviz-edge-input")
    assert [edge.polygon for edge in edges] == [None] * 3


def test_flags(results):
    svg = picture(results["flags"])
    assert ["w", "()", "requires_grad=True", "is_leaf=True", ".grad is set", "float32, cpu"] in labels(
        svg, "leaf"
    )
    kept = ["AddBackward0", "z", "requires_grad=True", "is_leaf=False", "retains_grad=True", ".grad is set"]
    assert [*kept, "float32, cpu"] in labels(svg, "op")


def test_a_detach_is_where_the_gradient_stops(results):
    assert ["fixed", "()", "gradient stops here"] in labels(picture(results["detach"]), "input")
    assert texts(results["detach"], ".gradviz-edge-detach text") == ["detach"]


def test_a_zero_gradient_is_dimmed(results):
    assert texts(results["zero"], ".gradviz-zero") == ["∂ 0", "grad 0"]
    assert len(picture(results["zero"]).select(".gradviz-edge-zero")) == 1


def test_the_note_gives_the_seed_and_a_failed_backward(results):
    assert "seeded with ones" in results["seed"].picture.note
    assert "Backward failed" in results["broken"].picture.note
    assert labels(picture(results["broken"]), "fault") == [["ExpBackward0", "backward fails here"]]
    assert "seeded" not in results["line"].picture.note


def test_the_first_fault_is_marked(results):
    assert labels(picture(results["nan"]), "fault") == [
        ["SqrtBackward0", "first infinite gradient", "arises here"]
    ]
    assert texts(results["nan value"], ".gradviz-fault text")[-2:] == ["first NaN value", "arises here"]
    assert labels(picture(results["nan in a loop"]), "fault")[0][::2] == ["SqrtBackward0", "arises here"]


def test_module_boxes_show_vanishing_gradients(results):
    graph = results["vanishing"].graph
    totals = {node.name: node.grad.norm for node in graph.nodes if node.kind == "leaf"}
    norms = [(totals[f"net.{n}.weight"] ** 2 + totals[f"net.{n}.bias"] ** 2) ** 0.5 for n in range(0, 12, 2)]
    assert texts(results["vanishing"], ".gradviz-module .gradviz-grad") == [
        f"grad norm {n:.3g}" for n in norms
    ]
    (span,) = texts(results["vanished"], ".gradviz-module .gradviz-grad")
    first, last = map(float, span.removeprefix("grad norm ").split(" … "))
    assert first < 1e-20 < 1 < last


def test_memory_counts_each_storage_once_and_parameters_apart(results):
    # The input and each sigmoid's result are 4 x 8 floats. Only the second layer needs its weight.
    assert texts(results["memory"], ".gradviz-node .gradviz-note") == ["keeps 128 B"] * 3
    assert "Kept for backward: 384 B, apart from 256 B of parameters." in results["memory"].picture.note


def test_a_source_line_shows_on_hover(results):
    assert sum("z = w * x + b" in title for title in texts(results["plain"], ".gradviz-op title")) == 2


def test_what_comes_after_the_run_refuses_what_it_lacks(results, tmp_path):
    (tmp_path / "graph.json").write_text(graph_json.dumps(results["zero"].graph))
    blocks = [snippet(tmp_path, source="graph.json", **{name: ""}) for name in ("show-grads", "show-values")]
    has, lacks = run(tmp_path, blocks).results
    assert "grad 1" in has.svg
    assert '"show-values" needs a recording' in lacks.problem.message

    w = torch.tensor(3.0, requires_grad=True)
    with pytest.raises(GradvizError, match="no leaf has one"):
        draw(w * w, show_grads=True)
    (y := w * w).backward()
    with pytest.raises(GradvizError, match="has freed them"):
        draw(y, show_memory=True)
    assert "grad 6" in draw(y, show_grads=True)._repr_svg_()
    with pytest.raises(GradvizError, match="comes after the run"):
        draw(y, show_values=True)
