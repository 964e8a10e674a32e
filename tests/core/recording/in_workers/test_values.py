"""What the forward pass took and gave: values, inputs and flags."""

import pytest

from gradviz_core.graph.model import Flags
from recordings import marked, operations, short, text, totals, values


def inputs(graph):
    ends = [(graph.nodes[e.tail], graph.nodes[e.head]) for e in graph.edges if e.kind == "flow"]
    return [(tail.name or text(tail.values[0]), short(head)) for tail, head in ends if tail.kind == "input"]


@pytest.mark.parametrize(("case", "source"), [("chain rule", "ours"), ("chain rule, own", "snippet")])
def test_the_chain_rule(graphs, case, source):
    graph = graphs(case)
    assert (graph.backward, graph.seed, graph.backward_error) == (source, "", "")
    assert graph.recorded == ("inputs", "values", "grads", "flags", "memory")
    assert totals(graph) == {"w": "30", "b": "10"}
    assert values(graph) == [("Mul", "6"), ("Add", "7", "z"), ("Sub", "5"), ("Pow", "25", "loss")]
    assert inputs(graph) == [("x", "Mul"), ("target", "Sub"), ("2", "Pow")]
    tensors = {n.name: n.values[0].text for n in graph.nodes if n.kind != "op" and n.name}
    assert tensors == {"loss": "25", "w": "2", "b": "1", "x": "3", "target": "2"}
    flows = [e for e in graph.edges if e.kind == "flow" and graph.nodes[e.tail].kind != "input"]
    assert sorted(float(edge.grad.text) for edge in flows) == [1, 10, 10, 10, 10, 10, 30, 30]
    assert [short(n) for n in sorted(operations(graph), key=lambda n: n.step)] == ["Pow", "Sub", "Add", "Mul"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("custom", [("Scale", "[6, 16]", "y")]),
        ("compiled", [("CompiledFunction", "[0.8415, 0.9093]", "y"), ("Sum", "1.751")]),
        ("several results", [("Unbind", "1", "2", "a", "b"), ("Mul", "2"), ("Add", "4")]),
        (
            "rebound",
            [("Add", "[2, 3]", "y"), ("Add", "[4, 5]", "y"), ("T", "[4, 5]"), ("Permute", "[4, 5]", "y")],
        ),
        (
            "in place",
            [
                ("Mul", "[1, 2]", "y"),
                ("CopySlices", "[5, 2]"),
                ("CopySlices", "[5, 6]", "y"),
                ("Add", "[6, 7]", "total"),
            ],
        ),
        ("double", [("Pow",), ("Mul",), ("Mul", "[3, 12]", "g"), ("Sum", "15")]),
        ("fast path", [("Mul", "[2, 4]")]),
        ("let go", [("Add", "[2, 3]", "h"), ("Add", "[3, 4]"), ("Sum", "7", "loss")]),
        ("swap", [("Add", "[2, 3]", "y")]),
    ],
)
def test_values(graphs, case, expected):
    assert values(graphs(case)) == expected


def test_a_tensor_has_the_value_that_was_used(graphs):
    def of(case, name):
        return [node.values[0].text for node in graphs(case).nodes if node.name == name]

    assert of("training", "w") == ["[0.25, 0.5]"]
    assert of("rebound", "x") == ["[1, 1]", "[2, 2]"]
    assert of("double", "w") == ["[1, 2]"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("custom", [("by", "Scale"), ("2", "Scale")]),
        ("compiled", [("c", "CompiledFunction")]),
        ("numbers", [("0.5", "Clamp"), ("1", "Mul")]),
        ("in place", [("1", "Mul"), ("5", "CopySlices"), ("3", "CopySlices"), ("total", "Add")]),
        (
            "linear",
            [("x", "Addmm"), ("net.1.weight", "Addmm"), ("net.1.bias", "Addmm"), ("target", "NllLoss")],
        ),
        ("let go", [("x", "Add"), ("1", "Add")]),
        ("deep", [("2", "Mul")]),
        ("unplaced", []),
    ],
)
def test_inputs(graphs, case, expected):
    assert inputs(graphs(case)) == expected
    assert bool(marked(graphs(case), "more-inputs")) == (not expected)


def test_frozen_weights_are_parameters(graphs):
    frozen = [
        node.name for node in graphs("linear").nodes if (node.kind, node.marks) == ("input", ("parameter",))
    ]
    assert frozen == ["net.1.weight", "net.1.bias"]


@pytest.mark.parametrize("case", ["chain rule", "chain rule, own", "hook"])
def test_a_saved_input_is_one_node(graphs, case):
    graph = graphs(case)
    saved = [
        graph.nodes[e.tail] for e in graph.edges if e.kind == "saved" and short(graph.nodes[e.head]) == "Mul"
    ]
    assert [node.kind for node in saved] == ["input"]


def test_where_the_gradient_stops(graphs):
    graph = graphs("detach")
    assert [short(graph.nodes[e.tail]) for e in graph.edges if e.kind == "detach"] == ["Mul", "w"]
    assert [node.origin for node in graph.nodes if "detached" in node.marks] == ["", "", "other"]
    assert [e.output_nr for e in graphs("several results").edges if e.kind == "detach"] == [1]


def test_flags(graphs):
    flags = {name: node.flags for node in graphs("flags").nodes for name in node.variables or [node.name]}
    assert flags["w"] == Flags(True, True, False, True, "float32", "cpu")
    assert flags["kept"] == Flags(True, False, True, True, "float64", "cpu")
    assert flags["head"] == Flags(True, False, False, False, "float32", "cpu")
    assert flags["ExpBackward0"] is None
    assert {node.flags.device for node in graphs("meta").nodes if node.kind != "op"} == {"meta"}
