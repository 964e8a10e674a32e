"""The figures of losses and layers. Each is run as a reader would run it, and compared with the real call."""

import ast
import math
import random
import re
import runpy

import pytest
import torch
import torch.nn.functional as F

from batches import figures_of
from gradviz_core.output.tables import tables_of
from truth.formulas import MINUS, tree_of
from truth.reader import Picture

LIBRARY = """
import math

import torch
import torch.nn.functional as F
from torch import nn


class Tversky(nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha, self.beta, self.smooth = 0.5, 0.5, 0.0

    def forward(self, a, b):
        tp = (a * b).sum(1)
        fp = (a * (1 - b)).sum(1)
        fn = ((1 - a) * b).sum(1)
        index = (tp + self.smooth) / (tp + self.beta * fn + self.alpha * fp)
        return 1 - index.mean()


def focal(a, b, alpha=0.25, gamma=2):
    p = a.sigmoid()
    loss = (1 - p) ** gamma * b
    loss = (1 - alpha) * loss
    return loss.sum(1) * (4 / math.pi)


def shadowed(a, b, scale=3.0):
    scale = 0.125
    return a * scale + b * 3.0


def written_to(a, b):
    w = a * b
    large = w > 1
    w[large] = 0
    return w + w.amax(1).unsqueeze(1)


def _spread(x):
    centred = x - x.mean()
    squares = centred * centred
    total = squares.sum()
    total = total / 3
    total = total + 1
    total = total.sqrt()
    total = total.log()
    return total


def _window(size):
    steps = torch.arange(size)
    weights = torch.exp(-steps / 2)
    return weights / weights.sum()


def mixed(size, first, second):
    one = first.sin()
    other = second.cos()
    both = one * other
    both = both + one
    both = both.exp()
    both = both - other
    return both * size


def with_helpers(a, b, size=4):
    window = _window(size)
    ratio = _spread(a) / _spread(b)
    left = mixed(2, a * a, window)
    right = mixed(size, b, a)
    return ratio * (left - right)


def resized(a, size=8):
    size //= 2
    return a * _window(size)


def _amplitude(x):
    wave = x.sin()
    power = wave * wave + wave.cos()
    root = power.sqrt() + power
    return root.log() * root


def twins(a, b):
    left = _amplitude(a)
    right = _amplitude(b)
    return torch.addcmul(left, right, left.reciprocal())


class Clamped(nn.Module):
    def forward(self, a):
        a = a.clamp_min(0.9)
        return a * a.log()


class Around(nn.Module):
    def __init__(self):
        super().__init__()
        self.clamped = Clamped()

    def forward(self, a, b):
        entropy = self.clamped(a)
        return entropy * (a - b)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.arange(4.0))
        self.register_buffer("taps", torch.ones(4, 4, 1))

    def forward(self, a):
        filtered = F.conv1d(a, self.taps, None, (1,), (0,), (1,), 1)
        return filtered * self.gain


def corners(a):
    x1, y1, x2, y2 = a.unbind(-1)
    return torch.stack([x2 - x1, y2 - y1], -1)


def folded(a):
    return a.view(2, 2, 2, 2).permute(0, 2, 1, 3).reshape(4, 4)


def dropped(a, p=0.5):
    noise = torch.empty(4, 1).bernoulli_(1 - p)
    return a * noise


def flattened(a, b):
    return (a.flatten() * b.flatten()).sum()


def _one(row):
    return (row - row.mean()).abs().sum()


def by_rows(a):
    return torch.stack([_one(row) for row in a]).mean()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv1d(4, 4, 1), nn.InstanceNorm1d(4), nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.norm(self.conv(x))
        out += x
        return self.act(out)
"""
ARGUMENTS = "a=torch.ones(4, 4), b=torch.ones(4, 4), x=torch.ones(2, 4, 3)"
VARIABLES = ("a", "b", "loss", "gap", "x", "scale", "h")


def random_function(seed):
    """Give one that assigns few variables again and again, also in place and in a helper."""
    pick = random.Random(seed)

    def term(known, depth):
        if not depth:
            return pick.choice(known)
        one, other = term(known, depth - 1), term(known, pick.randrange(depth))
        number = pick.choice(["2", "0.5", "1", "-1", "alpha", "beta", "(1 - alpha)"])
        return pick.choice(
            [
                *(f"({one} {sign} {other})" for sign in "+-**"),
                f"({number} {pick.choice('+-*')} {one})",
                f"{one}.{pick.choice(['sin()', 'tanh()', 'mT', 'cumsum(0)', 'clamp_min(0.75)'])}",
                f"({one} - {other}.mean(1)[:, None])",
            ]
        )

    def body(known, length, helper):
        for _ in range(length):
            name, kind = pick.choice(VARIABLES), pick.random()
            if kind < 0.2 and helper:
                yield f"{name} = {helper}({term(known, pick.randrange(2))}, {term(known, 0)}, alpha, beta)"
            else:
                yield f"{name} = {term(known, pick.randint(1, 2))}"
            if kind > 0.85:
                yield f"{name} = {name} + 3"
                yield f"{name}[1:] = {term(known, 1)}[:3] * 2"
            known = sorted({*known, name})
        yield f"return {' + '.join(known)}"

    helper = "\n    ".join(body(["x", "gap", "both"], pick.randint(1, 6), ""))
    main = "\n    ".join(body(["a", "b"], pick.randint(3, 9), f"_helper{seed}"))
    return (
        f"def _helper{seed}(x, gap, alpha, beta):\n    both = alpha * x - beta * gap\n    {helper}\n"
        f"def random{seed}(a, b, alpha=0.5, beta=0.5):\n    {main}\n"
    )


SEEDS = [*range(30), 91, 137, 198]  # The last have a named transpose, and a helper that takes a write.


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root, source = tmp_path_factory.mktemp("equations"), "\n".join([LIBRARY, *map(random_function, SEEDS)])
    figures, _ = figures_of(root, source, autodoc_arguments={"lib.*": ARGUMENTS})
    return {name: result for name, (_, result) in figures.items()}, runpy.run_path(str(root / "lib.py"))


def rows_of(box):
    """Give a box's equations."""
    rows = []
    for style, text in box.texts:
        rows += [text] if style == "heading" else [f"{rows.pop()} {text}"]
    return rows


def paragraphs(library, name):
    result = library[0][name]
    assert result.problem is None, result.problem.text
    boxes = (box for box in Picture(result.svg).boxes if box.computes)
    return [[row.replace(MINUS, "-") for row in rows_of(box)] for box in boxes]


def footer(library, name):
    return " ".join(library[0][name].picture.footer.replace(MINUS, "-").split())


def plain(text):
    """Give a formula in Python's own signs."""
    return ast.unparse(tree_of(text.replace("\N{DOUBLE PRIME}", "_third")))


def run_figure(library, name, values):
    """Give what a figure's equations come to, in their order, with the numbers of its footer."""
    numbers = re.findall(r"(\w+) = (-?[0-9.e-]*[0-9])", footer(library, name))
    scope = {**vars(F), **vars(torch), **library[1], **values, "\N{GREEK SMALL LETTER PI}": math.pi}
    scope |= {key: ast.literal_eval(text) for key, text in numbers}
    scope |= {"reshape": torch.Tensor.reshape, "permute": torch.Tensor.permute}
    for row in (row for paragraph in paragraphs(library, name) for row in paragraph):
        left, sign, right = re.fullmatch(r"(?:(.*?) ([=←]) )?(.*)", row).groups()
        exec(f"result = {plain(right)}", scope)
        if sign == "←":
            target = plain(left.partition("[")[0])
            exec(f"{target} = {target}.clone(); {plain(left)} = result; result = {target}", scope)
        elif sign:
            exec(f"{plain(left)} = result", scope)
    return scope["result"]


def check(library, name, *, takes=("a", "b")):
    generator = torch.Generator().manual_seed(0)
    values = {key: torch.rand(4, 4, generator=generator, dtype=torch.double) + 0.5 for key in takes}
    real = library[1][name]
    real = real().double() if isinstance(real, type) else real
    held = real.state_dict() if isinstance(real, torch.nn.Module) else {}
    torch.testing.assert_close(run_figure(library, name, values | held), real(**values))
    return paragraphs(library, name)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_equations_of_a_random_function_have_its_result(library, seed):
    check(library, f"random{seed}")


def test_like_equations_share_a_box_and_equal_settings_keep_their_own_names(library):
    assert check(library, "Tversky") == [
        ["tp = sum(a · b, dim=1)", "fp = sum(a · (1 - b), dim=1)", "fn = sum((1 - a) · b, dim=1)"],
        ["index = (tp + smooth) / (tp + beta · fn + alpha · fp)"],
        ["1 - mean(index)"],
    ]
    assert footer(library, "Tversky") == "Here alpha = 0.5, beta = 0.5, smooth = 0."
    labels = [line.labels for line in Picture(library[0]["Tversky"].svg).lines if line.tail.computes]
    assert labels == [["(4,)"], [], []]


def test_a_highlighted_equation_has_its_own_box_and_a_table_has_every_equation(tmp_path):
    settings = {"autodoc_arguments": {"lib.*": ARGUMENTS}}
    settings["autodoc_options"] = {"lib.twins": {"highlight": "left"}, "lib.Tversky": {"table": True}}
    figures, _ = figures_of(tmp_path, LIBRARY, ["twins", "Tversky"], **settings)
    boxes = Picture(figures["twins"][1].svg).boxes
    assert [rows_of(box) for box in boxes if "highlight" in box.classes] == [["left = x · root"]]
    assert "tp; fp; fn" in repr(tables_of(figures["Tversky"][1].picture))


def test_a_variable_that_is_only_updated_has_one_equation(library):
    assert check(library, "focal") == [
        ["p = sigmoid(a)", "loss = (1 - alpha) · (1 - p)^gamma · b"],
        ["4 / \N{GREEK SMALL LETTER PI} · sum(loss, dim=1)"],
    ]


def test_a_name_stands_for_a_number_only_if_it_has_that_value(library):
    assert check(library, "shadowed") == [["0.125 · a + 3 · b"]]


def test_a_write_to_part_of_a_tensor_keeps_its_name(library):
    rows = [row for paragraph in check(library, "written_to") for row in paragraph]
    assert rows[:3] == ["w = a · b", "large = w > 1", "w[large] ← 0"]
    assert rows[3].endswith("w + amax(w, dim=1)[:, None]")


def test_a_helper_that_has_no_room_is_called_with_its_arguments_in_order(library):
    rows = {row for paragraph in check(library, "with_helpers") for row in paragraph}
    assert rows > {
        "window = _window(size)",
        "ratio = _spread(a) / _spread(b)",
        "left = mixed(2, a², window)",
        "right = mixed(size, b, a)",
    }


def test_a_helpers_argument_does_not_get_the_value_of_a_setting_that_it_no_longer_has(library):
    assert paragraphs(library, "resized") == [["a · _window(…)"]]
    assert "size" not in footer(library, "resized")


def test_two_calls_of_a_helper_go_in_step(library):
    assert check(library, "twins") == [
        ["wave = sin(a)", "wave\N{PRIME} = sin(b)"],
        ["power = wave² + cos(wave)", "power\N{PRIME} = wave\N{PRIME}² + cos(wave\N{PRIME})"],
        ["root = sqrt(power) + power", "root\N{PRIME} = sqrt(power\N{PRIME}) + power\N{PRIME}"],
        ["left = log(root) · root", "right = log(root\N{PRIME}) · root\N{PRIME}"],
        ["left + right · (1 / left)"],
    ]


def test_a_module_does_not_take_a_name_that_the_code_after_it_needs(library):
    assert check(library, "Around")[0] == ["a\N{PRIME} = clamp(a, min=0.9)"]


def test_weights_and_buffers_are_in_the_footer_and_defaults_are_left_out(library):
    assert check(library, "Scaled", takes="a") == [["filtered = conv1d(a, taps)"], ["filtered · gain"]]
    assert footer(library, "Scaled") == "Learned: gain (4,). Fixed: taps (4, 4, 1)."


def test_the_parts_of_a_split_are_unpacked(library):
    assert check(library, "corners", takes="a") == [
        ["x1, y1, x2, y2 = unbind(a, dim=-1)"],
        ["stack([x2 - x1, y2 - y1], dim=-1)"],
    ]


def test_a_function_that_only_rearranges_says_how(library):
    assert check(library, "folded", takes="a") == [
        ["reshape(permute(reshape(a, 2, 2, 2, 2), 0, 2, 1, 3), 4, 4)"]
    ]


def test_noise_has_an_equation(library):
    assert paragraphs(library, "dropped")[0][0] == "noise = bernoulli(1 - p)"


def test_each_reshaped_input_has_its_label(library):
    lines = Picture(library[0]["flattened"].svg).lines
    assert [line.labels for line in lines if line.head.computes] == [["→ (16,)"]] * 2


def test_a_loop_is_drawn_once(library):
    assert paragraphs(library, "by_rows") == [
        ["unbind 4 parts"],
        ["sum(abs(x - mean(x)))"],
        ["mean(stack(…))"],
    ]


def test_a_sum_in_place_after_an_instance_norm_gives_one_tensor(library):
    (line,) = (line for line in Picture(library[0]["Residual"].svg).lines if line.head.text("name") == "act")
    assert (line.tail.text(), line.labels) == ("+", [])
