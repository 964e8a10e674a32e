"""A closed block says how it differs from one that is open, and the test of truth notices a lie."""

import pytest

from truth.drawing import box_of, caught, drawn, headings
from truth.figures import Figure
from truth.random_models import random_model
from truth.reader import TIMES
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

BLOCKS = """
class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 2), nn.Linear(2, 4)
    def forward(self, x):
        return x * self.b(self.a(x).relu()).sigmoid()
class Plain(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 4))
class Block(nn.Module):
    def __init__(self, mixer=Gate, depth=2, has_norm=True):
        super().__init__()
        self.steps = nn.Sequential(*(nn.Linear(4, 4) for _ in range(depth)))
        self.mixer, self.norm = mixer(), nn.LayerNorm(4) if has_norm else nn.Identity()
    def forward(self, x):
        return x + self.norm(self.mixer(self.steps(x)))
class Net(nn.Module):
    def __init__(self, odd):
        super().__init__()
        self.first, self.middle, self.last = Block(), nn.Linear(4, 4), odd
    def forward(self, x):
        return self.last(self.middle(self.first(x)))
model = Net(ODD)
y = model(torch.rand(2, 4))
"""
OPTIONS = {"insets": "model.first", "depth": 1}
STAGE = BLOCKS.replace("ODD", "nn.Sequential(Block(Plain), Block(), Block(), Block(Plain))")
DISTILLED = """
def mlp(width):
    return nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, 2))
teacher, student, x = mlp(8), mlp(4), torch.rand(2, 3)
guess, answer = student(x), teacher(x)
soft = F.kl_div(F.log_softmax(guess / 4, 1), F.softmax(answer / 4, 1), reduction="sum") * 16
loss = soft + 1
"""


def true_figure(code, **options):
    svg, run = drawn_and_witnessed(function_of(code, "likeness"), **options)
    assert verdict_on(svg, run).false == []
    return Figure(svg, run)


def rows_of_last(figure):
    return next(box for box in figure.overview.boxes if box.text("name") == "last").rows().strip()


@pytest.mark.parametrize(
    ("odd", "rows"),
    [
        ("Block(has_norm=False)", "like A, without norm"),
        ("Block(depth=3)", "like A, with 3 Linear"),
        ("Block(Plain)", "like A, with Plain in place of Gate"),
        ("Block(Plain, has_norm=False)", "like A, without norm, with Plain in place of Gate"),
    ],
)
def test_a_block_says_how_it_differs_from_its_inset(odd, rows):
    assert rows_of_last(true_figure(BLOCKS.replace("ODD", odd), **OPTIONS)) == rows


def test_a_stage_says_how_many_of_its_blocks_its_letter_stands_for():
    assert rows_of_last(true_figure(STAGE, **OPTIONS)) == "2 are A"


def test_a_stage_says_how_its_first_block_differs():
    code = BLOCKS.replace("ODD", "nn.Sequential(Block(has_norm=False), Block(), Block())")
    assert rows_of_last(true_figure(code, **OPTIONS)) == "the first without norm"
    assert caught(code, ("without norm", "with norm"), **OPTIONS) == {"a_block_differs_as_it_says"}


@pytest.mark.parametrize(
    ("forward", "rows"),
    [
        ("return self.norm(self.mixer(self.steps(x)))", "like A, without skip"),
        ("return self.side(x) + self.norm(self.mixer(self.steps(x)))", "like A, with side"),
    ],
)
def test_a_skip_is_missing_only_if_nothing_takes_its_place(forward, rows):
    odd = f"def other(self, x):\n    {forward}\nodd = Block()\nodd.forward = other.__get__(odd)\n"
    odd += "odd.side = nn.Linear(4, 4)\n" * ("side" in forward)
    code = BLOCKS.replace("model = Net(ODD)", f"{odd}model = Net(odd)")
    assert rows_of_last(true_figure(code, **OPTIONS)) == rows


def test_an_inset_does_not_stand_for_a_list_whose_later_blocks_are_of_another_kind():
    code = BLOCKS.replace(
        "model = Net(ODD)",
        "class Level(nn.Sequential):\n"
        "    def __init__(self, last):\n"
        "        super().__init__(nn.Linear(4, 4), Block(), Block(), last)\n"
        "model = nn.Sequential(Level(Block()), nn.Tanh(), Level(Block(Plain)))",
    )
    figure = true_figure(code, insets="model.0", depth=1)
    assert [figure.letters[box] for box in figure.overview.boxes if box.computes] == [["A"], [], []]


def test_each_box_that_holds_an_insets_block_has_its_letter():
    code = BLOCKS.replace(
        "model = Net(ODD)",
        "class Trunk(nn.Sequential):\n    pass\n"
        "class Neck(nn.Sequential):\n    pass\n"
        "trunk = Trunk(nn.Linear(4, 4), *(Gate() for _ in range(12)))\n"
        "neck = Neck(Gate(), *(nn.Linear(4, 4) for _ in range(9)))\n"
        "model = nn.Sequential(trunk, neck).requires_grad_(False)\n"
        "model.extend(layer for _ in range(12) for layer in (nn.Linear(4, 4), nn.Tanh()))",
    )
    figure = true_figure(code)
    assert [inset.name for inset in figure.insets] == ["Gate"]
    assert [figure.letters[box_of(figure.overview, name)] for name in ("Trunk", "Neck")] == [["A"], ["A"]]


def test_a_likeness_says_nothing_false_of_dropout_or_of_a_name_that_occurs_twice():
    for seed in (54, 148, 273):
        assert true_figure(random_model(seed)).overview.is_model


def test_a_stage_gets_no_count_of_parts_that_holds_for_only_one_of_its_blocks():
    code = BLOCKS.replace("nn.Linear(4, 4) for _ in range(depth)", "Plain() for _ in range(depth)")
    code = code.replace("ODD", "nn.Sequential(Block(Plain, 3), Block(Plain, 4))")
    assert "like" not in rows_of_last(true_figure(code, **OPTIONS))


def test_a_repeat_counts_the_parameters_of_each_step():
    code = BLOCKS.replace("ODD", "nn.Sequential(Block(), Block(), Block())")
    assert box_of(drawn(code, depth=2), f"Block {TIMES}3").text("setting") == "70 params each"
    assert caught(code, ("70 params each", "210 params each"), depth=2) == {"a_box_counts_its_parameters"}


def test_the_title_says_how_many_parameters_are_used_if_many_are_not():
    code = BLOCKS.replace("model = Net(ODD)", "model = Net(Block())\nmodel.spare = nn.Linear(9, 4)")
    assert true_figure(code).numbers == ["200 parameters", "160 used"]
    assert caught(code, ("160 used", "170 used")) == {"the_title_is_true"}


def test_two_models_share_the_title_and_a_loss_of_their_layers_is_no_single_formula():
    figure = true_figure(DISTILLED, detail="modules")
    assert figure.title == "student and teacher"
    assert {"log_softmax", "softmax", "kl_div"} <= set(headings(figure.overview))
    assert box_of(figure.overview, "soft").text("setting") == "= 16 · kl_div"
    assert caught(DISTILLED, ("student and teacher", "student and coach"), detail="modules") == {
        "the_title_is_true"
    }


@pytest.mark.parametrize(
    ("odd", "change"),
    [
        ("Block(has_norm=False)", ("without norm", "without mixer")),
        ("Block(has_norm=False)", (", without norm", "")),
        ("Block(depth=3)", ("with 3", "with 4")),
        ("Block(Plain)", ("of Gate", "of LayerNorm")),
    ],
)
def test_a_lie_about_a_likeness_is_caught(odd, change):
    assert caught(BLOCKS.replace("ODD", odd), change, **OPTIONS) == {"a_block_differs_as_it_says"}


def test_a_lie_about_a_stage_is_caught():
    assert caught(STAGE, ("2 are A", "3 are A"), **OPTIONS) == {"a_stage_has_the_designs_that_it_says"}
