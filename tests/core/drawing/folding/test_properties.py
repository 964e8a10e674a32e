"""What holds of every folded graph, and of the layout of every model picture."""

import random
from collections import Counter
from contextlib import closing
from itertools import cycle

import networkx
import pytest
from msgspec.structs import replace

import geometry
from batches import run_cases
from gradviz_core.config.options import Options
from gradviz_core.drawing.facts.graph_index import GraphIndex, numel
from gradviz_core.drawing.models.facts.describer import Describer
from gradviz_core.drawing.models.facts.picture import PictureFacts
from gradviz_core.drawing.models.facts.title import Prefix
from gradviz_core.drawing.models.folding.loops import is_recurrence
from gradviz_core.drawing.models.scene.scene import ModelScene
from gradviz_core.drawing.operations.scene.default_theme import auto_scene
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.drawing.subject import Subject, with_modules
from gradviz_core.graph.select import Selector
from networks import network

ODD_STEP = """
class Layer(nn.Linear):
    def forward(self, x, is_odd):
        x = super().forward(x).tanh()
        return x.sin() if is_odd else x
x = torch.ones(2)
for at, layer in enumerate(nn.ModuleList(Layer(2, 2) for _ in range(5))):
    x = layer(x, at == 2)
x
"""


def subject(stored, options):
    graph = with_modules(stored)
    return Subject.of(graph, Selector(graph), options, is_inferred=graph is not stored)


def as_export(graph):
    nodes = (replace(node, call=None, order=None, marks=(), parameter=None) for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes), calls=None, forward=None, parameters=())


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    shows = [{}, {"show-inputs": ""}, {"show-grads": ""}]
    cases = {seed: (network(seed), shows[seed % 3]) for seed in range(60)}
    cases["odd step"] = ODD_STEP
    results = run_cases(tmp_path_factory.mktemp("networks"), cases, pictures=False)
    assert [result.problem.text for result in results.values() if result.problem] == []
    return [graph for result in results.values() for graph in (result.graph, as_export(result.graph))]


@pytest.fixture(scope="module")
def operations(graphs):
    ways = [Options(detail=detail, show_saved=saved) for detail in ("full", "ops") for saved in (False, True)]
    rng = random.Random(0)
    return [
        (subject(graph, way).operations.folded, way.show_saved)
        for graph in graphs
        for way in rng.sample(ways, 2)
    ]


@pytest.fixture(scope="module")
def models(graphs):
    def measure(most):
        return lambda choice: "little" if len(choice.folded.boxes) <= most else "too much"

    ways = [(Options(depth=depth), 0) for depth in (0, 1, 2, 9)] + [(Options(), 8), (Options(), 30)]
    return [
        subject(graph, way).model_folding().choice(measure(most)) for graph in graphs for way, most in ways
    ]


def box_of(members):
    return {index: number for number, nodes in enumerate(members) for index in nodes}


def test_the_networks_have_every_kind_of_fold(models, operations):
    closed = {box.region.kind for choice in models for box in choice.folded.boxes if box.region}
    assert closed >= {"unit", "module", "function", "statement", "repeat", "parallel"}
    assert any(edge.is_loop for choice in models for edge in choice.folded.edges)
    assert any(box.region.extras for choice in models for box in choice.folded.boxes if box.region)
    assert any(edge.tied for graph, _ in operations for edge in graph.edges)
    assert any(edge.loop is not None for graph, _ in operations for edge in graph.edges)


def test_every_node_is_in_exactly_one_box(models, operations):
    for graph, _ in operations:
        assert sorted(i for part in graph.nodes for i in part.members) == list(range(len(graph.full.nodes)))
    for folded in (choice.folded for choice in models):
        assert sorted(i for nodes in folded.members() for i in nodes) == [
            *range(len(folded.units.graph.nodes))
        ]


def test_an_edge_joins_two_operations_exactly_when_one_joins_their_contents(operations):
    for graph, saved in operations:
        box = box_of(part.members for part in graph.nodes)
        edges = [edge for edge in graph.full.edges if saved or edge.kind != "saved"]
        expected = Counter((box[e.tail], box[e.head], e) for e in edges if box[e.tail] != box[e.head])
        found = Counter((j.tail, j.head, e) for j in graph.edges if j.tail != j.head for e in j.members)
        assert found == expected


def is_plain(choice):
    """A backward pass takes the loss, as the author wrote it, while its nodes read every layer."""
    return not any(unit.is_derived for unit in choice.folded.units.sequence)


def flows_between(folded):
    """The pairs of boxes that autograd's own edges join, weights apart."""
    graph, box = folded.units.graph, box_of(folded.members())
    flows = networkx.DiGraph((edge.tail, edge.head) for edge in graph.edges if edge.kind == "flow")
    weights = set()
    for index in networkx.topological_sort(flows):
        sources, node = list(flows.predecessors(index)), graph.nodes[index]
        is_carried = sources and set(sources) <= weights and node.name in ("AccumulateGrad", "TBackward0")
        if is_carried or (node.kind in ("leaf", "input") and folded.boxes[box[index]].region):
            weights.add(index)
    return {(box[a], box[b]) for a, b in flows.edges if a not in weights and graph.nodes[b].kind != "base"}


def test_a_solid_edge_of_a_model_picture_is_one_that_a_gradient_crosses(models):
    checked = 0
    for folded in (choice.folded for choice in filter(is_plain, models)):
        flows = flows_between(folded)
        for edge in folded.edges:
            if edge.between and not all(map(folded.units.cut_of, edge.inputs)):
                assert flows & set(edge.between)
                checked += 1
    assert checked > 1000


def test_a_model_picture_drops_no_edge_but_inside_a_series_that_says_so(models):
    for folded in (choice.folded for choice in filter(is_plain, models)):
        drawn = {pair for edge in folded.edges for pair in edge.between}
        for tail, head in flows_between(folded) - drawn:
            around = set(folded.boxes[tail].series) & set(folded.boxes[head].series)
            differ = (len({step.variant for step in one.steps}) > 1 or one.kind != "repeat" for one in around)
            assert tail == head or any(differ) or folded.boxes[tail].kind == "input"


def test_folding_makes_no_false_cycle(models, operations):
    for graph, _ in operations:
        forward = [(j.tail, j.head) for j in graph.edges if j.loop is None and j.kind != "saved"]
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph(forward))
    for folded in (choice.folded for choice in models):
        forward = [(edge.tail, edge.head) for edge in folded.edges if not edge.is_loop]
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph(forward))
        for edge in (edge for edge in folded.edges if edge.is_loop):
            assert folded.boxes[edge.head].series[-1].kind == "repeat"


def test_each_parameter_is_counted_once(models):
    checked = 0
    for choice in models:
        folded, graph = choice.folded, choice.folded.units.graph
        is_all_modules = all(box.region.has_modules or box.region.calls for box in folded.boxes if box.region)
        if graph.forward and is_all_modules and not any(box.series for box in folded.boxes):
            index = GraphIndex(graph)
            facts = PictureFacts(choice, index, Describer(folded.units), Options())
            scene = ModelScene(choice, index, facts, Options(), Prefix()).scene
            assert sum(box.parameters for box in scene.boxes) == sum(numel(p.shape) for p in graph.parameters)
            checked += 1
    assert checked > 30


def test_a_box_that_uses_a_parameter_of_another_says_so(operations):
    for graph, saved in operations:
        graph_index, box = GraphIndex(graph.full), box_of(part.members for part in graph.nodes)
        scene = auto_scene(graph, graph_index, Options(show_saved=saved))
        for edge in (edge for edge in graph.full.edges if edge.kind == "flow"):
            tail, source = graph.nodes[box[edge.tail]], graph.full.nodes[edge.tail]
            is_inside = (
                source.name == "AccumulateGrad" and tail.name != "AccumulateGrad" and tail.kind == "op"
            )
            if is_inside and box[edge.tail] != box[edge.head]:
                assert any(line.text.startswith("tied to") for line in scene.boxes[box[edge.head]].labels)


def test_each_step_of_a_repeat_feeds_the_next_and_no_parallel_step_takes_another(models):
    kinds = Counter()
    for folded in (choice.folded for choice in filter(is_plain, models)):
        graph, units = folded.units.graph, folded.units
        flows = networkx.DiGraph((edge.tail, edge.head) for edge in graph.edges if edge.kind != "saved")
        for series in (one.region.shown for one in folded.boxes if one.region and one.region.is_series):
            first, second = ([u.face for u in units.within(step)] for step in series.children[:2])
            last, layers = [face for face in first if face is not None][-1:], set(second[:-1] or second)
            if last and layers - {None}:
                is_fed = not networkx.descendants(flows, last[0]).isdisjoint(second)
                takes = not networkx.descendants(flows, last[0]).isdisjoint(layers)
                assert not takes if series.kind == "parallel" else is_fed
                kinds[series.kind, is_recurrence(units, series)] += 1
    assert min(kinds[kind] for kind in (("repeat", True), ("repeat", False), ("parallel", False))) > 5


def has_nested_skips(svg):
    """Say whether there are two edges with a longer way beside them, one on the other's longer way."""
    ends = (edge["data-ends"].split()[:2] for edge in svg.select(".gradviz-edge:not(.gradviz-edge-loop)"))
    graph = networkx.DiGraph(map(tuple, ends))
    skips = graph.edges - networkx.transitive_reduction(graph).edges
    after = {box: networkx.descendants(graph, box) for box in graph}
    return any(c in after[a] and b in after[d] for a, b in skips for c, d in skips)


@pytest.mark.parametrize("part", [slice(24), pytest.param(slice(24, None), marks=pytest.mark.long)], ids=str)
def test_no_edge_crosses_a_box_or_a_text_and_none_runs_along_another(graphs, part):
    rng, checked = random.Random(1), Counter()
    with closing(Renderer()) as renderer:
        for graph, direction in zip(graphs[part], cycle([*geometry.FLOWS, "down"]), strict=False):
            written = rng.choice(
                [{"depth": 2}, {"depth": 3}, {"depth": 5}, {"depth": 3, "arrows": "backward"}]
            )
            for way in ({}, written | {"show_grads": "grads" in graph.recorded}):
                svg = geometry.parsed(renderer.picture(graph, Options(**way, direction=direction)).svg)
                if not svg.select(".gradviz-model"):
                    continue
                if geometry.has_curves(svg):  # Graphviz stood in, which only a deep and crowded one may need
                    assert way
                    checked["curved"] += 1
                else:
                    assert geometry.faults(svg, direction) == []
                    if "arrows" not in way and direction in ("down", "up"):  # across, a row may wrap
                        assert geometry.against_the_flow(svg, direction) == [] or has_nested_skips(svg)
                    checked.update(
                        name for name in ("edge-loop", "duplicate", "grad") if f"-{name}" in str(svg)
                    )
                    checked["pictures"] += 1
    assert checked["pictures"] > len(graphs[part])
    assert checked.pop("curved", 0) <= checked["pictures"] / 20
    assert len(checked) == 4
