"""A graph from a file need not be one that torch could make. Each is drawn, or refused in our own words."""

import json
import random
import re
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from batches import run_cases
from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.errors import GradvizError
from gradviz_core.graph import serialize
from gradviz_core.picture.names import all_rows, matching_rows
from gradviz_core.picture.sanitize import checked_picture
from networks import network

FLAGS = [
    "show-attrs",
    "show-saved",
    "show-inputs",
    "show-values",
    "show-grads",
    "show-flags",
    "show-memory",
    "legend",
]
CHOICES = {
    "detail": ["full", "ops", "modules"],
    "direction": ["up", "left"],
    "arrows": ["backward"],
    "labels": ["forward"],
    "theme": ["classic"],
    "expand": ["Block", "Linear"],
    "focus": ["Block", "Linear"],
    "highlight": ["Block", "x"],
}


def damage(data, rng):
    """Moves values from row to row, so that each is valid but the whole makes no sense."""
    for _ in range(rng.randrange(4)):
        rows = data[rng.choice(["nodes", "edges", "calls"])] or data["nodes"]
        target, source = rng.choice(rows), rng.choice(rows)
        key = rng.choice([*source, *target])
        if key in source:
            target[key] = source[key]
        elif rng.random() < 0.3 and len(rows) > 1 and rows is data["edges"]:
            rows.remove(target)
        else:
            del target[key]
    return data


def drawn(graphs, seeds):
    """How often each option's value was drawn. Only a damaged file and an absent name may be refused."""
    counts = Counter()
    with closing(Renderer()) as renderer:
        for rng in map(random.Random, seeds):
            written = {flag: "" for flag in FLAGS if rng.random() < 0.2}
            written |= {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.2}
            try:
                graph = serialize.from_data(damage(json.loads(rng.choice(graphs)), rng))
                picture = renderer.picture(
                    graph, Options().updated(written), inner_pictures=rng.random() < 0.2
                )
            except GradvizError as error:
                if not re.search("not a saved autograd graph|which matches no", str(error)):
                    raise
                continue
            assert checked_picture(picture.pack()).inner_pictures == picture.inner_pictures
            counts.update(written.items())
    return counts


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    options = dict.fromkeys(["show-inputs", "show-values", "show-grads"], "")
    results = run_cases(tmp_path_factory.mktemp("any"), {n: network(n) for n in range(16)}, False, **options)
    return [serialize.dumps(result.graph) for result in results.values() if len(result.graph.nodes) < 150]


def test_any_graph_with_any_options(graphs):
    wanted = {(flag, "") for flag in FLAGS} | {(name, one) for name, many in CHOICES.items() for one in many}
    assert drawn(graphs, range(160)).keys() == wanted


def test_a_picture_does_not_depend_on_those_before_it(graphs):
    ways = [{}, {"legend": ""}, {"show-grads": ""}, {"detail": "modules"}, {"direction": "left"}]
    figures = [(serialize.loads(text), Options().updated(way)) for text in graphs[:4] for way in ways]
    with closing(Renderer()) as one, closing(Renderer()) as other:
        forwards = [one.picture(*figure, inner_pictures=True) for figure in figures]
        backwards = [other.picture(*figure, inner_pictures=True) for figure in reversed(figures)]
    assert forwards == backwards[::-1]
    assert sum(len(picture.inner_pictures) for picture in forwards) > 20


@pytest.mark.parametrize(
    "written", [{}, {"depth": 1}, {"detail": "ops"}, {"theme": "classic", "detail": "full"}]
)
def test_every_module_and_weight_is_listed_at_a_box_of_its_kind(graphs, written):
    layers, checked = ("Linear", "Tanh", "LayerNorm"), 0
    with closing(Renderer()) as renderer:
        for graph in map(serialize.loads, graphs):
            options = replace(Options().updated(written), links=("net",))
            picture = renderer.picture(graph, options, inner_pictures=True)
            rows = list(all_rows(picture.names))
            kinds = {call.name: call.kind for call in graph.calls if call.name}
            used = {graph.calls[node.call].name for node in graph.nodes if node.call is not None}
            leaves = {name for node in graph.nodes if node.kind == "leaf" for name in node.name.split(", ")}
            modules = {row.path: row.kind for _, row in rows if row.kind is not None and row.path}
            assert used - {""} <= modules.keys()
            assert modules.items() <= kinds.items()
            assert leaves - {""} <= {row.path for _, row in rows if row.kind is None}
            svgs = [BeautifulSoup(one.svg, "html.parser") for one in (*picture.inner_pictures, picture)]
            boxes = [svg.select(".gradviz-node, .gradviz-duplicate, .gradviz-dot") for svg in svgs]
            for number, row in rows:
                title = row.at[0] >= 0 and boxes[number][row.at[0]].find("text").text
                if row.kind in layers and title in layers:
                    assert title == row.kind, row
                    checked += 1
                if row.kind is None and row.path and "gradviz-leaf" in boxes[number][row.at[0]]["class"]:
                    assert row.path.rpartition(".")[2] in title, row
                    checked += 1
    assert checked > 0


@pytest.mark.parametrize("names", ["{", "[1]", "[[[[]]]]", '[[[],[[0,0,0,"a"]]]]', "[[[[[0],7]]]]"])
def test_damaged_names_match_nothing(names):
    assert matching_rows("*", names) == []
