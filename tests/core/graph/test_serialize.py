import json
from collections import Counter
from functools import reduce
from operator import getitem

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gradviz_core.config.options import Options
from gradviz_core.drawing.about import description
from gradviz_core.drawing.dot_export import exported
from gradviz_core.drawing.fit import Fitter
from gradviz_core.drawing.layout.dot.graphviz_client import GraphvizClient
from gradviz_core.drawing.subject import Subject, with_modules
from gradviz_core.errors import GradvizError
from gradviz_core.graph import serialize
from gradviz_core.graph.model import (
    Call,
    Edge,
    Flags,
    ForwardCall,
    ForwardTensor,
    Graph,
    Node,
    SourceLine,
    Statement,
    Storage,
    Summary,
)
from gradviz_core.graph.packed import PackedGraph
from gradviz_core.graph.select import Selector
from sites import REPOSITORY

# These stand for users' data. Never write them again.
VERSION_1 = (REPOSITORY / "tests/data/graph_v1.json").read_text()
VERSION_2 = (REPOSITORY / "tests/data/graph_v2.json").read_text()
VERSION_3 = (REPOSITORY / "tests/data/graph_v3.json").read_text()
VERSION_4 = (REPOSITORY / "tests/data/graph_v4.json").read_text()


def test_format_1_opens_whole():
    graph = serialize.loads(VERSION_1)
    assert Node("output", "count", (1,), marks=("no-graph",)) in graph.nodes
    assert Edge(2, 0, shape=(2,)) in graph.edges
    assert {edge.state for edge in graph.edges} == {"kept", "changed", "hooked"}
    again = json.loads(serialize.dumps(graph))
    assert {**again, "version": 1} == json.loads(VERSION_1)


def test_format_2_opens_whole():
    graph = serialize.loads(VERSION_2)
    assert [node.name for node in graph.nodes if "first-nan" in node.marks] == ["SqrtBackward0"]
    assert Edge(8, 17, "detach", (1, 1)) in graph.edges
    assert graph.calls[5] == Call("net.1", "Tanh", caller=4, gradient=1)
    assert graph.lines[0] == SourceLine("y = net(x)", "g.py", row=5)
    again = json.loads(serialize.dumps(graph))
    assert {**again, "version": 2} == json.loads(VERSION_2)


def test_format_3_opens_whole():
    graph = serialize.loads(VERSION_3)
    assert [call.name for call in graph.forward.calls][-2:] == ["Double", "cross_entropy"]
    assert {tensor.cut for tensor in graph.forward.tensors} == {"", "frozen", "detach"}
    assert [parameter.name for parameter in graph.parameters if parameter.frozen] == [
        "encoder.weight",
        "encoder.bias",
    ]
    assert ("stride", "(2,)") in graph.forward.modules[graph.calls[0].module].settings
    again = json.loads(serialize.dumps(graph))
    assert {**again, "version": 3} == json.loads(VERSION_3)


def test_format_4_opens_whole():
    graph = serialize.loads(VERSION_4)
    arguments = {call.name: call.arguments for call in graph.forward.calls}
    assert (arguments["chunk"], arguments["div"]) == ("t0, 2, dim=1", "t0, 2")
    assert [parameter.name for parameter in graph.parameters if parameter.frozen] == ["model.embed.weight"]
    assert graph.nodes[0].values[0].text == "0.5566"
    again = json.loads(serialize.dumps(graph))
    assert {**again, "version": 4} == json.loads(VERSION_4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (VERSION_1.replace('"version": 1', '"version": 99'), "newer gradviz-docs"),
        (VERSION_1[:100], "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"name": "package"}', "lacks"),
        (VERSION_1.replace('"head": 0', '"head": 999'), r'"head" of edges\[0\] is not in "nodes"'),
        (VERSION_1.replace('"kind": "leaf"', '"kind": "script"'), r"'script' - at nodes\[\d+\]\.kind"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, expected):
    with pytest.raises(GradvizError, match=expected):
        serialize.loads(text)


words = st.sampled_from(
    ["op", "leaf", "saved", "view", "flow", "freed", "custom", "output", "frozen", "input"]
)
values = st.recursive(st.none() | st.booleans() | st.integers(-1, 9) | st.text(max_size=3) | words, st.lists)
TABLES = {
    "nodes": Node,
    "edges": Edge,
    "calls": Call,
    "forward.calls": ForwardCall,
    "forward.tensors": ForwardTensor,
    "forward.statements": Statement,
}


@pytest.mark.parametrize(
    ("text", "tables"), [(VERSION_1, ["nodes", "edges"]), (VERSION_3, list(TABLES))], ids=["1", "3"]
)
def test_a_changed_file_is_refused_or_can_be_drawn(text, tables):
    outcomes = Counter()
    fields = [(table, key) for table in tables for key in TABLES[table].__annotations__]

    @settings(max_examples=400)
    @example(("nodes", "kind"), 0, "saved")
    @given(st.sampled_from(fields), st.integers(0, 99), values)
    def check(field, row, value):
        data = json.loads(text)
        rows = reduce(getitem, field[0].split("."), data)
        rows[row % len(rows)][field[1]] = value
        try:
            graph = serialize.from_data(data)
        except GradvizError:
            outcomes["refused"] += 1
            return
        assert description(graph).startswith("Autograd graph")
        for more in ({"detail": "full"}, {"detail": "full", "theme": "classic"}, {"detail": "modules"}):
            options = Options(show_saved=True, show_attrs=True, **more)
            drawn = with_modules(graph)
            subject = Subject.of(drawn, Selector(drawn), options, is_inferred=drawn is not graph)
            scene = Fitter(GraphvizClient(), options).scene_of(subject)
            assert exported(scene, "down").count(" id=e") == len(scene.edges)
        outcomes["drawn"] += 1

    check()
    assert min(outcomes["refused"], outcomes["drawn"]) >= 20


def test_half_a_surrogate_pair_in_a_name_is_kept():
    graph = Graph((Node("output", "a\ud800"),))
    assert serialize.loads(serialize.dumps(graph)) == graph


RECORDED = Graph(
    (
        Node("input", "x", (), values=(Summary("nan", True, None, "nan"),), origin="y"),
        Node(
            "leaf",
            "w",
            (),
            flags=Flags(True, True, False, True, "float32", "cpu"),
            grad=Summary("0", True, 0.0),
        ),
        Node("op", "MulBackward0", line=0, values=(None, Summary("")), variables=("", "z"), step=0),
    ),
    (Edge(0, 2, "saved", storage=0), Edge(1, 2, grad=Summary("3", True, 3.0)), Edge(1, 0, "detach")),
    recorded=("values", "grads"),
    storages=(Storage(4, True),),
    lines=(SourceLine("z = w * x", "model.py", "f", 0),),
    backward="ours",
    seed="ones",
    backward_error="it raised",
)


def test_recordings_come_back_as_they_went():
    assert serialize.loads(serialize.dumps(RECORDED)) == RECORDED


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"norm": 3.0', '"norm": NaN', r"edges\[1\]\.grad\.norm"),
        ('"norm": 3.0', '"norm": 1e999', r"edges\[1\]\.grad\.norm"),
        ('"norm": 3.0', '"norm": -1', r"edges\[1\]\.grad\.norm"),
        ('{"text": ""}', "{}", "missing required field text"),
        ('{"text": ""}', '{"text": "", "grad": {}}', "unknown field grad"),
        ('{"text": ""}', '"1"', r"nodes\[2\]\.values\[1\]"),
        ('"is_leaf": true, ', "", "missing required field is_leaf"),
        ('"size": 4', f'"size": {10**400}', r"storages\[0\]\.size"),
        ('"storage": 0', '"storage": 1', r'"storage" of edges\[0\] is not in'),
        ('"line": 0', '"line": 1', r'"line" of nodes\[2\] is not in'),
        ('"head": 0', '"head": 2', "detached input"),
        ('"ours"', '["ours"]', "at backward"),
        ('"grads"', '"all"', r"at recorded\[1\]"),
    ],
    ids=lambda value: value[:20],
)
def test_wrong_recordings_are_refused(old, new, expected):
    with pytest.raises(GradvizError, match=expected):
        serialize.loads(serialize.dumps(RECORDED).replace(old, new))


@given(st.text(st.characters(exclude_categories=())), st.floats(0, allow_infinity=False))
@example('"norm":1e-7,\x7f', 1e-7)
@example('"norm":1e-7,\n\x00', 1.5e-5)
@example("\ud800", 1e-10)
@example("", 1e16)
@example("", 1e-4)
def test_a_graph_is_packed_as_its_data_would_be(text, norm):
    graph = Graph((Node("leaf", text, grad=Summary(text, norm=norm)),), error=text)
    assert PackedGraph.of(graph).text == PackedGraph.of_data(serialize.to_data(graph)).text


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_2, VERSION_3, VERSION_4], ids="1234")
def test_a_whole_graph_is_packed_as_its_data_would_be(stored):
    graph = serialize.loads(stored)
    assert PackedGraph.of(graph).text == PackedGraph.of_data(serialize.to_data(graph)).text
