"""Loops are one repeat, what is said of their steps is true, and the rules that say so can fail."""

import functools
import re

import pytest

from truth.drawing import box_of, caught, drawn
from truth.random_models import PARTS
from truth.reader import ARROW, TIMES, Picture
from truth.verdict import drawn_and_witnessed, function_of, verdict_on

REFINING = """
look, cell, head = nn.Linear(3, 4), nn.GRUCell(4, 4), nn.Linear(4, 4)
seen, state, guess = look(torch.ones(2, 3)), torch.zeros(2, 4), {}
for _ in range(7):
    guess = guess.detach()
    state = cell(seen * guess.sin(), state)
    guess = guess + head(state)
guess
"""
WRITING = """
embed, mix, head = nn.Embedding(9, 4), nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), nn.Linear(4, 9)
words, scores = torch.zeros(2, 1, dtype=torch.long), []
for _ in range(5):
    scores.append(head(mix(embed(words))[:, -1]))
    words = torch.cat([words, scores[-1].argmax(1, keepdim=True)], 1)
y = torch.stack(scores)
"""
TWO_BACK = """
class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.last, self.other = nn.Linear(4, 4), nn.Linear(4, 4)
    def forward(self, last, other):
        return (self.last(last) * self.other(other)).tanh()
first, second, cells = nn.Linear(3, 4), nn.Linear(4, 4), nn.ModuleList(Cell() for _ in range(6))
results = [start := first(torch.ones(3)), second(start)]
for cell in cells:
    results.append(cell(results[-1], results[-2]))
y = results[-1] - results[-2]
"""
DILATED = """
class Wide(nn.Module):
    def __init__(self, gap):
        super().__init__()
        self.conv, self.act = nn.Conv1d(4, 4, 3, padding=gap, dilation=gap), nn.GELU()
    def forward(self, x):
        return x + self.act(self.conv(x))
blocks = [Wide(gap) for gap in {}]
model = nn.Sequential(nn.Conv1d(1, 4, 5, 2, dilation=3), *blocks, nn.Conv1d(4, 4, 3, groups=4))
y = model(torch.ones(1, 1, 40))
"""
TAPPED = """
first, layers, side = nn.Linear(3, 4), nn.ModuleList(nn.Linear(4, 4) for _ in range(6)), nn.Linear(3, 4)
later = nn.Linear(1, 4)
x, gates, taps = first(torch.ones(3)), [side(torch.ones(3)), later(torch.ones(1))], []
for at, layer in enumerate(layers):
    x = (layer(x) * gates[min(at, 1)]).tanh()
    taps.append(x)
y = taps[1] - x
"""
HOLDING = """
class Unrolled(nn.Linear):
    def forward(self, x):
        for _ in range(6):
            x = super().forward(x).sin() * x
        return x
class Listed(nn.Module):
    def __init__(self):
        super().__init__()
        self.all = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.Tanh()) for _ in range(7))
    def forward(self, x):
        return torch.stack([self.all[at](x) for at in (0, 2, 3, 5, 6)]).sum(0)
class Waves(nn.Module):
    def forward(self, x):
        waves = []
        for rate in range(9):
            waves.append((x * rate).sin())
        return torch.cat(waves, 1)
model = nn.Sequential(nn.Linear(3, 4), Unrolled(4, 4), Listed(), Waves())
y = model(torch.ones(2, 3))
"""
CASES = {
    "dilated": (DILATED.format((1, 2, 4, 8, 16)), 2),
    "two back": (TWO_BACK, 1),
    "two back, open": (TWO_BACK, 2),
    "writing": (WRITING, 1),
    "heads": (WRITING, 2),
    "tapped": (TAPPED, 1),
    "holding": (HOLDING, 1),
    "holding, open": (HOLDING, 2),
}


@functools.cache
def case(name):
    code, depth = CASES[name]
    return drawn_and_witnessed(function_of(PARTS + code, name), depth=depth)


def repeats(picture):
    """Give the remarks and then the count of each open repeat."""
    stacked = (outline for outline in picture.outlines if "stacked" in outline.classes)
    return [sorted(text for _, text in o.texts if not re.search("params|·|[0-9]k", text)) for o in stacked]


def arrows_back(picture):
    ends = (line for line in picture.lines if "dot" in line.head.classes and line.tail.computes)
    return [line for line in ends if line.head.outlines[-1] in line.tail.outlines]


@pytest.mark.parametrize("start", ["torch.zeros(2, 4)", "nn.Linear(1, 4)(torch.ones(2, 1))"])
def test_a_loop_whose_steps_begin_with_detach_is_one_repeat(start):
    picture = drawn(REFINING.format(start), depth=1)
    assert repeats(picture) == [["same weights", f"{TIMES}7"]]
    assert [box.text("heading") for box in picture.boxes].count("GRUCell") == 1
    assert sorted(line.is_dashed for line in arrows_back(picture)) == [False, True]


def test_steps_that_run_under_no_grad_stay_apart_from_those_that_learn():
    picture = drawn(
        "cell, h = nn.GRUCell(2, 2), torch.zeros(1, 2)\nfor step in range(9):\n"
        "    with torch.set_grad_enabled(step > 4):\n        h = cell(torch.ones(1, 2), h)\nh",
        depth=1,
    )
    assert re.findall(f"{TIMES}([0-9])", " ".join(box.text() for box in picture.boxes)) == ["5", "4"]


def test_a_loop_that_grows_its_input_is_one_repeat():
    picture = Picture(case("writing")[0])
    assert repeats(picture) == [["same weights", f"{TIMES}5"]]
    assert len([box for box in picture.boxes if box.computes and not box.outlines]) == 1  # the stack
    assert len(arrows_back(picture)) == 1


def test_a_step_begins_where_its_loop_does_though_fewer_tensors_cross_elsewhere():
    picture = drawn(
        "embed, cell, head = nn.Embedding(9, 4), nn.LSTMCell(4, 4), nn.Linear(4, 9)\n"
        "word, state, scores = torch.zeros(2, dtype=torch.long), None, []\nfor _ in range(8):\n"
        "    state = cell(embed(word), state)\n    scores.append(head(state[0]))\n"
        "    word = scores[-1].argmax(1)\ny = torch.stack(scores)",
        depth=1,
    )
    assert repeats(picture) == [["same weights", f"{TIMES}8"]]


def test_each_tensor_that_a_stack_hands_on_has_an_arrow_if_one_is_detached():
    picture = drawn(
        "layers, heads = (nn.ModuleList(nn.Linear(4, 4) for _ in range(5)) for _ in range(2))\n"
        "x, place, every = torch.ones(4), torch.zeros(4), []\nfor layer, head in zip(layers, heads):\n"
        "    x = layer(x * place)\n    found = head(x) + place\n    place = found.detach()\n"
        "    every.append(found)\ny = torch.stack(every)",
        depth=1,
    )
    assert sorted("detach" in line.labels for line in arrows_back(picture)) == [False, True]


def test_a_call_after_a_loop_is_not_its_last_step():
    picture = drawn(
        "layer, x = nn.Linear(2, 2), torch.ones(2)\nfor _ in range(4):\n"
        "    x = layer(x).tanh() * x\ny = layer(x)",
        depth=1,
    )
    assert [outline.text("heading") for outline in picture.outlines] == [f"{TIMES}4"]


def test_steps_that_read_two_back_are_one_repeat():
    assert (
        box_of(Picture(case("two back")[0]), f"Cell {TIMES}6").text("detail") == "each reads the two before"
    )
    picture = Picture(case("two back, open")[0])
    (delay,) = [line for line in picture.lines if "a step later" in line.labels]
    assert [line.head.text("name") for line in picture.out_of(delay.head)] == ["other"]
    assert [line.tail.text("name") for line in picture.into(delay.head) if line is not delay] == ["first"]


@pytest.mark.parametrize(
    ("gaps", "values"),
    [
        ((1, 2, 4, 8, 16), "1 to 16"),
        ((1, 2, 4, 1, 2, 4, 1), "between 1 and 4"),
        ((1, 3, 9), "1, 3, 9"),
        ((2, 8, 1, 4), "between 1 and 8"),
    ],
)
def test_a_repeat_says_what_varies_and_its_layers_do_not(gaps, values):
    picture = drawn(DILATED.format(gaps), depth=2)
    assert repeats(picture) == [[f"dilation {values}", f"{TIMES}{len(gaps)}"]]
    (conv,) = [box for box in picture.boxes if box.outlines and "conv" in box.classes]
    assert conv.text("setting") == f"kernel 3, 4{ARROW}4"


def test_one_odd_layer_keeps_its_own_box():
    picture = drawn(DILATED.format((1, 1, 5, 1)), depth=1)
    blocks = [box.text("heading") for box in picture.boxes if "Wide" in box.text()]
    assert blocks == [f"Wide {TIMES}2", "Wide", "Wide"]


def test_parts_are_not_side_by_side_if_one_feeds_another_further_on():
    code = (
        "class Far(Beside):\n    def forward(self, x, mask):\n"
        "        made = [part(x, mask) for part in self.parts[:3]]\n"
        "        return self.parts[3](made[1], mask) + made[0] + made[2]\n"
        "model = Net(Far([Skip(Causal(k)) for k in (2, 3, 4, 5)]))\n"
        "y = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)"
    )
    svg, run = drawn_and_witnessed(function_of(PARTS + code, "far"), depth=1)
    assert box_of(Picture(svg), "Far").text("setting") == "4 Skip"
    assert verdict_on(svg, run).false == []
    lie = svg.replace("4 Skip", f"Skip {TIMES}4 side by side")
    assert {rule for rule, _ in verdict_on(lie, run).false} == {"a_closed_count_is_right"}


# For each lie: the case, a change to its SVG, and the rule that must notice.
LIES = [
    ("dilated", ("kernel 5", "kernel 4"), "a_layer_has_its_settings"),
    ("dilated", (" /2", " /3"), "a_layer_has_its_settings"),
    ("dilated", (" /2", ""), "a_layer_has_its_settings"),
    ("dilated", ("dilation 3", "dilation 2"), "a_layer_has_its_settings"),
    ("dilated", (f"kernel 3, 4{ARROW}4", "kernel 3, dilation 16"), "a_layer_has_its_settings"),
    ("dilated", (f"kernel 3, 4{ARROW}4", "kernel 3, depthwise"), "a_layer_has_its_settings"),
    ("dilated", (f"1{ARROW}4", f"4{ARROW}1"), "a_layer_has_its_widths"),
    ("dilated", ("1 to 16", "1 to 8"), "a_repeat_varies_as_it_says"),
    ("dilated", ("1 to 16", "1 or 16"), "a_repeat_varies_as_it_says"),
    ("dilated", ("dilation 1 to 16", "stride varies"), "a_repeat_varies_as_it_says"),
    ("dilated", ("dilation 1 to 16", " "), "differs_is_said_when_steps_differ"),
    ("heads", ("2 heads", "4 heads"), "an_attention_has_its_heads"),
    ("two back", ("the two before", "all earlier"), "a_step_reads_what_it_says"),
    ("two back", ("the last 2 steps", "the first 2 steps"), "an_edge_leaves_the_steps_that_it_says"),
    ("writing", ("from every step", " "), "an_edge_leaves_the_steps_that_it_says"),
    ("tapped", ("from 2 steps", "from every step"), "an_edge_leaves_the_steps_that_it_says"),
    ("tapped", ("to step 1 of", "to step 2 of"), "an_edge_enters_the_steps_that_it_says"),
    ("holding", ("loop of 6", "loop of 3"), "a_module_loops_as_it_says"),
    ("holding", ("loop of 6 steps", "6 side by side"), "a_module_loops_as_it_says"),
    ("holding", ("9 side by side", "8 side by side"), "a_module_loops_as_it_says"),
    ("holding, open", ("5 ran", "4 ran"), "so_many_of_a_list_ran"),
    ("holding, open", (f"{TIMES}7,", f"{TIMES}8,"), "so_many_of_a_list_ran"),
]


@pytest.mark.parametrize(("name", "change", "rule"), LIES)
def test_a_lie_is_caught(name, change, rule):
    svg, run = case(name)
    assert verdict_on(svg, run).false == []
    assert change[0] in svg
    assert rule in {rule for rule, _ in verdict_on(svg.replace(*change), run).false}


def test_a_slice_in_a_loop_has_its_length():
    code = """
cell, x, state = nn.Linear(2, 2), torch.rand(8, 2), torch.rand(2, 2)
for at in range(0, 8, 2):
    state = cell(state) * x[at : at + 2] + 1
y = state
"""
    assert any("x[i:i+2]" in box.text() for box in drawn(code, detail="modules").boxes)
    assert caught(code, ("i+2", "i+1"), detail="modules") == {"a_formula_is_what_ran"}


def test_a_lie_about_which_step_differs_is_caught():
    code = """
class Step(nn.Module):
    def __init__(self, is_odd):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(2, 2), Finish(is_odd), nn.Linear(2, 2))
    def forward(self, x):
        return x + self.inner(x)
class Finish(nn.Module):
    def __init__(self, is_odd):
        super().__init__()
        self.steps = [torch.relu, torch.sin] if is_odd else [torch.relu]
    def forward(self, x):
        for step in self.steps:
            x = step(x)
        return x
model = nn.Sequential(nn.Linear(2, 2), *(Step(at == 0) for at in range(5)))
y = model(torch.rand(2))
"""
    assert "the first differs" in box_of(drawn(code, depth=1), f"Step {TIMES}5").text("detail")
    assert caught(code, ("first differs", "last differs"), depth=1) == {"differs_is_said_when_steps_differ"}


def test_an_attention_has_the_name_of_its_bias():
    code = """
class Biased(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
        self.table = nn.Parameter(torch.rand(3, 3))
    def forward(self, x):
        h = super().forward(x)
        return F.scaled_dot_product_attention(h, h.sin(), h.cos(), self.table)
model = Biased()
y = model(torch.rand(1, 2, 3, 4))
"""
    assert box_of(drawn(code, detail="modules"), "scaled_dot_product_attention").text("name") == "table"
    lies = caught(code, (">table<", ">weight<"), detail="modules")
    assert lies == {"an_attention_has_its_heads_and_its_mask"}
