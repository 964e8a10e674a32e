"""What pictures say of inputs, values, gradients, flags and memory."""

import pytest
import torch

import geometry
from batches import block, picture, run, run_cases
from gradviz_core import draw
from gradviz_core.errors import GradvizError
from gradviz_core.graph import serialize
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
    "meta": ("torch.ones(2, device='meta', requires_grad=True).exp().sum()", {"show-grads": ""}),
    "accumulated": (LINE + "for k in (1, 2, 3):\n    y = w * k\n    y.backward()\ny", {"show-grads": ""}),
    "hook": (LINE + "z.register_hook(lambda grad: 2 * grad)\nloss", {"show-grads": ""}),
    "pair": (
        "class Two(nn.Module):\n    def forward(self, x):\n        return x.sin(), x.cos()\n"
        "class One(nn.Module):\n    def forward(self, a, b):\n        return 100 * a + b\n"
        "One()(*Two()(torch.tensor(0.0, requires_grad=True)))",
        {"show-grads": "", "depth": "0"},
    ),
    "first step": (SQRT + "y = 100\nfor n in range(30):\n    y = y + x.exp().sum()\ny", {"show-inputs": ""}),
    "swap": (LINE + "for _ in range(2):\n    w, b = b, w + b\nb", {"show-values": ""}),
    "nan weight": (
        DEEP.format(12) + "\nnet[14].weight.data[0] = torch.nan\nnet(torch.ones(8))",
        {"show-values": ""},
    ),
    "recurrent": (
        "cell, h = nn.LSTMCell(4, 8), None\nfor x in torch.ones(50, 4):\n    h = cell(x, h)\nh[0].sum()",
        {"show-grads": ""},
    ),
    "frozen": (
        DEEP.format(2) + "\nnet[2].requires_grad_(False)\nnet(torch.ones(8))",
        {"show-inputs": "", "depth": "1"},
    ),
    "session": (
        ">>> w = torch.ones(1, requires_grad=True)\n>>> w\ntensor([1.])\n>>> w.exp()",
        {"include-source": ""},
    ),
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
    assert ["w", "scalar", "requires_grad=True", "is_leaf=True", ".grad is set", "float32, cpu"] in labels(
        svg, "leaf"
    )
    kept = ["AddBackward0", "z", "requires_grad=True", "is_leaf=False", "retains_grad=True", ".grad is set"]
    assert [*kept, "float32, cpu"] in labels(svg, "op")


def test_a_detach_is_where_the_gradient_stops(results):
    assert ["fixed", "scalar", "gradient stops here"] in labels(picture(results["detach"]), "input")
    assert texts(results["detach"], ".gradviz-edge-detach text") == ["detach"]


def test_a_zero_gradient_is_dimmed(results):
    assert texts(results["zero"], ".gradviz-zero") == ["∂ 0", "grad 0"]
    assert len(picture(results["zero"]).select(".gradviz-edge-zero")) == 1


def test_the_note_gives_the_seed_and_a_failed_backward(results):
    assert "seeded with ones" in results["seed"].picture.footer
    assert "Backward failed" in results["broken"].picture.footer
    assert labels(picture(results["broken"]), "fault") == [["ExpBackward0", "backward fails here"]]
    assert "seeded" not in results["line"].picture.footer


def test_the_first_fault_is_marked(results):
    assert labels(picture(results["nan"]), "fault") == [
        ["SqrtBackward0", "result 0", "first infinite gradient", "arises here"]
    ]
    assert texts(results["nan value"], ".gradviz-fault text")[-2:] == ["first NaN value", "arises here"]
    assert labels(picture(results["nan in a loop"]), "fault")[0][::2] == ["sqrt", "arises here"]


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
    assert "Kept for backward: 384 B, besides 256 B of saved parameters." in results["memory"].picture.footer


def test_a_gradient_that_cannot_be_read_is_not_called_absent(results):
    assert "no gradient" not in results["meta"].svg != ""


def test_the_note_warns_of_other_passes_and_of_hooks(results):
    notes = {case: results[case].picture.footer for case in ("accumulated", "hook", "flags", "line")}
    assert [case for case, note in notes.items() if "several backward passes" in note] == ["accumulated"]
    assert [case for case, note in notes.items() if "has hooks" in note] == ["hook"]


def test_two_tensors_on_one_edge_have_a_gradient_each(results):
    assert {"∂ 100", "∂ 1"} <= set(texts(results["pair"], ".gradviz-edge text"))


def test_a_number_that_starts_a_loop_enters_at_its_dot(results):
    assert ("100", "", "") in geometry.edges(picture(results["first step"]))


def test_swapped_leaves_keep_their_own_names(results):
    assert labels(picture(results["swap"]), "leaf") == [["b", "value 1"], ["w", "value 2"]]


def test_a_nan_in_a_weight_is_located(results):
    assert texts(results["nan weight"], ".gradviz-fault text")[-1] == "NaN in net.14.weight"


def test_a_loop_shows_its_gradient_fading(results):
    tensors, *gradients = texts(results["recurrent"], ".gradviz-edge-loop text")
    spans = [text.split(" ", 1)[1].split(" … ") for text in gradients]
    assert (tensors, len(spans)) == ("2 tensors", 2)
    assert all(float(first) < 1e-3 * float(last) for first, last in spans)


def test_a_frozen_layer_says_so(results):
    assert labels(picture(results["frozen"]), "frozen") == [["Linear", "8→8", "frozen"]]


def test_boxes_point_into_the_code_as_it_is_shown(results, tmp_path):
    assert [box["data-rows"] for box in picture(results["session"]).select("[data-rows]")] == ["3"]
    (tmp_path / "library.py").write_text(
        "import torch\ndef build():\n    w = torch.ones(1, requires_grad=True)\n    return w.exp()\n"
    )
    (result,) = run(tmp_path, [block(tmp_path, source="library:build", include_source="")]).results
    assert [box["data-rows"] for box in picture(result).select("[data-rows]")] == ["2"]


def test_a_source_line_shows_on_hover(results):
    assert sum("z = w * x + b" in title for title in texts(results["plain"], ".gradviz-op title")) == 2


def test_what_comes_after_the_run_refuses_what_it_lacks(results, tmp_path):
    (tmp_path / "graph.json").write_text(serialize.dumps(results["zero"].graph))
    blocks = [block(tmp_path, source="graph.json", **{name: ""}) for name in ("show-grads", "show-values")]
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
