"""Hand-edited DOT is read as Graphviz reads it."""

import pygraphviz
import pytest

from gradviz_core.torchviz.dot_parser import DotError, Parser


@pytest.mark.parametrize(
    "body",
    [
        "b -> {a}",
        "b, a [label=x]",
        "a [label=∂] ∂L→w -> a",
        "{a b} -> {c; d} -> e [style=dotted]",
        "a, b:port -> c, d",
        "a -> subgraph s {b -> c {d}} e [label=y]",
        "subgraph s {a} b -> subgraph s {c}",
        "a -> {} -> b {c d} [label=x]",
        "{edge [style=dotted] a -> b} -> c rank=same",
    ],
)
def test_as_graphviz_does(body):
    source = f"digraph {{ {body} }}"
    oracle, statements = pygraphviz.AGraph(string=source), list(Parser(source, 9).statements())
    edges = [(s.name, s.head, (s.defaults | s.attributes).get("style", "")) for s in statements if s.head]
    assert sorted(edges) == sorted((*edge, edge.attr.get("style") or "") for edge in oracle.edges())
    labels = {s.name: s.attributes["label"] for s in statements if not s.head and "label" in s.attributes}
    assert labels == {n: n.attr["label"] for n in oracle if n.attr.get("label") not in (None, "", r"\N")}


@pytest.mark.parametrize("body", ["a -> ", "{a -> }", "a, [label=x]", "subgraph s a"])
def test_what_graphviz_refuses_too(body):
    with pytest.raises(DotError, match="damaged"):
        list(Parser(f"digraph {{ {body} }}", 9).statements())
