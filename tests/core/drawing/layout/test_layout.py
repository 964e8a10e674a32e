"""Layout by the embedded Graphviz, by a system one, and by ones that misbehave."""

import sys
from contextlib import closing
from xml.etree import ElementTree

import pygraphviz
import pytest
import torch
from bs4 import BeautifulSoup

from geometry import box, middle
from gradviz_core import draw
from gradviz_core.config.options import Options
from gradviz_core.drawing.client import RenderPool
from gradviz_core.drawing.layout.diagram import Diagram, DiagramBox
from gradviz_core.drawing.layout.dot.graphviz_client import GraphvizClient
from gradviz_core.drawing.layout.dot.layout import DotLayouts
from gradviz_core.drawing.layout.errors import LayoutError
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.graph.model import Edge, Graph, Node
from gradviz_core.graph.packed import PackedGraph
from gradviz_core.output.files import Files
from gradviz_core.picture.sanitize import checked_picture
from sites import labels

NODES = (Node("leaf", "w", (3,)), Node("op", "SinBackward0"), Node("output", "y", (3,)))
CHAIN = Graph(NODES, (Edge(0, 1), Edge(1, 2)))


def paint(graph, dot=None, **options):
    with closing(Renderer(dot)) as renderer:
        svg = renderer.picture(graph, Options(**options)).svg
    assert checked_picture(svg)
    return BeautifulSoup(svg, "html.parser")


@pytest.mark.parametrize(
    ("direction", "axis", "sign"), [("down", "y", 1), ("up", "y", -1), ("right", "x", 1), ("left", "x", -1)]
)
def test_direction(direction, axis, sign):
    svg = paint(CHAIN, direction=direction)
    kinds = "leaf", "op", "output"
    leaf, operation, output = (
        sign * middle(svg.select_one(f".gradviz-{kind}"))["xy".index(axis)] for kind in kinds
    )
    assert leaf < operation < output


def test_a_saved_leaf_does_not_turn_the_classic_flow_round():
    w = torch.ones(2, requires_grad=True)
    svg = BeautifulSoup(draw((w * w).exp(), theme="classic", show_saved=True)._repr_svg_(), "html.parser")
    rows = {text.text: float(text["y"]) for text in svg.select("text")}
    assert rows["w"] < rows["AccumulateGrad"] < rows["MulBackward0"] < rows["ExpBackward0"]


HOSTILE = [
    "<script>alert(1)</script>",
    '"',
    "\\N",
    "{a|b}",
    "%s &amp; ]]>",
    "a\\",
    "<b>",
    "模型",
    "a\u200cb",
    " ",
]


@pytest.mark.parametrize("theme", ["auto", "classic"])
def test_text_stays_text(theme):
    graph = Graph(tuple(Node("output", name) for name in [*HOSTILE, "\n\0\ud800"]))
    svg = paint(graph, theme=theme)
    assert labels(svg, "output") == sorted([name] for name in [*HOSTILE, "\\n\\x00\\ud800"])

    # What Graphviz itself makes of the DOT.
    source = Files(graph, Options(theme=theme)).render("dot").decode()
    drawn = ElementTree.fromstring(pygraphviz.AGraph(string=source).draw(format="svg", prog="dot"))
    assert {text.text for text in drawn.iterfind(".//{*}text")} >= set(HOSTILE) - {" "}


def test_a_system_dot(program):
    assert labels(paint(CHAIN, program("dot")), "node") == labels(paint(CHAIN), "node")
    packed = PackedGraph.of(CHAIN)
    assert RenderPool(program("dot")).address(packed, Options()) != RenderPool().address(packed, Options())


FAULTS = {
    "crash": ("os.abort()", "reported an error"),
    "hang": ("time.sleep(999)", "did not finish the layout in 3 s"),
    "lost edge": ("del layout['edges'][0]['pos']", "lost part of the graph"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_graphviz_gets_a_second_try(tmp_path, fault):
    def faulty_dot(when):
        path = tmp_path / "dot"
        path.write_text(
            f"#!{sys.executable}\nimport json, os, sys, time, pygraphviz\nsource = sys.stdin.read()\n"
            "layout = json.loads(pygraphviz.AGraph(string=source).draw(format='json0', prog='dot'))\n"
            f"if {when}:\n    {FAULTS[fault][0]}\nprint(json.dumps(layout))"
        )
        path.chmod(0o755)
        return str(path)

    timeout = 3 if fault == "hang" else 300
    if fault != "hang":  # there, the second try would race the clock
        assert len(paint(CHAIN, faulty_dot("'splines' not in source")).select(".gradviz-edge")) == 2
    with pytest.raises(LayoutError, match=FAULTS[fault][1]):
        paint(CHAIN, faulty_dot(True), timeout=timeout)


def test_a_broken_graphviz_is_not_asked_about_every_candidate(tmp_path):
    (tmp_path / "dot").write_text(f"#!/bin/sh\necho >> '{tmp_path}/calls'\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    calls = []
    with closing(GraphvizClient(str(tmp_path / "dot"))) as graphviz:
        layouts = DotLayouts(graphviz, "down", timeout=60)
        for boxes in range(1, 21):
            with pytest.raises(LayoutError, match="reported an error"):
                layouts.rough(Diagram((DiagramBox((56, 28)),) * boxes))
            calls.append(len((tmp_path / "calls").read_text()))
    assert 0 < calls[9] == calls[19]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"show_inputs": True},
        {"show_saved": True},
        {"show_values": True, "show_grads": True},
        {"direction": "up"},
    ],
)
@pytest.mark.parametrize("order", ["abc", "cab", "bca", "cba"])
def test_the_inputs_of_an_operation_stand_in_the_order_of_its_arguments(order, options):
    def combine(a, b, c):
        terms = {"a": a.sin(), "b": b.cos().exp(), "c": c.tanh()}
        return torch.addcmul(*(terms[name] for name in order))

    leaves = (torch.ones(2, requires_grad=True) for _ in "abc")
    svg = BeautifulSoup(draw(combine, *leaves, **options)._repr_svg_(), "html.parser")
    last = {"a": "SinBackward0", "b": "ExpBackward0", "c": "TanhBackward0"}
    across = [middle(box(svg, last[name]))[0] for name in order]
    assert across == sorted(across)
