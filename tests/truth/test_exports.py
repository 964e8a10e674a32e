"""The right words for torchviz exports, which have no forward pass to go by."""

import re

import pytest
import torchviz

from gradviz_core.api.draw import Drawing
from gradviz_core.torchviz.reader import read_torchviz
from truth.random_models import PARTS
from truth.reader import DASH, TIMES, Picture
from truth.verdict import function_of


def exported(code):
    """Give the picture of a torchviz export of ``y``, which ``model`` gave."""
    model, y = function_of(f"{PARTS}{code}\nmodel, y", "export")()
    source = torchviz.make_dot(y, params=dict(model.named_parameters())).source
    return Picture(Drawing(read_torchviz(source), {})._repr_svg_())


def test_an_exports_block_begins_with_its_norms_first_operation():
    picture = exported(
        "class Scale(nn.LayerNorm):\n    def forward(self, x):\n"
        "        return (x - x.mean(-1, True)) / x.std(-1, True, keepdim=True) * self.weight\n"
        "model = Chain([Plain(nn.Linear(8, 8)), *(Skip(Plain(nn.Linear(8, 8))) for _ in range(5))])\n"
        "for part in model.parts[1:]:\n    part.norm = Scale(8)\ny = model(torch.ones(2, 6, 8), None)",
    )
    assert [o.text("heading") for o in picture.outlines if "stacked" in o.classes] == [f"{TIMES}5"]


def test_an_exports_repeats_have_its_names_and_an_output_with_no_graph_is_marked():
    picture = exported(
        "model = nn.ModuleDict({name: nn.ModuleList(nn.Linear(4, n) for _ in range(6)) for name, n in "
        "[('trunk', 4), ('taps', 2)]})\nx, tapped = torch.ones(1, 4), []\n"
        "for layer, tap in zip(model['trunk'], model['taps']):\n    x = layer(x).relu()\n"
        "    tapped.append(tap(x))\ny = torch.cat(tapped), torch.ones(3)",
    )
    words = " ".join(part.text() for part in (*picture.boxes, *picture.outlines))
    assert re.findall(f"{TIMES}[0-9]+", words) == [f"{TIMES}6"] * 2
    assert f"trunk.0{DASH}5" in words
    assert f"taps.0{DASH}5" in words
    assert "output | (3,) | no graph" in words


@pytest.mark.parametrize(
    "rest",
    [
        "2 [label=NoneType fillcolor=darkolivegreen1]",
        '2 [label=NoneType] 3 [label="(3)" fillcolor=darkolivegreen1] 2 -> 3',
    ],
)
def test_none_in_an_export_is_an_output_with_no_graph(rest):
    graph = read_torchviz(f"digraph {{ 1 [label=ExpBackward0 fillcolor=darkolivegreen1] {rest} }}")
    assert [(node.kind, node.marks) for node in graph.nodes] == [
        ("op", ("output",)),
        ("output", ("no-graph",)),
    ]
    assert graph.edges == ()
