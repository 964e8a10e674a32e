"""A large model is an overview with insets, under a title."""

import functools
import re

import pytest

from gradviz_core import draw
from gradviz_core.errors import GradvizError
from truth.figures import Figure
from truth.reader import TIMES
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

PARTS = """
class ToyAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.num_heads = 2
        self.q, self.k, self.v, self.out = (nn.Linear(8, 8) for _ in range(4))
    def forward(self, x):
        q, k, v = (part(x).view(1, 5, 2, 4).transpose(1, 2) for part in (self.q, self.k, self.v))
        return self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(1, 5, 8))
class ToyGate(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(8, 16), nn.Linear(8, 16), nn.Linear(16, 8)
    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))
class ToyLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.attention = nn.LayerNorm(8), ToyAttention()
        self.second, self.mlp = nn.LayerNorm(8), ToyGate()
    def forward(self, x):
        x = x + self.attention(self.first(x))
        return x + self.mlp(self.second(x))
class ToyModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layers = nn.Embedding(9, 8), nn.Sequential(*(ToyLayer() for _ in range(6)))
        self.norm, self.head = nn.LayerNorm(8), nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 9))
    def forward(self, ids):
        return self.head(self.norm(self.layers(self.embed(ids))))
class Unit(nn.Module):
    def __init__(self, given, width):
        super().__init__()
        self.a, self.b = nn.Conv1d(given, width, 3, padding=1), nn.Conv1d(width, width, 3, padding=1)
        self.project = nn.Conv1d(given, width, 1) if given != width else None
    def forward(self, x):
        return (self.project(x) if self.project else x) + self.b(self.a(x).relu())
class Stages(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(1, 2, 1)
        self.stages = nn.Sequential(
            *(nn.Sequential(Unit(n, 2 * n), *(Unit(2 * n, 2 * n) for _ in range(n))) for n in (2, 4, 8))
        )
    def forward(self, x):
        return self.stages(self.stem(x))
class Wrapped(nn.Sequential):
    def __init__(self, given, width, dilation=1):
        conv = nn.Conv1d(given, width, 3, padding=dilation, dilation=dilation)
        super().__init__(conv, nn.BatchNorm1d(width), nn.ReLU())
class Inverted(nn.Module):
    def __init__(self, *widths, dilation=1):
        super().__init__()
        self.block = nn.Sequential(*(Wrapped(a, b, dilation) for a, b in zip(widths, widths[1:])))
    def forward(self, x):
        return x + self.block(x)
class Mobile(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.stages = nn.Sequential(Inverted(2, 2), Inverted(2, 2)), nn.ModuleList()
        for n in (1, 2, 4):
            blocks = (Inverted(2 * n, 9, 9, 2 * n, dilation=n) for _ in range(n + 1))
            self.stages.extend([nn.Conv1d(max(n, 2), 2 * n, 1), nn.Sequential(*blocks)])
    def forward(self, x):
        x = self.first(x)
        for stage in self.stages:
            x = stage(x)
        return x
"""
RUNS = {
    "mobile": "model = Mobile()\ny = model(torch.ones(2, 2, 9))",
    "toy": "model = ToyModel()\nlogits = model(torch.ones(1, 5).long())",
    "stages": "model = Stages()\ny = model(torch.ones(1, 1, 4))",
    "small": "model = ToyLayer()\ny = model(torch.ones(1, 5, 8))",
}


@functools.cache
def case(name, **options):
    return drawn_and_witnessed(function_of(PARTS + RUNS[name], name), **options)


def figure(name, **options):
    svg, run = case(name, **options)
    assert verdict_on(svg, run).false == []
    return Figure(svg, run)


def lettered(figure):
    return {box.text("heading"): "".join(letters) for box, letters in figure.letters.items() if letters}


def headings(picture):
    return [box.text("heading") for box in picture.boxes if box.computes]


def test_each_block_with_branches_gets_an_inset_beside_the_open_layer():
    toy = figure("toy")
    assert [(inset.letter, inset.name, inset.remark) for inset in toy.insets] == [
        ("A", "ToyAttention", ""),
        ("B", "ToyGate", ""),
    ]
    assert lettered(toy) == {"ToyAttention": "A", "ToyGate": "B"}
    assert f"{TIMES}6" in [outline.text("heading") for outline in toy.overview.outlines]
    right = max(part.extent[2] for part in (*toy.overview.boxes, *toy.overview.outlines))
    assert all(box.extent[0] > right for inset in toy.insets for box in inset.picture.boxes)


def test_the_title_has_the_key_numbers_and_the_classes_lose_their_prefix():
    toy, (svg, _) = figure("toy"), case("toy")
    assert (toy.title, toy.numbers) == ("ToyModel", ["4.71k parameters", "6 layers", "width 8", "2 heads"])
    assert re.findall(r">(Toy\w+)<", svg) == ["ToyModel"]
    assert "Class names drop “Toy”." in toy.overview.footer
    assert "trainable" not in svg


def test_the_author_has_the_last_word_on_the_title():
    assert figure("toy", title="A <small> GPT").title == "A <small> GPT"
    svg, _ = case("toy", title=False)
    assert 'gradviz-title"' not in svg
    assert "4.71k parameters, all trainable." in svg


def test_the_common_design_gets_an_inset_and_so_does_a_plainly_different_one():
    stages = figure("stages")
    assert [inset.remark.partition(",")[0] for inset in stages.insets] == ["14 of the 17", "3 of the 17"]
    assert [headings(inset.picture).count("Conv1d") for inset in stages.insets] == [2, 3]
    assert lettered(stages) == {f"Unit {TIMES}{count}": "BA" for count in (3, 5, 9)}
    assert [box.text("name") for box in stages.overview.boxes if box.computes] == [
        "stem",
        *(f"stages.{number}" for number in range(3)),
    ]


def test_a_block_with_fewer_layers_does_not_get_the_letter_of_its_class():
    mobile = figure("mobile")
    letters = {box.text("name"): "".join(own) for box, own in mobile.letters.items()}
    (full,) = (inset for inset in mobile.insets if headings(inset.picture).count("Wrapped") == 3)
    assert letters["stages.5"] == full.letter != letters["first"]
    assert "dilation 1, 2 or 4" in full.remark


def test_a_small_model_stays_one_picture():
    small = figure("small")
    assert small.insets == []
    assert headings(small.overview).count("Linear") == 7


def test_the_author_chooses_the_insets():
    assert [inset.name for inset in figure("toy", insets="mlp").insets] == ["ToyGate"]
    layer = figure("toy", insets="Layer")
    assert lettered(layer) == {f"ToyLayer {TIMES}6": "A"}
    assert [inset.name for inset in figure("toy", depth=1, insets="Attention").insets] == ["ToyAttention"]
    in_place = figure("toy", insets=False)
    assert in_place.insets == []
    assert "scaled_dot_product_attention" in headings(in_place.overview)
    with pytest.raises(GradvizError, match=r'"insets" names "atention".*Near names: attention'):
        draw(function_of(PARTS + RUNS["toy"], "slip"), insets="atention")._repr_svg_()


def test_what_is_named_in_every_block_is_marked_in_their_inset():
    toy = figure("toy", highlight="q", notes="down: Back to the width.")
    marked = [
        [box.text("name") for box in inset.picture.boxes if "highlight" in box.classes]
        for inset in toy.insets
    ]
    assert marked == [["q"], []]
    svg, _ = case("toy", highlight="q", notes="down: Back to the width.")
    assert "gradviz-number" in svg.rpartition('class="gradviz-inset"')[2]
    whole = figure("toy", highlight="attention")
    assert not any("highlight" in box.classes for inset in whole.insets for box in inset.picture.boxes)


def test_the_legend_is_under_all_and_knows_the_insets():
    svg, _ = case("toy", legend=True)
    legend = svg.partition('class="gradviz-legend"')[2]
    assert ">activation<" in legend
    lowest = max(
        int(y) + int(height) for y, height in re.findall(r'surround.*? y="(\d+)" \S+ height="(\d+)"', svg)
    )
    assert min(map(int, re.findall(r'<rect x="\d+" y="(\d+)"', legend))) > lowest


LIES = {
    "layers": ("toy", "6 layers", "7 layers", "the_title_is_true"),
    "width": ("toy", "width 8", "width 16", "the_title_is_true"),
    "total": ("toy", "4.71k", "4.81k", "the_title_is_true"),
    "letter": (
        "toy",
        '>A</text></g></g>\n<g class="gradviz-node',
        '>B</text></g></g>\n<g class="gradviz-node',
        "a_letter_ties_a_box_to_what_it_holds",
    ),
    "count": ("toy", ">288 params</text><g", ">289 params</text><g", "a_frame_is_true"),
    "inside": ("toy", ">8→16<", ">8→32<", "a_layer_has_its_widths"),
    "share": ("stages", "14 of the 17", "15 of the 17", "a_frame_is_true"),
    "all alike": ("stages", "14 of the 17, such as", "sizes of", "a_letter_ties_a_box_to_what_it_holds"),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_about_a_figure_is_caught(lie):
    name, said, changed, rule = LIES[lie]
    svg, run = case(name)
    assert said in svg
    assert rule in {rule for rule, _ in verdict_on(svg.replace(said, changed, 1), run).false}
