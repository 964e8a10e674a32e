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
SWAPPED = BLOCKS.replace("rand(2, 4)", "rand(2, 3, 4)").replace("self.steps(x)", "self.steps(self.turn(x))")
SWAPPED = SWAPPED.replace("x + self.norm", "self.norm").replace(
    "model = Net(ODD)",
    "class Swap(nn.Module):\n"
    "    def forward(self, x):\n"
    "        return x.swapaxes(0, 1)\n"
    "model = Net(Block())\nmodel.first.turn, model.last.turn = nn.Identity(), Swap()",
)
STRIDED = """
class Res(nn.Module):
    def __init__(self, stride=1):
        super().__init__()
        self.a, self.b = nn.Conv1d(2, 2, 1, stride), nn.Conv1d(2, 2, 1)
        self.pool = nn.AvgPool1d(stride) if stride > 1 else nn.Identity()
    def forward(self, x):
        y = self.pool(x) + self.b(self.a(x).relu())
        return (y.mT * 2).mT
stage, head = nn.Sequential(Res(2), Res(), Res()), nn.Linear(4, 1)
y = head(stage(torch.rand(1, 2, 8)))
"""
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


def test_a_stage_says_what_the_blocks_are_that_its_letter_does_not_stand_for():
    assert rows_of_last(true_figure(STAGE, **OPTIONS)) == "2 with Plain in place of Gate"


@pytest.mark.parametrize(
    ("norms", "rows"),
    [
        ("110", "the last without norm"),
        ("101010", "every other one without norm"),
        ("11001", "2 without norm"),
    ],
)
def test_a_stage_points_at_the_blocks_that_differ(norms, rows):
    code = BLOCKS.replace("ODD", f"nn.Sequential(*(Block(has_norm=own == '1') for own in '{norms}'))")
    assert rows_of_last(true_figure(code, **OPTIONS)) == rows
    lie = rows, "the first without norm"
    assert caught(code, lie, **OPTIONS) == {"a_block_differs_as_it_says"}


@pytest.mark.filterwarnings("ignore:At a height")
def test_a_repeat_of_pairs_counts_its_blocks():
    blocks = "*(Block(has_norm=at % 2 == 0) for at in range(8))"
    code = BLOCKS.replace("Net(ODD)", f"nn.Sequential(nn.Linear(4, 4), {blocks}, nn.Linear(4, 1))")
    figure = true_figure(code, insets="model.1", height=250)
    assert box_of(figure.overview, f"Block {TIMES}8").rows() == "every other one without norm"


def test_a_first_block_says_its_stride():
    figure = true_figure(STRIDED, insets="stage.1", depth=0)
    assert box_of(figure.overview, f"Res {TIMES}3").rows() == "the first with stride 2 and pool"
    assert caught(STRIDED, ("stride 2", "stride 3"), insets="stage.1", depth=0) == {
        "a_block_differs_as_it_says"
    }


def test_a_block_gives_the_shapes_around_a_module_that_swaps_its_axes():
    assert rows_of_last(true_figure(SWAPPED, **OPTIONS)) == "like A, with Swap (2, 3, 4) → (3, 2, 4)"
    assert caught(SWAPPED, ("→ (3, 2, 4)", "→ (4, 2, 3)"), **OPTIONS) >= {"a_block_differs_as_it_says"}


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
    assert caught(STAGE, ("2 with", "3 with"), **OPTIONS) == {"a_block_differs_as_it_says"}
