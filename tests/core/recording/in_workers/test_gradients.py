"""Recorded gradients, and the backward pass that they come from."""

import pytest

from recordings import marked, operations, text, totals, values


@pytest.mark.parametrize(
    ("case", "total", "source", "seed"),
    [
        ("training", "[0.5, 1]", "snippet", ""),
        ("accumulated", "[2, 2]", "snippet", ""),
        ("earlier pass", "[2, 2]", "snippet", ""),
        ("grad()", "[2, 0]", "snippet", "the given gradient"),
        ("upstream", "[8, 16]", "snippet", "the gradient from later operations"),
        ("compiled", "[0.5403, -0.4161]", "snippet", ""),
        ("vector", "[0, 0]", "ours", "ones"),
        ("two outputs", "[4, 4]", "ours", "ones"),
        ("hook", "[20, 20]", "ours", ""),
        ("double", "[6, 12]", "ours", ""),
        ("custom", "[6, 8]", "ours", "ones"),
        ("in place", "[0, 3]", "ours", "ones"),
        ("watched", "[2.718, 7.389]", "ours", ""),
        ("untouched", "[3, 3]", "ours", "ones"),
        ("threaded", "[2.718, 7.389]", "ours", ""),
        ("untouched threaded", "[3, 3]", "ours", "ones"),
    ],
)
def test_whose_gradients(graphs, case, total, source, seed):
    graph = graphs(case)
    assert (totals(graph), graph.backward, graph.seed) == ({"w": total}, source, seed)


def test_a_leaf_is_not_taken_for_a_freed_one_at_its_address(graphs):
    assert (graphs("accumulated").other_passes, graphs("same address").other_passes) == (True, False)


def test_each_output_has_its_own_seed(graphs):
    graph = graphs("two outputs")
    assert [text(edge.grad) for edge in graph.edges if graph.nodes[edge.head].kind == "output"] == ["1", "1"]
    assert [text(node.grad) for node in operations(graph)] == ["4", "1"]


@pytest.mark.parametrize(
    ("case", "backward", "forward"),
    [("nan", ["Sqrt"], []), ("nan value", ["Log"], ["Log"]), ("masked", ["Softmax"], ["Softmax"])],
)
def test_the_first_nan(graphs, case, backward, forward):
    assert (marked(graphs(case), "first-nan"), marked(graphs(case), "first-nan-value")) == (backward, forward)


def test_a_backward_that_raises_keeps_what_it_found(graphs):
    graph = graphs("changed")
    assert "modified by an inplace operation" in graph.backward_error
    assert "Hint" not in graph.backward_error
    assert marked(graph, "raised") == ["Exp"]
    assert [text(node.grad) for node in operations(graph)] == ["[3, 3]", "[3, 3]", "[1, 1]", "1"]
    assert totals(graph) == {"w": None}


def test_a_backward_that_crashes_costs_only_the_gradients(graphs):
    assert graphs("crash").no_gradients.endswith("was killed by SIGKILL")
    assert values(graphs("crash")) == [("Scale", "[6, 16]")]


@pytest.mark.parametrize(
    ("case", "total"),
    [
        ("sparse", "sparse, 4 stored"),
        ("sparse gradient", "sparse, 2 stored"),
        ("complex", "[0.6+0.8j]"),
        ("jagged", "all 1"),
        ("meta", None),
    ],
)
def test_odd_tensors(graphs, case, total):
    assert (set(totals(graphs(case)).values()), graphs(case).backward_error) == ({total}, "")
