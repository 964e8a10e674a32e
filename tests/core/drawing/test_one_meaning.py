"""A pattern means the same in every option, and with every ``detail``."""

from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batches import block, picture, run, run_cases
from gradviz_core.config.options import Options
from gradviz_core.drawing.fit import Fitter
from gradviz_core.drawing.folding.derived import origins_of
from gradviz_core.drawing.layout.dot.graphviz_client import GraphvizClient
from gradviz_core.drawing.models.folding.detail import ModelChoice
from gradviz_core.drawing.nesting import outlines_around
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.drawing.subject import Subject
from gradviz_core.errors import GradvizError
from gradviz_core.graph import claims
from gradviz_core.graph.op_names import is_shape_only, names_of_operation
from gradviz_core.graph.select import Selector
from gradviz_core.picture.names import matching_rows
from gradviz_core.pipeline.links import Link, no_node, with_links
from networks import network
from sites import labels

CLASSIFIER = """
net = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2))
features = net(torch.ones(1, 2))
loss = nn.functional.cross_entropy(features.square().sin().cos().exp().neg(), torch.tensor([1]))
"""
FULL = {"detail": "full"}
DETAILS = [
    {},
    {"show_grads": True},
    {"detail": "ops"},
    {"detail": "modules"},
    {"depth": 9},
    {"detail": "full", "theme": "classic"},
]


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    cases = {"classifier": CLASSIFIER} | {seed: network(seed) for seed in range(24)}
    results = run_cases(tmp_path_factory.mktemp("meaning"), cases, pictures=False, show_grads="")
    return [result.graph for result in results.values() if len(result.graph.nodes) < 120]


@pytest.fixture(scope="module")
def graphviz():
    with closing(GraphvizClient()) as client:
        yield client


@pytest.fixture(scope="module")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


def patterns_for(graph):
    """Every kind of name that the run had, in each spelling."""
    paths = [part.name for part in (*graph.calls, *graph.parameters) if part.name]
    kinds = [
        [path.partition(".")[2] or path for path in paths],
        [f"{path.rpartition('.')[0]}.*" for path in paths if "." in path],
        [path.replace(".0", "[0]") for path in paths],
        [call.kind for call in graph.calls if call.kind],
        [name for node in graph.nodes if node.kind == "op" for name in names_of_operation(node.name)],
        [call.name for call in graph.forward.calls],
        [name.name for name in graph.names if name.node is not None],
    ]
    return st.one_of([st.sampled_from(sorted(set(names))) for names in kinds if names])


class Drawn:
    """A picture, with the nodes of the stored graph that each box and outline holds."""

    def __init__(self, graph, graphviz, **written):
        options = Options(**written)
        subject = Subject.of(graph, Selector(graph), options, is_inferred=False)
        fitted = Fitter(graphviz, options).fit(subject)
        self.scene, folded = fitted.scene, fitted.choice.folded
        if isinstance(fitted.choice, ModelChoice):
            drawn, members = folded.units.graph, folded.members()
        elif self.scene.is_unfolded:
            drawn, members = folded.full, [[index] for index in range(len(folded.full.nodes))]
        else:
            drawn, members = folded.full, [box.members for box in folded.nodes]
        origins = origins_of(drawn)
        around = outlines_around(outline.parent for outline in self.scene.outlines)
        self.parts = [*self.scene.boxes, *self.scene.outlines]
        self.nodes = [set() for _ in self.parts]
        for number, box in enumerate(self.scene.boxes):
            if box.role == "node":
                stored = {origins[index] for index in members[box.node] if isinstance(origins[index], int)}
                for part in (number, *(len(self.scene.boxes) + outline for outline in around[box.outline])):
                    self.nodes[part] |= stored

    def where(self, is_marked):
        return [nodes for part, nodes in zip(self.parts, self.nodes, strict=True) if is_marked(part)]

    @property
    def highlighted(self):
        return self.where(lambda part: "highlight" in part.variants)


def working(graph, groups):
    """The operations among these nodes that compute something, and so have one place in every picture."""
    nodes = (index for group in groups for index in group if graph.nodes[index].order is not None)
    return {index for index in nodes if not is_shape_only(graph.nodes[index].name)}


def holds(graph, claim):
    try:
        claims.check(graph, [claim])
    except GradvizError:
        return False
    return True


def test_a_pattern_means_the_same_in_every_option_and_every_detail(graphs, graphviz, renderer):
    @settings(max_examples=200)
    @given(st.sampled_from(range(len(graphs))), st.sampled_from(DETAILS), st.data())
    def check(number, detail, data):
        check_one_meaning(graphs[number], data.draw(patterns_for(graphs[number])), detail, graphviz, renderer)

    check()


def check_one_meaning(graph, pattern, detail, graphviz, renderer):
    # With a box for each node, the highlight is the meaning itself.
    in_full = Drawn(graph, graphviz, highlight=(pattern,), **FULL).highlighted
    meant = set().union(*in_full)
    operations = working(graph, in_full)
    assert holds(graph, pattern) == bool(meant) != holds(graph, f"not {pattern}")

    lit = Drawn(graph, graphviz, highlight=(pattern,), **detail)
    assert working(graph, lit.highlighted) >= operations
    assert bool(lit.highlighted) or not meant
    has_weights = any(graph.nodes[index].kind == "leaf" for index in meant)  # which light their users
    if operations and not has_weights:
        assert all(nodes & meant for nodes in lit.highlighted if working(graph, [nodes]))

    noted = Drawn(graph, graphviz, notes=(f"{pattern}: text",), **detail)
    assert noted.where(lambda part: part.notes) == lit.highlighted

    everything = working(graph, [range(len(graph.nodes))])
    left = Drawn(graph, graphviz, hide=(pattern,), **FULL).nodes
    assert everything - working(graph, left) == operations

    options = replace(Options(**detail), links=(pattern,))
    names = renderer.picture(graph, options, inner_pictures=True).names
    rows = [row for row in matching_rows(pattern, names) if row.at]
    things = Selector(graph).things(pattern)
    assert rows or not meant
    assert {row.path or row.kind or row.words[0] for row in rows} <= {thing.title for thing in things}


@pytest.mark.parametrize("written", [{}, {"show-grads": ""}, {"detail": "ops"}, {"detail": "full"}])
def test_a_function_and_a_variable_light_what_they_made_in_both_kinds_of_picture(tmp_path, written):
    blocks = [
        block(tmp_path, CLASSIFIER, highlight=name, **written) for name in ("cross_entropy", "features")
    ]
    function, variable = (labels(picture(result), "highlight") for result in run(tmp_path, blocks).results)
    titles = sorted(texts[0] for texts in function)
    assert titles == (["LogSoftmaxBackward0", "NllLossBackward0"] if written else ["cross_entropy"])
    assert [(texts[0], texts[-1]) for texts in variable] == [
        ("AddmmBackward0" if written else "Linear", "features")
    ]


def test_a_link_to_a_hidden_module_does_not_fall_back_on_the_operation_of_that_name(tmp_path):
    code = "tanh = nn.Sigmoid()\ntanh(torch.ones(2, requires_grad=True)).tanh()"
    linked = with_links(block(tmp_path, code, hide="tanh"), ["tanh"])
    (result,) = run(tmp_path, [linked]).results
    assert labels(picture(result), "op") == [["AccumulateGrad"], ["TanhBackward0"]]
    problem = no_node(Link(linked.place, "figure:tanh"), "tanh", linked, result)
    assert "is in the graph but not in its picture" in problem.message


def test_a_highlight_with_no_box_is_a_warning(tmp_path):
    code = "x, w = torch.ones(2), torch.ones(2, requires_grad=True)\nx * w"
    blocks = [block(tmp_path, code, highlight="x", show_inputs=flag) for flag in ("false", "true")]
    without_box, with_box = run(tmp_path, blocks).results
    assert '"highlight" names "x", which the code had but this picture has no box for' in without_box.warning
    assert (with_box.warning, labels(picture(with_box), "highlight")) == ("", [["x", "(2,)"]])
