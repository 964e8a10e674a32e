"""torchviz's files of every era, clean, pasted and damaged."""

import codecs
from collections import Counter
from contextlib import suppress
from typing import get_args

import pygraphviz
import pytest
import torch
import torchviz
from hypothesis import given, settings
from hypothesis import strategies as st

from batches import block, picture, run
from gradviz_core import make_dot
from gradviz_core.api.cli import main
from gradviz_core.drawing.scene.wording import state_text
from gradviz_core.errors import GradvizError, Place
from gradviz_core.graph import serialize
from gradviz_core.graph.model import Edge, Graph, Node, SavedState
from gradviz_core.torchviz import reader
from gradviz_core.torchviz.labels import read_label
from gradviz_core.torchviz.reader import read_torchviz

TODAY = """\
digraph {
	graph [size="12,12"]
	node [align=left fontname=monospace fontsize=10 height=0.2 ranksep=0.1 shape=box style=filled]
	10 [label="
 ()" fillcolor=darkolivegreen1]
	11 [label=MulBackward0]
	13 -> 11
	12 [label="gate.0.weight
 (2, 3)" fillcolor=lightblue]
	12 -> 13
	13 [label=AccumulateGrad]
	13 -> 11
	11 -> 10
}
"""
TODAY_READ = Graph(
    (
        Node("output", "", ()),
        Node("op", "MulBackward0"),
        Node("op", "AccumulateGrad"),
        Node("leaf", "gate.0.weight", (2, 3)),
    ),
    (Edge(2, 1), Edge(3, 2), Edge(2, 1), Edge(1, 0)),
)
LINES = TODAY.splitlines()


def numbered(form, first=1):
    return "\n".join(form.format(number, line) for number, line in enumerate(LINES, first))


PASTED = {
    "clean": TODAY,
    "a menu": f"Sign in\nA digraph of my net\n1\n2\n3\n{TODAY}\nFooter {{ it's \"open",
    "a fence": f"```dot\n{TODAY}```\n",
    "a prompt": f"Out[3]: {TODAY}",
    "cat -n": numbered("{:6}\t{}"),
    "numbers and text": "Raw\n" + numbered("{} {}") + "\n2 comments",
    "grep -n": numbered("{}:{}", 95),
    "a gutter": numbered("{:03} | {}"),
    "a list": numbered("{}. {}"),
    "numbers that touch": numbered("{}{}").replace("\t", ""),
    "numbers on their own lines": numbered("{}\n{}"),
    "blank lines": TODAY.replace("\n", "\n\n"),
    "no-break spaces": TODAY.replace("\t", "\xa0\xa0").replace(" ", "\xa0"),
    "escaped breaks": TODAY.replace("\n (", "\\n (").replace("]\n", "];").replace(" fill", ", fill"),
    "comments": "// digraph {\n"
    + TODAY.replace("digraph {", 'strict DiGraph "a net" { /* } */ rankdir=LR // }'),
    "a cluster": TODAY.replace("\t11 [", "subgraph cluster_a { label=x 11 [").replace("\t12 ->", "} 12:s ->"),
    "split text": TODAY.replace("gate.0.", 'ga\\\nte" + ".0.'),
}


@pytest.mark.parametrize("case", PASTED)
def test_however_it_was_pasted(case):
    assert read_torchviz(PASTED[case]) == TODAY_READ


@pytest.mark.parametrize("state", get_args(SavedState))
def test_each_state_that_a_picture_writes_is_read_back(state):
    for kind in ("saved", "leaf"):
        assert read_label(f"x\n(2)\n{state_text(state, kind)}").state == state


def test_the_oldest_form():
    source = """digraph { 1 [label=Threshold] 2 -> 1 2 [label="(4L, 3L)" fillcolor=lightblue]
        3 -> 1 3 [label="None\n (4)" fillcolor=lightblue] 4 -> 1 4 [label="(5,)" fillcolor=orange] }"""
    leaves = Node("leaf", "", (4, 3)), Node("leaf", "", (4,))
    assert read_torchviz(source) == Graph(
        (Node("op", "Threshold", marks=("custom",)), *leaves, Node("saved", "", (5,))),
        (Edge(1, 0), Edge(2, 0), Edge(3, 0, "saved")),
    )


def test_an_operation_coloured_as_the_output():
    source = """digraph { 1 [label=SubBackward0 fillcolor=darkolivegreen1]
        3 [label="b\n(1)" fillcolor=lightblue] 2 [label="\n(1)" fillcolor=lightblue] 2 -> 1 3 -> 1 }"""
    assert read_torchviz(source) == Graph(
        (Node("op", "SubBackward0", marks=("output",)), Node("leaf", "b", (1,)), Node("leaf", "", (1,))),
        (Edge(2, 0), Edge(1, 0)),
    )


class Keep(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x * 2
        ctx.save_for_backward(x, y)
        return y


def saves(graph):
    edges = (edge for edge in graph.edges if edge.kind == "saved")
    return sorted((graph.nodes[e.head].name, e.slot, graph.nodes[e.tail].kind) for e in edges)


@pytest.mark.filterwarnings("ignore:distutils")
@pytest.mark.parametrize("name", ["w", '<script>"{a|b}%', r"\N \lambda", "重み & co"])
def test_real_output_with_attributes_and_saved_tensors(name):
    w = torch.ones(2, 3, requires_grad=True)
    kept = Keep.apply(w)
    outputs = (w * w).softmax(-1).t(), kept, kept.sin()
    source = torchviz.make_dot(outputs, {name: w}, show_attrs=True, show_saved=True).source
    graph, oracle = read_torchviz(source), pygraphviz.AGraph(string=source)
    assert (len(graph.nodes), len(graph.edges)) == (len(oracle.nodes()), len(oracle.edges()))
    assert [(n.name, n.shape) for n in graph.nodes if n.kind == "leaf"] == [(name, (2, 3))]
    assert Counter(n.kind for n in graph.nodes) == {"op": 6, "leaf": 1, "output": 3, "base": 1, "saved": 2}
    assert saves(graph) == [
        ("KeepBackward", "", "leaf"),
        ("KeepBackward", "", "saved"),
        ("MulBackward0", "other", "leaf"),
        ("MulBackward0", "self", "leaf"),
        ("SinBackward0", "self", "output"),
        ("SoftmaxBackward0", "result", "saved"),
    ]
    operations = {node.name: node for node in graph.nodes}
    assert operations["SoftmaxBackward0"].attrs == (("dim", "-1"), ("result", "[saved tensor]"))
    assert operations["KeepBackward"].marks == ("custom",)

    # Graphviz writes each node once, with the colour that it had last.
    rewritten = read_torchviz(oracle.string())
    assert Counter(n.kind for n in rewritten.nodes) == Counter(n.kind for n in graph.nodes)


def test_our_own_digraph_keeps_its_names_and_notes():
    w = torch.ones(2, requires_grad=True)
    y = w.sigmoid()
    y.add_(1)
    graph = read_torchviz(make_dot(y, {r"a\n&amp;": w}, show_saved=True).source)
    assert [node.name for node in graph.nodes if node.kind == "leaf"] == [r"a\n&amp;"]
    assert [(edge.slot, edge.state) for edge in graph.edges if edge.kind == "saved"] == [
        ("result", "changed")
    ]


REFUSED = {
    "empty": ("", 0, 'no line "digraph {"'),
    "undirected": ("graph { a -- b }", 0, 'no line "digraph {"'),
    "no nodes": ("\ndigraph {}", 2, "not an autograd graph"),
    "a flow chart": ('digraph { a [label="Go" fillcolor=lightblue] a -> Backward }', 1, "not an autograd"),
    "no brace": ("\n".join(LINES[:-1]), 13, "cut short"),
    "cut in a label": ("\n".join(LINES[:8]), 8, "cut short"),
    "a lost line": (TODAY.replace("\t13 [label=AccumulateGrad]\n", ""), 7, '"13" has no label'),
    "an ellipsis": (TODAY.replace("\t12 -> 13", "…"), 10, 'has "…" where a name'),
    "a note": (TODAY.replace("}", 'n [label="See \x1b[2J"] }'), 14, r'"See \x1b[2J" is neither'),
    "arrows turned round": (TODAY.replace("12 -> 13", "13 -> 12"), 10, "no such edge"),
    "a circle": (TODAY.replace("}", "11 -> 13 }"), 6, "in a circle"),
    "two graphs": (TODAY * 2, 15, "second graph"),
    "deep": ("digraph " + "{" * 100_000, 1, "100 levels"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_with_place_cause_and_cure(case):
    source, line, cause = REFUSED[case]
    with pytest.raises(GradvizError, match="Give the whole text") as refusal:
        read_torchviz(source, "net.gv")
    assert cause in str(refusal.value)
    assert refusal.value.place == Place("net.gv", line)


@pytest.mark.parametrize("limit", ["MAX_NODES", "_MAX_EDGES"])
@pytest.mark.parametrize("case", ["clean", "escaped breaks"])
def test_limits(monkeypatch, limit, case):
    monkeypatch.setattr(reader, limit, 4)
    assert read_torchviz(PASTED[case]) == TODAY_READ
    monkeypatch.setattr(reader, limit, 3)
    with pytest.raises(GradvizError, match="over the limit"):
        read_torchviz(PASTED[case])


def test_no_beginning_of_a_file_passes_for_the_whole():
    for end in range(TODAY.index("}")):
        with pytest.raises(GradvizError):
            read_torchviz(TODAY[:end])


SCRAPS = [
    *'"\\{}[]<>=,;:+#\n',
    "/*",
    "->",
    "9" * 5000,
    "subgraph",
    "node",
    "digraph {",
    "&#0;",
    "(j1)",
    "--\n",
]
SCRAPS += [
    f"\n1{a} -> 1{b} {c}\n" for a in "0123" for b in "012" for c in ("", "[dir=none]", "[style=dotted]")
]
SCRAPS += [f'\n1{a} [label="x\n(1)" fillcolor={c}]\n' for a in "0123" for c in ("orange", "red", "lightblue")]
EDITS = st.tuples(st.integers(0, 400), st.integers(0, 3), st.sampled_from(SCRAPS) | st.text(max_size=3))


@settings(max_examples=250)
@given(st.sampled_from(list(PASTED.values())), st.lists(EDITS, max_size=4), st.booleans())
def test_any_text_gives_a_sound_graph_or_our_error(source, edits, whole_lines):
    for at, length, scrap in edits:
        at, length = (source.find("\n", at), 0) if whole_lines else (at, length)
        source = source[:at] + scrap + source[at + length :]
    graph = None
    with suppress(GradvizError):
        graph = read_torchviz(source, "net.gv")
    assert graph is None or serialize.loads(serialize.dumps(graph)) == graph


def test_as_a_source(tmp_path, capfd):
    hostile = TODAY.replace("gate.0.weight", "<a href='x'><script>").replace(
        "fillcolor=lightblue", 'fillcolor=lightblue URL="javascript:go()" image="secret.svg"'
    )
    files = {
        "a.gv": TODAY.encode(),
        "b.DOT": codecs.BOM_UTF8 + TODAY.replace("\n", "\r\n").encode(),
        "c d.gv": PASTED["a menu"].encode("utf-16"),
        "hostile.gv": hostile.encode(),
        "cut.gv": TODAY[:-3].encode(),
        "codec.gv": b"# coding: punycode\n" + TODAY.encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    blocks = [*(block(tmp_path, source=name) for name in files), block(tmp_path, source="a.gv", seed=1)]
    a, b, c, drawn, truncated, codec, seeded = run(tmp_path, blocks, execute="never").results
    assert a.graph == b.graph == c.graph == TODAY_READ
    assert a.inputs == {str(tmp_path / "a.gv")}
    assert "<script>" in picture(drawn).text
    assert not picture(drawn).find_all(["a", "script", "image"])
    assert "javascript" not in drawn.svg
    assert truncated.problem.place == Place(str(tmp_path / "cut.gv"), 13)
    assert codec.graph == TODAY_READ  # a coding line counts only in Python
    assert '"seed" needs code' in seeded.problem.message

    assert main(["draw", str(tmp_path / "a.gv"), "-o", str(tmp_path / "a.json")]) == 0
    assert serialize.loads((tmp_path / "a.json").read_text()) == TODAY_READ
    assert capfd.readouterr().err == ""
