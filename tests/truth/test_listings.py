"""A closed box lists its parts as a person would, and the test of truth notices a lie."""

import pytest

from gradviz_core import draw
from truth.drawing import box_of, caught, drawn, headings
from truth.figures import Figure
from truth.reader import TIMES, Picture
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

PARTS = """
class Res(nn.Module):
    def __init__(self, kernel=3):
        super().__init__()
        self.a, self.b = nn.Conv2d(2, 2, kernel, padding="same"), nn.Conv2d(2, 2, 1)
    def forward(self, x):
        return x + self.b(self.a(x).relu())
class Unit(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.ReLU())
class ConvNormAct(Unit):
    pass
class Trunk(nn.Sequential):
    pass
def stage(length):
    return nn.Sequential(*(Res() for _ in range(length)))
"""
RUN = "\nhead = nn.Linear(4, 2)\ny = head(trunk(torch.rand(2, 2, 4, 4)))"
STAGES = (
    f"{PARTS}trunk = Trunk(ConvNormAct(), stage(2), stage(3), nn.GroupNorm(1, 2), nn.Conv2d(2, 2, 1)){RUN}"
)
LONG = f"{PARTS}trunk = Trunk(ConvNormAct(), stage(2), stage(3), ConvNormAct()){RUN}"
LIBRARY = """
import torch.nn.functional as F
def focal_loss(x, target):
    return (F.binary_cross_entropy_with_logits(x, target, reduction="none") * x.sigmoid()).sum()
def _box_loss(x, target):
    return F.l1_loss(x, target)
def all_terms(x, target):
    return focal_loss(x, target) + _box_loss(x, target)
"""
FOCAL = f"""
library = {{}}
exec(compile({LIBRARY!r}, torch.__file__.replace("torch/__init__", "library"), "exec"), library)
layer = nn.Linear(2, 2)
y = library["all_terms"](layer(torch.rand(2)), torch.ones(2))
"""


def words_of(box):
    return box.rows() or box.text("setting")


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ("ConvNormAct(), stage(2), stage(3), nn.Conv2d(2, 2, 1)", f"Conv-BN-ReLU, Res {TIMES}5, Conv"),
        ("stage(2), stage(3), nn.GroupNorm(1, 2)", f"Res {TIMES}5, GN"),
        ("Res(), Unit(), Res(), Unit(), Res()", f"(Res, Unit) {TIMES}2, Res"),
    ],
)
def test_a_box_lists_its_parts_in_order_and_counts_blocks_across_stages(parts, words):
    assert words_of(box_of(drawn(f"{PARTS}trunk = Trunk({parts}){RUN}", depth=0), "Trunk")) == words


@pytest.mark.parametrize(
    "change", [(f"Res {TIMES}5", f"Res {TIMES}4"), ("BN-ReLU", "ReLU-BN"), (", Conv<", "<")]
)
def test_a_lie_in_a_listing_is_caught(change):
    assert "a_listing_has_its_parts_in_order" in caught(STAGES, change, depth=0)


def test_a_frozen_part_says_only_the_blocks_that_are_nearly_all_of_it():
    code = f"{PARTS}trunk = Trunk(nn.Conv2d(2, 2, 1), stage(2), stage(3)).requires_grad_(False){RUN}"
    assert words_of(box_of(drawn(code, depth=0), "Trunk")) == f"Res {TIMES}5"


def test_a_list_that_is_too_long_marks_what_it_leaves_out():
    kinds = [f"type('ClassWithTheLongName{letter}', (Unit,), {{}})()" for letter in "ABCDEFGH"]
    box = box_of(
        drawn(f"{PARTS}trunk = Trunk(stage(4), stage(5), {', '.join(kinds)}){RUN}", depth=0), "Trunk"
    )
    assert box.text("setting") == f"Res {TIMES}9"
    assert box.rows() == "with ClassWithTheLongNameA, ClassWithTheLongNameB, …"


def test_a_title_of_layers_spells_a_function_as_its_class():
    code = (
        "class BasicConv2d(nn.Sequential):\n"
        "    def forward(self, x):\n"
        "        return F.leaky_relu(super().forward(x))\n"
        f"trunk = BasicConv2d(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2)){RUN}"
    )
    assert headings(drawn(code, depth=0))[0] == "Conv-BN-LeakyReLU"


def test_a_title_of_layers_has_the_authors_word_for_each():
    function = function_of(f"{PARTS}trunk = ConvNormAct(){RUN}", "renamed layer")
    picture = Picture(draw(function, depth=0, rename={"ReLU": "act"})._repr_svg_())
    assert headings(picture)[0] == "Conv-BN-act"


def test_a_stage_of_one_block_has_no_count():
    code = f"{PARTS}class Stage(nn.Sequential):\n    pass\ntrunk = Stage(Res()){RUN}"
    assert headings(drawn(code, depth=0))[0] == "Res"


def test_a_small_block_says_the_kernel_that_tells_it_from_its_siblings():
    code = f"{PARTS}trunk = Trunk(Res(3), nn.Tanh(), Res(5)){RUN}"
    settings = [box.text("setting") for box in drawn(code, depth=2).boxes if box.text("heading") == "Res"]
    assert settings == [f"3{TIMES}3, 44 params", f"5{TIMES}5, 108 params"]
    assert "a_block_has_its_one_kernel" in caught(code, (f"5{TIMES}5", f"1{TIMES}1"), depth=2)
    assert box_of(drawn(code.replace("Res(5)", "Res(3)"), depth=2), "Res").text("setting") == "44 params"


def test_a_block_that_halves_each_side_says_its_stride():
    code = f"""{PARTS}
class Down(nn.Module):
    def __init__(self, stride):
        super().__init__()
        self.a, self.b = nn.Conv2d(2, 2, 1, stride), nn.Conv2d(2, 2, 1, stride)
    def forward(self, x):
        return self.a(x) + self.b(x)
trunk = Trunk(Down(2), nn.Tanh(), Down(1), nn.Upsample(4), Down((2, 1)), nn.Upsample(4)){RUN}"""
    settings = [box.text("setting") for box in drawn(code, depth=2).boxes if box.text("heading") == "Down"]
    assert settings == ["stride 2, 12 params", "12 params", "12 params"]
    assert caught(code, ("stride 2", "stride 3"), depth=2) == {"a_block_has_its_stride"}


def test_a_block_that_only_brings_one_input_to_the_size_of_another_has_no_stride():
    code = """
class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.far, self.near = nn.Conv2d(2, 2, 1, 2), nn.Conv2d(2, 2, 1)
    def forward(self, x, before):
        return self.far(before) * self.near(x)
cell = Cell()
y = cell(torch.ones(1, 2, 2, 2), torch.ones(1, 2, 4, 4))"""
    assert box_of(drawn(code, depth=0), "Cell").text("setting") == "12 params"


def test_a_module_of_one_convolution_reads_like_its_longer_siblings():
    code = f"""{PARTS}
class Head(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.block = nn.Sequential(*(ConvNormAct() for _ in range(length)))
    def forward(self, x):
        return self.block(x)
trunk = Trunk(Head(2), nn.Tanh(), Head(1)){RUN}"""
    longer, single = (box for box in drawn(code, depth=2).boxes if box.text("heading") == "Head")
    assert (words_of(longer), words_of(single)) == (f"(Conv-BN-ReLU) {TIMES}2", "Conv-BN-ReLU")
    assert longer.classes == single.classes


def test_a_closed_function_names_the_losses_that_it_calls():
    assert box_of(drawn(FOCAL, depth=0), "all_terms").text("setting") == "focal_loss, l1_loss"
    assert caught(FOCAL, ("l1_loss", "mse_loss"), depth=0) == {"a_box_calls_the_losses_that_it_names"}


def test_a_frozen_block_does_not_say_what_is_tied_inside_it():
    picture = drawn(
        "first, rest, head = nn.Linear(4, 4), nn.TransformerEncoderLayer(4, 2, 4), nn.Linear(4, 1)\n"
        "rest.linear1.weight = first.weight\nrest.requires_grad_(False)\n"
        "y = head(rest(first(torch.rand(2, 4))))",
        depth=0,
    )
    assert not box_of(picture, "TransformerEncoderLayer").text("weight")


def test_a_list_gives_the_scale_of_its_interpolation():
    code = f"{PARTS}trunk = Trunk(nn.Conv2d(2, 2, 1), nn.Upsample(scale_factor=4))"
    code += RUN.replace("Linear(4", "Linear(16")
    assert box_of(drawn(code, depth=0), "Trunk").rows() == "Conv, interpolate by 4"
    assert caught(code, ("by 4", "by 2"), depth=0) == {"a_box_lists_its_layers"}


def test_a_lie_about_the_weights_of_a_closed_parallel_loop_is_caught():
    code = """
class Heads(nn.Module):
    def __init__(self, is_shared):
        super().__init__()
        make = lambda: nn.Linear(2, 2)
        self.heads = [make()] * 4 if is_shared else [make() for _ in range(4)]
        self.held = nn.ModuleList(self.heads[:1] if is_shared else self.heads)
    def forward(self, x):
        return torch.cat([head(x).tanh() * 2 for head in self.heads])
first, heads = nn.Linear(2, 2), Heads(SHARED)
y = heads(first(torch.rand(2)))
"""
    shared = drawn(code.replace("SHARED", "True"), depth=0)
    assert box_of(shared, "Heads").text("setting") == "4 side by side, same weights"
    said = box_of(drawn(own := code.replace("SHARED", "False"), depth=0), "Heads").text("setting")
    lies = caught(own, (said, "4 side by side, same weights"), depth=0)
    assert "steps_side_by_side_have_the_same_weights" in lies


def test_a_box_leaves_its_list_to_its_own_inset():
    assert not box_of(drawn(LONG, depth=0, insets="trunk"), "Trunk").rows()
    assert box_of(drawn(LONG, depth=0), "Trunk").rows() == f"Conv-BN-ReLU, Res {TIMES}5, Conv-BN-ReLU"


def test_steps_side_by_side_do_not_go_by_the_names_of_one():
    picture = drawn(
        "layers = nn.ModuleList(nn.Linear(3, n) for n in (2, 3, 4, 5, 6))\n"
        "first, second, third, fourth, fifth = (layer(torch.ones(3)) for layer in layers)\n"
        "y = torch.cat([first / 3, second / 3, third / 3, fourth / 3, fifth / 3])"
    )
    (scaled,) = (box.text("heading") for box in picture.boxes if "3)" in box.text("heading"))
    assert scaled == f"(\N{DIVISION SIGN} 3) {TIMES}5"


def test_the_one_edge_from_steps_side_by_side_says_that_each_gives_its_shape():
    picture = drawn(
        "heads, x = nn.ModuleList(nn.Linear(3, 2) for _ in range(5)), torch.ones(3)\n"
        "y = torch.cat([head(x) for head in heads])",
        depth=1,
    )
    assert ["(2,) each"] in [line.labels for line in picture.lines]


def figure_of(code, **options):
    svg, run = drawn_and_witnessed(function_of(code, f"listing{len(code)}"), **options)
    assert verdict_on(svg, run).false == []
    return Figure(svg, run)


def test_blocks_that_share_an_inset_say_how_long_their_lists_are():
    code = f"""{PARTS}
class Cross(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.first, self.blocks, self.last = nn.Conv2d(2, 2, 1), stage(length), nn.Conv2d(4, 2, 1)
    def forward(self, x):
        x = self.first(x)
        return self.last(torch.cat([x, self.blocks(x)], 1))
trunk = Trunk(Cross(1), nn.Tanh(), Cross(3), nn.SiLU(), Cross(3), nn.ELU(), Cross(2)){RUN}"""
    figure = figure_of(code, insets="Cross")
    words = [words_of(box) for box in figure.overview.boxes if box.text("heading") == "Cross"]
    assert "1 Res inside" in words[0]
    assert words[1:] == [f"Conv, Res {TIMES}{count}, Conv" for count in (3, 3, 2)]
    assert figure.insets[0].remark == "sizes of trunk.4"
    assert caught(code, ("1 Res inside", "5 Res inside"), insets="Cross")


def test_a_repeat_of_blocks_ends_where_their_scale_changes():
    code = """
class Wider(nn.Module):
    def __init__(self, width, stride):
        super().__init__()
        self.a, self.b = nn.Conv2d(width, 4, 1, stride), nn.Conv2d(4, width + 1, 1)
    def forward(self, x):
        return self.b(self.a(x).relu())
model = nn.Sequential(*(Wider(n + 1, 2 if n in (5, 11) else 1) for n in range(18)))
y = model(torch.ones(1, 1, 8, 8))"""
    overview = figure_of(code, insets="Wider").overview
    assert headings(overview) == [f"Wider {TIMES}{count}" for count in (5, 6, 7)]


def test_no_grad_is_not_said_of_a_layer_that_ran_after_it():
    picture = drawn(
        "teacher, student, x = nn.Linear(2, 3), nn.Linear(2, 3), torch.ones(2)\n"
        "with torch.no_grad():\n    wanted = teacher(x)\n"
        "loss = F.kl_div(student(x), wanted.softmax(0), reduction='sum')",
        depth=1,
    )
    assert "teacher · no grad" in [box.text("name") for box in picture.boxes]
    assert not any("no_grad" in line.labels for line in picture.lines)


def test_a_module_of_one_activation_says_which():
    code = """
class NormAndMore(nn.Sequential):
    pass
first, second = nn.Linear(2, 2), NormAndMore(nn.ReLU())
y = second(first(torch.ones(2)))"""
    box = box_of(drawn(code, depth=0), "NormAndMore")
    assert ("activation" in box.classes, box.text("layers")) == (True, "ReLU")
